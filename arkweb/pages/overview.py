"""Is anything wrong now? Until the first span arrives: how to send one."""

from django.http import HttpResponse

from arkweb.pages.base import Context, ProjectPage, action
from reliability.projects.address import base_url
from reliability.projects.keys import create_key
from reliability.projects.models import Role, Scope
from reliability.reports.labels import has_figures
from reliability.reports.status import status
from reliability.reports.summary import summary

_EXPORTER_SETTINGS = """\
export OTEL_EXPORTER_OTLP_ENDPOINT={url}
export OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf
export OTEL_EXPORTER_OTLP_HEADERS="Authorization=Bearer%20{key}\""""


class Overview(ProjectPage):
    template_name = "pages/overview.html"
    title = "Overview"
    section = "overview"

    def figures(self) -> Context:
        if not has_figures(self.project.pk):
            return {"waiting": True, "intake": status(self.project), "exporter": _exporter_settings("YOUR_KEY")}
        return {"summary": summary(self.query)}

    @action(Role.ADMIN)
    def make_key(self) -> HttpResponse:
        _, secret = create_key(self.project, Scope.INGEST, f"Made by {self.actor}"[:100])
        return self.render(exporter=_exporter_settings(secret), key_made=True)


def _exporter_settings(key: str) -> str:
    return _EXPORTER_SETTINGS.format(url=base_url(), key=key)
