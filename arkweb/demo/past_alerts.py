"""Imported history pages nobody, so the demo has the real rules evaluated at the times when they would have held."""

from django.db import transaction

from reliability.alerts.evaluate import evaluate
from reliability.core.clock import MINUTE, SECOND, to_nanos
from reliability.projects.models import Project
from reliability.slos.backtest import backtest

_TROUBLED = ("checkout-succeeds", "support-answers")


def raise_past_alerts(project: Project, founded: int) -> None:
    if project.alerts.exists():
        return
    for slo in project.slos.filter(name__in=_TROUBLED):
        for episode in backtest(project, slo.spec, founded)["alerts"]:
            if episode["severity"] == "page" and episode["resolved_at"]:
                _play(project, to_nanos(episode["started_at"]) - SECOND, to_nanos(episode["resolved_at"]) - SECOND)


@transaction.atomic
def _play(project: Project, started: int, resolved: int) -> None:
    """In one transaction, or an evaluation of the present could come in between and end the alert today."""
    for moment in (started, resolved - MINUTE, resolved):
        evaluate(project, moment)
    # Another rule that happened to hold has no end in the script, so it is left out.
    project.alerts.filter(resolved_at=None).delete()
