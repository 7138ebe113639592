"""CPU time of one trace of 50,000 spans in 500 requests, 5 a second, against as many spans in small traces."""

import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

from harness import Ark
from workload import SPANS_A_RUN, Workload, requests

_SPANS = 50_000
_A_REQUEST = 100


def cpu_seconds(spans: Iterable[bytes]) -> float:
    bodies = list(requests(spans, _A_REQUEST))
    with tempfile.TemporaryDirectory() as folder, Ark(Path(folder)) as ark:
        before = ark.cpu_seconds()
        ark.send(bodies, connections=1, every=0.2)
        ark.wait_until_counted(_SPANS)
        return ark.cpu_seconds() - before


if __name__ == "__main__":
    small = cpu_seconds(Workload().runs(_SPANS // SPANS_A_RUN, over_seconds=100))
    large = cpu_seconds(Workload().run(time.time_ns(), steps=_SPANS - 1))
    print(f"Small traces {small:.1f} CPU s, one trace {large:.1f} CPU s: {large / small:.2f} times as much")
