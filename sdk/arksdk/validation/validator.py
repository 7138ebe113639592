"""Validates an output, whether it is an object, JSON text or JSON in a code fence, and records the outcome."""

import functools
from collections.abc import Callable
from types import CoroutineType
from typing import Any, Literal, NamedTuple

from arksdk import schemas
from arksdk.exceptions import ValidationFailed
from arksdk.functions import is_async, name_of
from arksdk.observers import listeners, observe
from arksdk.telemetry.tracing import emit, tracer
from arksdk.validation.replies import fenced_json, is_json
from arksdk.validation.schema import Invalid, Schema, TypeSchema

Reason = Literal["null_output", "empty_output", "not_json", "ambiguous", "invalid"]


class Validation(NamedTuple):
    """True when valid. `data` is then an instance of the model, or plain data for a JSON Schema."""

    valid: bool
    schema: str
    data: Any = None
    reason: Reason | None = None
    errors: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self.valid

    def unwrap(self) -> Any:
        """The data, or `ValidationFailed`."""
        if not self.valid:
            raise ValidationFailed(self.schema, self.errors)
        return self.data


def validate(schema: Any, output: Any, *, tool: str | None = None) -> Validation:
    """`schema` is a pydantic model or other type, a JSON Schema, or a name in the registry."""
    resolved = schemas.resolve(schema)
    if output is None:
        result = _null(resolved.label)
    elif isinstance(output, _TEXT):
        result = _check_text(resolved, output)
    else:
        result = _check(resolved, resolved.check, output)
    if listeners:
        observe("validation", result.schema, result.valid)
    if tracer():
        attributes = {"ark.schema": result.schema, "ark.tool_name": tool, "ark.reason": result.reason}
        name = "ark.validation.pass" if result.valid else "ark.validation.fail"
        emit(name, {key: value for key, value in attributes.items() if value})
    return result


def validated(schema: Any, *, tool: str | None = None) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Makes a function return its output as validated data, or raise `ValidationFailed`."""
    resolved = schemas.resolve(schema)

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        name = tool or name_of(function)

        def plain(*args: Any, **kwargs: Any) -> Any:
            output = function(*args, **kwargs)
            return awaited(output) if type(output) is CoroutineType else validate(resolved, output, tool=name).unwrap()

        async def awaited(pending: Any) -> Any:
            return validate(resolved, await pending, tool=name).unwrap()

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            return await awaited(function(*args, **kwargs))

        wrapper = functools.wraps(function)(coroutine if is_async(function) else plain)
        if isinstance(resolved, TypeSchema):  # so that a guard around it gives duplicates the same type
            wrapper.__annotations__ = {**wrapper.__annotations__, "return": resolved.type}
        return wrapper

    return decorate


_TEXT = (str, bytes, bytearray)


@functools.lru_cache(maxsize=512)
def _null(label: str) -> Validation:
    return Validation(False, label, None, "null_output", ("the output is null",))


def _check(schema: Schema, check: Callable[[Any], Any], value: Any) -> Validation:
    try:
        return Validation(True, schema.label, check(value))
    except Invalid as invalid:
        return Validation(False, schema.label, None, "invalid", invalid.args)
    except RecursionError:
        return Validation(False, schema.label, None, "invalid", ("the output is nested too deeply",))


def _check_text(schema: Schema, output: str | bytes | bytearray) -> Validation:
    text = (output if isinstance(output, str) else output.decode(errors="replace")).removeprefix("\ufeff").strip()
    if not text:
        return Validation(False, schema.label, None, "empty_output", ("the output is empty",))
    candidates = [text] if is_json(text) else fenced_json(text)
    results = [
        _null(schema.label) if each == "null" else _check(schema, schema.check_json, each) for each in candidates
    ]
    fitting = [result for result in results if result.valid]
    if len(fitting) > 1:
        return Validation(False, schema.label, None, "ambiguous", ("the output has several JSON blocks; give one",))
    if fitting:
        return fitting[0]
    if text != "null" and (as_text := _check(schema, schema.check_text, text)):  # the schema may ask for a string
        return as_text
    if results:
        return results[-1]
    return Validation(False, schema.label, None, "not_json", ("the output is not complete, valid JSON",))
