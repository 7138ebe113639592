import time

import pytest

from tests.support import otlp


class Clock:
    """The time of arrival and of purges, in seconds from `otlp.START` like the times of spans."""

    at = 0

    def __call__(self):
        return otlp.nanos(self.at)


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(time, "time_ns", simulated := Clock())
    return simulated
