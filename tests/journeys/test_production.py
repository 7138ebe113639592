"""PostgreSQL and Redis, with the web process and the worker apart."""

import json

from websockets.sync.client import connect

from tests.ingest.test_recordings import FOLDERS, assert_truth
from tests.support.client import ProjectClient, recording
from tests.support.otlp import ago, event
from tests.support.server import Server

MAKE_PROJECTS = """
import sys, django
django.setup()
from reliability.projects.keys import create_key
from reliability.projects.models import Project
for slug in sys.argv[1:]:
    print(create_key(Project.objects.create(slug=slug), "admin")[1])
"""


def test_recordings_give_their_true_totals_and_reach_the_socket(tmp_path, production_env):
    with Server(tmp_path, env=production_env) as server:
        keys = server.python(MAKE_PROJECTS, *FOLDERS).split()
        projects = [ProjectClient(server.http, folder, key) for folder, key in zip(FOLDERS, keys, strict=True)]
        for project in projects:
            project.replay(recording(project.slug)[::-1], settle=False)
        for project in projects:
            project.settle()
            assert_truth(project, project.slug)

        with connect(
            f"ws://127.0.0.1:{server.port}/ws/v1/live", additional_headers={"Authorization": f"Bearer {keys[-1]}"}
        ) as live:
            project.send(event("circuit.open", tool="pay", at=ago(1)))
            messages = (json.loads(live.recv(30)) for _ in range(50))
            opened = next(one["data"] for one in messages if one["data"].get("name") == "pay")
        assert (opened["state"], opened["source"]) == ("open", "reported")

        # Spans as old as the retention period take a lock that SQLite does without.
        project.send(event("circuit.open", tool="old", at=ago(100 * 86400)))
        assert [row["name"] for row in project.rows("breakers", service="shop")] == ["pay", "old"]
