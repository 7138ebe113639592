"""The file tools and Python tools."""

import os
import threading
from datetime import date
from pathlib import Path

import pytest
import yaml

from arksdk.runner import run_agent
from tests.runner.providers import KEY, say, use


@pytest.fixture
def outside(tmp_path):
    """A folder beside the working directory, whose name begins like it, with links that lead there."""
    folder = tmp_path / "work-private"
    folder.mkdir()
    (folder / "secret.txt").write_text("CANARY")
    Path(".env").write_text("CANARY")
    links = {"folder": folder, "file": folder / "secret.txt", "dangling": folder / "new", "env": ".env", "loop": "loop"}
    for name, target in links.items():
        Path(name).symlink_to(target)
    return folder


def test_no_path_leads_out_of_the_working_directory(outside, run, model):
    paths = [
        "../work-private/secret.txt",
        str(outside / "secret.txt"),
        "folder/secret.txt",
        "folder/new/deep",
        "folder",
    ]
    paths += ["file", "dangling", ".env", "env", "loop", "a\x00b", "..\\work-private", "notes.txt/../.."]
    calls = say("")
    for path in paths:
        calls += use("file_read", path=path) + use("file_list", path=path) + use("file_write", path=path, content="x")

    result = run(calls, say("No."), config={"grounding": "off"}, allow_write=True)

    assert [call.error for call in result.calls] == ["path_refused"] * 3 * len(paths)
    assert [(path.name, path.read_text()) for path in outside.iterdir()] == [("secret.txt", "CANARY")]
    assert Path(".env").read_text() == "CANARY" and "CANARY" not in str(model.told())


def test_a_link_that_stays_inside_is_followed(attempt):
    Path("latest").symlink_to("notes.txt")

    assert attempt(use("file_read", path="./latest")).output == "The launch is on Friday."


def test_a_file_is_written_only_when_writes_are_allowed(attempt):
    write = use("file_write", path="new/plan.md", content="Grüße\n")
    assert [attempt(write, **flags).outcome for flags in ({}, {"dry_run": True})] == ["refused", "simulated"]
    assert not Path("new").exists()
    assert attempt(use("file_write", path="../x", content=""), dry_run=True).error == "path_refused"

    attempt(write, allow_write=True)

    assert Path("new/plan.md").read_bytes() == "Grüße\n".encode()


def test_a_listing_has_fifty_entries_and_counts_the_rest(attempt):
    for number in range(60):
        Path(f"d{number:02}").mkdir()

    assert attempt(use("file_list", path=None)).output.split("\n")[-2:] == ["d49/", "(11 more)"]


def test_what_is_no_text_file_is_not_read(attempt):
    Path("logo.png").write_bytes(b"\x89PNG\r\n\x1a\n\x00\x00")
    os.mkfifo("pipe")

    errors = [attempt(use("file_read", path=path)).error for path in ("logo.png", "pipe", "missing")]

    assert errors == ["binary_output", "not_found", "not_found"]


def test_keys_in_a_file_are_masked_and_settings_are_not(attempt, monkeypatch):
    for name, value in {
        "PGPASSWORD": "hunter22",
        "DATABASE_URL": "postgres://u:letmein9@db",
        "MAX_TOKENS": "128000",
    }.items():
        monkeypatch.setenv(name, value)
    Path("setup.txt").write_text(f"{KEY} hunter22 letmein9 128000")

    assert attempt(use("file_read", path="setup.txt")).output == "[redacted] [redacted] [redacted] 128000"


def test_a_python_tool_is_imported_from_beside_the_file(model, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend("")  # so that the path is put back afterwards
    (tmp_path / "unit_tools.py").write_text(
        'async def convert(miles: float):\n    "Miles to km."\n    return miles * 1.5'
    )
    tool = {"name": "to_km", "type": "python", "function": "unit_tools:convert"}
    (tmp_path / "agent.yaml").write_text(yaml.safe_dump({"model": model.config, "tools": [tool]}))
    model.script = [use("to_km", miles=2), say("3 km")]

    run_agent(tmp_path / "agent.yaml", "Convert 2 miles")

    assert (model.told(), model.offered()["to_km"]["description"]) == (["3.0"], "Miles to km.")


def test_a_functions_arguments_arrive_in_their_types(attempt):
    def weekday(day: date) -> dict:
        return {"weekday": day.isoweekday()}

    assert attempt(use("weekday", day="2026-01-01"), tools=[weekday]).output == '{"weekday":4}'
    assert attempt(use("weekday", day="soon"), tools=[weekday]).error == "invalid_arguments"


@pytest.mark.parametrize(
    ("error", "told"), [(KeyError("sku"), "KeyError: 'sku'"), (SystemExit(3), "RuntimeError: SystemExit: 3")]
)
def test_a_functions_crash_is_told_to_the_model(attempt, error, told):
    def crash() -> str:
        raise error

    assert attempt(use("crash"), tools=[crash]).output == told


def test_a_function_that_never_returns_does_not_hold_the_run(run):
    released = threading.Event()

    def wait() -> bool:
        return released.wait(120)

    result = run(use("wait"), config={"context": {"timeout_seconds": 1}}, tools=[wait])
    released.set()

    assert result.error.code == "timeout"
