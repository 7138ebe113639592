"""SLO reports with no server, for tests. The arithmetic is exact, and the same as the server's."""

import threading
from collections import Counter, defaultdict
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, Self, get_args

from arksdk.evaluation.evaluators import Identity
from arksdk.observers import Observation, listeners

Indicator = Literal["evaluation", "run_success", "tool_success", "model_success", "validation"]
Unknown = Literal["exclude", "treat_as_good", "treat_as_bad"]


@dataclass(frozen=True)
class Health:
    """How far the figures can be trusted. It never changes them."""

    status: Literal["healthy", "degraded", "unavailable"]
    reasons: tuple[str, ...] = ()


@dataclass(frozen=True)
class Budget:
    allowed: Fraction  # bad events
    spent: int
    remaining: Fraction | None  # the share that is left, negative once overspent; None if there was none to spend


@dataclass(frozen=True)
class Report:
    """True when the objective is met. In a conflict there is no `sli`, and `cohorts` has each evaluator's report."""

    status: Literal["met", "breached", "no_data", "conflict"]
    target: Fraction
    good: int
    bad: int
    unknown: int
    evaluator_failures: int
    sli: Fraction | None
    budget: Budget | None
    health: Health
    cohorts: "dict[Identity | None, Report]"

    def __bool__(self) -> bool:
        return self.status == "met"


class Ledger:
    """Counts what every thread and task of this process records inside `with Ledger() as ledger:`."""

    def __init__(self) -> None:
        self._seen: Counter[Observation] = Counter()
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        listeners.append(self._note)
        return self

    def __exit__(self, *_: object) -> None:
        listeners.remove(self._note)

    def report(
        self,
        name: str | None = None,
        *,
        target: str | float | Fraction,
        indicator: Indicator = "evaluation",
        unknown: Unknown = "exclude",
        min_score: float | None = None,
    ) -> Report:
        """`name` is the evaluation, or else the agent, tool, model or schema; without one, all of them count."""
        for option, value, choices in (("indicator", indicator, Indicator), ("unknown", unknown, Unknown)):
            if value not in get_args(choices):
                raise ValueError(f"{option} must be one of {', '.join(get_args(choices))}, not {value!r}.")
        if indicator == "evaluation" and name is None:
            raise ValueError("Name the evaluation to report on.")
        goal = parse_target(target)
        cohorts = self._tally(indicator, name, min_score)
        total = sum(cohorts.values(), Counter[str]())
        reports = {key: _report(tally, goal, unknown, {}) for key, tally in cohorts.items() if _events(tally)}
        return _report(total, goal, unknown, reports)

    def health(self) -> Health:
        """Of all evaluations together."""
        return _health(sum(self._tally("evaluation", None, min_score=0).values(), Counter[str]()))

    def _note(self, observation: Observation) -> None:
        with self._lock:
            self._seen[observation] += 1

    def _tally(self, indicator: str, name: str | None, min_score: float | None) -> dict[Identity | None, Counter[str]]:
        cohorts: dict[Identity | None, Counter[str]] = defaultdict(Counter)
        with self._lock:
            for seen, count in self._seen.items():
                if seen.indicator == indicator and name in (None, seen.name):
                    outcome = seen.outcome
                    if outcome == "unknown" and seen.score is not None and min_score is not None:
                        outcome = "pass" if seen.score >= min_score else "fail"
                    cohorts[seen.evaluator][outcome] += count
        return cohorts


def parse_target(target: str | float | Fraction) -> Fraction:
    """Takes 99%, 0.99, 99 or 99/100."""
    text = str(target).strip()
    try:
        value = Fraction(text.removesuffix("%").strip())
    except (ValueError, ZeroDivisionError):
        raise ValueError(f"{target!r} is not a target. Write it like 99%, 0.99 or 99/100.") from None
    if text.endswith("%") or (value > 1 and "/" not in text):
        value /= 100
    elif value == 1 and "/" not in text:
        raise ValueError("A target of 1 is ambiguous. Write 1% or 100%.")
    if not 0 < value <= 1:
        raise ValueError(f"A target lies above 0% and at most at 100%, and {target!r} does not.")
    return value


def _events(tally: Counter[str]) -> int:
    return tally["pass"] + tally["fail"] + tally["unknown"]


def _report(tally: Counter[str], target: Fraction, unknown: Unknown, cohorts: dict[Identity | None, Report]) -> Report:
    good = tally["pass"] + (tally["unknown"] if unknown == "treat_as_good" else 0)
    bad = tally["fail"] + (tally["unknown"] if unknown == "treat_as_bad" else 0)
    counts = (target, tally["pass"], tally["fail"], tally["unknown"], tally["crashed"])
    if len(cohorts) > 1 or good + bad == 0:
        return Report("conflict" if len(cohorts) > 1 else "no_data", *counts, None, None, _health(tally), cohorts)
    allowed = (good + bad) * (1 - target)
    budget = Budget(allowed, bad, 1 - bad / allowed if allowed else None)
    sli = Fraction(good, good + bad)
    return Report("met" if sli >= target else "breached", *counts, sli, budget, _health(tally), cohorts)


def _health(tally: Counter[str]) -> Health:
    events = _events(tally)
    flaws = {
        "evaluator_failures": (Fraction(tally["crashed"], events + tally["crashed"] or 1), Fraction(1, 100)),
        "many_unknowns": (Fraction(tally["unknown"], events or 1), Fraction(1, 10)),
    }
    found = {reason: share for reason, (share, noticeable) in flaws.items() if share >= noticeable}
    if not found:
        return Health("healthy")
    return Health("unavailable" if max(found.values()) > Fraction(1, 2) else "degraded", tuple(found))
