"""Signing in with a password, and out."""

from django.contrib.auth.views import LoginView, LogoutView


class SignIn(LoginView):
    template_name = "pages/sign_in.html"
    next_page = "home"


class SignOut(LogoutView):
    next_page = "sign-in"
