"""What the ranking benchmarks share: a real server on loopback, with or without the embedding model, and the data."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tests.support.client import PUBLIC, ProjectClient
from tests.support.server import Server

Case = dict[str, str]
MODES = {"bm25": "off", "hybrid": ""}


@contextmanager
def serving(mode: str) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as folder, Server(folder, env={"ARK_EMBEDDING_MODEL": MODES[mode]}) as server:
        yield server


def read_tools(path: Path) -> list[dict[str, Any]]:
    return json.loads(path.read_text())["tools"]


def read_cases(path: Path) -> list[Case]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def stocked(server: Server, mode: str, tools: Sequence[dict[str, Any]]) -> ProjectClient:
    project = server.project()
    project.request("PUT", "catalog", json={"tools": tools}, timeout=600).raise_for_status()
    if rank(project, "anything")["relevance"] != mode:
        raise SystemExit(f"The server does not rank by {mode}. Is the semantic extra installed?\n{server.log}")
    return project


def rank(project: ProjectClient, query: str, **options: Any) -> dict[str, Any]:
    return project.post("catalog/rank", {"query": query, **options}).raise_for_status().json()


def teach(project: ProjectClient, cases: Sequence[Case]) -> None:
    for start in range(0, len(cases), 1000):
        outcomes = [{**case, "success": True} for case in cases[start : start + 1000]]
        project.post("catalog/feedback", {"outcomes": outcomes}, timeout=600).raise_for_status()


def found(case: Case, ranking: dict[str, Any], k: int = 5) -> bool:
    return case["tool"] in [row["name"] for row in ranking["results"][:k]]


TOOLE, GITHUB = PUBLIC / "toole", PUBLIC / "mcp" / "github-tools.json"
