"""A gate on one of the server's SLOs, for actions that an agent may take only while it is reliable."""

import asyncio
import functools
import threading
from math import inf
from time import monotonic
from typing import Any, Literal, NamedTuple, cast
from urllib.parse import quote

from arksdk import client
from arksdk.config import warn_once
from arksdk.exceptions import ArkError, GateClosed
from arksdk.functions import F, is_async


class Decision(NamedTuple):
    """True when the action may go ahead."""

    allowed: bool
    # met, breached or low_budget; or, when it cannot be told: no_data, conflict, unmeasured or unavailable.
    reason: str

    def __bool__(self) -> bool:
        return self.allowed


class SloGate:
    """Open while the SLO is met. When that cannot be told, `fail` decides, and it has no default."""

    def __init__(
        self,
        slo: str,
        *,
        fail: Literal["open", "closed"],
        min_budget: float = 0,
        refresh: float = 15,
        timeout: float = 2,
    ) -> None:
        if fail not in ("open", "closed"):
            raise ValueError(f"fail must be 'open' or 'closed', not {fail!r}.")
        if not 0 <= min_budget <= 1:
            raise ValueError(f"min_budget is a share of the error budget, from 0 to 1, not {min_budget!r}.")
        self.slo = slo
        self._fails_open, self._min_budget, self._refresh, self._timeout = fail == "open", min_budget, refresh, timeout
        self._decision = Decision(self._fails_open, "unavailable")
        self._fresh_until = -inf
        self._lock = threading.Lock()

    def check(self) -> Decision:
        """Asks the server at most once every `refresh` seconds."""
        with self._lock:
            if monotonic() >= self._fresh_until:
                self._decision = self._ask()
                self._fresh_until = monotonic() + self._refresh
            return self._decision

    async def acheck(self) -> Decision:
        return self._decision if monotonic() < self._fresh_until else await asyncio.to_thread(self.check)

    def __call__(self, function: F) -> F:
        """Makes a function raise `GateClosed` while the gate is closed."""

        def plain(*args: Any, **kwargs: Any) -> Any:
            self._enforce(self.check())
            return function(*args, **kwargs)

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            self._enforce(await self.acheck())
            return await function(*args, **kwargs)

        return cast(F, functools.wraps(function)(coroutine if is_async(function) else plain))

    def _enforce(self, decision: Decision) -> None:
        if not decision:
            raise GateClosed(f"The gate on SLO {self.slo!r} is closed: {decision.reason}.")

    def _ask(self) -> Decision:
        try:
            answer = client.call("GET", f"/api/v1/slos/{quote(self.slo, safe='')}/status", timeout=self._timeout)
            status, health, remaining = answer["status"], answer["health"], answer["budget_remaining"]
        except (ArkError, KeyError, TypeError) as error:
            warn_once(f"The gate on SLO {self.slo!r} is failing {'open' if self._fails_open else 'closed'}. {error}")
            return Decision(self._fails_open, "unavailable")
        if status == "breached":
            return Decision(False, status)
        if status != "met":
            return Decision(self._fails_open, status)
        if remaining is not None and remaining < self._min_budget:
            return Decision(False, "low_budget")
        return Decision(self._fails_open, "unmeasured") if health == "unavailable" else Decision(True, status)
