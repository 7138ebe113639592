"""Signing in with a password, and out."""

from typing import Any

from django.conf import settings
from django.contrib.auth.views import LoginView, LogoutView


class SignIn(LoginView):
    template_name = "pages/sign_in.html"
    next_page = "home"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(has_sso=bool(settings.ARK_OIDC_ISSUER), **kwargs)


class SignOut(LogoutView):
    next_page = "sign-in"
