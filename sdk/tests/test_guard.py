"""What the guard promises, in every store."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from pydantic import BaseModel

import arksdk
from tests.collector import wait_for


class Receipt(BaseModel):
    id: str
    amount: Decimal


@pytest.fixture(params=["memory", "sqlite", "server"])
def store(request, tmp_path):
    if request.param == "server":
        return arksdk.ServerStore(request.getfixturevalue("ark").admin_key)
    return arksdk.MemoryStore() if request.param == "memory" else arksdk.SQLiteStore(tmp_path / "claims.db")


@pytest.fixture
def effects():
    return []


def test_a_call_is_the_same_however_its_arguments_are_passed(store, effects):
    @arksdk.guard(store=store)
    def charge(amount, currency="usd"):
        effects.append(amount)
        return {"charged": amount}

    results = [charge(5), charge(amount=5), charge(5.0, "usd"), charge(currency="usd", amount=5)]

    assert results == [{"charged": 5}] * 4
    assert (charge(6), effects) == ({"charged": 6}, [5, 6])


def test_other_arguments_under_the_same_explicit_key_are_a_mismatch(store, effects):
    charge = arksdk.guard(lambda amount: effects.append(amount), name="charge", store=store)

    with arksdk.use_key("order-17"):
        charge(5)
        charge(amount=5)
        with pytest.raises(arksdk.KeyMismatch, match="charge:order-17"):
            charge(6)

    assert effects == [5]


def test_a_duplicate_of_a_slow_call_waits_past_the_lease_for_its_result(store, effects):
    finish = threading.Event()

    @arksdk.guard(store=store, lease=3)
    def export(report):
        effects.append(report)
        finish.wait(60)
        return "file-1"

    with ThreadPoolExecutor(4) as pool:
        calls = [pool.submit(export, "q3") for _ in range(4)]
        wait_for(lambda: effects)
        finish.wait(3.5 if store.durable else 0.1)
        finish.set()

    assert ([call.result() for call in calls], effects) == (["file-1"] * 4, ["q3"])


def test_async_duplicates_get_the_first_result_in_its_own_type(store, effects):
    @arksdk.guard(store=store)
    async def charge(amount) -> Receipt:
        effects.append(arksdk.current_key())
        await asyncio.sleep(0.05)
        return Receipt(id="ch_1", amount=amount)

    async def many():
        return await asyncio.gather(*(charge(Decimal("9.90")) for _ in range(10)))

    assert asyncio.run(many()) == [Receipt(id="ch_1", amount=Decimal("9.90"))] * 10
    assert len(effects) == 1 and effects[0].startswith("charge:")


def test_a_waiter_gives_up_when_its_wait_is_over(store):
    @arksdk.guard(store=store, wait=0.05)
    def recursive():
        return recursive()

    with pytest.raises(arksdk.InProgress):
        recursive()


@pytest.mark.parametrize(("outcome", "result", "calls"), [("done", "ch_found", 1), ("released", "ch_new", 2)])
def test_an_exception_leaves_the_key_in_doubt_until_it_is_settled(store, effects, outcome, result, calls):
    @arksdk.guard(store=store, key="{order}")
    def charge(order):
        effects.append(order)
        if len(effects) == 1:
            raise TimeoutError
        return "ch_new"

    with pytest.raises(TimeoutError):
        charge(17)
    with pytest.raises(arksdk.InDoubt):
        charge(17)
    assert store.in_doubt() == ["charge:17"]

    store.settle("charge:17", outcome, "ch_found")

    assert (charge(17), len(effects), store.in_doubt()) == (result, calls, [])
    with pytest.raises(LookupError, match="not in doubt"):
        store.settle("charge:17", "released")


@pytest.mark.parametrize("error", [arksdk.NoEffect, PermissionError])
def test_a_failure_that_surely_had_no_effect_frees_the_key(store, effects, error):
    @arksdk.guard(store=store, no_effect=PermissionError)
    def charge():
        effects.append(1)
        raise error

    for _ in range(2):
        with pytest.raises(error):
            charge()

    assert effects == [1, 1]


def test_a_cancelled_call_is_in_doubt(store):
    async def scenario():
        started = asyncio.Event()

        @arksdk.guard(store=store)
        async def charge():
            started.set()
            await asyncio.sleep(60)

        first = asyncio.create_task(charge())
        await started.wait()
        first.cancel()
        await charge()

    with pytest.raises(arksdk.InDoubt):
        asyncio.run(scenario())


def test_a_call_past_its_timeout_is_in_doubt_and_its_late_result_settles_it(store):
    started, finish = threading.Event(), threading.Event()

    @arksdk.guard(store=store, timeout=0.5)
    def charge():
        started.set()
        finish.wait(60)
        return "late"

    with ThreadPoolExecutor(1) as pool:
        pool.submit(charge)
        started.wait(60)
        with pytest.raises(arksdk.InDoubt):
            charge()
        finish.set()

    assert charge() == "late"


def test_a_result_expires_and_a_doubt_does_not(store, effects):
    @arksdk.guard(store=store, ttl=0.2)
    def charge(fails):
        effects.append(fails)
        assert not fails

    with pytest.raises(AssertionError):
        charge(True)
    wait_for(lambda: charge(False) or effects.count(False) == 2)

    with pytest.raises(arksdk.InDoubt):
        charge(True)


def test_one_callers_change_to_the_result_does_not_reach_the_next(store):
    fetch = arksdk.guard(lambda: {"items": [1]}, name="fetch", store=store)

    fetch()["items"].clear()

    assert fetch() == {"items": [1]}


@pytest.mark.parametrize("make", [object, lambda: "x" * 2**20, lambda: iter([1])])
def test_a_result_that_cannot_be_stored_is_returned_once_and_never_run_again(store, effects, make):
    charge = arksdk.guard(lambda: effects.append(made := make()) or made, name="charge", store=store)

    assert charge() is effects[0]
    if store.durable:
        with pytest.raises(arksdk.ResultNotKept):
            charge()
    else:
        charge()
    assert len(effects) == 1


def test_a_breaker_that_refuses_under_the_guard_leaves_no_doubt(store):
    breaker = arksdk.Breaker("payments")
    charge = arksdk.guard(breaker(lambda: "ch_1"), name="charge", store=store)
    breaker.trip()

    with pytest.raises(arksdk.CircuitOpen):
        charge()
    breaker.reset()

    assert charge() == "ch_1"


def test_a_breaker_that_refuses_a_later_step_does_leave_doubt(store):
    mail = arksdk.Breaker("mail")
    mail.trip()

    @arksdk.guard(store=store)
    def charge_and_notify():
        mail.call(print)

    with pytest.raises(arksdk.CircuitOpen):
        charge_and_notify()
    with pytest.raises(arksdk.InDoubt):
        charge_and_notify()
