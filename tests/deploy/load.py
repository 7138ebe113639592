"""A light, steady sender that remembers what was acknowledged."""

import threading

import httpx

from tests.support import otlp
from tests.support.client import wait_for

RUNS_A_BATCH = 5
_MOST_BATCHES = 3000


class Load:
    """Each run has three spans, which ended two hours ago: in an hour that is over."""

    def __init__(self, project):
        self.project, self.runs, self.refusals = project, 0, []
        self._stop, self._thread = threading.Event(), threading.Thread(target=self._send)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()

    def wait_for_more(self):
        before = self.runs
        wait_for(lambda: self.runs > before, what="a batch to be acknowledged")
        return self.runs

    def _send(self):
        for _ in range(_MOST_BATCHES):
            at = otlp.ago(7200)
            runs = (otlp.agent_run(otlp.model_call(at=at), otlp.tool_call(at=at), at=at) for _ in range(RUNS_A_BATCH))
            try:
                status = self.project.post(
                    "/v1/traces", otlp.request([span for run in runs for span in run])
                ).status_code
            except httpx.TransportError as error:
                status = type(error).__name__
            if status == 200:
                self.runs += RUNS_A_BATCH
            else:
                self.refusals.append(status)
            if self._stop.wait(0.1):
                return
