from django.urls import include, path, re_path

from arkweb.api import breakers, claims, costs, errors, figures, hub, prices, runs, schema, shared_breakers, status
from reliability.core.facts import Kind

version_1 = [
    path("status", status.StatusView.as_view()),
    path("summary", figures.SummaryView.as_view()),
    path("summary/series", figures.SummarySeriesView.as_view()),
    path("tools", figures.ToolsView.as_view()),
    path("tools/failures", figures.FailuresView.as_view(kind=Kind.TOOL)),
    path("models", figures.ModelsView.as_view()),
    path("models/failures", figures.FailuresView.as_view(kind=Kind.MODEL)),
    path("evaluations", figures.EvaluationsView.as_view()),
    path("breakers", breakers.BreakersView.as_view()),
    path("breakers/changes", breakers.BreakerChangesView.as_view()),
    path("costs", costs.CostsView.as_view()),
    path("costs/series", costs.CostSeriesView.as_view()),
    path("runs", runs.RunsView.as_view(), name="api-runs"),
    path("runs/<str:id>", runs.RunView.as_view(), name="api-run"),
    path("prices", prices.PricesView.as_view()),
    path("prices/<int:id>", prices.PriceView.as_view()),
    path("claims", claims.ClaimsView.as_view()),
    path("claims/complete", claims.CompleteView.as_view()),
    path("claims/release", claims.ReleaseView.as_view()),
    path("claims/abandon", claims.AbandonView.as_view()),
    path("claims/renew", claims.RenewView.as_view()),
    path("claims/settle", claims.SettleView.as_view()),
    path("shared-breakers", shared_breakers.SharedBreakersView.as_view()),
    path("shared-breakers/sync", shared_breakers.SyncView.as_view()),
    path("shared-breakers/force", shared_breakers.ForceView.as_view()),
    path("shared-breakers/release", shared_breakers.ReleaseView.as_view()),
    path("schemas", hub.SchemasView.as_view()),
    path("schemas/<str:name>", hub.SchemaView.as_view()),
    path("schemas/<str:name>/versions", hub.SchemaVersionsView.as_view()),
]

urlpatterns = [
    path("schema", schema.SchemaView.as_view(), name="api-schema"),
    path("v1/", include(version_1)),
    re_path("", errors.unknown_route),
]
