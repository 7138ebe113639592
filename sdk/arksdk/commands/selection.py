"""`arksdk demo` and `arksdk bench`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from arksdk.commands.shared import AGENT_FILE, Json, reporting_problems
from arksdk.selection import bench as savings


def demo() -> None:
    """Watch a tool fail, the agent recover and the ranking learn. Needs ARK, and no provider key."""
    with reporting_problems():
        from arksdk.runner.demo import run_demo

        recovered = run_demo()
    raise typer.Exit(0 if recovered else 1)


def bench(
    file: Annotated[Path, typer.Argument(help="An agent's file, or tools as JSON (MCP's tools/list).")] = AGENT_FILE,
    queries: Annotated[Path | None, typer.Option(help='JSON lines of {"query": ..., "tool": ...}.')] = None,
    k: Annotated[int, typer.Option("-k", "--k", min=1, max=1000, help="How many tools to offer.")] = 5,
    as_json: Json = False,
) -> None:
    """Report the context that selection saves on your own tools, and its recall."""
    with reporting_problems():
        cases = savings.read_cases(queries) if queries else None
        if file.suffix.lower() == ".json":
            tools = savings.read_tools(file)
        else:
            from arksdk.runner.tools.gather import list_tools

            tools = list_tools(file)
        found = savings.measure(tools, cases, k)
    if as_json:
        print(json.dumps(asdict(found), indent=2))
        return
    print(f"All {found.tools} tools: {found.catalog_tokens:,} tokens a request")
    print(f"Top {k}, compact: {found.compact_tokens:,.0f} tokens, {found.compact_saving:.1%} saved")
    print(f"Top {k}, in full: {found.full_tokens:,.0f} tokens, {found.full_saving:.1%} saved")
    print(f"Recall@{k}: {found.recall:.3f} over {found.queries:,} queries")
    if not found.labelled:
        print(
            "Each query was a tool's own description, so that recall is an upper bound. Pass --queries for a real one."
        )
