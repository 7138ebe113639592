"""One call of a guarded function: claim the key or wait for its holder, then report how the call ended."""

import functools
import itertools
import random
import secrets
import threading
import traceback
from math import inf
from time import monotonic
from typing import TYPE_CHECKING, Any

from arksdk import client
from arksdk.config import log, warn_once
from arksdk.exceptions import (
    BudgetExceeded,
    CircuitOpen,
    GateClosed,
    GuardUnavailable,
    InDoubt,
    InProgress,
    KeyMismatch,
    NoEffect,
    ResultNotKept,
    ServerRefused,
)
from arksdk.idempotency import lease
from arksdk.idempotency.memory import MemoryStore
from arksdk.idempotency.results import ResultCodec
from arksdk.idempotency.server import ServerStore
from arksdk.idempotency.store import NOT_KEPT, Answer, Store, StoreUnavailable
from arksdk.telemetry.tracing import emit, tracer

if TYPE_CHECKING:
    from arksdk.idempotency.guard import Guard

_memory = MemoryStore()
_server = ServerStore()
_local_tokens = itertools.count()


def _never_started(error: BaseException) -> bool:
    """Whether a breaker, gate or budget stacked under the guard refused before any of the function's code ran."""
    return isinstance(error, CircuitOpen | GateClosed | BudgetExceeded) and all(
        frame.f_globals.get("__name__", "").startswith("arksdk.") for frame, _ in traceback.walk_tb(error.__traceback__)
    )


def default_store() -> Store:
    return _server if client.is_configured() else _memory


class Attempt:
    __slots__ = ("_codec", "_fingerprint", "_guard", "_name", "_renewal", "_since", "_token", "_waits", "key", "store")

    def __init__(self, guard: "Guard", name: str, codec: ResultCodec, key: str, fingerprint: str) -> None:
        self.key = key
        self.store = store = default_store() if guard.store is None else guard.store
        self._guard, self._name, self._codec, self._fingerprint = guard, name, codec, fingerprint
        self._token = secrets.token_hex(16) if store.durable else str(next(_local_tokens))
        self._since = monotonic()
        self._waits = 0
        self._renewal: threading.Event | None = None

    def claim(self) -> Answer:
        guard, store = self._guard, self.store
        if not store.durable:  # its holder cannot die without it, so only a time-out ends the lease
            return store.claim(self.key, self._fingerprint, self._token, guard.ttl, guard.timeout or inf)
        first_lease = min(guard.lease, guard.timeout or inf)
        try:
            return lease.briefly.copy()(store.claim, self.key, self._fingerprint, self._token, guard.ttl, first_lease)
        except ServerRefused as error:
            raise GuardUnavailable(self.key, f"{self._name} was not called. {error}") from error
        except StoreUnavailable as error:
            if self._waits and monotonic() - self._since < guard.wait:
                return Answer("in_progress")  # as it last was: the wait goes on through an outage
            # Having waited, we know that another caller holds the key.
            if guard.on_unavailable == "refuse" or self._waits:
                self.withdraw()
                raise GuardUnavailable(self.key, f"{self._name} was not called. {error}") from error
        warn_once(f"The store is unavailable, so {self._name} is guarded only within this process.")
        self.store = _memory
        return self.claim()

    def withdraw(self) -> None:
        """The call will not be made, and a claim whose answer was not seen may have been granted."""
        lease.deliver_later(functools.partial(self.store.release, self.key, self._token))

    def pause(self) -> float:
        """How long to wait before asking again."""
        waited = monotonic() - self._since
        if waited >= self._guard.wait:
            raise InProgress(self.key, f"The first call under key {self.key} is still running after {waited:.0f} s.")
        self._waits += 1
        shortest, longest = (0.05, 1.0) if self.store.durable else (0.001, 0.05)
        return min(max(waited / 4, shortest), longest) * random.uniform(0.5, 1)

    def replay(self, answer: Answer) -> Any:
        """The first call's result, or the reason why there is none."""
        if answer.state == "fingerprint_mismatch":
            raise KeyMismatch(self.key, f"Key {self.key} was first used with other arguments.")
        if answer.state == "in_doubt":
            raise InDoubt(
                self.key,
                f"An earlier call under key {self.key} ended with no outcome, so it may have taken effect."
                " It is not run again until someone settles the key.",
            )
        if tracer():
            saved = {} if answer.duration_ms is None else {"ark.saved_ms": answer.duration_ms}
            emit("ark.guardian.intercept", {"ark.tool_name": self._name, **saved})
        if answer.result is NOT_KEPT:
            raise ResultNotKept(self.key, f"The call under key {self.key} succeeded, and its result was not kept.")
        return self._codec.decode(answer.result) if self.store.durable else answer.result

    def begin(self) -> None:
        if self.store.durable:
            self._renewal = lease.keep_alive(self.store, self.key, self._token, self._guard.lease, self._guard.timeout)
        if tracer():
            emit("ark.idempotency.miss", {"ark.tool_name": self._name})
        self._since = monotonic()

    def succeed(self, result: Any) -> None:
        duration_ms = (monotonic() - self._since) * 1000
        if self.store.durable:
            self._report(self.store.complete, self._codec.encode(self.key, result), duration_ms)
        else:
            self.store.complete(self.key, self._token, result, duration_ms)

    def fail(self, error: BaseException) -> None:
        """An exception does not show that nothing happened: the reply may be all that was lost."""
        try:
            had_no_effect = isinstance(error, NoEffect) or _never_started(error) or self._guard.had_no_effect(error)
        except Exception:
            log.exception("The `no_effect` test of %s failed.", self._name)
            had_no_effect = False
        self._report(self.store.release if had_no_effect else self.store.abandon)

    def _report(self, operation: Any, *outcome: Any) -> None:
        try:
            lease.deliver(self.key, functools.partial(operation, self.key, self._token, *outcome))
        finally:
            if self._renewal:
                self._renewal.set()
