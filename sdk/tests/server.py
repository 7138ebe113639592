"""A real `arkweb serve` on a free loopback port."""

import itertools
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import httpx

from tests.collector import wait_for

ARKWEB = Path(sys.executable).with_name("arkweb")

# One process makes every key, since `arkweb key create` would start Django anew for each.
_KEY_MAKER = """
import json, sys
from arkweb.cli.setup import set_up
set_up(None)
from reliability.projects.keys import create_key
from reliability.projects.models import Project
for line in sys.stdin:
    project = Project.objects.create(slug=line.strip())
    print(json.dumps([create_key(project, scope)[1] for scope in ("ingest", "admin")]), flush=True)
"""


class Server:
    def __init__(self, folder):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False)
        self._folder = folder
        self._env = os.environ | {"ARK_DATA_DIR": str(folder)}
        self._numbers = itertools.count(1)
        self._keys = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        if self._keys:
            self._keys.communicate()
        self.http.close()

    def start(self):
        with (self._folder / "output.log").open("ab") as log:
            command = [ARKWEB, "serve", "--port", str(self.port)]
            self._process = subprocess.Popen(command, env=self._env, stdout=log, stderr=log)
        try:
            wait_for(self._is_ready, 120)
        except BaseException:
            self.kill()
            raise

    def kill(self):
        self._process.kill()
        self._process.wait()

    def project(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        command = [sys.executable, "-c", _KEY_MAKER]
        self._keys = self._keys or subprocess.Popen(command, env=self._env, cwd=self._folder, **pipes)
        slug = f"project-{next(self._numbers)}"
        print(slug, file=self._keys.stdin, flush=True)
        return Project(self, slug, *json.loads(self._keys.stdout.readline()))

    def _is_ready(self):
        assert self._process.poll() is None, (self._folder / "output.log").read_text()
        try:
            return self.http.get("/readyz").status_code == 200
        except httpx.TransportError:
            return False


class Project:
    def __init__(self, server, slug, key, admin_key):
        self.server, self.url, self.slug, self.key, self.admin_key = server, server.url, slug, key, admin_key
        self.variables = {"ARK_ENDPOINT": server.url, "ARK_API_KEY": key}

    def request(self, method, path, **options):
        headers = {"Authorization": f"Bearer {self.admin_key}"}
        reply = self.server.http.request(method, f"/api/v1/{path}", headers=headers, **options)
        assert reply.is_success, reply.text
        return reply.json() if reply.content else None

    def post(self, path, body):
        return self.request("POST", path, json=body)

    def get(self, path, **params):
        """Reads once all that this process has recorded is in the figures."""
        import arksdk

        arksdk.flush(60)
        wait_for(lambda: self.request("GET", "status")["backlog"] == 0)
        return self.request("GET", path, params=params)

    def rows(self, path, **params):
        return self.get(path, **params)["results"]
