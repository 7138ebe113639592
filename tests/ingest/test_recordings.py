"""What real client libraries sent must give the totals that their scripted models and tools counted."""

from datetime import datetime

import genai_prices
import pytest
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans, ScopeSpans, TracesData

from tests.support.client import WIRE, recording, truth

FOLDERS = sorted(path.parent.name for path in WIRE.glob("*/truth.json"))
TOTALS = [
    "runs",
    "failed_runs",
    "llm_calls",
    "failed_llm_calls",
    "input_tokens",
    "cached_input_tokens",
    "cache_write_tokens",
    "output_tokens",
    "intercepts",
    "first_calls",
    "breaker_trips",
    "breaker_recoveries",
    "validations_passed",
    "validations_failed",
]
# Where a recording's notes say that the truth is not on the wire, this is what the wire does hold.
ON_THE_WIRE = {
    "otel-openai-v2": {"runs": 0, "failed_runs": 0, "cached_input_tokens": 0, "tools": {}},
    "otel-genai-openai-stream": {
        "input_tokens": 9371,
        "cached_input_tokens": 4480,
        "output_tokens": 1403,
        "calls_without_usage": 2,
        "tools": {},
    },
}
ORDERS = {"forwards": lambda sent: sent, "backwards": lambda sent: sent[::-1], "twice": lambda sent: sent + sent}


def assert_truth(ark, folder):
    expected = {"calls_without_usage": 0, **truth(folder), **ON_THE_WIRE.get(folder, {})}
    names = [name for name in (*TOTALS, "calls_without_usage") if name in expected]
    summary = ark.summary()
    assert {name: summary[name] for name in names} == {name: expected[name] for name in names}
    assert summary["incomplete_runs"] == summary["unpriced_calls"] == 0
    tools = {row["name"]: {"calls": row["calls"], "failures": row["failures"]} for row in ark.rows("tools")}
    assert tools == expected.get("tools", {})
    reported = {row["name"]: row["state"] for row in ark.rows("breakers") if row["source"] == "reported"}
    assert reported == expected.get("breakers", {})
    assert ark.get("status")["rejected"] == {}
    if "each_run" in expected:
        assert_each_run(ark, expected["each_run"])


def assert_each_run(ark, expected):
    runs = sorted(ark.runs(), key=lambda run: datetime.fromisoformat(run["started_at"]))
    found = [{**run, "llm_calls": len(ark.get(f"runs/{run['id']}")["steps"])} for run in runs]
    assert [{name: run[name] for name in expected[0]} for run in found] == expected


def span_by_span(sent):
    for path, headers, body in sent:
        for resource in TracesData.FromString(body).resource_spans:
            for scope in resource.scope_spans:
                for span in scope.spans:
                    alone = ResourceSpans(
                        resource=resource.resource, scope_spans=[ScopeSpans(scope=scope.scope, spans=[span])]
                    )
                    yield path, headers, TracesData(resource_spans=[alone]).SerializeToString()


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("folder", FOLDERS)
def test_a_recording_gives_its_true_totals(ark, folder, order):
    ark.replay(ORDERS[order](recording(folder)), settle_each=True)

    assert_truth(ark, folder)


@pytest.mark.parametrize("step", [1, -1], ids=["forwards", "backwards"])
@pytest.mark.parametrize(
    "folder", ["anthropic-strands", "otel-genai-openai-agents", "mcp-strands", "interrupt-strands"]
)
def test_a_recording_sent_one_span_a_request_gives_its_true_totals(ark, folder, step):
    ark.replay(list(span_by_span(recording(folder)))[::step], settle_each=True)

    assert_truth(ark, folder)


@pytest.mark.parametrize("folder", [folder for folder in FOLDERS if "each_run" in truth(folder)])
def test_each_model_of_a_recording_costs_what_the_price_list_says(ark, folder):
    ark.replay(recording(folder))

    when = datetime.fromisoformat(ark.runs()[0]["started_at"])
    costs = {row["key"]: row["cost_usd"] for row in ark.rows("costs", group_by="model")}
    for model, used in truth(folder)["by_model"].items():
        if used["input_tokens"]:
            usage = genai_prices.Usage(
                input_tokens=used["input_tokens"],
                cache_read_tokens=used["cached_input_tokens"],
                cache_write_tokens=used["cache_write_tokens"],
                output_tokens=used["output_tokens"],
            )
            maker = "anthropic" if "claude" in model else "openai"
            listed = genai_prices.calc_price(usage, model, provider_id=maker, genai_request_timestamp=when).total_price
            # Strands alone does not report the dated name.
            name = truth(folder)["requested_as"][model] if folder == "mcp-strands" else model
            assert costs[name] == pytest.approx(float(listed), abs=1e-8)


@pytest.mark.parametrize("folder", [folder for folder in FOLDERS if "by_model" in truth(folder)])
def test_every_cost_grouping_of_a_recording_adds_up_to_its_total(ark, folder):
    ark.replay(recording(folder))

    summary = ark.summary()
    assert summary["cost_usd"] > 0
    for grouping in ("model", "tool", "agent", "user", "feature", "team", "session"):
        rows = ark.rows("costs", group_by=grouping)
        assert sum(round((row["cost_usd"] or 0) * 1e9) for row in rows) == round(summary["cost_usd"] * 1e9), grouping
        for field, total in (("calls", "llm_calls"), ("input_tokens",) * 2, ("output_tokens",) * 2):
            assert sum(row[field] for row in rows) == summary[total], (grouping, field)
    named = {run["agent"] for run in ark.runs()}
    agents = {run["agent"] for run in truth(folder).get("each_run", [{"agent": "support_agent"}])}
    assert named <= agents or folder == "otel-genai-openai-stream"
    for run in ark.runs():
        steps = ark.get(f"runs/{run['id']}")["steps"]
        assert sum(step["cost_usd"] or 0 for step in steps) == pytest.approx(run["cost_usd"] or 0)
