import json
import os

import pytest

from arksdk.runner import run_agent
from arksdk.runner.tools import web
from tests.runner.loopback import Loopback
from tests.runner.providers import Anthropic, Ollama, OpenAI, say


@pytest.fixture(autouse=True)
def _nothing_from_outside(monkeypatch, tmp_path):
    """No real key or address is picked up, and the built-in tools' default hosts are never reached."""
    for name in os.environ:
        if name.startswith(("OPENAI_", "ANTHROPIC_", "OLLAMA_", "GITHUB_", "GH_", "BRAVE_")):
            monkeypatch.delenv(name)
    with Loopback() as nowhere:
        for name in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "OLLAMA_BASE_URL", "GITHUB_API_URL", "BRAVE_API_URL"):
            monkeypatch.setenv(name, nowhere.url)
        monkeypatch.setattr(web, "FIRST_WAIT", 0.001)
        (tmp_path / "work").mkdir()
        (tmp_path / "work/notes.txt").write_text("The launch is on Friday.")
        monkeypatch.chdir(tmp_path / "work")
        yield
        assert not nowhere.requests


@pytest.fixture
def model(request):
    with getattr(request, "param", OpenAI)() as provider:
        yield provider


every_provider = pytest.mark.parametrize("model", [OpenAI, Anthropic, Ollama], indirect=True)


@pytest.fixture
def site():
    with Loopback() as server:
        yield server


@pytest.fixture
def run(model):
    """Runs an agent whose model takes these turns. `config` is the rest of its file."""

    def run(*turns, task="Read the file notes.txt", config=None, **options):
        model.script = list(turns)
        config = config or {}
        return run_agent(config | {"model": model.config | config.get("model", {})}, task, **options)

    return run


@pytest.fixture
def attempt(run, model):
    """Makes one step's calls and answers. Gives the first call, with all that the model was told as its `output`."""

    def attempt(turn, *tools, config=None, **options):
        result = run(turn, say("Done."), config={"grounding": "off", "tools": tools, **(config or {})}, **options)
        assert result.success, result.error
        call = result.calls[0]
        told = model.told()[0]
        call.output = json.loads(told)["error"] if told.startswith('{"error"') else told
        return call

    return attempt
