"""Runs an evaluator and records what it found, or that it crashed."""

import inspect
import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

from arksdk.config import log
from arksdk.evaluation.evaluators import Evaluator, Identity, Judgement
from arksdk.functions import is_async, resolved
from arksdk.observers import Observation, announce
from arksdk.runs import Run
from arksdk.telemetry.tracing import tracer

Outcome = Literal["pass", "fail", "unknown", "crashed"]

_OUTCOMES: dict[bool | None, Outcome] = {True: "pass", False: "fail", None: "unknown"}


@dataclass(frozen=True)
class Evaluation:
    """True when it passed. A crash says nothing about the agent, and lowers measurement health instead."""

    name: str
    outcome: Outcome
    evaluator: Identity | None = None
    score: float | None = None
    reason: str | None = None
    error: Exception | None = None

    def __bool__(self) -> bool:
        return self.outcome == "pass"


def evaluate(
    name: str, evaluator: Evaluator | Callable[[Any], Any], value: Any, *, run: Run | None = None
) -> Evaluation:
    """Judges a value for the current run, or for the given one, which may have ended."""
    evaluator = evaluator if isinstance(evaluator, Evaluator) else Evaluator(evaluator)
    if is_async(evaluator.judge):
        raise TypeError(f"Evaluator {evaluator.identity.name} is async. Use aevaluate.")
    try:
        result = _read(name, evaluator.identity, evaluator.judge(value))
    except Exception as error:
        result = Evaluation(name, "crashed", evaluator.identity, error=error)
    return publish(result, run)


async def aevaluate(
    name: str, evaluator: Evaluator | Callable[[Any], Any], value: Any, *, run: Run | None = None
) -> Evaluation:
    evaluator = evaluator if isinstance(evaluator, Evaluator) else Evaluator(evaluator)
    try:
        result = _read(name, evaluator.identity, await resolved(evaluator.judge(value)))
    except Exception as error:
        result = Evaluation(name, "crashed", evaluator.identity, error=error)
    return publish(result, run)


def record(name: str, passed: bool | None, *, score: float | None = None, run: Run | None = None) -> Evaluation:
    """Records an outcome that the application knows without an evaluator, such as a user's thumbs-up."""
    return publish(_read(name, None, Judgement(passed, score)), run)


def publish(result: Evaluation, run: Run | None) -> Evaluation:
    announce(Observation("evaluation", result.name, result.outcome, result.evaluator, result.score))
    try:
        if active := tracer():
            # On a span of its own: the run's may have ended, and holds only so many events.
            with run.active() if run else nullcontext():
                span = active.start_span(f"evaluate {result.name}")
            span.add_event("gen_ai.evaluation.result", _attributes(result))
            span.end()
    except Exception:
        log.debug("An evaluation could not be recorded.", exc_info=True)
    return result


def _read(name: str, identity: Identity | None, answer: Any) -> Evaluation:
    if inspect.iscoroutine(answer):
        answer.close()
    if isinstance(answer, Real) and not isinstance(answer, bool):
        answer = Judgement(None, float(answer))
    passed, score, reason = answer if isinstance(answer, Judgement) else Judgement(answer)
    if passed not in (True, False, None):  # the text "fail" must not pass for being true
        raise TypeError(f"Expected True, False, None, a score or a Judgement, not a {type(passed).__name__}.")
    if score is not None and not math.isfinite(score):
        raise ValueError("A score must be a finite number.")
    return Evaluation(name, _OUTCOMES[passed], identity, score, reason)


def _attributes(result: Evaluation) -> dict[str, Any]:
    # With a score and no label, the objective's `min_score` decides.
    is_unlabelled = result.outcome == "crashed" or (result.outcome == "unknown" and result.score is not None)
    attributes = {
        "gen_ai.evaluation.name": result.name,
        "gen_ai.evaluation.score.label": None if is_unlabelled else result.outcome,
        "gen_ai.evaluation.score.value": None if result.score is None else float(result.score),
        "error.type": type(result.error).__name__ if result.outcome == "crashed" else None,
    }
    if result.evaluator:
        attributes |= {f"ark.evaluator.{field}": value for field, value in result.evaluator._asdict().items()}
    return {key: value for key, value in attributes.items() if value not in (None, "")}
