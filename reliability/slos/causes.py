"""What is spending an SLO's budget: its latest bad events, held against its latest good ones."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from django.db.models import Q

from reliability.books.codec import decode_contents
from reliability.books.models import Trace
from reliability.chunks import chunks
from reliability.core import clock
from reliability.core.budget import UnknownPolicy
from reliability.core.contrast import Cause, Trait, stand_out
from reliability.core.facts import JUDGED_BAD, Kind, Method, RunStatus, Series
from reliability.core.indicators import Column, Test
from reliability.core.maintenance import covered
from reliability.core.spans import public_run_id
from reliability.slos import stored
from reliability.slos.counts import schedules_for, sparing_windows
from reliability.slos.models import Slo

SAMPLE = 100
EXAMPLES = 3
# Reading traces is the cost here, so a sample stops looking inside them after this many spans.
MOST_SPANS = 20_000
_CALLS = (Kind.TOOL, Kind.MODEL)


class Event(NamedTuple):
    series: Series
    trace: bytes
    run: int
    ended: int


def find_causes(slo: Slo, start: int, end: int, cohort: Method | None = None) -> dict[str, Any]:
    """`causes`, most telling first, and `examples`, the ids of some bad runs. Times are minutes."""
    bad = latest_events(slo, start, end, cohort, bad=True, limit=SAMPLE)
    if not bad:
        return {"causes": [], "examples": []}
    # In a total outage the good events to compare with lie before it.
    good = latest_events(slo, min(start, end - slo.spec.window), end, cohort, bad=False, limit=SAMPLE)
    bad_traits = _traits(slo.project_id, bad)
    causes = stand_out(bad_traits, _traits(slo.project_id, good))
    typical = [event for event, traits in zip(bad, bad_traits, strict=True) if causes and causes[0].trait in traits]
    return {"causes": [_row(cause, len(bad)) for cause in causes], "examples": _run_ids([*typical, *bad])[:EXAMPLES]}


def bad_runs(slo: Slo, start: int, end: int, limit: int = 20) -> list[dict[str, Any]]:
    """The runs of the latest bad events, newest first."""
    rows: dict[str, dict[str, Any]] = {}
    for event in latest_events(slo, start, end, None, bad=True, limit=limit * 5):
        for run in _run_ids([event]):
            labels = event.series.labels
            about = {"at": clock.to_datetime(event.ended), "agent": labels.agent or None}
            rows.setdefault(run, {"id": run, **about, "version": labels.version or None})
    return list(rows.values())[:limit]


def latest_events(slo: Slo, start: int, end: int, cohort: Method | None, *, bad: bool, limit: int) -> list[Event]:
    measure = slo.spec.measure
    kind, column = measure.indicator.kind, Column.BAD if bad else Column.GOOD
    with_unknown = bad and slo.spec.unknown == UnknownPolicy.TREAT_AS_BAD
    series = stored.series_of(slo.project_id, kind)
    by_place: dict[Column | Test, list[int]] = defaultdict(list)
    for key, one in series.items():
        if (places := measure.classify(one)) and cohort in (None, measure.cohort(one)):
            by_place[places[0]].append(key)
    spared = schedules_for(slo.name, sparing_windows(slo.project_id))
    events = []
    for place, keys in by_place.items():
        if isinstance(place, Test):
            judged = stored.conditions(measure, place)
            condition = ~judged[Column.GOOD] if with_unknown else judged[column]
        elif place == column or (with_unknown and place == Column.UNKNOWN):
            # Failures have an index of their own, which finds a rare one without a scan.
            condition = Q(failed=True) if all(series[key].failed for key in keys) else Q()
        else:
            continue
        for some in chunks(keys):
            facts = stored.facts_between(slo.project_id, kind, start, end).filter(condition, series__in=some)
            rows = facts.order_by("-ended").values_list("series", "trace", "run", "ended")
            events += [
                Event(series[key], bytes(trace), run, ended)
                for key, trace, run, ended in rows[: limit * (20 if spared else 1)]
                if not covered(spared, ended // clock.MINUTE)
            ]
    return sorted(events, key=lambda event: -event.ended)[:limit]


def _traits(project_id: int, events: list[Event]) -> list[set[Trait]]:
    """A call speaks for itself. A run, or a verdict on one, has the traits of all the calls in that run."""
    inside = _run_traits(project_id, {event.trace for event in events if event.series.kind not in _CALLS})
    found = []
    for event in events:
        labels = event.series.labels
        own = {Trait(name, value) for name, value in (("version", labels.version), ("agent", labels.agent)) if value}
        found.append(own | _series_traits(event.series) | inside.get((event.trace, event.run), set()))
    return found


def _run_traits(project_id: int, keys: set[bytes]) -> dict[tuple[bytes, int], set[Trait]]:
    traces = Trace.objects.filter(project_id=project_id, key__in=keys)
    affordable, spans = [], 0
    for pk, size in sorted(traces.values_list("pk", "size"), key=lambda row: row[1]):
        spans += size
        if spans <= MOST_SPANS:
            affordable.append(pk)
    traits: dict[tuple[bytes, int], set[Trait]] = defaultdict(set)
    for key, blob in Trace.objects.filter(pk__in=affordable).values_list("key", "contents"):
        for run, series in {(fact.run, fact.series) for fact in decode_contents(blob).figures.facts}:
            traits[bytes(key), run] |= _series_traits(series)
    return traits


def _series_traits(series: Series) -> set[Trait]:
    if series.kind in _CALLS:
        called = Trait(series.kind.value, series.name)
        return {called, called._replace(failed=True), Trait("error", series.outcome)} if series.failed else {called}
    if series.kind == Kind.RUN and series.outcome == RunStatus.INCOMPLETE:
        return {Trait("error", RunStatus.INCOMPLETE.value)}
    if series.kind == Kind.RUN and series.detail not in ("", JUDGED_BAD):
        return {Trait("error", series.detail)}
    if series.kind == Kind.VALIDATION and series.detail and series.failed:
        return {Trait("tool", series.detail, failed=True)}
    return set()


def _run_ids(events: Iterable[Event]) -> list[str]:
    return list(dict.fromkeys(public_run_id(event.trace, event.run) for event in events if event.run))


def _row(cause: Cause, sampled: int) -> dict[str, Any]:
    trait = cause.trait
    subject = f"{'Error class' if trait.dimension == 'error' else trait.dimension.capitalize()} {trait.value}"
    against = "no good ones to compare" if cause.good_share is None else f"against {cause.good_share:.0%} of good ones"
    verb = " failed" if trait.failed else ""
    return {
        "dimension": trait.dimension,
        "value": trait.value,
        "failed": trait.failed,
        "bad": cause.bad,
        "bad_share": cause.bad_share,
        "good_share": cause.good_share,
        "text": f"{subject}{verb} in {cause.bad} of the latest {sampled} bad events, {against}",
    }
