"""When the demo's agents run, and what goes wrong: a week of history, then one live incident."""

from collections.abc import Iterator
from math import cos, pi
from random import Random

from arkweb.demo import agents
from arkweb.demo.otlp import Trace
from reliability.core.clock import DAY, HOUR, MINUTE, SECOND

HISTORY = 7 * DAY
# Runs an hour at the busiest time of day; the quietest has a third of that.
SUPPORT_RUNS, RESEARCH_RUNS, BILLING_RUNS = 26, 7, 20

# The live incident, in seconds: checkout gets busy, and the payment gateway stops answering for a while.
RUSH_ENDS = 270
OUTAGE_BEGINS, TRIPS, OUTAGE_ENDS, CLOSES = 10, 14, 40, 46
_BREAKER_REPORTS = {TRIPS: ("open",), 28: ("half_open", "open"), OUTAGE_ENDS: ("half_open",), CLOSES: ("close",)}


def _support_release(at: int, founded: int) -> str:
    if at < founded - 16 * HOUR:
        return agents.GOOD_RELEASE
    return agents.BAD_RELEASE if at < founded - 10 * HOUR else agents.FIXED_RELEASE


def past_hour(hour: int, founded: int) -> Iterator[Trace]:
    """The runs that began in one hour, the same whenever it is asked for. `founded` is when the demo was first run."""
    rng = Random(f"{founded}:{hour}")
    busyness = (2 + cos(2 * pi * (hour - founded) / DAY)) / 3

    def starts(runs_at_peak: int) -> list[int]:
        return [hour + rng.randrange(HOUR) for _ in range(round(runs_at_peak * busyness * rng.uniform(0.8, 1.2)))]

    yield from (agents.support(rng, at, _support_release(at, founded)) for at in starts(SUPPORT_RUNS))
    yield from (agents.research(rng, at) for at in starts(RESEARCH_RUNS))
    yield from (agents.billing(rng, at) for at in starts(BILLING_RUNS))
    if hour // HOUR % 29 == 0:
        yield from _brief_outage(rng, hour + rng.randrange(HOUR // 2))


def _brief_outage(rng: Random, at: int) -> Iterator[Trace]:
    for number, reports in enumerate([(), (), ("open",)]):
        yield agents.billing(rng, at + number * 20 * SECOND, gateway_down=True, breaker=reports)
    yield agents.billing(rng, at + 6 * MINUTE, breaker=("half_open", "close"))


def history(founded: int, now: int) -> Iterator[list[Trace]]:
    """The past week an hour at a time, newest first, so that the default range fills first."""
    for hour in range(now // HOUR * HOUR, now - HISTORY - HOUR, -HOUR):
        yield [trace for trace in past_hour(hour, founded) if trace.clock < now]


def live(second: int, now: int) -> Iterator[Trace]:
    """The runs that end in one second of live traffic, counted from its start."""
    rng = Random(now)
    if second % (2 if second < RUSH_ENDS else 30) == 0:
        reports = ("close",) if second == 0 else _BREAKER_REPORTS.get(second, ())
        down = OUTAGE_BEGINS <= second < OUTAGE_ENDS
        yield agents.billing(rng, now, gateway_down=down, breaker=reports).ending_at(now)
    if second % 25 == 3:
        yield agents.support(rng, now, agents.FIXED_RELEASE).ending_at(now)
    if second % 180 == 7:
        yield agents.research(rng, now).ending_at(now)
