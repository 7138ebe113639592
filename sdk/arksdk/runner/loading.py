"""Reads `agent.yaml`: an error that names the field for a bad value, and a warning for each key without effect."""

import difflib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from arksdk.runner.config import AgentConfig, Section, ToolConfig
from arksdk.runner.failures import ConfigError
from arksdk.runner.yaml_file import read_fields

_RETIRED = {
    "memory": "what ranking learns is kept by the ARK server",
    "tracing": "runs go to ARK_ENDPOINT, and --json prints the trace",
}
_COMMON_KEYS = {"name", "type", "timeout", "write", "read_only", "cost_usd"}
_KEYS_OF_TYPE = {
    "http": {"description", "uri", "method", "params", "headers", "body"},
    "mcp": {"uri", "headers", "command", "args", "env"},
    "python": {"description", "function", "uri"},
    "function": {"description", "function", "uri"},
}


def load_config(source: str | os.PathLike[str] | Mapping[str, Any]) -> AgentConfig:
    """From a file, or from a mapping with the same keys."""
    fields = dict(source) if isinstance(source, Mapping) else read_fields(Path(source))
    try:
        return AgentConfig.model_validate(fields)
    except ValidationError as error:
        problems = [f"{_field(found['loc'])}: {_plain(found['msg'])}" for found in error.errors()]
        raise ConfigError("\n".join(problems)) from None


def idle_keys(config: AgentConfig) -> Iterator[str]:
    yield from _unknown(config, "")
    yield from _unknown(config.model, "model.")
    yield from _unknown(config.context, "context.")
    if config.model.price:
        yield from _unknown(config.model.price, "model.price.")
    if "memory_budget" in config.context.model_fields_set:
        yield "context.memory_budget has no effect: no memory is put into the prompt."
    for place, tool in enumerate(config.tools):
        yield from _unknown(tool, f"tools[{place}].")
        given = tool.model_fields_set & set(ToolConfig.model_fields)
        for key in sorted(given - _COMMON_KEYS - _KEYS_OF_TYPE[tool.type]):
            yield f"tools[{place}].{key} has no effect on a tool of type {tool.type}."
        writes_anyway = tool.type == "mcp" or (tool.type == "http" and tool.method not in ("GET", "HEAD"))
        if "write" in given and not tool.write and writes_anyway and not tool.read_only:
            yield f"tools[{place}].write: false has no effect. If the tool changes nothing, say read_only: true."


def _unknown(section: Section, prefix: str) -> Iterator[str]:
    for key, value in (section.model_extra or {}).items():
        if reason := _RETIRED.get(prefix + key):
            names = [f"{key}.{inner}" for inner in value] if isinstance(value, dict) and value else [key]
            yield f"{', '.join(names)} {'has' if len(names) == 1 else 'have'} no effect: {reason}."
        else:
            close = difflib.get_close_matches(key, type(section).model_fields, n=1)
            yield f"{prefix}{key} has no effect." + (f" Did you mean {close[0]}?" if close else "")


def _field(location: tuple[int | str, ...]) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")


def _plain(message: str) -> str:
    if "instance of" in message:
        return "expected keys and values"
    if "match pattern" in message:
        return "expected a domain such as api.example.com, without a scheme or a path"
    return message.removeprefix("Value error, ").replace("Input should", "should")
