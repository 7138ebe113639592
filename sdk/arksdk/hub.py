"""The project's schemas on the server, each with its versions and its pass rate."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any
from urllib.parse import parse_qsl, quote, urlsplit

from pydantic import BaseModel

from arksdk import client, schemas
from arksdk.validation.schema import JsonSchema, Schema, build

_ROUTE = "/api/v1/schemas"


class Entry(BaseModel, frozen=True):
    """A published schema, with its validations of the last 24 hours. The rate is None when there were none."""

    name: str
    version: int
    description: str
    tags: tuple[str, ...]
    published_at: datetime
    passed: int
    failed: int
    pass_rate: float | None


def publish(name: str, source: Any = None, *, description: str = "", tags: Iterable[str] = ()) -> Schema:
    """Publishes a model, a JSON Schema or a registered schema. Only a definition that is new gets a new version."""
    local = schemas.resolve(name if source is None else source)
    about: dict[str, Any] = {"description": description or local.description, "tags": list(tags or local.tags)}
    answer = client.call("POST", _ROUTE, {"name": name, "schema": local.json_schema, **about})
    # The model is kept rather than its JSON Schema, so its own validators go on running here.
    return schemas.add(build(getattr(local, "type", local.json_schema), name, version=answer["version"], **about))


def fetch(name: str, version: int | None = None) -> Schema:
    """The latest version, or the given one. It is also registered under its name."""
    answer = client.call("GET", _path(name), params=None if version is None else {"version": version})
    about = {field: answer[field] for field in ("description", "tags", "version")}
    return schemas.add(JsonSchema(answer["schema"], name, **about))


def search(text: str = "", *, tag: str | None = None) -> list[Entry]:
    """The latest version of each matching schema, with the validations of all its versions."""
    return _entries(_ROUTE, {"q": text, "tag": tag or ""})


def versions(name: str) -> list[Entry]:
    """Newest first, each with its own validations."""
    return _entries(f"{_path(name)}/versions", {})


def _path(name: str) -> str:
    return f"{_ROUTE}/{quote(name, safe='')}"


def _entries(path: str, filters: dict[str, str]) -> list[Entry]:
    entries: list[Entry] = []
    params = {"limit": "1000"} | {name: value for name, value in filters.items() if value}
    while params:
        page = client.call("GET", path, params=params)
        entries += map(Entry.model_validate, page["results"])
        params = dict(parse_qsl(urlsplit(page["next"] or "").query))
    return entries
