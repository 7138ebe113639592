import asyncio
import json
import logging
from concurrent.futures import ThreadPoolExecutor

import pytest

import arksdk
from arksdk import Selector
from arksdk.selection.definitions import describe
from tests.snippets import program_of

TASK = "What is the weather forecast for Oslo?"
CITY = {"type": "string", "description": "The name of the city, with its country where several share it."}


def tool(name, description, **properties):
    properties = properties or {"city": CITY}
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return {"name": name, "description": description, "inputSchema": schema}


TOOLS = [
    tool("east", "Get the weather forecast. It covers ten days."),
    tool("west", "Get the weather forecast. It covers ten days."),
    tool("find_hotel", "Find a hotel room."),
    tool("send_email", "Send a message."),
    tool("translate", "Translate a text."),
    tool("local_time", "Tell the time."),
]
NAMES = [each["name"] for each in TOOLS]


def steps(offer):
    return [(decision.action, decision.reason, decision.added, decision.removed) for decision in offer.decisions]


def test_a_task_gets_the_few_tools_that_fit_in_compact_form(ark):
    offer = Selector(TOOLS).select(TASK)

    assert offer.tools == TOOLS[:2]
    schema = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    east = {"name": "east", "description": "Get the weather forecast."}
    assert offer.for_openai()[0] == {"type": "function", "function": {**east, "parameters": schema}}
    assert offer.for_anthropic()[0] == {**east, "input_schema": schema}
    saved = ark.get("catalog/savings")
    assert (saved["rankings"], saved["tokens"]) == (1, offer.tokens)


def test_a_crash_brings_the_next_best_and_every_agent_learns_from_it(ark):
    offer = Selector(TOOLS, k=1).select(TASK)

    offer.report("east", "crashed")
    offer.report("west", "success")

    assert steps(offer) == [("selected", "task", ["east"], []), ("swapped", "crashed", ["west"], ["east"])]
    assert Selector(TOOLS).select(TASK).names == ["west", "east"]


def test_the_only_tool_that_suits_the_task_stays_on_offer_after_a_crash(ark):
    offer = Selector(TOOLS[1:]).select(TASK)

    offer.report("west", "crashed")

    assert offer.names == ["west"]


def test_bad_arguments_bring_the_full_schema_and_are_not_held_against_the_tool(ark):
    offer = Selector(TOOLS).select(TASK)

    offer.report("west", "bad_arguments")

    assert [definition in TOOLS for definition in offer.definitions] == [False, True]
    assert {row["calls"] for row in ark.rows("catalog")} == {0}


def test_an_unknown_name_loads_more_tools_led_by_those_that_it_suggests(ark):
    offer = Selector(TOOLS).select(TASK)

    offer.report("hotel_search", "not_found")

    assert len(offer.names) == 5
    assert offer.names[:3] == ["east", "west", "find_hotel"]


def test_with_nothing_relevant_it_searches_wider(ark):
    offer = Selector(TOOLS, k=2).select("Xylophone!")
    assert [step[:2] for step in steps(offer)] == [("selected", "task"), ("broadened", "nothing_relevant")]
    assert len(offer.names) == 2

    for _ in range(3):
        offer.widen()

    assert sorted(offer.names) == sorted(NAMES)


def test_every_decision_is_in_the_runs_trace_and_the_task_is_not(ark, monkeypatch):
    sent, send = [], arksdk.client.send

    def noting(method, path, content=None, *more, **options):
        sent.append((path, content))
        return send(method, path, content, *more, **options)

    monkeypatch.setattr(arksdk.client, "send", noting)
    with arksdk.run("forecaster"):
        offer = Selector(TOOLS, k=1).select(TASK)
        offer.report("east", "bad_arguments")
        offer.report("east", "crashed")
        offer.report("invented_name", "not_found")
        offer.widen()

    summary = ark.get("summary")
    bodies = [content for path, content in sent if path == "/v1/traces"]
    groups = [group for body in bodies for group in json.loads(body)["resourceSpans"]]
    *decisions, run = [span for group in groups for scope in group["scopeSpans"] for span in scope["spans"]]
    actions = ["selected", "full_schema", "swapped", "expanded", "broadened"]
    assert [span["name"] for span in decisions] == [f"ark.selection.{action}" for action in actions]
    assert {span["parentSpanId"] for span in decisions} == {run["spanId"]}
    assert {"key": "ark.selection.removed", "value": {"stringValue": "east"}} in decisions[2]["attributes"]
    assert not any(word in body for body in bodies for word in (b"Oslo", b"invented_name"))
    assert (summary["runs"], summary["tool_calls"]) == (1, 0)


def test_the_token_budget_holds_through_every_change(ark):
    offer = Selector(TOOLS, token_budget=90).select(TASK)

    for name, outcome in (("east", "bad_arguments"), ("nope", "not_found"), ("west", "crashed")):
        offer.report(name, outcome)

    assert len(offer.decisions) == 4
    assert all(0 < decision.tokens <= 90 for decision in offer.decisions)


