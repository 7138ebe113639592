"""Stands in front of Django on the sending routes.

Django reads a whole body before any view can refuse it, and its stack costs more than a small request's own work.
So keys, sizes and overload are judged here, a small body is handled here, and a large one goes on to the view.
"""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, MutableMapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import parse_qsl

from django.db import DatabaseError, close_old_connections

from ingest.exchange import ROUTES, Exchange, Reply
from ingest.refusals import MAX_BODY_BYTES, Refusal, too_large
from reliability.inbox.committer import COMMIT_TIMEOUT, DATABASE_DOWN, Unavailable, check_backlog, submit
from reliability.projects.keys import Denied, Grant, authorize, authorize_from_cache
from reliability.projects.models import Scope

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[[Message, Receive, Send], Awaitable[None]]

SMALL_BODY = 16 * 1024
MAX_LARGE_WAITING_PER_PROJECT = 32


class Gate:
    def __init__(self, django: Application) -> None:
        self._django = django
        self._lookups = ThreadPoolExecutor(2, "ark-keys")
        self._waiting: Counter[int] = Counter()

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        route = scope["path"].removeprefix(scope.get("root_path", "")).rstrip("/") or "/"
        if scope["method"] != "POST" or route not in ROUTES:
            await self._django(scope, receive, send)
            return
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        exchange = Exchange(route, headers, dict(parse_qsl(scope["query_string"].decode("latin-1"))))
        body = _Body(receive)
        try:
            project_id = (await self._authorize(headers.get("authorization", ""))).project_id
            check_backlog(project_id)
            if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
                batch = exchange.note(project_id, too_large())
            elif await body.is_small() and "content-encoding" not in headers:
                batch = exchange.read(project_id, body.head)
            elif await self._pass_on(project_id, _addressed(scope, route), body, send):
                return
            else:
                batch = exchange.note(project_id, too_large())
            await asyncio.wait_for(asyncio.wrap_future(submit(batch)), COMMIT_TIMEOUT)
            reply = exchange.stored(batch)
        except Denied as denied:
            reply = exchange.refused(Refusal(denied.status, denied.code, str(denied)))
        except Unavailable as unavailable:
            reply = exchange.unavailable(str(unavailable))
        except (DatabaseError, TimeoutError):
            reply = exchange.unavailable(DATABASE_DOWN)
        except ConnectionResetError:
            return
        await _answer(send, reply)

    async def _authorize(self, authorization: str) -> Grant:
        if grant := authorize_from_cache(authorization, Scope.INGEST):
            return grant
        lookup = asyncio.get_running_loop().run_in_executor(self._lookups, _look_up, authorization)
        return await asyncio.wait_for(lookup, COMMIT_TIMEOUT)

    async def _pass_on(self, project_id: int, scope: Message, body: "_Body", send: Send) -> bool:
        """Hand the request to Django. False if its body turned out too large, in which case nothing was answered."""
        if self._waiting[project_id] >= MAX_LARGE_WAITING_PER_PROJECT:
            raise Unavailable("this project has too many large requests under way")
        self._waiting[project_id] += 1
        try:
            await self._django(scope, body.replay, send)
        finally:
            self._waiting[project_id] -= 1
        return body.size <= MAX_BODY_BYTES


class _Body:
    """A request's body: its first part held here, the rest counted on its way to Django."""

    def __init__(self, receive: Receive) -> None:
        self._receive = receive
        self._more = True
        self._replayed = False
        self.head = b""
        self.size = 0

    async def is_small(self) -> bool:
        while self._more and self.size <= SMALL_BODY:
            message = await self._receive()
            if message["type"] == "http.disconnect":
                raise ConnectionResetError
            self.head += message.get("body", b"")
            self.size = len(self.head)
            self._more = message.get("more_body", False)
        return self.size <= SMALL_BODY

    async def replay(self) -> Message:
        if not self._replayed:
            self._replayed = True
            head, self.head = self.head, b""
            return {"type": "http.request", "body": head, "more_body": self._more}
        message = await self._receive()
        self.size += len(message.get("body", b""))
        # Django drops a request whose client has left, and leaves the answer to the gate.
        return {"type": "http.disconnect"} if self.size > MAX_BODY_BYTES else message


def _addressed(scope: Message, route: str) -> Message:
    return {**scope, "path": scope.get("root_path", "") + ("/v1/events" if route == "/" else route)}


def _look_up(authorization: str) -> Grant:
    try:
        return authorize(authorization, Scope.INGEST)
    finally:
        close_old_connections()


async def _answer(send: Send, reply: Reply) -> None:
    headers = {**reply.headers, "Content-Type": reply.content_type, "Content-Length": str(len(reply.body))}
    pairs = [(name.lower().encode(), value.encode()) for name, value in headers.items()]
    await send({"type": "http.response.start", "status": reply.status, "headers": pairs})
    await send({"type": "http.response.body", "body": reply.body})
