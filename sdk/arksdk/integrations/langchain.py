"""LangChain and LangGraph: `protect` for tools, and `ModelCalls` to hold a model to its run's budget."""

import functools
import typing
from collections.abc import Callable
from typing import Any, Unpack
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import LLMResult
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, Tool, ToolException
from langchain_core.tools import tool as as_tool
from langchain_core.tools.base import _is_injected_arg_type

from arksdk.calls import ModelCall
from arksdk.functions import is_async
from arksdk.integrations.protection import Options, Protection

try:
    from langgraph.errors import GraphInterrupt

    _PAUSES: tuple[type[BaseException], ...] = (GraphInterrupt,)
except ImportError:
    _PAUSES = ()


class ToolRefused(ToolException):
    """Reaches the model as a tool message in error."""


def protect(tool: BaseTool | Callable[..., Any], **options: Unpack[Options]) -> BaseTool:
    """A copy of the tool that is recorded, and has the guard, breaker and validators asked for."""
    original = tool if isinstance(tool, BaseTool) else as_tool(tool)
    protection = Protection(original.name, ToolRefused, _PAUSES, **options)
    protected = original.model_copy(update={"handle_tool_error": _also_refusals(original.handle_tool_error)})
    has_artifact = original.response_format == "content_and_artifact"

    if isinstance(original, StructuredTool | Tool):
        entries = [name for name in ("func", "coroutine") if getattr(original, name)]
    else:  # the inherited _arun only calls _run in a thread
        entries = ["_run"] if type(original)._arun is BaseTool._arun else ["_run", "_arun"]
    for entry in entries:
        function = getattr(original, entry)
        wrapper = protection.around(function, _injected(function), _content if has_artifact else lambda it: it)
        object.__setattr__(protected, entry, _as_pair(wrapper) if has_artifact else wrapper)
    return protected


class ModelCalls(BaseCallbackHandler):
    """Records each model call in the current run, and refuses the next once the run's budget is spent."""

    raise_error = True
    run_inline = True

    def __init__(self) -> None:
        self._calls: dict[UUID, ModelCall] = {}

    def on_llm_start(self, serialized: dict[str, Any], prompts: Any, *, run_id: UUID, **kwargs: Any) -> None:
        about = kwargs.get("metadata") or {}
        self._calls[run_id] = ModelCall(
            about.get("ls_model_name", "unknown"), provider=about.get("ls_provider")
        ).start()

    def on_chat_model_start(self, serialized: dict[str, Any], messages: Any, *, run_id: UUID, **kwargs: Any) -> None:
        self.on_llm_start(serialized, messages, run_id=run_id, **kwargs)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        if call := self._calls.pop(run_id, None):
            first = next((generation for choices in response.generations for generation in choices), None)
            call.record(getattr(first, "message", None) or {"usage": (response.llm_output or {}).get("token_usage")})
            call.end()

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        if call := self._calls.pop(run_id, None):
            call.end(error)


def _injected(function: Callable[..., Any]) -> set[str]:
    hints = typing.get_type_hints(function, include_extras=True)
    by_type = {name for name, hint in hints.items() if hint is RunnableConfig or _is_injected_arg_type(hint)}
    return by_type | {"run_manager", "callbacks"}


def _also_refusals(handler: Any) -> Callable[[ToolException], Any]:
    """Refusals always go to the model. The tool's own errors are treated as they were."""

    def handle(error: ToolException) -> Any:
        if isinstance(error, ToolRefused) or handler is True:
            return str(error)
        if not handler:
            raise error
        return handler(error) if callable(handler) else handler

    return handle


def _content(result: Any) -> Any:
    return result[0]


def _as_pair(function: Callable[..., Any]) -> Callable[..., Any]:
    """LangChain insists on a tuple, and a stored one comes back as a list."""

    def plain(*args: Any, **kwargs: Any) -> Any:
        return tuple(function(*args, **kwargs))

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        return tuple(await function(*args, **kwargs))

    return functools.wraps(function)(coroutine if is_async(function) else plain)
