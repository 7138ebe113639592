"""An alert for each breaker that is open."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

from reliability.alerts.findings import Finding
from reliability.books.models import FactRow
from reliability.books.series import subject_id
from reliability.breakers.board import breakers
from reliability.core.breaker import LOOKBACK_CALLS, STALE_AFTER, State
from reliability.core.damping import Severity, Signal
from reliability.core.facts import NONE, OK
from reliability.core.periods import minute_of
from reliability.core.spans import public_run_id
from reliability.projects.models import Project
from reliability.rollups.query import Query
from reliability.slos.causes import EXAMPLES

HOLD = 2
_SIGNALS = {State.OPEN: Signal.FIRE, State.HALF_OPEN: Signal.KEEP, State.CLOSED: Signal.CLEAR}


def breaker_findings(project: Project, now: int) -> Iterator[Finding]:
    """A stale breaker gives no finding, which resolves its alert."""
    for row in breakers(Query(project.pk, minute_of(now - STALE_AFTER), minute_of(now) + 1), now=now):
        if not row["stale"]:
            severity = Severity.PAGE if row["source"] == "reported" else Severity.TICKET
            explain, scope = partial(_explain, project, row), f"{row['kind']} {row['service']}"
            yield Finding(
                "breaker_open", row["name"], severity.value, _SIGNALS[row["state"]], explain, HOLD, None, scope
            )


def _explain(project: Project, row: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    name, kind, service = row["name"], row["kind"], "" if row["service"] == NONE else row["service"]
    place = f" in {service}" if service else ""
    details: dict[str, Any] = {"labels": {"service": service, "source": row["source"], "watches": kind}}
    # A reported breaker is often named after the tool that it guards.
    kind = "tool" if row["source"] == "reported" else kind
    calls = FactRow.objects.filter(subject=subject_id(project.pk, kind, service, name)).order_by("-ended", "-span")
    latest = list(calls.values_list("series__outcome", "trace", "run")[:LOOKBACK_CALLS])
    failures = [call for call in latest if call[0] != OK]
    counts = [((kind, name), len(failures)), *Counter(("error", call[0]) for call in failures).most_common()]
    details["causes"] = [_cause(*trait, count, len(failures)) for trait, count in counts if count]
    runs = dict.fromkeys(public_run_id(bytes(trace), run) for _, trace, run in failures if run)
    details["examples"] = list(runs)[:EXAMPLES]
    if row["source"] == "reported":
        return f"The circuit breaker {name}{place} is open.", details
    return f"The {kind} {name}{place} is failing: {len(failures)} of its last {len(latest)} calls failed.", details


def _cause(dimension: str, value: str, count: int, failures: int) -> dict[str, Any]:
    subject = "Error class" if dimension == "error" else dimension.capitalize()
    return {
        "dimension": dimension,
        "value": value,
        "failed": dimension != "error",
        "bad": count,
        "bad_share": count / failures,
        "good_share": None,
        "text": f"{subject} {value} in {count} of the latest {failures} failed calls",
    }
