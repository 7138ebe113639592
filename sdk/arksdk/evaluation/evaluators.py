"""The built-in evaluators. Results are compared only within one identity, so change `version` with the meaning."""

import math
import re
from collections.abc import Callable, Collection
from datetime import timedelta
from typing import Any, NamedTuple, TypedDict, Unpack

from arksdk.functions import name_of
from arksdk.runs import Run


class Identity(NamedTuple):
    name: str
    version: str
    configuration_id: str
    deterministic: bool | None


class Judgement(NamedTuple):
    """What a callable may return instead of True, False, None or a score. The reason is a short code, not prose."""

    passed: bool | None
    score: float | None = None
    reason: str | None = None


class Naming(TypedDict, total=False):
    name: str
    version: str
    configuration_id: str


class Evaluator:
    """Any callable, with an identity. It returns True, False, None (cannot tell), a score or a `Judgement`."""

    def __init__(
        self,
        judge: Callable[[Any], Any],
        *,
        name: str | None = None,
        version: str = "1",
        configuration_id: str = "",
        deterministic: bool | None = None,
    ) -> None:
        self.judge = judge
        self.identity = Identity(name or name_of(judge), str(version), configuration_id, deterministic)


class Predicate(Evaluator):
    def __init__(
        self, predicate: Callable[[Any], bool | None], *, deterministic: bool = True, **naming: Unpack[Naming]
    ) -> None:
        def judge(value: Any) -> Judgement:
            answer = predicate(value)
            if hasattr(answer, "__await__"):
                raise TypeError("A predicate cannot be async. Use Evaluator with aevaluate.")
            if answer is None:
                return Judgement(None, reason="insufficient_evidence")
            return _either(bool(answer), "predicate_passed", "predicate_failed")

        super().__init__(judge, deterministic=deterministic, **_named(naming, name_of(predicate)))


class _Rule(Evaluator):
    """A rule's settings go into its configuration id. What is expected does not: it differs from case to case."""

    def __init__(self, name: str, settings: str, naming: Naming, judge: Callable[[Any], Judgement]) -> None:
        super().__init__(judge, deterministic=True, **_named(naming, name, settings))


class Equals(_Rule):
    def __init__(self, expected: Any, **naming: Unpack[Naming]) -> None:
        super().__init__("equals", "", naming, lambda value: _either(bool(value == expected), "equal", "not_equal"))


class Contains(_Rule):
    def __init__(self, substring: str, *, case_sensitive: bool = True, **naming: Unpack[Naming]) -> None:
        if not substring:
            raise ValueError("The substring is empty, and every text contains that.")

        def judge(text: str | None) -> Judgement:
            text = _text(text)
            found = substring in text if case_sensitive else substring.casefold() in text.casefold()
            return _either(found, "substring_found", "substring_not_found")

        super().__init__("contains", "" if case_sensitive else "ignore_case", naming, judge)


class Matches(_Rule):
    def __init__(self, pattern: str, *, fullmatch: bool = False, flags: int = 0, **naming: Unpack[Naming]) -> None:
        compiled = re.compile(pattern, flags)
        find = compiled.fullmatch if fullmatch else compiled.search

        def judge(text: str | None) -> Judgement:
            return _either(find(_text(text)) is not None, "pattern_matched", "pattern_not_matched")

        super().__init__("matches", f"{find.__name__},flags={int(flags)}", naming, judge)


class LatencyWithin(_Rule):
    def __init__(self, seconds: float, *, inclusive: bool = True, **naming: Unpack[Naming]) -> None:
        if not seconds >= 0:
            raise ValueError(f"The threshold must be 0 seconds or more, not {seconds!r}.")

        def judge(took: float | timedelta | None) -> Judgement:
            took = took.total_seconds() if isinstance(took, timedelta) else took
            if took is None or math.isnan(took) or took < 0:
                return Judgement(None, reason="measurement_unavailable")
            return _either(took <= seconds if inclusive else took < seconds, "within_threshold", "exceeded_threshold")

        super().__init__("latency_within", f"{'<=' if inclusive else '<'}{seconds:g}s", naming, judge)


class ToolCalled(_Rule):
    """Judges a run, or a collection of tool names."""

    def __init__(self, tool: str, **naming: Unpack[Naming]) -> None:
        def judge(calls: Run | Collection[str]) -> Judgement:
            return _either(tool in _tools(calls), "tool_called", "tool_not_called")

        super().__init__("tool_called", "", naming, judge)


class ToolNotCalled(_Rule):
    """Judges a run, or a collection of tool names."""

    def __init__(self, tool: str, **naming: Unpack[Naming]) -> None:
        def judge(calls: Run | Collection[str]) -> Judgement:
            return _either(tool not in _tools(calls), "tool_not_called", "tool_called")

        super().__init__("tool_not_called", "", naming, judge)


def _either(passed: bool, if_passed: str, if_failed: str) -> Judgement:
    return Judgement(passed, reason=if_passed if passed else if_failed)


def _named(naming: Naming, name: str, settings: str = "") -> Naming:
    return {"name": name, "configuration_id": settings, **naming}


def _text(value: Any) -> str:
    """No answer is the agent's failure. A value of another type is the evaluation's."""
    if value is not None and not isinstance(value, str):
        raise TypeError(f"Expected text, not a {type(value).__name__}.")
    return value or ""


def _tools(calls: Run | Collection[str]) -> Collection[str]:
    if isinstance(calls, str):
        raise TypeError("Expected a run or a collection of tool names, not one string.")
    return calls.tools_called if isinstance(calls, Run) else calls
