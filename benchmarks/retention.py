"""Fills embedded ARK and purges it, round after round, while a live sender times its replies.

python benchmarks/retention.py
"""

import argparse
import resource
import sqlite3
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from statistics import median

from harness import MEGABYTE, Ark
from workload import SECOND, SPANS_A_RUN, Workload, requests


def store_mb(ark: Ark) -> float:
    with closing(sqlite3.connect(ark.folder / "ark.sqlite3")) as store:
        return (
            store.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()[0]
            / MEGABYTE
        )


def commands_cpu() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def purge_beside_a_sender(ark: Ark, workload: Workload) -> list[float]:
    """The seconds that each live run took to be acknowledged. Those runs stay, since their hour is not over."""
    replies = []
    with ThreadPoolExecutor(1) as pool:
        purge = pool.submit(ark.run, "purge", "--keep-days", "0.000001")
        while not purge.done():
            began = time.monotonic()
            ark.send(requests(workload.runs(1)), connections=1)
            replies.append(time.monotonic() - began)
            time.sleep(0.1)
        purge.result()
    return replies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spans", type=int, default=200_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print("| Round | Store when full, MB | Purge, CPU µs a span | Purge, spans/s | Live reply: median, worst, ms |")
    with tempfile.TemporaryDirectory() as folder, Ark(Path(folder)) as ark:
        workload = Workload()
        for turn in range(1, options.rounds + 1):
            until = time.time_ns() - turn * 86400 * SECOND
            ark.spans_a_second(requests(workload.runs(options.spans // SPANS_A_RUN, 7200, until)), options.spans)
            size, before, cpu, began = store_mb(ark), ark.counted(), commands_cpu(), time.monotonic()
            replies = purge_beside_a_sender(ark, workload)
            rate, micros = options.spans / (time.monotonic() - began), (commands_cpu() - cpu) / options.spans * 1e6
            ark.wait_until_counted(before + len(replies) * SPANS_A_RUN)
            print(
                f"| {turn} | {size:.1f} | {micros:.0f} | {rate:,.0f} "
                f"| {median(replies) * 1000:.0f}, {max(replies) * 1000:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
