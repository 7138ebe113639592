"""What can be achieved, and the tier that a lifetime count has earned."""

from bisect import bisect_right
from collections.abc import Mapping
from typing import NamedTuple

TIERS = ("bronze", "silver", "gold", "platinum")
MASTER = "ark_master"
_MASTERY = ("guardian", "survivor", "inspector", "watcher")


class Rule(NamedTuple):
    name: str
    title: str
    description: str
    unit: str
    thresholds: Mapping[str, int]  # by tier, ascending

    def tiers_reached(self, count: int) -> list[str]:
        return list(self.thresholds)[: bisect_right(list(self.thresholds.values()), count)]

    def next_at(self, count: int) -> int | None:
        return next((threshold for threshold in self.thresholds.values() if threshold > count), None)


def _tiers(*thresholds: int) -> dict[str, int]:
    return dict(zip(TIERS, thresholds, strict=True))


_FROM_TEN = _tiers(10, 100, 1_000, 10_000)

RULES = {
    rule.name: rule
    for rule in (
        Rule("guardian", "Guardian", "Stop duplicate calls before they take effect.", "duplicates blocked", _FROM_TEN),
        Rule(
            "survivor", "Survivor", "Close a breaker again after it tripped.", "recoveries", _tiers(1, 10, 100, 1_000)
        ),
        Rule("inspector", "Inspector", "Check outputs against a schema, and pass.", "validations passed", _FROM_TEN),
        Rule("watcher", "Watcher", "Let ARK see what your agents do.", "spans", _FROM_TEN),
        Rule(
            MASTER,
            "ARK Master",
            "Reach gold in Guardian, Survivor, Inspector and Watcher.",
            "at gold or better",
            {"platinum": len(_MASTERY)},
        ),
        Rule(
            "promise_keeper",
            "Promise Keeper",
            "Meet an SLO over a whole window, counted from when you last changed it.",
            "windows held",
            _tiers(1, 3, 12, 50),
        ),
        Rule(
            "responder", "Responder", "See a page through until it resolves.", "pages resolved", _tiers(1, 5, 25, 100)
        ),
        Rule("examiner", "Examiner", "Judge whether runs did their job, not just ended.", "verdicts", _FROM_TEN),
    )
}


def mastery(counts: Mapping[str, int]) -> int:
    """ARK Master's count: how many of the four core achievements stand at gold or better."""
    return sum("gold" in RULES[name].tiers_reached(counts.get(name, 0)) for name in _MASTERY)
