"""Sealed hours, whose figures no later change may touch."""

from collections.abc import Collection

from reliability.books.models import SealedHour
from reliability.core.clock import HOUR
from reliability.core.figures import Figures


def sealed_among(project_id: int, hours: Collection[int]) -> set[int]:
    if not hours:
        return set()
    return sealed_between(project_id, min(hours), max(hours)).intersection(hours)


def sealed_between(project_id: int, first_hour: int, last_hour: int) -> set[int]:
    sealed = SealedHour.objects.filter(project_id=project_id, hour__range=(first_hour, last_hour))
    return set(sealed.values_list("hour", flat=True))


def keeping_sealed(old: Figures, new: Figures, sealed: set[int]) -> Figures:
    """The new figures, but the old ones wherever the hour is sealed."""
    return Figures(
        [fact for fact in old.facts if fact.ended // HOUR in sealed]
        + [fact for fact in new.facts if fact.ended // HOUR not in sealed],
        [run for run in old.runs if run.ended // HOUR in sealed]
        + [run for run in new.runs if run.ended // HOUR not in sealed],
        [spend for spend in old.spends if spend.ended // HOUR in sealed]
        + [spend for spend in new.spends if spend.ended // HOUR not in sealed],
        new.due,
    )
