import asyncio

import pytest

import arksdk


@pytest.fixture
def measure(ark):
    ark.post("slos", {"name": "ok", "indicator": "evaluation", "evaluation": "ok", "target": "50%", "window": "1d"})

    def measure(*answers, version="1"):
        for answer in answers:
            arksdk.evaluate("ok", arksdk.Predicate(lambda it: 1 / it > 0, name="judge", version=version), answer)
        ark.get("status")

    return measure


def decisions(**options):
    """What a gate that fails open, and one that fails closed, decide, and why."""
    fails_open, fails_closed = (
        arksdk.SloGate("ok", fail=fail, timeout=60, **options).check() for fail in ("open", "closed")
    )
    assert fails_open.reason == fails_closed.reason
    return fails_open.allowed, fails_closed.allowed, fails_open.reason


def test_a_known_status_decides_whichever_way_the_gate_fails(measure):
    measure(1, 1, 1, -1)
    assert decisions() == decisions(min_budget=0.5) == (True, True, "met")
    assert decisions(min_budget=0.6) == (False, False, "low_budget")

    measure(-1, -1, -1)
    assert decisions() == (False, False, "breached")


def test_what_cannot_be_told_is_the_applications_choice(measure):
    assert decisions() == (True, False, "no_data")
    measure(1, *[0] * 9)
    assert decisions() == (True, False, "unmeasured")
    measure(1, version="2")
    assert decisions() == (True, False, "conflict")


def test_so_is_a_missing_slo_or_server(ark):
    assert decisions() == (True, False, "unavailable")
    arksdk.configure("", "")
    assert decisions() == (True, False, "unavailable")


def test_a_gated_function_is_refused_and_the_answer_is_reused(measure):
    gate = arksdk.SloGate("ok", fail="closed", refresh=600, timeout=60)

    with pytest.raises(arksdk.GateClosed, match="no_data"):
        asyncio.run(gate(asyncio.sleep)(0))
    measure(1)

    with pytest.raises(arksdk.GateClosed):
        gate(int)()
    assert arksdk.SloGate("ok", fail="closed", timeout=60)(int)() == 0
