"""`arksdk instrument -- python app.py`"""

import os
import shutil
import subprocess
from pathlib import Path
from typing import Annotated

import typer

from arksdk import client

_STARTUP = Path(__file__).parent / "startup"


def instrument(command: Annotated[list[str], typer.Argument(help="The program and its arguments, after --.")]) -> None:
    """Run a Python program with its agent frameworks traced, with no change to its code."""
    program = shutil.which(command[0])
    if program is None:
        typer.echo(f"Cannot find the program {command[0]!r}.", err=True)
        raise typer.Exit(127)
    if not client.is_configured():
        typer.echo("ARK_ENDPOINT is not set, so nothing will be sent.", err=True)
    paths = [str(_STARTUP), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    if os.name == "nt":  # which has no way to replace a process
        raise typer.Exit(subprocess.call([program, *command[1:]], env=environment))
    os.execve(program, [program, *command[1:]], environment)
