"""Keeps the conversation to its share of the window."""

from dataclasses import dataclass, replace

from pydantic_ai.messages import ModelMessage, ToolCallPart, ToolReturnPart

from arksdk.runner.failures import Stop
from arksdk.runner.tools.base import cut
from arksdk.selection.definitions import count_tokens

COMPRESSED_CHARACTERS = 200
EVICTED = "[evicted to save space]"
_PART_OVERHEAD = 4


@dataclass
class Fitted:
    messages: list[ModelMessage]
    compressed: int = 0
    evicted: int = 0

    @property
    def tokens(self) -> int:
        return sum(_size(part) for message in self.messages for part in message.parts)

    def results(self, places: range) -> list[tuple[int, int]]:
        return [
            (place, index)
            for place in places
            for index, part in enumerate(self.messages[place].parts)
            if isinstance(part, ToolReturnPart)
        ]

    def shrink(self, at: tuple[int, int], limit: int | None) -> bool:
        """Cuts a result to `limit` characters, or evicts it. False if that would save nothing."""
        message = self.messages[at[0]]
        parts = list(message.parts)
        result = parts[at[1]]
        assert isinstance(result, ToolReturnPart)
        text = result.model_response_str() if not isinstance(result.content, str) else result.content
        shorter = EVICTED if limit is None else cut(text, limit)
        if len(shorter) >= len(text):
            return False
        parts[at[1]] = replace(result, content=shorter)  # type: ignore[arg-type]
        self.messages[at[0]] = replace(message, parts=parts)  # type: ignore[arg-type]
        return True


def fit(messages: list[ModelMessage], budget: int) -> Fitted:
    """Oldest first: compresses results, evicts them, and drops whole exchanges. The newest results are cut last."""
    fitted = Fitted(list(messages))
    older = fitted.results(range(len(messages) - 1))
    for at in older:
        if fitted.tokens > budget:
            fitted.compressed += fitted.shrink(at, COMPRESSED_CHARACTERS)
    for at in older:
        if fitted.tokens > budget:
            fitted.evicted += fitted.shrink(at, None)

    newest = [index for _, index in fitted.results(range(len(messages) - 1, len(messages)))]
    limit, shortened = 4_000, set()
    while fitted.tokens > budget:
        if limit > COMPRESSED_CHARACTERS or (len(fitted.messages) <= 3 and limit > 40):
            limit = limit * 9 // 10
            shortened |= {index for index in newest if fitted.shrink((len(fitted.messages) - 1, index), limit)}
        elif len(fitted.messages) > 3:
            del fitted.messages[1:3]  # a call goes with its result: providers refuse one without the other
            fitted.evicted += 1
        else:
            raise Stop(
                "context_overflow",
                f"The conversation needs {fitted.tokens} tokens, and context.conversation_budget allows {budget}.",
            )
    fitted.compressed += len(shortened)
    return fitted


def _size(part: object) -> int:
    if isinstance(part, ToolCallPart):
        return _PART_OVERHEAD + count_tokens([part.tool_name, part.args])
    return _PART_OVERHEAD + count_tokens(str(getattr(part, "content", "")))
