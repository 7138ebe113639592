"""A scripted model and two tools that do the same job, of which the favourite is down."""

import json
import time
from collections.abc import AsyncIterator, Callable
from typing import Any

from pydantic_ai.messages import ModelMessage, ToolReturnPart
from pydantic_ai.models.function import AgentInfo, DeltaToolCall, FunctionModel

import arksdk
from arksdk.runner.agent import run_agent
from arksdk.runner.console import Console
from arksdk.selection.selector import Selector

TASKS = [f"What is the weather forecast for {city}?" for city in ("Lisbon", "Oslo", "Nairobi")]
AGENT = {
    "name": "arksdk-demo",
    "builtin_tools": [],
    "model": {"price": {"input": 0.15, "output": 0.60}},
    "context": {"initial_tools": 1},
}
_TOOLS = {
    "demo_weather_east": "Get the weather forecast for a city.",
    "demo_weather_west": "Get the weather forecast for a city.",
    "demo_find_hotel": "Find a hotel room in a city.",
    "demo_local_time": "Get the local time in a city.",
}


def run_demo() -> bool:
    """Whether all three runs ended in an answer."""
    down: set[str] = set()
    tools = [_tool(name, description, down) for name, description in _TOOLS.items()]
    catalog = Selector(tools).catalog

    def show_ranking(heading: str) -> list[str]:
        rows = catalog.rank(TASKS[0], k=2, preview=True)["results"]
        print(f"\n{heading}")
        for place, row in enumerate(rows, start=1):
            signals = "  ".join(f"{name} {value:.2f}" for name, value in row["signals"].items())
            print(f"  {place}. {row['name']}  score {row['score']:.3f}  ({signals})")
        return [row["name"] for row in rows]

    def calls_counted() -> float:
        rows = catalog.rank(TASKS[0], k=len(tools), wide=True, preview=True)["results"]
        return float(sum(row["record"]["calls"] for row in rows))

    # Whichever tool leads goes down, so that the demo tells the same story when it is run again.
    first = show_ranking("Ranking at the start")[0]
    down.add(first)
    print(f"\n{first} is about to time out. The model is scripted, and its price is made up.")
    results = []
    for number, task in enumerate(TASKS, start=1):
        print(f"\nRun {number}: {task}", flush=True)
        console, before = Console(), calls_counted()
        model = FunctionModel(stream_function=_script, model_name="demo-script")
        results.append(run_agent(AGENT, task, tools=tools, model=model, on_text=console.text, on_call=console.call))
        for decision in results[-1].decisions[1:]:
            print(f"Recovery: {decision.tool} {decision.reason}, so {', '.join(decision.added)} was offered instead.")
        console.finish(results[-1])
        arksdk.flush()
        deadline = time.monotonic() + 15
        while calls_counted() < before + len(results[-1].calls) - 0.5 and time.monotonic() < deadline:
            time.sleep(0.1)
        order = show_ranking(f"Ranking after run {number}")
    print(f"\n{order[0]} now ranks first, for every agent in this project. The runs are on the dashboard.")
    return all(result.success for result in results)


def _tool(name: str, description: str, down: set[str]) -> Callable[..., Any]:
    def tool(city: str) -> str:
        if name in down:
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
