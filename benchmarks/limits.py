"""What it costs to refuse a request past each limit, and to take a flood of tool names, under a memory cap of 1 GiB.

python -m benchmarks.limits [--names 1000000]
"""

import argparse
import resource
import tempfile
import time

import psutil

from tests.faults import oversize
from tests.faults.stacks import family, forget_peak_memory, peak_memory_mb, set_limit
from tests.support.client import ProjectClient, wait_for
from tests.support.otlp import tool_call
from tests.support.server import Server

NAMES_A_REQUEST = 2000


def refusals(server: Server, project: ProjectClient) -> None:
    process = psutil.Process(server.web.pid)
    print("| Request | Status | CPU seconds | Peak MB |\n|---|---|---|---|")
    for name, case in oversize.CASES.items():
        body = case.body()
        forget_peak_memory(process)
        before = sum(process.cpu_times()[:2])
        status = case.send(project, body).status_code
        seconds = sum(process.cpu_times()[:2]) - before
        print(f"| {name} | {status} | {seconds:.1f} | {peak_memory_mb(process):.0f} |", flush=True)


def flood_of_names(server: Server, noisy: ProjectClient, quiet: ProjectClient, names: int) -> None:
    headers = {"Content-Type": oversize.PROTOBUF}
    memory = backlog = refused = 0
    waits = []
    forget_peak_memory(server.web)
    for number, start in enumerate(range(0, names, NAMES_A_REQUEST)):
        body = oversize.spans(range(start, min(start + NAMES_A_REQUEST, names)), tool=lambda n: f"tool-{n}")
        while (reply := noisy.request("POST", "/v1/traces", content=body, headers=headers)).status_code == 503:
            refused += 1
            time.sleep(int(reply.headers["Retry-After"]))
        reply.raise_for_status()
        if number % 20 == 0:
            backlog = max(backlog, noisy.get("status")["backlog"])
            memory = max(memory, round(sum(map(peak_memory_mb, family(server.web.pid)))))
            began = time.monotonic()
            quiet.send(tool_call())
            waits.append(time.monotonic() - began)
    wait_for(lambda: time.sleep(1) or noisy.get("status")["backlog"] == 0, 1800)
    print(f"{names:,} names: {noisy.summary()['tool_calls']:,} calls counted, {refused} replies of 503")
    print(f"backlog at most {backlog:,}, memory at most {memory} MB over all processes")
    print(
        f"another project's span was counted within {max(waits):.1f} s, median {sorted(waits)[len(waits) // 2]:.1f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--names", type=int, default=1_000_000)
    names = parser.parse_args().names
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
        set_limit(server.web, resource.RLIMIT_DATA, 1 << 30)
        refusals(server, server.project())
        if names:
            flood_of_names(server, server.project(), server.project(), names)


if __name__ == "__main__":
    main()
