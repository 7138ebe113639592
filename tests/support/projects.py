"""Many projects on a running server, for the price of one command."""

from tests.support.client import ProjectClient

_MAKE = """
import secrets, sys, django
django.setup()
from django.db import transaction
from reliability.projects.keys import create_key
from reliability.projects.models import Project
with transaction.atomic():
    for _ in range(int(sys.argv[1])):
        project = Project.objects.create(slug=f"project-{secrets.token_hex(4)}")
        print(project.slug, create_key(project, "admin")[1])
"""


def projects_of(server, at_once=80):
    """An endless supply of new projects."""
    while True:
        for line in server.python(_MAKE, str(at_once)).splitlines():
            yield ProjectClient(server.http, *line.split())
