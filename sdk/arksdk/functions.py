"""What the decorators need to know about the functions that they wrap, and about how those end."""

import asyncio
import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

_CONTROL_FLOW = frozenset({"GraphBubbleUp", "ApprovalRequired", "CallDeferred"})


def is_async(function: Callable[..., Any]) -> bool:
    # OpenAI's and Anthropic's async methods hide behind a plain wrapper. Another's may run the coroutine itself.
    if str(getattr(function, "__module__", "")).startswith(("openai.", "anthropic.")):
        function = inspect.unwrap(function, stop=inspect.iscoroutinefunction)
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def name_of(function: Callable[..., Any]) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    return getattr(function, "__name__", type(function).__name__)


def is_interruption(error: BaseException) -> bool:
    """Cancellation, or one of the exceptions by which frameworks pause for a person or hand over control."""
    names = {kind.__name__ for kind in type(error).__mro__}
    return isinstance(error, asyncio.CancelledError | KeyboardInterrupt) or not names.isdisjoint(_CONTROL_FLOW)


async def resolved(value: Any) -> Any:
    """Lets async code use a callback of either kind."""
    return await value if inspect.isawaitable(value) else value
