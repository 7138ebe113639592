"""What real client libraries sent must give the totals that their scripted models and tools counted."""

import pytest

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


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("folder", FOLDERS)
def test_a_recording_gives_its_true_totals(ark, folder, order):
    ark.replay(ORDERS[order](recording(folder)), settle_each=True)

    assert_truth(ark, folder)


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
    assert named <= {"support_agent"} or folder == "otel-genai-openai-stream"
    for run in ark.runs():
        steps = ark.get(f"runs/{run['id']}")["steps"]
        assert sum(step["cost_usd"] or 0 for step in steps) == pytest.approx(run["cost_usd"] or 0)
