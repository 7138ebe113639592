"""Installed outside the checkout, with none of the development packages."""

import os
import re
import subprocess
from pathlib import Path

import httpx
import pytest

from tests.support.otlp import agent_run
from tests.support.server import Server
from tests.support.services import program

CHECKOUT = Path(__file__).parents[2]


def uv(*arguments):
    subprocess.run([os.environ.get("UV") or program("uv"), "--quiet", *arguments], check=True, cwd=CHECKOUT)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_ark_serves_its_page_and_takes_spans(tmp_path, source):
    requirement = f"git+file://{CHECKOUT}"
    if source == "wheel":
        uv("build", "--wheel", "--out-dir", tmp_path)
        [requirement] = tmp_path.glob("*.whl")
    uv("venv", tmp_path / "env")
    uv("pip", "install", "--python", tmp_path / "env", requirement)

    with (
        Server(tmp_path / "data", program=tmp_path / "env" / "bin" / "arkweb") as server,
        httpx.Client(base_url=server.url, follow_redirects=True, trust_env=False, timeout=60) as visitor,
    ):
        project = server.project("default")
        project.send(agent_run())
        page = visitor.get(server.sign_in_link())

        assert project.summary()["runs"] == 1
        assert page.status_code == 200
        assets = re.findall(r'(?:src|href)="(/static/[^"]+)"', page.text)
        assert {Path(asset).suffix for asset in assets} >= {".css", ".js"}
        assert {visitor.get(asset).status_code for asset in assets} == {200}
