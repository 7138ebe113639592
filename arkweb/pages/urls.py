from django.urls import include, path, re_path

from arkweb.pages import (
    achievements,
    agents,
    alert_settings,
    alerts,
    breakers,
    calls,
    costs,
    destinations,
    entrance,
    join,
    overview,
    run,
    runs,
    sign_in,
    slo_editor,
    slos,
)
from arkweb.pages.settings import account, health, keys, members, options, prices
from reliability.projects.members import INVITATION_PATH

project_pages = [
    path("", overview.Overview.as_view(), name="overview"),
    path("slos", slos.Slos.as_view(), name="slos"),
    path("new-slo", slo_editor.SloEditor.as_view(), name="slo-new"),
    path("slos/<str:name>", slos.OneSlo.as_view(), name="slo"),
    path("slos/<str:name>/edit", slo_editor.SloEditor.as_view(), name="slo-edit"),
    path("alerts", alerts.Alerts.as_view(), name="alerts"),
    path("alerts/<uuid:id>", alerts.OneAlert.as_view(), name="alert"),
    path("alerts/silences", alert_settings.Silences.as_view(), name="silences"),
    path("alerts/maintenance", alert_settings.Windows.as_view(), name="maintenance"),
    path("alerts/budgets", alert_settings.Budgets.as_view(), name="spend-budgets"),
    path("alerts/destinations", destinations.Destinations.as_view(), name="destinations"),
    path("alerts/destinations/<int:id>", destinations.OneDestination.as_view(), name="destination"),
    path("agents", agents.Agents.as_view(), name="agents"),
    path("agent", agents.Agent.as_view(), name="agent"),
    path("tools", calls.Tools.as_view(), name="tools"),
    path("tool", calls.Tool.as_view(), name="tool"),
    path("models", calls.Models.as_view(), name="models"),
    path("model", calls.Model.as_view(), name="model"),
    path("breakers", breakers.Breakers.as_view(), name="breakers"),
    path("costs", costs.Costs.as_view(), name="costs"),
    path("runs", runs.Runs.as_view(), name="runs"),
    path("runs/<str:id>", run.Run.as_view(), name="run"),
    path("achievements", achievements.Achievements.as_view(), name="achievements"),
    path("settings", health.IngestHealth.as_view(), name="settings"),
    path("settings/keys", keys.Keys.as_view(), name="keys"),
    path("settings/members", members.Members.as_view(), name="members"),
    path("settings/prices", prices.Prices.as_view(), name="prices"),
    path("settings/project", options.Options.as_view(), name="options"),
    path("settings/account", account.Account.as_view(), name="account"),
]

urlpatterns = [
    path("", entrance.home, name="home"),
    path("sign-in", sign_in.SignIn.as_view(), name="sign-in"),
    path("sign-out", sign_in.SignOut.as_view(), name="sign-out"),
    path(f"{INVITATION_PATH}/<slug:token>", join.join),
    path("p/<slug:project>/", include(project_pages)),
    re_path("^p/", entrance.other_slash),
]
