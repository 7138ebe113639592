"""Deleting data now: what is past its time, one end user, or a project."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from arkweb.cli.setup import USAGE_ERROR, DataDir, ProjectName, fail, project_named, set_up


def purge(data_dir: DataDir = None) -> None:
    """Delete what is past ARK_RETENTION_DAYS, and exit. A running ARK does this by itself."""
    set_up(data_dir)
    from reliability.retention.tasks import purge_everything

    purge_everything()


def erase(
    project: ProjectName,
    user: Annotated[str | None, typer.Option(help="An end user's id, exactly as the spans give it.")] = None,
    everything: Annotated[bool, typer.Option("--everything", help="The whole project, keys included.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask before erasing a project.")] = False,
    data_dir: DataDir = None,
) -> None:
    """Erase one end user from a project, or the whole project. This cannot be undone."""
    if everything == (user is not None) or user == "":
        fail("say what to erase: either --user ID or --everything", USAGE_ERROR)
    set_up(data_dir)
    from reliability.retention.erase_project import erase_project
    from reliability.retention.erase_user import erase_user

    found = project_named(project)
    if user is not None:
        with _overwriting():
            count = erase_user(found.pk, user)
        print(f"Erased the user from {count:,} traces." if count else f"No trace in {project} names that user.")
        return
    if not yes and not sys.stdin.isatty():
        fail(f"this erases project {project} for good; add --yes to go ahead", USAGE_ERROR)
    if yes or typer.confirm(f"Erase project {project} for good?", abort=True):
        with _overwriting():
            erase_project(found)
        print(f"Erased project {project}.")


@contextmanager
def _overwriting() -> Iterator[None]:
    """Have SQLite write zeros over what is deleted, and then empty its log of the earlier pages."""
    from django.db import connection

    def pragma(text: str) -> None:
        if connection.vendor == "sqlite":
            with connection.cursor() as cursor:
                cursor.execute(f"PRAGMA {text}")

    pragma("secure_delete=ON")
    yield
    # Emptying the log holds up writers while it waits for readers, so it does not wait long.
    pragma("busy_timeout=500")
    pragma("wal_checkpoint(TRUNCATE)")
