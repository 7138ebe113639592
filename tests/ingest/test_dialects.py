"""Rules of the readers that no recording reaches, and the page that describes them."""

from pathlib import Path

import pytest

from ingest.dialects import ALL_DIALECTS
from tests.support.otlp import agent_run, model_call, span, tool_call


def test_the_docs_name_the_same_gaps_as_the_status():
    page = (Path(__file__).parents[2] / "docs" / "frameworks.md").read_text()
    rows = page.partition("| Framework | Does not report |\n|---|---|\n")[2].partition("\n\n")[0]

    assert set(rows.splitlines()) == {f"| {one.title} | {'; '.join(one.gaps)} |" for one in ALL_DIALECTS if one.gaps}


@pytest.mark.parametrize(
    ("total", "counted"),
    [(1100, (1000, 100)), (1400, (1300, 100)), (1140, (1000, 140)), (1107, (1000, 100)), (2**63 - 1, (1000, 100))],
)
def test_a_reported_total_tells_what_was_left_out_of_input_or_output(ark, total, counted):
    details = {"gen_ai.usage.cache_read.input_tokens": 300, "gen_ai.usage.reasoning.output_tokens": 40}
    ark.send(model_call(tokens_in=1000, tokens_out=100, attrs={**details, "gen_ai.usage.total_tokens": total}))

    summary = ark.summary()
    assert (summary["input_tokens"], summary["output_tokens"]) == counted


@pytest.mark.parametrize(
    ("scope", "last", "status"),
    [
        ("gen_ai", model_call, "failed"),
        ("gen_ai", tool_call, "ok"),
        ("pydantic-ai", model_call, "ok"),
    ],
)
def test_only_a_framework_that_hides_errors_is_judged_by_its_last_step(ark, scope, last, status):
    saved_afterwards = span("INSERT", at=5, scope="database")
    ark.send(agent_run(model_call(scope=scope), last(at=2, error="no", scope=scope), saved_afterwards, scope=scope))

    assert [run["status"] for run in ark.runs()] == [status]
