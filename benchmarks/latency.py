"""Embedded ARK: requests a second with one span in each, and the time from a POST to the WebSocket message."""

import json
import tempfile
import threading
import time
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from statistics import median

from harness import Ark, p95
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect
from workload import BATCH, SPANS_A_RUN, Workload, requests

_SINGLE_SPANS = 20_000
_FULL_LOAD_SPANS = 200_000
_LIVE_SECONDS = 30


def one_span_a_request(ark: Ark, workload: Workload) -> None:
    bodies = list(requests(workload.runs(_SINGLE_SPANS // SPANS_A_RUN), size=1))
    goal, began = ark.counted() + len(bodies), time.monotonic()
    ark.send(bodies, connections=16)
    ark.wait_until_counted(goal)
    print(f"One span a request, 16 connections: {len(bodies) / (time.monotonic() - began):,.0f} a second")


def post_to_message(ark: Ark, workload: Workload) -> None:
    full = ark.spans_a_second(list(requests(workload.runs(_FULL_LOAD_SPANS // SPANS_A_RUN))), _FULL_LOAD_SPANS)
    every = BATCH / (full / 2)
    batches = round(_LIVE_SECONDS / every)
    base, sent_at = ark.counted(), []
    summaries: list[tuple[int, float]] = []

    def bodies() -> Iterator[bytes]:
        spans = (span for _ in range(batches * BATCH) for span in workload.run(time.time_ns()))
        began = time.monotonic()
        for number, body in zip(range(batches), requests(spans), strict=False):
            time.sleep(max(began + number * every - time.monotonic(), 0))
            sent_at.append(time.monotonic())
            yield body

    with connect(f"ws://127.0.0.1:{ark.port}/ws/v1/live", additional_headers=ark.headers, proxy=None) as socket:

        def listen() -> None:
            with suppress(ConnectionClosed):
                for message in map(json.loads, socket):
                    if message["type"] == "summary":
                        summaries.append((message["data"]["spans"], time.monotonic()))

        threading.Thread(target=listen, daemon=True).start()
        ark.send(bodies())
        ark.wait_until_counted(base + batches * BATCH)
        time.sleep(2)
    delays = [summaries[bisect_left(summaries, (base + n * BATCH,))][1] - at for n, at in enumerate(sent_at, 1)]
    print(
        f"POST to a summary that counts it, at {full / 2:,.0f} spans a second (half of full load): "
        f"median {median(delays):.2f} s, p95 {p95(delays):.2f} s"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Ark(Path(folder)) as server:
        traffic = Workload()
        one_span_a_request(server, traffic)
        post_to_message(server, traffic)
