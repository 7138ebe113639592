"""Writing runs and spends. Both point to the series that counts their spans, which holds their labels."""

from collections.abc import Iterable

from reliability import hotwrite
from reliability.books.series import save_series, series_id
from reliability.core.facts import Kind, Labels, Series
from reliability.core.figures import RunRow, Spend
from reliability.runs.models import Run, SpendRow

_RUN_KEY = ("project", "ended", "span", "trace")
_RUN_FIELDS = (
    "series",
    "status",
    "started",
    "duration",
    "cost",
    "unpriced",
    "llm_calls",
    "tool_calls",
    "user",
    "session",
    "task",
    "error_class",
    "judged_bad",
)
_SPEND_KEY = ("project", "ended", "trace")
_SPEND_FIELDS = ("series", "user", "session", "calls", "costed", "cost", "input_tokens", "output_tokens")


def replace_runs(project_id: int, removed: list[tuple[bytes, RunRow]], added: list[tuple[bytes, RunRow]]) -> None:
    hotwrite.delete(Run, _RUN_KEY, [(project_id, run.ended, run.id, trace) for trace, run in removed])
    series = _label_series(project_id, (run.labels for _, run in added))
    rows = [
        (
            project_id,
            run.ended,
            run.id,
            trace,
            series[run.labels],
            run.status.value,
            run.started,
            run.duration,
            run.cost,
            run.unpriced,
            run.llm_calls,
            run.tool_calls,
            run.user or None,
            run.session or None,
            run.task,
            run.error_class,
            run.judged_bad,
        )
        for trace, run in added
    ]
    hotwrite.insert(Run, _RUN_KEY + _RUN_FIELDS, rows)


def replace_spends(project_id: int, removed: list[tuple[bytes, Spend]], added: list[tuple[bytes, Spend]]) -> None:
    """A trace's spends are replaced all together."""
    hotwrite.delete(SpendRow, _SPEND_KEY, list({(project_id, spend.ended, trace) for trace, spend in removed}))
    series = _label_series(project_id, (spend.labels for _, spend in added))
    rows = [
        (
            project_id,
            spend.ended,
            trace,
            series[spend.labels],
            spend.user,
            spend.session,
            spend.calls,
            spend.costed,
            spend.cost,
            spend.input_tokens,
            spend.output_tokens,
        )
        for trace, spend in added
    ]
    hotwrite.insert(SpendRow, _SPEND_KEY + _SPEND_FIELDS, rows)


def _label_series(project_id: int, used: Iterable[Labels]) -> dict[Labels, int]:
    series = {labels: Series(Kind.SPANS, labels) for labels in set(used)}
    save_series(project_id, series.values())
    return {labels: series_id(project_id, one) for labels, one in series.items()}
