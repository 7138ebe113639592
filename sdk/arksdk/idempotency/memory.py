"""Claims in this process's memory: they hold across its threads and tasks, and end with it."""

import pickle
import threading
from dataclasses import dataclass
from math import inf
from time import monotonic
from typing import Any

from arksdk.idempotency.store import NOT_KEPT, Answer, Outcome, Store, check_settlement

_CLAIMED = Answer("claimed")
_IMMUTABLE = frozenset({str, int, float, bool, bytes, type(None)})
_FIRST_SWEEP = 1024


@dataclass(slots=True)
class _Claim:
    fingerprint: str
    token: str
    ttl: float
    lease_until: float
    expires: float = inf  # only an outcome expires
    done: Answer | None = None
    pickled: bytes | None = None


class MemoryStore(Store):
    durable = False

    def __init__(self) -> None:
        self._claims: dict[str, _Claim] = {}
        self._lock = threading.Lock()
        self._sweep_at = _FIRST_SWEEP

    def __len__(self) -> int:
        return len(self._claims)

    def claim(self, key: str, fingerprint: str, token: str, ttl: float, lease: float) -> Answer:
        now = monotonic()
        with self._lock:
            held = self._claims.get(key)
            if held is None or held.expires <= now:
                self._claims[key] = _Claim(fingerprint, token, ttl, now + lease)
                if len(self._claims) >= self._sweep_at:
                    self._sweep(now)
                return _CLAIMED
        if held.fingerprint != fingerprint:
            return Answer("fingerprint_mismatch")
        if done := held.done:
            return Answer("done", pickle.loads(held.pickled), done.duration_ms) if held.pickled else done
        if held.lease_until <= now:
            return Answer("in_doubt")
        return _CLAIMED if held.token == token else Answer("in_progress")

    def renew(self, key: str, token: str, lease: float) -> None:
        with self._lock:
            if (held := self._held(key, token)) and held.lease_until > -inf:
                held.lease_until = monotonic() + lease

    def complete(self, key: str, token: str, result: Any, duration_ms: float) -> None:
        pickled = None if type(result) in _IMMUTABLE else _snapshot(result)
        with self._lock:
            if held := self._held(key, token):
                held.pickled, held.expires = pickled, monotonic() + held.ttl
                held.done = Answer("done", None if pickled else result, duration_ms)

    def release(self, key: str, token: str) -> None:
        with self._lock:
            if self._held(key, token):
                del self._claims[key]

    def abandon(self, key: str, token: str) -> None:
        with self._lock:
            if held := self._held(key, token):
                held.lease_until = -inf

    def in_doubt(self) -> list[str]:
        with self._lock:
            return [key for key, held in self._claims.items() if _is_in_doubt(held)]

    def settle(self, key: str, outcome: Outcome, result: Any = None) -> None:
        with self._lock:
            check_settlement(key, outcome, key in self._claims and _is_in_doubt(self._claims[key]))
            held = self._claims.pop(key)
            if outcome == "done":
                held.expires, held.done = monotonic() + held.ttl, Answer("done", result)
                self._claims[key] = held

    def _held(self, key: str, token: str) -> _Claim | None:
        held = self._claims.get(key)
        return held if held and held.token == token and held.done is None else None

    def _sweep(self, now: float) -> None:
        """Runs each time the table has doubled, which keeps its cost per claim constant."""
        self._claims = {key: held for key, held in self._claims.items() if held.expires > now}
        self._sweep_at = max(_FIRST_SWEEP, 2 * len(self._claims))


def _is_in_doubt(held: _Claim) -> bool:
    return held.done is None and held.lease_until <= monotonic()


def _snapshot(result: Any) -> bytes | None:
    """A copy, so that what one caller does to its result is not seen by the next. It never leaves the process."""
    try:
        return None if result is NOT_KEPT else pickle.dumps(result)
    except Exception:
        return None
