"""Looking at pages: as a signed-in member in this process, or in Chromium."""

import itertools

from django.contrib.auth.models import User
from django.test import Client

from reliability.projects.models import Member

_numbers = itertools.count(1)
_client = Client(headers={"Host": "localhost"})


def member(project, role="admin"):
    """A Django client that is signed in with this role in the project. `client.user` is who."""
    client = Client(headers={"Host": "localhost"})
    client.handler = _client.handler  # each handler would load the middleware anew
    client.user = User.objects.create(username=f"member-{next(_numbers)}")
    Member.objects.create(project=project, user=client.user, role=role)
    client.force_login(client.user, backend="django.contrib.auth.backends.ModelBackend")
    return client


def watched(page, origin):
    """The list to which the page's console errors, and its requests to other hosts, are added."""
    faults = []
    page.on("console", lambda message: message.type == "error" and faults.append(f"{page.url}: {message.text}"))
    page.on("pageerror", lambda error: faults.append(f"{page.url}: {error}"))
    page.on("request", lambda request: request.url.startswith(origin) or faults.append(f"fetched {request.url}"))
    return faults
