"""A sender that retries as exporters do and knows what it was promised, and the check that ARK kept its promise."""

import itertools
import json
import random
import threading
import time
from collections import Counter

import httpx

from tests.support import otlp
from tests.support.client import wait_for
from tests.support.otlp import agent_run, ago, event, model_call, tool_call

PATIENCE = 180
# Of gpt-4o-mini, for each token in.
PRICE = 0.15e-6


class Traffic:
    """Runs of three spans, shuffled across batches that overlap, to any of the given addresses.

    A batch is sent until it is acknowledged and never after, so a span that is lost after a 200 stays lost.
    """

    def __init__(self, project, urls, receiver, *, runs_a_round=16, pause=0.3, seed=0):
        self.project, self.urls, self.receiver = project, urls, receiver
        self.runs_a_round, self.pause, self.random = runs_a_round, pause, random.Random(seed)
        self.http = httpx.Client(timeout=10, trust_env=False, headers={"Authorization": f"Bearer {project.key}"})
        self.truth = Counter()
        self.replies = Counter()
        self.breakers = []
        self._numbers = itertools.count(1)
        self._tally = threading.Lock()
        slo = {"name": "runs", "indicator": "run_success", "target": "50%", "window": "1d"}
        project.post("slos", slo).raise_for_status()
        destination = {"name": "pager", "kind": "webhook", "url": f"{receiver.url}/{project.slug}"}
        project.post("destinations", destination).raise_for_status()

    def __enter__(self):
        self._stopping, self._failure = threading.Event(), None
        self._senders = [threading.Thread(target=self._send_rounds, daemon=True) for _ in range(2)]
        for sender in self._senders:
            sender.start()
        return self

    def __exit__(self, failure, *_):
        self._stopping.set()
        if not failure:
            for sender in self._senders:
                sender.join()
            assert self._failure is None, self._failure

    def flows(self, batches=6):
        """Wait until so many more batches have been acknowledged."""
        self._wait_for(200, batches)

    def is_refused(self, times=1):
        self._wait_for(503, times)

    def _wait_for(self, reply, count):
        goal = self.replies[reply] + count
        wait_for(lambda: self._failure or self.replies[reply] >= goal, PATIENCE, f"{count} more replies of {reply}")
        assert self._failure is None, self._failure

    def trip(self):
        """Report a new breaker as open, which is to raise one alert."""
        name = f"guard-{len(self.breakers)}"
        self.breakers.append(name)
        self.deliver(event("circuit.open", tool=name, at=ago(0)))
        self._count(spans=1, breaker_trips=1)

    def new_round(self, runs=None):
        """Batches, which are now part of the truth and so must all be delivered."""
        spans = []
        for number in itertools.islice(self._numbers, runs or self.runs_a_round):
            at, tokens, fails = ago(5), 1 + number % 997, number % 10 == 0
            error = "broken" if fails else None
            calls = model_call(tokens_in=tokens, at=at), tool_call(at=at + 1, error=error)
            spans += agent_run(*calls, at=at, seconds=3, error=error)
            self._count(spans=3, runs=1, llm_calls=1, tool_calls=1, input_tokens=tokens)
            self._count(failed_runs=fails, failed_tool_calls=fails)
        spans += self.random.sample(spans, len(spans) // 5)
        self.random.shuffle(spans)
        # The first is small enough for the express lane, and the last large enough for the view.
        return [spans[:2], spans[2 : len(spans) // 4], spans[len(spans) // 4 :]]

    def _count(self, **counts):
        with self._tally:
            self.truth.update({name: int(count) for name, count in counts.items()})

    def _send_rounds(self):
        try:
            while not self._stopping.wait(self.pause):
                for batch in self.new_round():
                    self.deliver(batch)
        except BaseException as failure:
            self._failure = failure

    def attempt(self, spans):
        """Whether the batch was acknowledged. Any other answer must ask for another attempt."""
        body = json.dumps(otlp.request(spans))
        try:
            url = f"{self.random.choice(self.urls)}/v1/traces"
            reply = self.http.post(url, content=body, headers={"Content-Type": "application/json"})
        except httpx.TransportError:
            self.replies["none"] += 1
            return False
        if reply.status_code == 200:
            assert reply.json() == {}
        else:
            assert (reply.status_code, reply.headers.get("Retry-After")) in ((503, "1"), (503, "2")), reply.text
        self.replies[reply.status_code] += 1
        return reply.status_code == 200

    def deliver(self, spans):
        deadline = time.monotonic() + PATIENCE
        while not self.attempt(spans):
            assert time.monotonic() < deadline, "a batch was never acknowledged"
            time.sleep(0.3)

    def notices(self):
        """The message ids under which each breaker's alert has been delivered."""
        ids = {}
        for request in list(self.receiver.requests):
            if request.path == f"/{self.project.slug}" and request.json["type"] == "alert.firing":
                ids.setdefault(request.json["data"]["subject"], set()).add(request.headers["webhook-id"])
        return {name: ids[name] for name in self.breakers if name in ids}

    def wait_for_notices(self):
        wait_for(lambda: len(self.notices()) == len(self.breakers), PATIENCE, "every alert to be delivered")

    def assert_exact(self):
        """The figures equal what was acknowledged, and each alert was raised once and delivered under one id."""
        wait_for(self._is_settled, PATIENCE, "the backlog to empty")
        summary = self.project.summary()
        assert {name: summary[name] for name in self.truth} == dict(self.truth)
        assert round((summary["cost_usd"] or 0) / PRICE) == self.truth["input_tokens"]
        report, failed = self.project.get("slos/runs/report"), self.truth["failed_runs"]
        assert (report["good"], report["bad"], report["unknown"]) == (self.truth["runs"] - failed, failed, 0)
        self.wait_for_notices()
        raised = Counter(alert["subject"] for alert in self.project.rows("alerts"))
        assert {(raised[name], len(ids)) for name, ids in self.notices().items()} <= {(1, 1)}

    def _is_settled(self):
        try:
            reply = self.project.request("GET", "status")
        except httpx.TransportError:
            return False
        assert reply.status_code in (200, 503), reply.text
        return reply.status_code == 200 and reply.json()["backlog"] == 0
