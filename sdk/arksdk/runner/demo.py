"""A scripted model and two tools that do the same job, of which the first choice is down."""

import json
import time
from collections.abc import AsyncIterator, Callable
from typing import Any

from pydantic_ai.messages import ModelMessage, ToolReturnPart
from pydantic_ai.models.function import AgentInfo, DeltaToolCall, FunctionModel

import arksdk
from arksdk import client
from arksdk.runner.agent import run_agent
from arksdk.runner.console import Console
from arksdk.selection.catalog import PATH, Catalog
from arksdk.selection.selector import Selector

TASKS = [f"What is the weather forecast for {city}?" for city in ("Lisbon", "Oslo", "Nairobi")]
AGENT = {
    "name": "arksdk-demo",
    "builtin_tools": [],
    "model": {"price": {"input": 0.15, "output": 0.60}},
    "context": {"initial_tools": 1},
}
_WEATHER = "Get the weather forecast for a city."
_MOST_DEMOS = 1000
_FOLD_SECONDS = 30


def run_demo() -> bool:
    """Whether all three runs ended in an answer."""
    prefix = _unused_prefix()
    tools = [
        _tool(f"{prefix}_weather_east", _WEATHER, down=True),
        _tool(f"{prefix}_weather_west", _WEATHER),
        _tool("demo_find_hotel", "Find a hotel room in a city."),
        _tool("demo_local_time", "Get the local time in a city."),
    ]
    catalog = Selector(tools).catalog
    print("Two tools do the same job, and one of them times out. The model is scripted, and its price is made up.")
    leader = _show_ranking(catalog, "Ranking at the start")
    results = []
    for number, task in enumerate(TASKS, start=1):
        print(f"\nRun {number}: {task}", flush=True)
        console, model = Console(), FunctionModel(stream_function=_script, model_name="demo-script")
        results.append(run_agent(AGENT, task, tools=tools, model=model, on_text=console.text, on_call=console.call))
        console.finish(results[-1])
        for decision in results[-1].decisions[1:]:
            print(f"Recovery: {decision.tool} {decision.reason}, so {', '.join(decision.added)} was offered instead.")
        _wait_until_counted(catalog, sum(len(result.calls) for result in results))
        leader = _show_ranking(catalog, f"Ranking after run {number}")
    print(f"\n{leader} now ranks first, for every agent in this project. The runs are on the dashboard.")
    return all(result.success for result in results)


def _unused_prefix() -> str:
    """The server remembers an earlier demo's tools, and this one has to start with two that have no record."""
    names = {f"demo{number if number > 1 else ''}_weather_east": number for number in range(1, _MOST_DEMOS + 1)}
    asked = {"query": TASKS[0], "only": list(names), "k": 1, "preview": True}
    if not (unused := client.call("POST", f"{PATH}/rank", asked, timeout=60)["missing"]):
        raise ValueError("Delete the tools of earlier demos from the catalog first.")
    return str(min(unused, key=names.__getitem__)).partition("_")[0]


def _show_ranking(catalog: Catalog, heading: str) -> str:
    rows = catalog.rank(TASKS[0], k=2, preview=True)["results"]
    print(f"\n{heading}")
    for place, row in enumerate(rows, start=1):
        signals = "  ".join(f"{name} {value:.2f}" for name, value in row["signals"].items())
        print(f"  {place}. {row['name']}  score {row['score']:.3f}  ({signals})")
    return str(rows[0]["name"])


def _wait_until_counted(catalog: Catalog, calls: int) -> None:
    arksdk.flush()
    deadline = time.monotonic() + _FOLD_SECONDS
    while time.monotonic() < deadline:
        rows = catalog.rank(TASKS[0], preview=True)["results"]
        if round(sum(row["record"]["calls"] for row in rows)) >= calls:
            return
        time.sleep(0.1)


def _tool(name: str, description: str, *, down: bool = False) -> Callable[..., Any]:
    def tool(city: str) -> str:
        if down:
            raise TimeoutError
        return f"{city}: sunny, 21 degrees"

    tool.__name__, tool.__doc__ = name, description
    return tool


async def _script(messages: list[ModelMessage], info: AgentInfo) -> AsyncIterator[Any]:
    """Calls the first tool on offer until one works, then repeats what it said."""
    last = messages[-1].parts[-1]
    if isinstance(last, ToolReturnPart) and last.outcome == "success":
        yield f"The forecast for {last.content}."
    else:
        city = str(getattr(messages[0].parts[-1], "content", "")).split()[-1].rstrip("?")
        yield {0: DeltaToolCall(info.function_tools[0].name, json.dumps({"city": city}))}
