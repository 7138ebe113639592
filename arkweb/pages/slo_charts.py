"""The charts of an SLO, shared by its page, its backtest and its alerts."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from arkweb.charts import BAD, COUNT, GOOD, PALETTE, QUIET, RATE, TIMES, WARN, Chart
from reliability.core.burn import Rule
from reliability.core.damping import Severity
from reliability.slos.spec import Spec, percent

Points = Sequence[Mapping[str, Any]]
Episode = tuple[str, datetime, datetime | None]  # an alert's severity, start and end


def burn_down_chart(points: Points, source: str = "") -> Chart:
    chart = Chart("Error budget burn-down", [point["at"] for point in points], RATE, source)
    return chart.line("Budget left", [point["remaining"] for point in points]).threshold("No budget left", 0)


def sli_chart(spec: Spec, points: Points, source: str = "") -> Chart:
    chart = Chart("SLI", [point["end"] for point in points], RATE, source, from_zero=False)
    chart.line("Good share of the window up to then", [point["sli"] for point in points])
    return chart.threshold(f"Target {percent(spec.target)}", float(spec.target))


def burn_rate_chart(rules: Iterable[Rule], points: Points, source: str = "") -> Chart:
    rates = [point["burn_rate"] for point in points]
    chart = Chart("Burn rate", [point["start"] for point in points], TIMES, source).line("Burn rate", rates)
    lowest = min(float(rule.factor) for rule in rules if rule.severity == Severity.PAGE)
    chart.threshold(f"Can page from {lowest:,.3g}×", lowest, "var(--bad)")
    # Under a tall peak the two labels would lie on each other.
    if lowest - 1 > max(lowest, *(rate or 0 for rate in rates)) / 10:
        chart.threshold("On budget", 1)
    return chart


def events_chart(points: Points, source: str = "") -> Chart:
    chart = Chart("Events", [point["start"] for point in points], COUNT, source)
    layers = (("Bad", "bad", BAD), ("Unknown", "unknown", QUIET), ("Good", "good", GOOD))
    for name, field, colour in (*layers, ("In maintenance", "excluded", PALETTE[3])):
        counts = [point[field] for point in points]
        if field in ("good", "bad") or any(counts):
            chart.bars(name, counts, colour)
    return chart


def shaded(chart: Chart, episodes: Iterable[Episode], until: datetime) -> Chart:
    """Marks the times at which an alert was firing."""
    for severity, started, resolved in episodes:
        chart.shade(started, resolved or until, BAD if severity == Severity.PAGE else WARN)
    return chart
