"""The guard across processes, and against a server that fails."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import arksdk
from arksdk import client
from tests import programs
from tests.collector import wait_for

CHARGE = """
    import json, os, sys, time, arksdk
    from concurrent.futures import ThreadPoolExecutor

    store, threads, mode = sys.argv[1:]

    store = arksdk.SQLiteStore("claims.db") if store == "sqlite" else None

    @arksdk.guard(store=store, lease=2 if mode == "hang" else 60)
    def charge(order, cents):
        with open("effects", "a") as effects:
            print(os.getpid(), file=effects)
        time.sleep(600 if mode == "hang" else 0.5)
        return {"id": f"ch_{os.getpid()}"}

    def task(_):
        with arksdk.run("billing"), arksdk.tool("charge", call_id=f"call_{os.urandom(8).hex()}"):
            try:
                return charge("order-1", cents=500)
            except arksdk.InDoubt as error:
                return error.key

    print("ready", flush=True)
    sys.stdin.readline()
    with ThreadPoolExecutor(int(threads)) as pool:
        print(json.dumps(list(pool.map(task, range(int(threads))))), flush=True)
    arksdk.flush(60)
    sys.exit(mode == "fail")
"""


class Fleet:
    def __init__(self, folder, store, ark):
        self.folder, self.store, self.ark, self.processes = folder, store, ark, []

    def start(self, processes=1, threads=1, mode="work"):
        arguments = (self.folder, CHARGE, self.store, threads, mode)
        started = [programs.start(*arguments, **self.ark.variables) for _ in range(processes)]
        self.processes += started
        assert [process.stdout.readline() for process in started] == ["ready\n"] * processes
        for process in started:
            print(file=process.stdin, flush=True)
        return started

    def results(self, **size):
        return [result for process in self.start(**size) for result in json.loads(programs.finish(process))]

    @property
    def effects(self):
        path = self.folder / "effects"
        return path.read_text().split() if path.exists() else []


@pytest.fixture(params=["server", "sqlite"])
def fleet(request, tmp_path, ark):
    fleet = Fleet(tmp_path, request.param, ark)
    yield fleet
    for process in fleet.processes:
        process.kill()
        process.wait()


def test_64_callers_in_8_processes_make_one_charge_and_all_get_its_result(fleet, ark):
    results = fleet.results(processes=8, threads=8)

    (payer,) = fleet.effects
    assert results == [{"id": f"ch_{payer}"}] * 64
    summary = ark.get("summary")
    assert (summary["first_calls"], summary["intercepts"], summary["runs"]) == (1, 63, 64)
    assert summary["saved_ms"] >= 63 * 500


def test_a_failed_task_retried_in_a_new_process_gets_the_saved_result_and_one_intercept(fleet, ark):
    (failing,) = fleet.start(mode="fail")
    first = json.loads(failing.communicate(timeout=120)[0])

    assert (failing.returncode, fleet.results(), len(fleet.effects)) == (1, first, 1)
    assert ark.get("summary")["intercepts"] == 1


def test_a_holder_killed_after_the_effect_is_never_run_again_until_it_is_settled(fleet, ark):
    (holder,) = fleet.start(mode="hang")
    wait_for(lambda: fleet.effects)
    holder.kill()

    (key,) = set(fleet.results(threads=4))
    store = (
        arksdk.ServerStore(ark.admin_key) if fleet.store == "server" else arksdk.SQLiteStore(fleet.folder / "claims.db")
    )
    assert store.in_doubt() == [key]
    store.settle(key, "done", {"id": "ch_found"})

    assert (fleet.results(), len(fleet.effects)) == ([{"id": "ch_found"}], 1)


@pytest.fixture
def network(monkeypatch):
    """Loses as many requests, or replies, on a route as it is told to, and counts those that get through."""
    send, losses = client.send, {}

    def lossy(method, path, *args, **kwargs):
        route = path.rpartition("/")[2]
        if losses.get(f"{route} request", 0) > 0:
            losses[f"{route} request"] -= 1
            raise arksdk.ServerUnavailable("lost")
        response = send(method, path, *args, **kwargs)
        if losses.get(f"{route} reply", 0) > 0:
            losses[f"{route} reply"] -= 1
            raise arksdk.ServerUnavailable("lost")
        losses[route] = losses.get(route, 0) + 1
        return response

    monkeypatch.setattr(client, "send", lossy)
    return losses


def counted(**options):
    effects = []
    return arksdk.guard(lambda: effects.append(1) or len(effects), name="charge", **options), effects


def test_with_the_server_unreachable_the_guard_refuses_unless_told_to_run(collector):
    collector.shutdown()
    collector.server_close()
    refusing, refused_effects = counted()
    running, _ = counted(on_unavailable="run", key="unreachable")

    with pytest.raises(arksdk.GuardUnavailable, match="unreachable"):
        refusing()
    assert (refused_effects, running(), running()) == ([], 1, 1)


def test_a_wrong_key_is_no_outage_and_never_lets_a_call_run(ark):
    arksdk.configure(ark.url, "wrong")

    with pytest.raises(arksdk.GuardUnavailable, match="401"):
        counted(on_unavailable="run")[0]()


def test_lost_replies_neither_repeat_nor_block_the_call(ark, network):
    network.update({"claims reply": 2, "complete reply": 2})
    charge, _ = counted()

    assert (charge(), charge()) == (1, 1)


def test_a_claim_that_was_granted_unseen_is_given_back(ark, network):
    network["claims reply"] = 4
    charge, _ = counted(lease=600)

    with pytest.raises(arksdk.GuardUnavailable):
        charge()
    assert charge() == 1


def test_a_result_reaches_its_caller_during_an_outage_and_the_store_after_it(ark, network):
    network["complete request"] = 5
    charge, _ = counted(lease=600)

    assert (charge(), charge(), network["complete request"]) == (1, 1, 0)


def test_a_waiting_duplicate_sits_out_an_outage_and_never_runs(ark, network):
    finish = threading.Event()
    export = arksdk.guard(lambda: finish.wait(60) and threading.get_ident(), name="export", on_unavailable="run")

    with ThreadPoolExecutor(2) as pool:
        calls = [pool.submit(export) for _ in range(2)]
        wait_for(lambda: network.get("claims", 0) >= 4)
        network["claims request"] = 5
        wait_for(lambda: network["claims request"] == 0)
        finish.set()

    assert calls[0].result() == calls[1].result()


def test_a_caller_cancelled_while_claiming_leaves_no_doubt(ark, monkeypatch):
    send, granted, proceed = client.send, threading.Event(), threading.Event()

    def slow(*args, **kwargs):
        response = send(*args, **kwargs)
        granted.set()
        proceed.wait(60)
        return response

    @arksdk.guard(lease=600)
    async def charge():
        return "ch_1"

    async def scenario():
        first = asyncio.create_task(charge())
        await asyncio.to_thread(granted.wait, 60)
        first.cancel()
        proceed.set()
        return await charge()

    monkeypatch.setattr(client, "send", slow)
    assert asyncio.run(scenario()) == "ch_1"


def test_a_result_nested_deeper_than_the_server_takes_is_still_not_run_again(ark):
    charge = arksdk.guard(lambda: json.loads("[" * 100 + "]" * 100), name="charge")
    charge()

    with pytest.raises(arksdk.ResultNotKept):
        charge()
