"""The services, environments, agents and versions that a project has seen."""

from reliability.books.models import SeriesRow
from reliability.core.facts import NONE, Kind
from reliability.rollups.query import FILTERS

_MOST_VALUES = 200


def label_values(project_id: int) -> dict[str, list[str]]:
    """Each filter's values in order, or none if nothing ever reported one."""
    series = SeriesRow.objects.filter(project_id=project_id, kind__in=(Kind.SPANS.value, Kind.RUN.value))
    rows = list(series.values_list(*FILTERS).distinct())
    found = {}
    for index, name in enumerate(FILTERS):
        values = {row[index] for row in rows}
        named = sorted(values - {""}, key=str.casefold)[:_MOST_VALUES]
        found[name] = [*named, NONE] if named and "" in values else named
    return found


def has_figures(project_id: int) -> bool:
    return SeriesRow.objects.filter(project_id=project_id).exists()


def requested_model(project_id: int, answering: str) -> str | None:
    """The name that was asked for when this model answered, unless it was ever asked for by its own."""
    models = SeriesRow.objects.filter(project_id=project_id, kind=Kind.MODEL.value)
    if not answering or models.filter(name=answering).exists():
        return None
    return models.filter(detail=answering).order_by("name").values_list("name", flat=True).first()
