"""The registry: the schemas that this process knows by name, 13 of them built in."""

import difflib
import functools
import json
from collections.abc import Iterable, Mapping
from typing import Any

from arksdk.validation import schema as kinds
from arksdk.validation.schema import Schema


def register(name: str, source: Any, *, description: str = "", tags: Iterable[str] = ()) -> Schema:
    """Names a pydantic model or a JSON Schema, in place of any that had the name."""
    return add(kinds.build(source, name, description=description, tags=tags))


def add(schema: Schema) -> Schema:
    _registry()[schema.name] = schema
    return schema


def get(name: str) -> Schema:
    try:
        return _registry()[name]
    except KeyError:
        close = difflib.get_close_matches(name, _registry(), n=1)
        hint = f"Did you mean {close[0]!r}?" if close else "Register it, or fetch it from the hub."
        raise LookupError(f"No schema is named {name!r}. {hint}") from None


def search(text: str = "", *, tag: str | None = None) -> list[Schema]:
    """The schemas with the text in their name or description, by name."""
    return [
        schema
        for _, schema in sorted(_registry().items())
        if text.casefold() in f"{schema.name} {schema.description}".casefold() and (tag is None or tag in schema.tags)
    ]


def resolve(source: Any) -> Schema:
    if isinstance(source, type):
        return kinds.of_type(source)
    if isinstance(source, Schema):
        return source
    if isinstance(source, str):
        return get(source)
    return kinds.of_json(json.dumps(dict(source))) if isinstance(source, Mapping) else kinds.of_type(source)


@functools.cache
def _registry() -> dict[str, Schema]:
    from arksdk.validation.builtin import BUILT_IN

    return {
        name: kinds.TypeSchema(model, name, description=model.__doc__, tags=[tag])
        for name, (model, tag) in BUILT_IN.items()
    }
