"""Breaker states and their history, recomputed from stored facts in the order in which they happened.

A state depends only on the last few facts before it. So a late or withdrawn fact changes a short stretch of history,
and only that stretch is replayed.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import F, QuerySet

from reliability import hotwrite
from reliability.books.models import Books, FactRow, SeriesRow
from reliability.books.series import subject_id
from reliability.breakers.models import Breaker, BreakerChange
from reliability.core.breaker import LOOKBACK_CALLS, State, is_stale, observed_states
from reliability.core.facts import Fact, Kind, Series

_BREAKERS_AT_ONCE = 100
_FACTS_AT_ONCE = 20_000
_SEQUENCED = (Kind.MODEL, Kind.TOOL, Kind.BREAKER)


def mark_changed(project_id: int, facts: Iterable[Fact]) -> None:
    times: dict[tuple[Series, int | None], list[int]] = {}
    for fact in facts:
        if (kind := fact.series.kind) in _SEQUENCED:
            times.setdefault((fact.series, fact.ref if kind is Kind.BREAKER else None), []).append(fact.ended)
    subjects: dict[int, tuple[Series, list[int]]] = {}
    for (series, instance), own in times.items():
        subject = subject_id(project_id, series.kind, series.labels.service, series.name, instance)
        subjects.setdefault(subject, (series, []))[1].extend((min(own), max(own)))
    for subject, *changed in hotwrite.select(
        Breaker, ("id",), [(subject,) for subject in subjects], ("id", "changed_from", "changed_to")
    ):
        subjects[subject][1].extend(time for time in changed if time is not None)
    rows = [
        (subject, min(own), max(own), project_id, series.kind.value, series.labels.service, series.name, "", 0, 0, 0)
        for subject, (series, own) in subjects.items()
    ]
    fixed = ("project", "kind", "service", "name", "state", "since", "last_at", "version")
    hotwrite.upsert(Breaker, ("id",), rows, replace=("changed_from", "changed_to"), keep=fixed)


def replay_changed(project_id: int) -> bool:
    """Replay a bounded part of what has changed, under the project's lock. True if there was anything."""
    changed = Breaker.objects.filter(project_id=project_id, changed_from__isnull=False)
    breakers = list(changed.order_by("-changed_from")[:_BREAKERS_AT_ONCE])
    if not breakers:
        return False
    replays = [_replay(breaker, _FACTS_AT_ONCE // len(breakers)) for breaker in breakers]
    with transaction.atomic():
        Books.objects.filter(pk=project_id).update(version=F("version") + 1)
        version = Books.objects.values_list("version", flat=True).get(pk=project_id)
        for replay in replays:
            replay.write(version)
    return True


class _Moment(NamedTuple):
    ended: int
    span: int
    failed: bool
    series: int


@dataclass
class _Replay:
    breaker: Breaker
    stretch: tuple[int, int]
    changes: list[tuple[_Moment, State]]
    latest: tuple[_Moment, State] | None
    is_finished: bool

    def write(self, version: int) -> None:
        breaker = self.breaker
        history = BreakerChange.objects.filter(breaker=breaker)
        history.filter(ended__range=self.stretch).delete()
        rows = [
            (breaker.project_id, breaker.pk, breaker.kind, moment.series, moment.ended, state.value)
            for moment, state in self.changes
        ]
        hotwrite.insert(BreakerChange, ("project", "breaker", "kind", "series", "ended", "state"), rows)
        if self.latest is None:
            # Every call that it was made of has turned out to belong elsewhere.
            Breaker.objects.filter(pk=breaker.pk).delete()
            return
        moment, state = self.latest
        since = history.order_by("-ended").values_list("ended", flat=True).first()
        if since is None:
            since = _sequence(breaker).order_by("ended").values_list("ended", flat=True).first()
        is_news = state != breaker.state or since != breaker.since or is_stale(breaker.last_at, moment.ended)
        Breaker.objects.filter(pk=breaker.pk).update(
            state=state.value,
            since=since,
            last_at=moment.ended,
            version=version if is_news else breaker.version,
            changed_from=None if self.is_finished else self.stretch[1] + 1,
            changed_to=None if self.is_finished else breaker.changed_to,
        )


def _replay(breaker: Breaker, limit: int) -> _Replay:
    start, end = breaker.changed_from or 0, breaker.changed_to or 0
    facts = _sequence(breaker)
    before = _moments(facts.filter(ended__lt=start), LOOKBACK_CALLS, newest=True)
    moments = _moments(facts.filter(ended__range=(start, end)), limit)
    is_finished = len(moments) < limit
    if is_finished and breaker.last_at > end:
        moments += _moments(facts.filter(ended__gt=end), LOOKBACK_CALLS)
    reached_latest = is_finished and breaker.last_at <= end
    if moments and not reached_latest:
        # A stretch ends between two instants, never among facts of the same one.
        moments += _moments(facts.filter(ended=moments[-1].ended, span__gt=moments[-1].span))
    stop = max(end, moments[-1].ended if moments else end) if is_finished else moments[-1].ended

    states = _states(breaker, before + moments)
    previous = states[len(before) - 1] if before else _state_before(breaker, start)
    changes = []
    for moment, state in zip(moments, states[len(before) :], strict=True):
        if state is not previous:
            changes.append((moment, state))
        previous = state
    recent = (before + moments)[-LOOKBACK_CALLS:] if reached_latest else _moments(facts, LOOKBACK_CALLS, newest=True)
    latest = (recent[-1], _states(breaker, recent)[-1]) if recent else None
    return _Replay(breaker, (start, stop), changes, latest, is_finished)


def _sequence(breaker: Breaker) -> QuerySet[FactRow]:
    return FactRow.objects.filter(subject=breaker.pk)


def _moments(facts: QuerySet[FactRow], limit: int | None = None, *, newest: bool = False) -> list[_Moment]:
    """In the order of their time; with `newest`, the last so many."""
    order = ("-ended", "-span") if newest else ("ended", "span")
    rows: Any = facts.order_by(*order).values_list("ended", "span", "failed", "series")[:limit]
    moments = list(map(_Moment._make, rows))
    return moments[::-1] if newest else moments


def _states(breaker: Breaker, moments: list[_Moment]) -> list[State]:
    if breaker.kind != Kind.BREAKER:
        return list(observed_states(moment.failed for moment in moments))
    series = SeriesRow.objects.filter(pk__in={moment.series for moment in moments})
    reported = dict(series.values_list("pk", "outcome"))
    return [State(reported[moment.series]) for moment in moments]


def _state_before(breaker: Breaker, time: int) -> State:
    """Where the facts have been purged, the history still knows. A breaker begins closed."""
    history = BreakerChange.objects.filter(breaker=breaker, ended__lt=time).order_by("-ended", "-pk")
    return State(history.values_list("state", flat=True).first() or State.CLOSED)
