from django.urls import include, path, re_path

from arkweb.pages import (
    entrance,
    overview,
    sign_in,
)

project_pages = [
    path("", overview.Overview.as_view(), name="overview"),
]

urlpatterns = [
    path("", entrance.home, name="home"),
    path("sign-in", sign_in.SignIn.as_view(), name="sign-in"),
    path("sign-out", sign_in.SignOut.as_view(), name="sign-out"),
    path("p/<slug:project>/", include(project_pages)),
    re_path("^p/", entrance.other_slash),
]
