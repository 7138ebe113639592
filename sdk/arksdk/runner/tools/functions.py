"""A Python function as a tool. Its signature is the schema and its docstring the description."""

import asyncio
import concurrent.futures
import contextvars
import functools
import inspect
import pkgutil
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

from pydantic import PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import to_json

from arksdk.runner.config import ToolConfig
from arksdk.runner.failures import BadArguments, ConfigError, explain
from arksdk.runner.tools.base import Arguments, Tool
from arksdk.selection.definitions import describe


def from_function(function: Callable[..., Any], *, name: str = "", description: str = "", **options: Any) -> Tool:
    definition = describe(function)

    # The same signature, so that pydantic turns JSON into the annotated types without calling the function.
    @functools.wraps(function)
    def bind(*args: Any, **kwargs: Any) -> Callable[[], Any]:
        return functools.partial(function, *args, **kwargs)

    binder: TypeAdapter[Callable[[], Any]] = TypeAdapter(cast(Any, bind))

    async def call(arguments: Arguments) -> str:
        try:
            bound = binder.validate_python(arguments)
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, found['loc']))}: {found['msg']}" for found in error.errors())
            raise BadArguments("invalid_arguments", "; ".join(problems)) from None
        result = bound() if inspect.iscoroutinefunction(function) else await _in_thread(bound)
        return _as_text(await result if inspect.isawaitable(result) else result)

    described = description or definition["description"]
    return Tool(name or definition["name"], described, definition["inputSchema"], call, **options)


def imported(config: ToolConfig, field: str, home: Path) -> Tool:
    """`module:function`, looked for beside `agent.yaml` too."""
    path = config.function or config.uri
    if str(home) not in sys.path:
        sys.path.append(str(home))
    try:
        function = pkgutil.resolve_name(path)
    except Exception as error:
        raise ConfigError(f"{field}.function: cannot import {path}: {explain(error)}") from None
    if not inspect.isroutine(function):
        raise ConfigError(f"{field}.function: {path} is not a function.")
    try:
        return from_function(
            function,
            name=config.name,
            description=config.description,
            write=config.write,
            timeout=config.timeout,
            cost_usd=config.cost_usd,
        )
    except (PydanticUserError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise ConfigError(f"{field}.function: the parameters of {path} have no JSON Schema: {reason}") from None


async def _in_thread(work: Callable[[], Any]) -> Any:
    """A daemon thread, since a pool's would hold the process open for a function that never returns."""
    outcome: concurrent.futures.Future[Any] = concurrent.futures.Future()

    def run() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(work())
            except (SystemExit, StopIteration) as error:  # neither can pass through an event loop
                outcome.set_exception(RuntimeError(explain(error)))
            except Exception as error:
                outcome.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return await asyncio.wrap_future(outcome)


def _as_text(result: Any) -> str:
    if isinstance(result, bytes | bytearray):
        return result.decode(errors="replace")
    if result is None:
        return "Done."
    return result if isinstance(result, str) else to_json(result, fallback=str).decode()
