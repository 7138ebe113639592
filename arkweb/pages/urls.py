from django.urls import include, path, re_path

from arkweb.pages import (
    agents,
    breakers,
    calls,
    costs,
    entrance,
    overview,
    run,
    runs,
    sign_in,
)

project_pages = [
    path("", overview.Overview.as_view(), name="overview"),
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
]

urlpatterns = [
    path("", entrance.home, name="home"),
    path("sign-in", sign_in.SignIn.as_view(), name="sign-in"),
    path("sign-out", sign_in.SignOut.as_view(), name="sign-out"),
    path("p/<slug:project>/", include(project_pages)),
    re_path("^p/", entrance.other_slash),
]
