"""Whether a task needs a tool, so that an answer given without one is a guess."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from arksdk.runner.tools.base import Tool

# A memory bonus this high means that the project's agents have solved such tasks with that tool.
_FAMILIAR = 0.25
_GENERAL = frozenset(
    """
    about all and answer any are ask but call can could create creating detail does each find for from get give has have
    hello help how information into its just language list local make may more name new not now one only other out
    please return say set should show some tell than that the their them then there these they this tool two use
    using was what when where which who why will with word would write you your
    """.split()  # noqa: SIM905
)


def needs_tools(task: str, tools: Iterable[Tool], ranking: Iterable[Mapping[str, Any]]) -> bool:
    """The task speaks of something that a tool speaks of, or is like tasks that took one before."""
    if any(row["signals"]["memory"] >= _FAMILIAR for row in ranking):
        return True
    # "notes.txt" speaks of a file without saying so.
    topics = _topics(task) | ({"file"} if re.search(r"\w\.(txt|md|json|ya?ml|csv|toml|log|py)\b", task) else set())
    return any(topics & _topics(f"{tool.name} {tool.description[:300]}") for tool in tools)


def _topics(text: str) -> set[str]:
    words = re.findall(r"[^\W\d_]{3,}", f"{text} {re.sub(r'(?<=[a-z])(?=[A-Z])', ' ', text)}".casefold())
    return {word.removesuffix("s")[:6] for word in words if not {word, word.removesuffix("s")} & _GENERAL}
