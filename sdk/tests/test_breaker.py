import asyncio
import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import arksdk
from arksdk.breakers import circuit
from tests.collector import wait_for


@pytest.fixture
def clock(monkeypatch):
    now = [1000.0]
    monkeypatch.setattr(circuit, "monotonic", lambda: now[0])
    return now


def down(*_):
    raise ConnectionError("CANARY")


def fail(breaker, times=1, function=down):
    for _ in range(times):
        with contextlib.suppress(Exception):
            breaker.call(function)


def test_it_opens_after_consecutive_failures_and_closes_after_a_probe(collector, clock):
    breaker = arksdk.Breaker("search", recovery=30)
    fail(breaker, 2)
    breaker.call(int)
    fail(breaker, 2)
    assert breaker.state == "closed"

    fail(breaker)
    with pytest.raises(arksdk.CircuitOpen) as refusal:
        breaker.call(int)
    assert refusal.value.retry_after == 30

    clock[0] += 30
    fail(breaker)
    assert breaker.state == "open"
    clock[0] += 30
    breaker.call(int)

    spans = collector.spans()
    assert [span["name"].split(".")[-1] for span in spans] == ["open", "half_open", "open", "half_open", "close"]
    assert {span["attributes"]["ark.tool_name"] for span in spans} == {"search"}
    assert b"CANARY" not in b"".join(collector.bodies)


def test_only_one_of_many_callers_is_the_probe(clock):
    breaker = arksdk.Breaker("search", fallback=lambda: "fallback")
    breaker.trip()
    clock[0] += 30
    finish = threading.Event()
    search = breaker(lambda: finish.wait(60) and "probe")

    with ThreadPoolExecutor(16) as pool:
        calls = [pool.submit(search) for _ in range(16)]
        wait_for(lambda: sum(call.done() for call in calls) == 15)
        finish.set()

    assert sorted(call.result() for call in calls) == ["fallback"] * 15 + ["probe"]
    assert breaker.state == "closed"


def test_a_slow_success_from_before_the_trip_does_not_close_it():
    breaker = arksdk.Breaker("search")

    breaker.call(fail, breaker, 3)

    assert breaker.state == "open"


def test_a_probe_that_hangs_is_replaced(clock):
    breaker = arksdk.Breaker("search", recovery=1, probe_timeout=60)
    breaker.trip()
    clock[0] += 1

    def hangs():
        clock[0] += 60
        breaker.call(int)
        down()

    fail(breaker, function=hangs)

    assert breaker.state == "closed"


def test_a_cancelled_probe_makes_way_for_the_next_call():
    breaker = arksdk.Breaker("search", recovery=0)
    breaker.trip()

    async def scenario():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(breaker.acall(asyncio.sleep, 60), 0.01)
        return await breaker.acall(asyncio.sleep, 0, "ok")

    assert (asyncio.run(scenario()), breaker.state) == ("ok", "closed")


@pytest.mark.parametrize(
    "options", [{"counts": TimeoutError}, {"ignores": (OSError,)}, {"counts": lambda error: "x" in str(error)}]
)
def test_an_exception_that_does_not_count_is_raised_as_it_is(options):
    breaker = arksdk.Breaker("search", threshold=1, fallback=lambda: "fallback", **options)

    with pytest.raises(ConnectionError):
        breaker.call(down)

    assert breaker.state == "closed"


def test_a_spent_budget_is_not_the_dependencys_failure():
    breaker = arksdk.Breaker("model", threshold=1, fallback=lambda: "fallback")

    with arksdk.run("agent", budget_usd=0), pytest.raises(arksdk.BudgetExceeded):
        breaker.call(arksdk.model("m")(int))

    assert breaker.state == "closed"


def test_the_fallback_gets_the_arguments_in_async_code_too():
    async def backup(query):
        return f"backup {query}"

    @arksdk.Breaker("search", threshold=1, fallback=backup)
    async def search(query):
        down()

    assert [asyncio.run(search(query)) for query in "ab"] == ["backup a", "backup b"]


def test_a_fallback_can_be_kept_for_calls_that_were_never_made():
    search = arksdk.Breaker("search", threshold=1, fallback=lambda: "fallback", fallback_on="open")(down)

    with pytest.raises(ConnectionError):
        search()

    assert search() == "fallback"


def test_a_lambda_around_an_async_function_is_judged_by_what_it_awaits():
    async def search():
        down()

    breaker = arksdk.Breaker("search", threshold=1)

    with pytest.raises(ConnectionError):
        asyncio.run(breaker.call(lambda: search()))

    assert breaker.state == "open"
