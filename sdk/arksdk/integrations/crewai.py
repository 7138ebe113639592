"""CrewAI: `protect` for tools."""

from typing import Any, Unpack

from crewai.tools import BaseTool

from arksdk.integrations.protection import Options, Protection


class ToolRefused(Exception):
    """CrewAI shows a tool's exception to the model."""


def protect(tool: BaseTool, **options: Unpack[Options]) -> BaseTool:
    """A copy of the tool that is recorded, and has the guard, breaker and validators asked for."""
    protection = Protection(tool.name, ToolRefused, **options)
    # CrewAI's own cache would answer a repeated call before the guard or the run could see it.
    protected = tool.model_copy(update={"cache_function": _never} if options.get("guard") else None)
    if hasattr(tool, "func"):
        entries = ["func"]
    else:
        entries = ["_run"] if type(tool)._arun is BaseTool._arun else ["_run", "_arun"]
    for entry in entries:
        object.__setattr__(protected, entry, protection.around(getattr(tool, entry)))
    return protected


def _never(*_: Any) -> bool:
    return False