@pytest.mark.parametrize(("strategy", "names"), [("static", ["east", "west"]), ("manual", NAMES)])
def test_other_strategies_keep_their_offer_and_still_teach(ark, strategy, names):
    offer = Selector(TOOLS, strategy=strategy).select(TASK)

    offer.report("east", "crashed")

    assert offer.names == names
    assert Selector(TOOLS).select(TASK).names == ["west", "east"]


def test_a_traced_call_counts_once(ark):
    offer = Selector(TOOLS, traced=True).select(TASK)

    with arksdk.tool("east"):
        offer.report("east", "success")

    assert ark.rows("catalog")[0]["calls"] == pytest.approx(1, abs=0.05)


def test_an_agent_is_offered_only_its_own_tools_and_its_own_version_of_them(ark):
    selector = Selector(TOOLS[:1])
    selector.select(TASK)
    Selector([tool("east", "Weather forecast.", zip_code={"type": "integer"}), TOOLS[1]]).select(TASK)

    assert selector.select(TASK).definitions == TOOLS[:1]


def test_deleted_tools_are_registered_again(ark):
    selector = Selector(TOOLS)
    selector.select(TASK)

    ark.request("DELETE", "catalog")

    assert selector.select(TASK).names == ["east", "west"]


def test_one_selector_serves_threads_and_coroutines(ark):
    selector = Selector(TOOLS, k=1)

    async def task():
        offer = await selector.aselect("Find me a hotel")
        await offer.areport(offer.names[0], "success")

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: asyncio.run(task()), range(8)))

    calls = {row["name"]: row["calls"] for row in ark.rows("catalog") if row["calls"]}
    assert calls == {"find_hotel": pytest.approx(8, abs=0.5)}


def test_without_a_server_it_offers_all_tools_and_says_so_once(caplog):
    arksdk.configure("", "")
    selector = Selector(TOOLS)

    with caplog.at_level(logging.WARNING, "arksdk"):
        offers = [selector.select(TASK) for _ in range(3)]
        offers[0].report("east", "crashed")

    assert (offers[0].names, offers[1].definitions) == (NAMES[1:], TOOLS)
    assert len(caplog.records) == 1 and "all are offered" in caplog.text


def test_a_server_that_fails_is_not_asked_for_every_task(collector):
    selector = Selector(TOOLS)

    offers = [selector.select(TASK) for _ in range(3)]
    offers[0].report("east", "success")

    assert [offer.names for offer in offers] == [NAMES] * 3
    assert collector.refused == 1


def test_unranked_tools_still_keep_to_the_budget():
    offer = Selector(TOOLS, token_budget=90).select(TASK)

    assert offer.names == ["east", "west"] and offer.tokens <= 90


def forecast(city: str, days: int = 1) -> str:
    """Get the forecast."""


def _framework_tools():
    from langchain_core.tools import tool as langchain_tool
    from mcp.types import Tool as McpTool
    from pydantic_ai import Tool

    about = {"name": "forecast", "description": "Get the forecast."}
    schema = describe(forecast)["inputSchema"]
    yield arksdk.tool(forecast)
    yield langchain_tool(forecast)
    yield Tool(forecast)
    yield McpTool.model_validate({**about, "inputSchema": schema})
    yield {"type": "function", "function": {**about, "parameters": schema}}
    yield {"type": "function", **about, "parameters": schema}
    yield {**about, "input_schema": schema}


def test_every_frameworks_tools_are_read():
    for each in (forecast, *_framework_tools()):
        definition = describe(each)

        assert (definition["name"], definition["description"]) == ("forecast", "Get the forecast."), each
        types = {name: rules["type"] for name, rules in definition["inputSchema"]["properties"].items()}
        assert (types, definition["inputSchema"]["required"]) == ({"city": "string", "days": "integer"}, ["city"])


@pytest.mark.parametrize(
    ("misuse", "cause"),
    [
        (lambda: Selector(TOOLS * 2), "Two tools are named 'east'"),
        (lambda: Selector([{"description": "x"}]), "needs a name"),
        (lambda: Selector(TOOLS, k=0), "k must be"),
        (lambda: Selector(TOOLS).select(" "), "task is empty"),
        (lambda: Selector(TOOLS).select(TASK).report("east", "fine"), "outcome must be one of"),
    ],
)
def test_misuse_names_its_cause(misuse, cause):
    with pytest.raises(ValueError, match=cause):
        misuse()


def test_the_manuals_snippet_runs(ark):
    exec(program_of("tool-selection.md"), {})

    assert {row["name"]: row["calls"] for row in ark.rows("catalog")} == {"forecast": 1, "send_email": 0}
