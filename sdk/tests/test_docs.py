"""The examples and the manual's snippets run, and the package installs."""

import os
import shutil
import subprocess
import sys

import pytest

from tests import programs
from tests.snippets import ROOT, program_of

PAGES = sorted(page.name for page in (ROOT / "docs").glob("sdk*.md") if program_of(page.name))
EXAMPLES = {
    "duplicate_payment": "5 calls, 1 charge",
    "model_fallback": "the small model answered; the breaker is open\nthe main model answered; the breaker is closed",
    "self_healing_retry": "Valid email to dana@example.com",
}


@pytest.mark.parametrize("page", PAGES)
def test_the_snippets_of_each_page_run(page, ark, tmp_path):
    assert programs.run(tmp_path, program_of(page) + "\nprint('end')", **ark.variables).endswith("end")


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_example_runs_with_no_key_and_no_server(name, tmp_path):
    assert EXAMPLES[name] in programs.run(tmp_path, (ROOT / "examples" / f"{name}.py").read_text())


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_it_installs_by_itself(way, tmp_path):
    def call(*command):
        done = subprocess.run(list(map(str, command)), cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    uv, python = os.environ.get("UV", "uv"), tmp_path / "env/bin/python"
    shutil.copytree(ROOT / "sdk", tmp_path / "clone/sdk", ignore=shutil.ignore_patterns(".*", "__pycache__", "tests"))
    shutil.copy(ROOT / "pyproject.toml", tmp_path / "clone")
    if way == "wheel":
        call(uv, "build", "--wheel", "--out-dir", "dist", "clone/sdk")
        (source,) = (tmp_path / "dist").glob("*.whl")
    else:
        call("git", "init", "clone")
        call("git", "-C", "clone", "add", ".")
        call("git", "-C", "clone", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "test")
        source = f"arksdk @ git+{(tmp_path / 'clone').as_uri()}#subdirectory=sdk"
    call(uv, "venv", "--python", sys.executable, "env")
    call(uv, "pip", "install", "--python", python, source)

    assert EXAMPLES["duplicate_payment"] in call(python, ROOT / "examples/duplicate_payment.py")
    assert (
        call(python.with_name("arksdk"), "instrument", "--", python, "-c", "import sys; print('arksdk' in sys.modules)")
        == "True\n"
    )
    assert call(python.with_name("arksdk"), "init").startswith("Wrote agent.yaml")
    assert "django" not in call(uv, "pip", "list", "--python", python)
