"""`arksdk run` and `arksdk init`."""

import json
import sys
from contextlib import redirect_stdout
from importlib import resources
from pathlib import Path
from typing import Annotated, Any

import typer

import arksdk
from arksdk.commands.shared import AGENT_FILE, Json, refuse, reporting_problems
from arksdk.config import log

Label = Annotated[str | None, typer.Option(help="A label for the dashboard's costs.")]


def run(
    task: Annotated[str, typer.Option("--task", "-t", help="What the agent is to do.")],
    file: Annotated[Path, typer.Argument(help="The agent's file.")] = AGENT_FILE,
    allow_write: Annotated[bool, typer.Option("--allow-write", help="Let tools make changes.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Simulate the tools that make changes.")] = False,
    as_json: Json = False,
    user: Label = None,
    session: Label = None,
    feature: Label = None,
    team: Label = None,
) -> None:
    """Run an agent on one task, and report what it cost."""
    with reporting_problems():
        from arksdk.runner import run_agent
        from arksdk.runner.console import Console

        console = Console()
        labels = {"user": user, "session": session, "feature": feature, "team": team}
        options: dict[str, Any] = {} if as_json else {"on_text": console.text, "on_call": console.call}
        options["labels"] = {name: value for name, value in labels.items() if value}
        # A Python tool that prints must not spoil the JSON.
        with redirect_stdout(sys.stderr if as_json else sys.stdout):
            result = run_agent(file, task, allow_write=allow_write, dry_run=dry_run, **options)
    if as_json:
        print(json.dumps(result.to_dict(), indent=2))
    else:
        console.finish(result)
    if not arksdk.flush(3):
        log.warning("The run has not reached the ARK server.")
    raise typer.Exit(0 if result.success else 1)


def init(
    file: Annotated[Path, typer.Argument(help="Where to write it.")] = AGENT_FILE,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a starter agent.yaml."""
    with reporting_problems():
        file = file / AGENT_FILE if file.is_dir() else file
        if file.exists() and not force:
            refuse(f"{file} exists. Pass --force to replace it.")
        file.write_bytes(resources.files("arksdk.commands").joinpath("starter.yaml").read_bytes())
    print(f'Wrote {file}. Choose its model, then: arksdk run {file} --task "List the files in this directory"')
