"""The tools on offer for one task, and how the offer changes with what happens."""

import asyncio
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar, get_args

from arksdk.config import warn_once
from arksdk.selection.catalog import Catalog
from arksdk.selection.definitions import Definition, count_tokens, shorten
from arksdk.telemetry.tracing import emit

T = TypeVar("T")
Outcome = Literal["success", "not_found", "bad_arguments", "crashed"]

MORE = 3
_NAMES_IN_A_SPAN = 25


@dataclass(frozen=True)
class Policy:
    k: int
    token_budget: int | None
    traced: bool
    strategy: str


@dataclass(frozen=True)
class Decision:
    action: str  # selected, all, expanded, full_schema, swapped or broadened
    reason: str  # task, no_ranking, manual, not_found, bad_arguments, crashed or nothing_relevant
    tool: str | None
    added: list[str]
    removed: list[str]
    tokens: int  # of the whole offer afterwards


class Offer(Generic[T]):
    def __init__(self, task: str, tools: Mapping[str, T], catalog: Catalog, policy: Policy) -> None:
        self._task, self._tools, self._catalog, self._policy = task, tools, catalog, policy
        self._offered: dict[str, Definition] = {}
        self._crashed: set[str] = set()
        self._lock = threading.RLock()
        self.decisions: list[Decision] = []
        self.ranking: list[dict[str, Any]] = []  # the server's rows, with each tool's score and signals
        self._begin()

    @property
    def names(self) -> list[str]:
        return list(self._offered)

    @property
    def tools(self) -> list[T]:
        """The objects that the selector was given, best first."""
        return [self._tools[name] for name in self.names]

    @property
    def definitions(self) -> list[Definition]:
        """In MCP's shape, and compact until a tool is called wrongly."""
        return list(self._offered.values())

    @property
    def tokens(self) -> int:
        return sum(map(count_tokens, self.definitions))

    def for_openai(self) -> list[dict[str, Any]]:
        return [{"type": "function", "function": function} for function in self._with_schema_as("parameters")]

    def for_anthropic(self) -> list[dict[str, Any]]:
        return self._with_schema_as("input_schema")

    def report(self, tool: str, outcome: Outcome) -> None:
        """Says how a call went. The server learns from it, and the offer adapts."""
        if outcome not in get_args(Outcome):
            raise ValueError(f"outcome must be one of {', '.join(get_args(Outcome))}, not {outcome!r}.")
        if tool not in self._tools:
            outcome = "not_found"
        # An invented name or a wrong argument is the model's fault, and says nothing of a tool.
        if outcome in ("success", "crashed"):
            self._catalog.teach(self._task, tool, success=outcome == "success", traced=self._policy.traced)
        if outcome != "success" and self._policy.strategy == "adaptive":
            {"not_found": self._expand, "bad_arguments": self._spell_out, "crashed": self._swap}[outcome](tool)

    def widen(self) -> None:
        """Says that nothing on offer suits the task. More tools come, even ones that match none of its words."""
        if self._policy.strategy == "adaptive":
            self._broaden(MORE)

    async def areport(self, tool: str, outcome: Outcome) -> None:
        await asyncio.to_thread(self.report, tool, outcome)

    async def awiden(self) -> None:
        await asyncio.to_thread(self.widen)

    def _begin(self) -> None:
        if not self._tools:
            return
        ranking = self._catalog.try_rank(self._task, k=self._policy.k, preview=self._policy.strategy == "manual")
        if ranking is None or self._policy.strategy == "manual":
            with self._deciding("all", "manual" if self._policy.strategy == "manual" else "no_ranking"):
                self._offer_all()
            return
        with self._deciding("selected", "task"):
            self._take(ranking, make_room=False)
        if not ranking:
            self._broaden(self._policy.k)

    def _expand(self, tool: str) -> None:
        real = tool in self._tools
        # An invented name is the model's own text, and is kept out of the trace.
        with self._deciding("expanded", "not_found", tool if real else None):
            if real:
                self._put(self._catalog.definitions[tool], keep=set())
            # What the model reached for is the best clue to what it needs.
            self._load(MORE, f"{tool[:100]} {self._task}")

    def _spell_out(self, tool: str) -> None:
        with self._deciding("full_schema", "bad_arguments", tool):
            self._put(self._catalog.definitions[tool], keep=set())

    def _swap(self, tool: str) -> None:
        with self._deciding("swapped", "crashed", tool):
            self._crashed.add(tool)
            if len(self._offered) > 1:
                self._offered.pop(tool, None)
            self._load(1, self._task, only_relevant=True)
            if len(self._offered) > 1:  # the only tool that suits the task deserves another try
                self._offered.pop(tool, None)

    def _broaden(self, count: int) -> None:
        with self._deciding("broadened", "nothing_relevant"):
            self._load(count, self._task)

    def _load(self, count: int, query: str, *, only_relevant: bool = False) -> None:
        seen = {*self._offered, *self._crashed}
        if seen >= set(self._tools):
            return
        ranking = self._catalog.try_rank(query, k=count, exclude=sorted(seen), wide=True)
        if ranking is None:
            self._offer_all()
        else:
            fitting = [row for row in ranking if row["signals"]["relevance"] or row["signals"]["memory"]]
            self._take(fitting if only_relevant else ranking, make_room=True)

    def _take(self, ranking: list[dict[str, Any]], *, make_room: bool) -> None:
        self.ranking += ranking
        keep = set() if make_room else set(self._offered)
        for row in ranking:
            self._put(row["definition"], keep=keep)
            keep.add(row["name"])

    def _put(self, definition: Definition, *, keep: set[str]) -> None:
        """Within the budget, for which the lowest-ranked tools outside `keep` make way."""
        name, budget = definition["name"], self._policy.token_budget
        offered = self._offered | {name: definition}
        spare = [other for other in offered if other != name and other not in keep]
        while budget is not None and sum(map(count_tokens, offered.values())) > budget:
            if not spare:
                return
            del offered[spare.pop()]
        self._offered = offered

    def _offer_all(self) -> None:
        everything = [full for name, full in self._catalog.definitions.items() if name not in self._crashed]
        room = self._policy.token_budget
        if room is not None and sum(map(count_tokens, everything)) > room:
            fitting = []
            for short in map(shorten, everything):
                if (size := count_tokens(short)) <= room:
                    fitting.append(short)
                    room -= size
            if len(fitting) < len(everything):
                warn_once("Unranked, not all tools fit the token budget. Those listed first are offered.")
            everything = fitting
        self._offered = {definition["name"]: definition for definition in everything}

    @contextmanager
    def _deciding(self, action: str, reason: str, tool: str | None = None) -> Iterator[None]:
        with self._lock:
            before = self.names
            yield
            added = [name for name in self._offered if name not in before]
            removed = [name for name in before if name not in self._offered]
            decision = Decision(action, reason, tool, added, removed, self.tokens)
            self.decisions.append(decision)
        facts = {
            "reason": reason,
            "tool": tool,
            "added": ",".join(added[:_NAMES_IN_A_SPAN]),
            "removed": ",".join(removed[:_NAMES_IN_A_SPAN]),
            "offered": len(self._offered),
            "tokens": decision.tokens,
        }
        emit(f"ark.selection.{action}", {f"ark.selection.{key}": value for key, value in facts.items() if value})

    def _with_schema_as(self, key: str) -> list[dict[str, Any]]:
        return [
            {"name": tool["name"], "description": tool.get("description", ""), key: tool["inputSchema"]}
            for tool in self.definitions
        ]
