"""A pydantic type or a JSON Schema behind one interface. Faults name the place and the rule, never the value."""

import functools
import itertools
import json
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

MAX_FAULTS = 20


class Invalid(Exception):
    """Its arguments are the faults."""


class Schema:
    def __init__(self, name: str, description: str = "", tags: Iterable[str] = (), version: int | None = None) -> None:
        self.name, self.description, self.tags, self.version = name, description, tuple(tags), version
        # What telemetry calls it. The hub reads the version from here to give each its own pass rate.
        self.label = name if version is None else f"{name}@{version}"

    def __repr__(self) -> str:
        return f"<Schema {self.label}>"

    @property
    def json_schema(self) -> dict[str, Any]:
        raise NotImplementedError

    def check(self, value: Any) -> Any:
        """The validated data. Raises `Invalid`."""
        raise NotImplementedError

    def check_json(self, text: str) -> Any:
        return self.check(json.loads(text))

    def check_text(self, text: str) -> Any:
        """For a reply that is not JSON, which only a schema that asks for a string can take."""
        return self.check(text)


class TypeSchema(Schema):
    def __init__(self, kind: Any, name: str | None = None, **about: Any) -> None:
        super().__init__(name or (kind.__name__ if isinstance(kind, type) else _type_name(kind)), **about)
        self.type = kind
        self._adapter = TypeAdapter(kind)
        self._validate = self._adapter.validator.validate_python

    @property
    def json_schema(self) -> dict[str, Any]:
        return self._adapter.json_schema()

    def check(self, value: Any) -> Any:
        try:
            if type(value) is not dict and isinstance(value, BaseModel) and not self._accepts_instance(value):
                value = value.model_dump(by_alias=True)
            return self._validate(value)
        except ValidationError as error:
            raise _invalid(error) from None

    def check_json(self, text: str) -> Any:
        try:
            return self._adapter.validator.validate_json(text)  # a strict model takes a date as text only in JSON
        except ValidationError as error:
            raise _invalid(error) from None

    def _accepts_instance(self, value: BaseModel) -> bool:
        return not isinstance(self.type, type) or isinstance(value, self.type)


class JsonSchema(Schema):
    def __init__(self, definition: Mapping[str, Any], name: str | None = None, **about: Any) -> None:
        import jsonschema
        from referencing import Registry

        super().__init__(name or str(definition.get("title") or "json_schema"), **about)
        self._definition = dict(definition)
        dialect = jsonschema.validators.validator_for(definition, default=jsonschema.Draft202012Validator)
        try:
            dialect.check_schema(self._definition)
        except jsonschema.SchemaError as error:
            raise ValueError(f"{self.name} is not a valid JSON Schema: {error.json_path}: {error.message}") from None
        # With an empty registry a `$ref` to a URL is an error, and is never fetched.
        self._validator = dialect(self._definition, registry=Registry(), format_checker=dialect.FORMAT_CHECKER)

    @property
    def json_schema(self) -> dict[str, Any]:
        return self._definition

    def check(self, value: Any) -> Any:
        from referencing.exceptions import Unresolvable

        try:
            data = to_jsonable_python(value)
        except ValueError:
            raise Invalid(f"$: a {type(value).__name__} is not JSON data") from None
        try:
            errors = list(itertools.islice(self._validator.iter_errors(data), MAX_FAULTS))
        except Unresolvable as error:
            raise ValueError(f"{self.name} refers to {error.ref}, which is not part of it.") from None
        if errors:
            raise Invalid(*(f"{_path(error.absolute_path)}: {_rule(error)}" for error in errors))
        return data

    def check_text(self, text: str) -> Any:
        # One with no `type` takes every string, and its author did not mean "Sorry, I cannot do that".
        if self._validator.is_valid([]):
            raise Invalid
        return self.check(text)


def build(source: Any, name: str | None = None, **about: Any) -> Schema:
    return JsonSchema(source, name, **about) if isinstance(source, Mapping) else TypeSchema(source, name, **about)


@functools.lru_cache(maxsize=512)
def of_type(kind: Any) -> Schema:
    return TypeSchema(kind)


@functools.lru_cache(maxsize=512)
def of_json(definition: str) -> Schema:
    return JsonSchema(json.loads(definition))


def _invalid(error: ValidationError) -> Invalid:
    faults = error.errors(include_url=False, include_input=False, include_context=False)[:MAX_FAULTS]
    return Invalid(*(f"{_path(fault['loc'])}: {fault['msg']}" for fault in faults))


def _path(parts: Iterable[str | int]) -> str:
    return ".".join(map(str, parts)) or "$"


def _rule(error: Any) -> str:
    if error.validator in ("required", "additionalProperties", "dependentRequired"):
        return str(error.message)[:200]  # these name properties; the other messages quote the value
    return f"must satisfy {error.validator}: {json.dumps(error.validator_value)[:200]}"


def _type_name(kind: Any) -> str:
    origin, arguments = getattr(kind, "__name__", "Union"), getattr(kind, "__args__", ())
    return f"{origin}[{', '.join(getattr(each, '__name__', '…') for each in arguments)}]"
