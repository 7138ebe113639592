import contextlib
import json

import pytest
from websockets.sync.client import connect

import arksdk
from tests import programs
from tests.collector import wait_for

TRIP = """
    import arksdk
    search = arksdk.Breaker("search", shared=True, recovery=600, fallback=lambda: None)(lambda: 1 / 0)
    search(), search(), search()
"""


def replicas(count, **options):
    breakers = [arksdk.Breaker("search", shared=True, **options) for _ in range(count)]
    assert breakers[-1].sync(60)
    return breakers


def reported(ark):
    return [(row["name"], row["state"], row["trips"]) for row in ark.rows("breakers") if row["source"] == "reported"]


def test_a_trip_in_one_process_opens_the_breaker_in_another_and_on_the_live_socket(ark, tmp_path):
    (here,), alone = replicas(1), arksdk.Breaker("search")
    headers = {"Authorization": f"Bearer {ark.admin_key}"}

    with connect(ark.url.replace("http", "ws") + "/ws/v1/live", additional_headers=headers, proxy=None) as live:
        programs.run(tmp_path, TRIP, **ark.variables)
        messages = iter(lambda: json.loads(live.recv(60)), None)
        shown = next(message["data"] for message in messages if message["type"] == "breaker")

    wait_for(lambda: here.state == "open")
    with pytest.raises(arksdk.CircuitOpen) as refusal:
        here.call(int)
    assert refusal.value.retry_after > 300 and alone.state == "closed"
    assert (shown["name"], shown["state"], reported(ark)) == ("search", "open", [("search", "open", 1)])


def test_one_replicas_probe_closes_them_all_and_counts_as_one_recovery(ark):
    tripped, prober, idle = replicas(3, recovery=0)
    tripped.trip()
    wait_for(lambda: prober.state == idle.state == "open")

    prober.call(int)

    wait_for(lambda: tripped.state == idle.state == "closed")
    summary = ark.get("summary")
    assert (summary["breaker_trips"], summary["breaker_recoveries"]) == (1, 1)


def test_an_operator_holds_it_open_in_every_replica_until_the_release(ark):
    (running,) = replicas(1, recovery=0)
    ark.post("shared-breakers/force", {"name": "search"})
    (started_later,) = replicas(1, recovery=0)

    for breaker in (running, started_later):
        breaker.reset()
        with pytest.raises(arksdk.CircuitOpen, match="operator"):
            breaker.call(int)
    assert reported(ark)[0][:2] == ("search", "open")

    ark.post("shared-breakers/release", {"name": "search"})
    wait_for(lambda: running.state == started_later.state == "closed")
    assert reported(ark)[0][:2] == ("search", "closed")


def test_it_works_alone_while_the_server_is_away_and_shares_its_trip_afterwards(ark, monkeypatch):
    first, second = replicas(2, threshold=1, recovery=600)

    def away(*args, **kwargs):
        raise arksdk.ServerUnavailable("away")

    with monkeypatch.context() as outage:
        outage.setattr("arksdk.client.send", away)
        with contextlib.suppress(ZeroDivisionError):
            first.call(divmod, 1, 0)
        assert (first.sync(0.1), first.state, second.call(int)) == (False, "open", 0)

    wait_for(lambda: second.state == "open")


def test_a_worker_forked_after_the_breaker_was_made_follows_too(ark, tmp_path):
    source = """
        import os, sys, time, arksdk
        breaker = arksdk.Breaker("search", shared=True)
        assert breaker.sync(60)
        if os.fork():
            sys.exit(os.wait()[1])
        print("ready", flush=True)
        for _ in range(1200):
            if not breaker.forced:
                time.sleep(0.05)
        print(breaker.state)
    """
    process = programs.start(tmp_path, source, **ark.variables)
    assert process.stdout.readline() == "ready\n"

    ark.post("shared-breakers/force", {"name": "search"})

    assert programs.finish(process) == "open"
