"""What a project's spans say of its tools, with each day's calls weighed by their age."""

import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Count, F, FloatField, OuterRef, Q, Subquery, Sum, Value
from django.db.models.functions import Power

from reliability import hotwrite
from reliability.books.models import Books, FactRow
from reliability.breakers.models import Breaker
from reliability.chunks import chunks
from reliability.core.breaker import STALE_AFTER, State
from reliability.core.buckets import DAYS
from reliability.core.facts import OK, Kind
from reliability.core.ranking.record import HALF_LIFE_DAYS, HORIZON_DAYS, Call, Evidence
from reliability.core.scores import STREAK
from reliability.rollups.models import Rollup
from reliability.shared_breakers.sharing import shared_breakers

# Earlier days seldom change. Where they have more rows than this, they are read again only once a minute.
_FEW_ROWS = 2_000
_EARLIER_DAYS_SECONDS = 60


@dataclass(frozen=True)
class Seen:
    evidence: dict[str, Evidence] = field(default_factory=dict)
    latest: dict[str, list[Call]] = field(default_factory=dict)


class Traces:
    def __init__(self, project_id: int, today: int) -> None:
        self._project_id, self._today = project_id, today
        self._lock = threading.Lock()
        self._version = self._earlier_version = 0
        self._earlier: dict[str, Evidence] = {}
        self._earlier_stands_until = 0.0
        self._seen = Seen()

    def read(self) -> Seen:
        with self._lock, hotwrite.snapshot():
            version = Books.objects.filter(pk=self._project_id).values_list("version", flat=True).first() or 0
            reread = version != self._earlier_version and time.monotonic() >= self._earlier_stands_until
            if reread:
                self._earlier, rows = self._evidence(self._today - HORIZON_DAYS, self._today - 1)
                self._earlier_version = version
                self._earlier_stands_until = time.monotonic() + _EARLIER_DAYS_SECONDS * (rows > _FEW_ROWS)
            if reread or version != self._version:
                evidence, _ = self._evidence(self._today, self._today + 1)  # a sender's clock may be ahead
                for name, earlier in self._earlier.items():
                    evidence[name] = earlier.plus(evidence[name]) if name in evidence else earlier
                self._seen, self._version = Seen(evidence, self._latest()), version
            return self._seen

    def _evidence(self, first_day: int, last_day: int) -> tuple[dict[str, Evidence], int]:
        """By tool, and the number of rows that were read. A tool's cost is its own and its share of its steps'."""
        rows = Rollup.objects.filter(
            project_id=self._project_id,
            kind__in=(Kind.TOOL.value, Kind.SHARE.value),
            resolution=DAYS,
            bucket__range=(first_day * DAYS, last_day * DAYS),
        )
        half_lives = (self._today * DAYS - F("bucket")) / float(DAYS * HALF_LIFE_DAYS)
        weight = Value(1.0) if first_day >= self._today else Power(0.5, half_lives)
        called, worked = Q(kind=Kind.TOOL.value), Q(kind=Kind.TOOL.value, series__outcome=OK)

        def weighed(column: str, where: Q | None = None) -> Sum:
            return Sum(F(column) * weight, filter=where, default=0.0, output_field=FloatField())

        sums = rows.values_list("series__name").annotate(
            successes=weighed("count", worked),
            failures=weighed("count", called & ~Q(series__outcome=OK)),
            microseconds=weighed("duration_us", worked),
            nano_dollars=weighed("cost"),
            gaps=weighed("unpriced"),
            rows=Count("*"),
        )
        evidence, read = {}, 0
        for name, successes, failures, microseconds, nano_dollars, gaps, count in sums:
            # A call that reported no charge was free, unless the step that chose it has no price.
            costed = successes + failures if nano_dollars or not gaps else 0.0
            evidence[name] = Evidence(successes, failures, successes, microseconds / 1e3, costed, nano_dollars / 1e9)
            read += count
        return evidence, read

    def _latest(self) -> dict[str, list[Call]]:
        """Enough of each tool's last calls to tell a streak: in each service, the last, and if it failed two more."""
        sequences = Breaker.objects.filter(project_id=self._project_id, kind=Kind.TOOL.value)
        calls: dict[str, list[Call]] = defaultdict(list)
        failing = []
        for subject, name, ended, failed in sequences.values_list("pk", "name", *_call_before(0)):
            if ended is not None:
                calls[name].append((ended, failed))
                failing += [subject] * failed
        for some in chunks(failing):
            columns = [column for back in range(1, STREAK) for column in _call_before(back)]
            for name, *values in Breaker.objects.filter(pk__in=some).values_list("name", *columns):
                calls[name] += [call for call in zip(values[::2], values[1::2], strict=True) if call[0] is not None]
        return dict(calls)


def open_breakers(project_id: int, now: int) -> set[str]:
    """The names of those that are observed, reported or shared, and open now in any service."""
    seen_open = Breaker.objects.filter(
        project_id=project_id,
        kind__in=(Kind.TOOL.value, Kind.BREAKER.value),
        state=State.OPEN.value,
        last_at__gt=now - STALE_AFTER,
    )
    shared = {row["name"] for row in shared_breakers(project_id) if row["state"] == State.OPEN}
    return shared.union(seen_open.values_list("name", flat=True))


def _call_before(back: int) -> list[Any]:
    newest_first = FactRow.objects.filter(subject=OuterRef("pk")).order_by("-ended", "-span")
    return [Subquery(newest_first.values(column)[back : back + 1]) for column in ("ended", "failed")]
