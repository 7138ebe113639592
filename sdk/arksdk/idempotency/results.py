"""A result to JSON and back, by way of the function's return annotation."""

import functools
import json
import typing
from collections.abc import Callable
from typing import Any

from pydantic import TypeAdapter, ValidationError

from arksdk.config import log
from arksdk.idempotency.store import NOT_KEPT

MAX_RESULT_BYTES = 2**20


class ResultCodec:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def encode(self, key: str, result: Any) -> Any:
        try:
            if isinstance(result, typing.Iterator):
                raise TypeError("storing an iterator would use it up")
            encoded = self._adapter.dump_json(result, by_alias=True, round_trip=True, warnings=False)
            if len(encoded) > MAX_RESULT_BYTES:
                raise OverflowError
            return json.loads(encoded)
        except Exception as error:
            reason = "it is over 1 MiB" if isinstance(error, OverflowError) else "it cannot be written as JSON"
            log.warning("The result of %s was not kept: %s.", key, reason)
            return NOT_KEPT

    def decode(self, stored: Any) -> Any:
        try:
            return self._adapter.validate_json(json.dumps(stored))
        except ValidationError:  # an operator typed it, or an earlier release returned it
            return stored

    @functools.cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        """Made on first use, when the names in the annotation have been defined."""
        try:
            return TypeAdapter(typing.get_type_hints(self._function, include_extras=True).get("return", Any))
        except Exception:
            return TypeAdapter(Any)
