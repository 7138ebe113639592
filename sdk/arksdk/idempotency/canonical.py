"""One spelling for each argument value, the same in every process. Stored keys depend on it: do not change it."""

import dataclasses
from collections.abc import Mapping, Set
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from json.encoder import encode_basestring_ascii as quoted
from pathlib import PurePath
from typing import Any
from uuid import UUID

from pydantic import AnyUrl, BaseModel


def canonical(value: Any) -> str:
    """Values that a model could have meant alike are spelt alike: 5 and 5.0, a list and a tuple, any key order."""
    kind = type(value)
    if kind is str:
        return quoted(value)
    if kind is int or kind is bool or value is None:
        return repr(value)
    if kind is float:
        return repr(int(value) if value.is_integer() else value)
    if kind is dict:
        return "{" + ",".join(sorted([f"{canonical(key)}:{canonical(item)}" for key, item in value.items()])) + "}"
    if kind is list:
        return "[" + ",".join(map(canonical, value)) + "]"
    if isinstance(value, Set):
        return "[" + ",".join(sorted(map(canonical, value))) + "]"
    if isinstance(value, Decimal):
        digits = f"{value:f}"
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    return canonical(_plain(value))


def _plain(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, BaseModel | Mapping):
        return dict(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(UTC).isoformat()
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes | bytearray):
        return {"bytes": value.hex()}
    if isinstance(value, str):
        return "".join(value)
    if isinstance(value, UUID | PurePath | timedelta | Fraction | AnyUrl):
        return str(value)
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    if hasattr(value, "get_secret_value"):  # every secret prints as the same asterisks
        return value.get_secret_value()
    # An object's repr holds its address, which would make every process see a new call.
    raise TypeError(f"a {type(value).__name__} has no stable value")
