import asyncio
import contextlib
from fractions import Fraction

import pytest

import arksdk
from tests.collector import flatten


def crash(_):
    raise RuntimeError("CANARY")


@pytest.mark.parametrize(
    ("evaluator", "value", "outcome", "reason"),
    [
        (arksdk.Equals(4), 4, "pass", "equal"),
        (arksdk.Equals(4), "4", "fail", "not_equal"),
        (arksdk.Predicate(lambda value: value), True, "pass", "predicate_passed"),
        (arksdk.Predicate(lambda value: value), False, "fail", "predicate_failed"),
        (arksdk.Predicate(lambda value: value), None, "unknown", "insufficient_evidence"),
        (arksdk.Contains("Straße", case_sensitive=False), "STRASSE 1", "pass", "substring_found"),
        (arksdk.Contains("a"), "A", "fail", "substring_not_found"),
        (arksdk.Contains("a"), None, "fail", "substring_not_found"),
        (arksdk.Contains("a"), ["a"], "crashed", None),
        (arksdk.Matches(r"\d+"), "no 12", "pass", "pattern_matched"),
        (arksdk.Matches(r"\d+", fullmatch=True), "no 12", "fail", "pattern_not_matched"),
        (arksdk.LatencyWithin(2), 2, "pass", "within_threshold"),
        (arksdk.LatencyWithin(2, inclusive=False), 2, "fail", "exceeded_threshold"),
        (arksdk.LatencyWithin(2), None, "unknown", "measurement_unavailable"),
        (arksdk.ToolCalled("send"), {"send"}, "pass", "tool_called"),
        (arksdk.ToolCalled("send"), {"send_all"}, "fail", "tool_not_called"),
        (arksdk.ToolNotCalled("send"), [], "pass", "tool_not_called"),
        (arksdk.ToolNotCalled("send"), ["send"], "fail", "tool_called"),
        (str.isupper, "A", "pass", None),
        (str.lower, "FAIL", "crashed", None),
        (float, "nan", "crashed", None),
    ],
)
def test_each_evaluator_gives_its_outcome_and_reason(evaluator, value, outcome, reason):
    result = arksdk.evaluate("check", evaluator, value)

    assert (result.outcome, result.reason, bool(result)) == (outcome, reason, outcome == "pass")


def test_a_result_and_a_crash_are_sent_with_their_identity_and_no_content(collector):
    async def judge(_):
        return 0.9

    with arksdk.run("support") as run:
        arksdk.evaluate("correct", arksdk.Equals("CANARY", version="2"), "CANARY")
        asyncio.run(arksdk.aevaluate("tone", judge, "CANARY"))
    arksdk.evaluate("correct", crash, "CANARY", run=run)

    spans = collector.spans("evaluate")
    passed, scored, crashed = (flatten(span["events"][0]["attributes"]) for span in spans)
    assert passed == {
        "gen_ai.evaluation.name": "correct",
        "gen_ai.evaluation.score.label": "pass",
        "ark.evaluator.name": "equals",
        "ark.evaluator.version": "2",
        "ark.evaluator.deterministic": True,
    }
    assert scored["gen_ai.evaluation.score.value"] == 0.9 and "gen_ai.evaluation.score.label" not in scored
    assert crashed["error.type"] == "RuntimeError" and "gen_ai.evaluation.score.label" not in crashed
    assert {span["traceId"] for span in spans} == {run.trace_id}
    assert b"CANARY" not in b"".join(collector.bodies)


def test_proof_catches_the_agent_that_says_it_sent_the_email():
    claims = {"send_email": r"\b(sent|emailed)\b"}
    with arksdk.run("earlier"), arksdk.tool("send_email"):
        pass

    with arksdk.run("support"):
        assert arksdk.prove(answer="I need the address first.", claims=claims)
        assert arksdk.prove(answer="Sent!", claims=claims).reason == "tool_not_called"
        with contextlib.suppress(OSError), arksdk.tool("send_email"):
            raise OSError
        assert arksdk.prove("send_email").reason == "tool_failed"
        with pytest.raises(arksdk.ActionNotProven, match="send_email"):
            arksdk.prove("send_email").require()
        with arksdk.run("mailer"), arksdk.tool("send_email"):
            pass
        assert arksdk.prove(answer="Sent!", claims=claims)
        assert arksdk.prove("send_email", "send_email").missing == ("send_email",)

    assert arksdk.prove("send_email").outcome == "unknown"


@pytest.mark.parametrize("target", ["75%", 0.75, 75, "3/4", Fraction(3, 4)])
def test_meeting_the_target_exactly_is_met(target):
    with arksdk.Ledger() as ledger:
        for passed in (True, True, True, False, None):
            arksdk.record("success", passed)
    arksdk.record("success", False)

    report = ledger.report("success", target=target)
    assert (report.status, report.sli, report.budget.remaining, report.unknown) == ("met", Fraction(3, 4), 0, 1)
    assert ledger.report("success", target=target, unknown="treat_as_bad").budget.remaining == Fraction(-3, 5)
    assert ledger.report("success", target=target, unknown="treat_as_good").sli == Fraction(4, 5)


@pytest.mark.parametrize("target", [1, 0, "101%", "high"])
def test_a_target_that_is_ambiguous_or_impossible_is_refused(target):
    with pytest.raises(ValueError, match="target"):
        arksdk.Ledger().report("success", target=target)


def test_no_events_are_no_data_and_two_methods_are_a_conflict():
    with arksdk.Ledger() as ledger:
        for seconds in (1, 2):
            arksdk.evaluate("fast", arksdk.LatencyWithin(seconds), 1.5)

    nothing, mixed = ledger.report("other", target="99%"), ledger.report("fast", target="99%")
    assert (nothing.status, nothing.sli, bool(nothing)) == ("no_data", None, False)
    assert (mixed.status, mixed.sli) == ("conflict", None)
    assert [cohort.sli for cohort in mixed.cohorts.values()] == [0, 1]


def test_crashes_lower_the_health_and_leave_the_figure_alone():
    judge, healths = arksdk.Evaluator(lambda divisor: 1 / divisor, name="judge"), []
    with arksdk.Ledger() as ledger:
        for divisor in (1, 0, 0):
            arksdk.evaluate("tone", judge, divisor)
            healths.append(ledger.health().status)

    report = ledger.report("tone", target="99%", min_score=0.8)
    assert healths == ["healthy", "degraded", "unavailable"]
    assert (report.sli, report.evaluator_failures, report.health.reasons) == (1, 2, ("evaluator_failures",))


def test_a_cancelled_run_is_left_out_of_the_local_report():
    with arksdk.Ledger() as ledger:
        for error in (None, OSError, asyncio.CancelledError):
            with contextlib.suppress(BaseException), arksdk.run("support"), arksdk.run("inner"):
                if error:
                    raise error

    report = ledger.report(indicator="run_success", target="50%")
    assert (report.good, report.bad) == (1, 1)
