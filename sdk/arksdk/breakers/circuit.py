"""A breaker's state and the ways in which it changes. Nothing here waits for the network."""

import threading
from collections.abc import Callable
from time import monotonic
from typing import Any, Literal

from arksdk.exceptions import CircuitOpen
from arksdk.telemetry.tracing import emit

State = Literal["closed", "open", "half_open"]

_EVENTS = {"closed": "ark.circuit.close", "open": "ark.circuit.open", "half_open": "ark.circuit.half_open"}
# The server takes a breaker for stale after 15 silent minutes.
_REMIND_EVERY = 300


class Circuit:
    """Each change starts a new epoch, and a call's outcome counts only in the epoch that admitted it.

    So a slow call from before a trip cannot close the breaker, and many failures at once trip it once.
    """

    def __init__(self, name: str, threshold: int, recovery: float, probe_timeout: float) -> None:
        self.name, self.threshold, self.recovery, self.probe_timeout = name, threshold, recovery, probe_timeout
        self.state: State = "closed"
        self.forced = False
        self.epoch = 1
        self.closed_epoch = 1  # the epoch while closed, else 0: all that a healthy call has to read
        self.failures = 0
        self.lock = threading.RLock()
        self.on_change: Callable[[], None] | None = None
        self.unshared_epoch = 0  # of a change made here that the server has not heard of
        self.revision: int | None = None  # of the shared state that was last followed
        self._next_probe = 0.0
        self._reported: State = "closed"
        self._reported_at = 0.0

    def admit(self) -> int:
        """The epoch of a call that may go ahead. Raises `CircuitOpen` for one that may not."""
        with self.lock:
            if self.state == "closed":
                return self.epoch
            if self.forced:
                raise CircuitOpen(self.name, None)
            if (wait := self._next_probe - monotonic()) > 0:
                raise CircuitOpen(self.name, min(wait, self.recovery) if self.state == "half_open" else wait)
            self._move("half_open", self.probe_timeout)  # a probe that hangs must not hold the breaker for ever
            self._report("probe")
            return self.epoch

    def succeeded(self, epoch: int) -> None:
        with self.lock:
            if epoch == self.epoch:
                self.failures = 0
                if self.state == "half_open":
                    self.change("closed", "probe")

    def failed(self, epoch: int) -> None:
        with self.lock:
            if epoch == self.epoch:
                self.failures += 1
                if self.state == "half_open" or self.failures >= self.threshold:
                    self.change("open", "probe" if self.state == "half_open" else "failures")

    def undecided(self, epoch: int) -> None:
        """The call said nothing about the dependency. If it was the probe, the next call takes its place."""
        with self.lock:
            if epoch == self.epoch and self.state == "half_open":
                self._next_probe = 0

    def change(self, state: State, reason: str) -> None:
        with self.lock:
            if self.forced:
                return
            self._move(state, self.recovery)
            self._report(reason)
            self.unshared_epoch = self.epoch
        if self.on_change:
            self.on_change()

    def outgoing(self) -> tuple[int, dict[str, Any]]:
        """What to tell the server, and the mark to hand to `follow` with its answer."""
        with self.lock:
            message: dict[str, Any] = {"name": self.name, "revision": self.revision}
            wait = self._next_probe - monotonic()
            if self.unshared_epoch and self.state == "closed":
                message["state"] = "closed"
            elif self.unshared_epoch and self.state == "open":
                message |= {"state": "open", "retry_in_seconds": max(wait, 0)}
            return self.unshared_epoch, message

    def follow(self, mark: int, shared: dict[str, Any]) -> None:
        with self.lock:
            if shared["forced"]:
                self._hold_open()
            elif mark != self.unshared_epoch:
                # It changed here while the request was under way, and the next request will say so.
                self.revision = shared["revision"] if mark else self.revision
                return
            elif self.forced or shared["revision"] != self.revision:
                self.forced = False
                self._adopt(shared["state"], shared["retry_in_seconds"])
            self.unshared_epoch, self.revision = 0, shared["revision"]

    def _hold_open(self) -> None:
        if not self.forced or monotonic() - self._reported_at > _REMIND_EVERY:
            self.forced = True
            self._move("open", 0)
            self._report("forced", again=True)

    def _adopt(self, state: State, wait: float) -> None:
        """A trip is reported by the replica in which it happened, so that it counts once however many follow."""
        if state == "closed" and self.state != "closed":
            self._move("closed", 0)
            self._report("shared")
        elif state == "open" and (wait > 0 or self.state == "closed"):
            self._move("open", wait)

    def _move(self, state: State, wait: float) -> None:
        self.epoch += 1
        self.state, self.failures, self._next_probe = state, 0, monotonic() + wait
        self.closed_epoch = self.epoch if state == "closed" else 0

    def _report(self, reason: str, *, again: bool = False) -> None:
        if again or self.state != self._reported:
            self._reported, self._reported_at = self.state, monotonic()
            emit(_EVENTS[self.state], {"ark.tool_name": self.name, "ark.reason": reason})
