"""Accepting an invitation, with a new account or the one that is signed in."""

from django.contrib.auth import login
from django.contrib.auth.forms import UserCreationForm
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from reliability.projects.members import accept, find_invitation

PASSWORD_HELP = "At least 8 characters, not a common one, and not like your name."


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def join(request: HttpRequest, token: str) -> HttpResponse:
    """Only a POST uses the invitation up, since chat programs open every link that is pasted into them."""
    invitation = find_invitation(token)
    form: UserCreationForm[User] = UserCreationForm(request.POST if request.method == "POST" else None)
    for name, text in {"username": "", "password1": PASSWORD_HELP, "password2": ""}.items():
        form.fields[name].help_text = text
    if invitation and request.method == "POST" and (request.user.is_authenticated or form.is_valid()):
        user = request.user if isinstance(request.user, User) else form.save(commit=False)
        if accept(invitation, user):
            if not request.user.is_authenticated:
                login(request, user, backend="django.contrib.auth.backends.ModelBackend")
            return redirect("overview", invitation.project.slug)
        invitation = None
    context = {"invitation": invitation, "form": form}
    return render(request, "pages/join.html", context, status=200 if invitation else 404)
