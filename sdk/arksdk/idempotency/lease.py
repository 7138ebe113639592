"""Keeps a claim alive in a durable store while its call runs, and sees its outcome delivered."""

import threading
import time
from collections.abc import Callable

from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, stop_after_delay, wait_random_exponential

from arksdk.config import log
from arksdk.idempotency.store import Store, StoreUnavailable

_UNAVAILABLE = retry_if_exception_type(StoreUnavailable)
_LATE_DELIVERY_SECONDS = 3600

briefly = Retrying(
    retry=_UNAVAILABLE,
    stop=stop_after_attempt(4) | stop_after_delay(12),
    wait=wait_random_exponential(0.1, max=1),
    reraise=True,
)
_patiently = briefly.copy(stop=stop_after_delay(_LATE_DELIVERY_SECONDS), wait=wait_random_exponential(0.5, max=10))


def keep_alive(store: Store, key: str, token: str, lease: float, timeout: float | None) -> threading.Event:
    """Renews until the returned event is set. A thread does it, so that a blocked event loop loses no lease."""
    stop = threading.Event()
    started = time.monotonic()

    def renew() -> None:
        while not stop.wait(lease / 3):
            left = lease if timeout is None else min(lease, started + timeout - time.monotonic())
            if left <= 0:
                return
            try:
                store.renew(key, token, left)
            except Exception as error:
                log.warning("The lease on %s was not renewed. %s", key, error)

    threading.Thread(target=renew, name="arksdk-lease", daemon=True).start()
    return stop


def deliver(key: str, report: Callable[[], None]) -> None:
    """Never raises: the call is over, and its caller is owed its own result or error."""
    try:
        briefly.copy()(report)
    except Exception as error:
        log.warning("The outcome of %s is not stored, so the key may come into doubt. %s", key, error)
        if isinstance(error, StoreUnavailable):
            deliver_later(report)


def deliver_later(report: Callable[[], None]) -> None:
    def keep_trying() -> None:
        with _late_deliveries:
            try:
                _patiently.copy()(report)
            except Exception:
                log.debug("An outcome was never delivered.", exc_info=True)

    # In a long outage a thread for every call would grow without bound. A key that is left out stays safe, in doubt.
    if _late_deliveries.acquire(blocking=False):
        _late_deliveries.release()
        threading.Thread(target=keep_trying, name="arksdk-outcome", daemon=True).start()


_late_deliveries = threading.Semaphore(100)
