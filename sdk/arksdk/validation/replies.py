"""Finds the JSON in a model's reply."""

from pydantic_core import from_json

_FENCES = ("```", "~~~")


def is_json(text: str) -> bool:
    try:
        from_json(text, allow_inf_nan=False)
    except (ValueError, TypeError):
        return False
    return True


def fenced_json(text: str) -> list[str]:
    """The distinct fenced blocks that hold JSON, whatever their label. A last block need not be closed."""
    blocks: list[str] = []
    fence = min(_FENCES, key=lambda mark: text.find(mark) % (len(text) + 1))
    parts = text.split(fence)
    # A fence inside a JSON string would cut its block in two, so the widest reading is tried first.
    widest = fence.join(parts[1:-1])
    for candidates in ([widest], parts[1::2]):
        blocks = [body for part in candidates if is_json(body := _without_label(part))]
        if blocks:
            break
    return list(dict.fromkeys(blocks))


def _without_label(block: str) -> str:
    block = block.strip("`~").strip()
    if is_json(block):
        return block
    label_end = next((index for index, character in enumerate(block) if not character.isalnum()), len(block))
    return block[label_end:].strip()
