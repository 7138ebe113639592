"""The time of a ranking over 1,000 tools, from request to reply.

python -m benchmarks.ranking_speed [bm25] [hybrid]

The tools are ToolE's and GitHub's, repeated under other names. Each is then given 5 remembered queries and calls on
10 days. In the last round a tool call and an outcome arrive before every ranking, so that nothing cached is current.
"""

import itertools
import os
import random
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import fmean, quantiles

from benchmarks.ranking_setup import GITHUB, MODES, TOOLE, rank, read_cases, read_tools, serving, stocked, teach
from tests.support.client import ProjectClient
from tests.support.otlp import ago, tool_call
from tests.support.server import Server

TOOLS = 1_000
RANKINGS = 100
DAYS = 10


def cpu_ms(server: Server) -> float:
    """Of the server's process, on Linux. Unlike the time that passes, it says something on a busy machine too."""
    fields = Path(f"/proc/{server.web.pid}/stat").read_text().rpartition(")")[2].split()
    return 1000 * (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure(
    label: str, server: Server, project: ProjectClient, queries: list[str], before: Callable[[], None] = lambda: None
) -> None:
    times, spent = [], []
    for query in queries:
        before()
        cpu, start = cpu_ms(server), time.perf_counter()
        rank(project, query)
        times.append(1000 * (time.perf_counter() - start))
        spent.append(cpu_ms(server) - cpu)
    cuts = quantiles(times, n=20)
    print(f"{label:28} median {cuts[9]:5.1f} ms  p95 {cuts[18]:5.1f} ms  first {times[0]:4.0f} ms", end="")
    print(f"  server CPU {fmean(spent[1:]):4.1f} ms  load {os.getloadavg()[0]:.1f}", flush=True)


def run(mode: str) -> None:
    chance = random.Random(1)
    originals = itertools.cycle(read_tools(TOOLE / "tools.json") + read_tools(GITHUB))
    tools = [{**tool, "name": f"{tool['name']}_{n}"} for n, tool in zip(range(TOOLS), originals, strict=False)]
    names = [tool["name"] for tool in tools]
    past = [case["query"] for case in read_cases(TOOLE / "history.jsonl")]
    queries = [case["query"] for case in read_cases(TOOLE / "test.jsonl")[:RANKINGS]]

    def call(name: str, days_ago: int) -> list[dict[str, object]]:
        return tool_call(tool=name, at=ago(days_ago * 86_400 + 2), error="failed" if chance.random() < 0.1 else None)

    def arrive() -> None:
        project.send(call(chance.choice(names), 0))
        teach(project, [{"query": chance.choice(past), "tool": chance.choice(names)}])

    with serving(mode) as server:
        project = stocked(server, mode, tools)
        measure(f"{mode}, new tools", server, project, queries)
        teach(project, [{"query": query, "tool": name} for name in names for query in chance.sample(past, 5)])
        for days_ago in range(DAYS):
            project.send(*(call(name, days_ago) for name in names))
        measure(f"{mode}, with history", server, project, queries)
        measure(f"{mode}, history changing", server, project, queries, arrive)


if __name__ == "__main__":
    for name in sys.argv[1:] or MODES:
        run(name)
