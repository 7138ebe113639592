"""The burn rules played over recorded minutes, for backtests and simulations."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from reliability.core import burn
from reliability.core.budget import Ratio
from reliability.core.damping import Phase, Severity, advance


class History:
    """Bad and total events by minute, counted from zero, with the sum of any window in constant time."""

    def __init__(self, bad: Sequence[int], total: Sequence[int]) -> None:
        self._bad = [0, *accumulate(bad)]
        self._total = [0, *accumulate(total)]

    def up_to(self, minute: int) -> burn.Recent:
        bad, total, end = self._bad, self._total, minute + 1

        def recent(minutes: int) -> Ratio:
            start = end - minutes if minutes < end else 0
            return Ratio(bad[end] - bad[start], total[end] - total[start])

        return recent


@dataclass
class Episode:
    rule: burn.Rule
    started: int
    resolved: int | None = None


def replay(
    rules: tuple[burn.Rule, ...],
    recent_at: Callable[[int], burn.Recent],
    minutes: Iterable[int],
    in_maintenance: Callable[[int], bool] = lambda minute: False,
) -> Iterator[Episode]:
    """Evaluate at the end of each minute. An episode is yielded as it starts, and gets its end later."""
    phases = dict.fromkeys(Severity, Phase())
    latest: dict[Severity, Episode] = {}
    # Nearly every minute is calm. The thresholds, rounded down, show that cheaply.
    gates = {
        severity: [(rule, float(rule.threshold) * 0.999) for rule in rules if rule.severity == severity]
        for severity in Severity
    }
    for minute in minutes:
        recent = recent_at(minute)
        for severity, before in phases.items():
            if not before.firing and not _may_fire(gates[severity], recent):
                continue
            if severity == Severity.PAGE:
                reading = burn.read_page(rules, recent)
            else:
                reading = burn.read_ticket(rules, recent, _minutes_since(latest.get(Severity.PAGE), minute))
            if reading.rule and not before.firing:
                if in_maintenance(minute):
                    continue
                latest[severity] = Episode(reading.rule, minute)
                yield latest[severity]
            phases[severity] = advance(before, reading.signal, minute, burn.HOLD[severity])
            if before.firing and not phases[severity].firing:
                latest[severity].resolved = minute


def _may_fire(gates: list[tuple[burn.Rule, float]], recent: burn.Recent) -> bool:
    for rule, threshold in gates:
        seen = recent(rule.long)
        if seen.bad and seen.bad >= seen.total * threshold and rule.convinced_by(seen):
            return True
    return False


def _minutes_since(episode: Episode | None, minute: int) -> int | None:
    if episode is None:
        return None
    return 0 if episode.resolved is None else minute - episode.resolved
