"""The one-process mode: the same tasks as under Celery, each on a thread of the server."""

import logging

from django.conf import settings
from django.db import InterfaceError, OperationalError, connection
from django.utils.module_loading import import_string

from reliability import scheduler

log = logging.getLogger(__name__)


def run_task(name: str) -> None:
    try:
        import_string(name)()
    except (OperationalError, InterfaceError) as error:
        log.warning("%s is waiting for the database: %s", name, error)
        connection.close()
    finally:
        if connection.vendor != "sqlite":
            # Back to the pool.
            connection.close()


def start_tasks() -> None:
    scheduler.start(run_task)
    for task, seconds in settings.ARK_SCHEDULE.items():
        scheduler.repeat(task, seconds)
    scheduler.wake(scheduler.FOLD)
