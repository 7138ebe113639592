"""Options and error reporting that several commands have."""

import io
import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, NoReturn

import typer

import arksdk
from arksdk.config import log, warn_once

AGENT_FILE = Path("agent.yaml")
Json = Annotated[bool, typer.Option("--json", help="Print JSON and nothing else.")]


@contextmanager
def reporting_problems() -> Iterator[None]:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("warning: %(message)s"))
    # On our logger alone. Other libraries' records may quote a key, and what matters in them is reported anyway.
    logging.getLogger().addHandler(logging.NullHandler())
    log.handlers = [handler]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # on Windows a pipe may not have the answer's characters
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: warn_once(str(message))
            yield
    except ModuleNotFoundError as error:
        refuse(f"{error}. This command needs arksdk installed with its extra: arksdk[runner].")
    except (arksdk.ArkError, ValueError, OSError) as error:
        refuse(str(error))


def refuse(message: str) -> NoReturn:
    print(f"error: {message}", file=sys.stderr)
    raise typer.Exit(2)
