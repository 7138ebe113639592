"""An SLO over time: the series behind its burn-down and burn-rate charts."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from reliability.core.budget import Budget, Tally, burn_rate
from reliability.core.facts import Method
from reliability.slos.ledger import Ledger, read_ledgers
from reliability.slos.models import Slo
from reliability.slos.report import moment, to_float
from reliability.slos.spec import Spec


def trend(slo: Slo, edges: Sequence[int]) -> list[dict[str, Any]]:
    """A point for each bucket between the edges, which are minutes."""
    return points(slo.spec, read_ledgers([slo], trend_edges(slo.spec, edges))[slo.pk], edges)


def trend_edges(spec: Spec, edges: Sequence[int]) -> set[int]:
    return {*edges, *(edge - spec.window for edge in edges[1:])}


def points(spec: Spec, ledger: Ledger, edges: Sequence[int]) -> list[dict[str, Any]]:
    """The counts and burn rate are the bucket's own; the SLI and budget are of the window that ends with it."""
    found = []
    for start, end in pairwise(edges):
        counted = ledger.total(start, end)
        own, rolling = _budget(spec, ledger.cohorts(start, end)), _budget(spec, ledger.cohorts(end - spec.window, end))
        found.append(
            {
                "start": moment(start),
                "end": moment(end),
                "good": counted.good,
                "bad": counted.bad,
                "unknown": counted.unknown,
                "excluded": ledger.total(start, end, spared=True).events,
                "burn_rate": own and to_float(burn_rate(own.ratio, spec.target)),
                "status": str(rolling.status) if rolling else "conflict",
                "sli": rolling and to_float(rolling.sli),
                "budget_remaining": rolling and to_float(rolling.remaining),
            }
        )
    return found


def _budget(spec: Spec, cohorts: dict[Method, Tally]) -> Budget | None:
    if len(cohorts) > 1:
        return None
    return Budget(next(iter(cohorts.values()), Tally()).ratio(spec.unknown), spec.target)
