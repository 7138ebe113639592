"""The selector: made once for a set of tools, and asked once for each task."""

import asyncio
from collections.abc import Iterable
from typing import Generic, Literal

from arksdk.selection.catalog import Catalog
from arksdk.selection.definitions import Definition, describe
from arksdk.selection.offer import Offer, Policy, T


class Selector(Generic[T]):
    """Picks the tools to offer for a task. Safe to share between threads.

    Pass `traced=True` if the tools' calls reach ARK as spans, so that reporting an outcome does not count it again.
    A `static` selector never changes an offer, and a `manual` one offers everything; both still report outcomes.
    """

    def __init__(
        self,
        tools: Iterable[T],
        *,
        k: int = 5,
        token_budget: int | None = None,
        traced: bool = False,
        strategy: Literal["adaptive", "static", "manual"] = "adaptive",
    ) -> None:
        if not 1 <= k <= 1000:
            raise ValueError(f"k must be from 1 to 1000, not {k!r}.")
        if token_budget is not None and token_budget < 0:
            raise ValueError(f"token_budget must be 0 or more, not {token_budget!r}.")
        if strategy not in ("adaptive", "static", "manual"):
            raise ValueError(f"strategy must be 'adaptive', 'static' or 'manual', not {strategy!r}.")
        self._tools: dict[str, T] = {}
        definitions: dict[str, Definition] = {}
        for tool in tools:
            definition = describe(tool)
            if definition["name"] in definitions:
                raise ValueError(f"Two tools are named {definition['name']!r}.")
            self._tools[definition["name"]] = tool
            definitions[definition["name"]] = definition
        self.catalog = Catalog(definitions)
        self._policy = Policy(k, token_budget, traced, strategy)

    def select(self, task: str) -> Offer[T]:
        """Never raises for want of a server: the offer then holds every tool."""
        if not task.strip():
            raise ValueError("The task is empty.")
        return Offer(task, self._tools, self.catalog, self._policy)

    async def aselect(self, task: str) -> Offer[T]:
        return await asyncio.to_thread(self.select, task)
