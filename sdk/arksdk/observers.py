"""Outcomes as they happen in this process, for the ledgers that are open."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Observation(NamedTuple):
    indicator: str
    name: str
    outcome: str
    evaluator: Any = None
    score: float | None = None


listeners: list[Callable[[Observation], None]] = []


def observe(indicator: str, name: str, succeeded: bool | None) -> None:
    if listeners and succeeded is not None:
        announce(Observation(indicator, name, "pass" if succeeded else "fail"))


def announce(observation: Observation) -> None:
    for listener in tuple(listeners):
        listener(observation)
