"""What selection saves on a set of tools, always beside how often it still offers the right one."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from arksdk.selection.definitions import Definition, count_tokens, describe
from arksdk.selection.selector import Selector


@dataclass(frozen=True)
class Savings:
    tools: int
    queries: int
    labelled: bool  # False: each tool was looked for by its own words, so the recall is an upper bound
    k: int
    catalog_tokens: int
    compact_tokens: float
    full_tokens: float
    compact_saving: float
    full_saving: float
    recall: float


def measure(tools: Sequence[Definition], cases: Sequence[tuple[str, str]] | None, k: int) -> Savings:
    """Adds the tools to the project's catalog. It teaches the ranking nothing."""
    catalog = Selector(tools, k=k).catalog
    if not catalog.definitions:
        raise ValueError("There are no tools to measure.")
    if unknown := sorted({tool for _, tool in cases or ()} - set(catalog.definitions)):
        raise ValueError(f"The queries name tools that are not among these: {', '.join(unknown[:10])}.")
    sizes = {name: count_tokens(definition) for name, definition in catalog.definitions.items()}
    trials = cases or [(tool["description"].strip()[:100] or name, name) for name, tool in catalog.definitions.items()]
    compact, full, found = [], [], []
    for query, wanted in trials:
        ranking = catalog.rank(query, k=k, preview=True)
        names = [row["name"] for row in ranking["results"]]
        compact.append(ranking["tokens"])
        full.append(sum(sizes[name] for name in names))
        found.append(wanted in names)
    total = sum(sizes.values())
    return Savings(
        tools=len(sizes),
        queries=len(trials),
        labelled=bool(cases),
        k=k,
        catalog_tokens=total,
        compact_tokens=fmean(compact),
        full_tokens=fmean(full),
        compact_saving=1 - fmean(compact) / total,
        full_saving=1 - fmean(full) / total,
        recall=fmean(found),
    )


def read_tools(path: Path) -> list[Definition]:
    """A JSON list of tools, or MCP's `tools/list` result, bare or in its JSON-RPC envelope."""
    found = _parse(path.read_bytes(), str(path))
    for wrapper in ("result", "tools"):
        if isinstance(found, dict):
            found = found.get(wrapper, found)
    if not isinstance(found, list):
        raise ValueError(f'{path}: expected a list of tools, or {{"tools": [...]}}.')
    return [describe(tool) for tool in found]


def read_cases(path: Path) -> list[tuple[str, str]]:
    """JSON lines of `{"query": ..., "tool": ...}`."""
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError:
        raise ValueError(f"{path}: save it as UTF-8.") from None
    cases = []
    for number, line in enumerate(lines, start=1):
        if line.strip():
            match _parse(line, f"{path}, line {number}"):
                case {"query": str(query), "tool": str(tool)} if query.strip():
                    cases.append((query, tool))
                case _:
                    raise ValueError(f'{path}, line {number}: expected {{"query": "...", "tool": "..."}}.')
    if not cases:
        raise ValueError(f"{path} has no queries.")
    return cases


def _parse(text: str | bytes, where: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{where}: not JSON: {error}") from None
