"""What a span costs on PostgreSQL and Redis, with one web process and one worker.

    DATABASE_URL=postgres://… REDIS_URL=redis://… python benchmarks/production.py

Give it an empty database on this machine. It stores 500,000 spans over 30 days, and then more at full load.
"""

import os
import tempfile
from contextlib import ExitStack
from pathlib import Path

import psutil
import psycopg
from harness import ARKWEB, Ark
from scale import fill, read_times
from workload import SPANS_A_RUN, Workload, requests

_STORED = 500_000
_SENT = 200_000


class Production(Ark):
    def command(self) -> tuple[list[str], dict[str, str]]:
        return super().command()[0], {"ARK_DATA_DIR": str(self.folder)}

    def prepare(self) -> None:
        variables = os.environ | self.command()[1]
        self.background = ExitStack()
        self.worker, beat = (psutil.Popen([ARKWEB, name], env=variables) for name in ("worker", "beat"))
        for process in (self.worker, beat):
            self.background.callback(process.wait)
            self.background.callback(process.terminate)
        super().prepare()


def cpu_seconds(ark: Production, database: psutil.Process) -> list[float]:
    """Of the web process, the worker and PostgreSQL, whose ended connections count under its main process."""
    postgres = sum(sum(process.cpu_times()[:4]) for process in (database, *database.children()))
    return [ark.cpu_seconds(), sum(ark.worker.cpu_times()[:2]), postgres]


def main() -> None:
    with (
        psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) as connection,
        tempfile.TemporaryDirectory() as folder,
        Production(Path(folder)) as ark,
        ark.background,
    ):
        database = psutil.Process(psutil.Process(connection.info.backend_pid).ppid())
        fill(ark, _STORED)
        [(size,)] = connection.execute("SELECT pg_database_size(current_database())")
        print(f"Disk: {size / _STORED:.0f} bytes a span")
        slowest = sorted(read_times(ark).items(), key=lambda entry: -entry[1])[:6]
        print("Slowest reads, p95:", ", ".join(f"{route} {took:.0f} ms" for route, took in slowest))
        bodies = list(requests(Workload().runs(_SENT // SPANS_A_RUN)))
        before = cpu_seconds(ark, database)
        print(f"Throughput: {ark.spans_a_second(bodies, _SENT):,.0f} spans a second")
        for name, was, now in zip(("web", "worker", "PostgreSQL"), before, cpu_seconds(ark, database), strict=True):
            print(f"CPU of {name}: {(now - was) / _SENT * 1e6:.0f} µs a span")


if __name__ == "__main__":
    main()
