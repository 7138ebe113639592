"""The live WebSocket. A program shows a key; a browser its sign-in, from one of our own pages."""

import time
from importlib import import_module
from typing import Any
from urllib.parse import parse_qsl

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncWebsocketConsumer
from django.conf import settings
from django.contrib.auth import get_user
from django.http import HttpRequest

from arkweb.hosts import is_own_origin
from reliability.live import group_of
from reliability.projects.access import projects_of
from reliability.projects.keys import Denied, authorize
from reliability.projects.models import Scope

ACCESS_WITHDRAWN = 4403
_RECHECK_SECONDS = 0.25


class LiveConsumer(AsyncWebsocketConsumer):
    project_id: int | None = None
    checked_at = 0.0
    withdrawn = False

    async def connect(self) -> None:
        self.project_id = await self._permitted_project()
        if self.project_id is None:
            await self.close()
            return
        await self.channel_layer.group_add(group_of(self.project_id), self.channel_name)
        await self.accept()

    async def disconnect(self, code: int) -> None:
        if self.project_id is not None:
            await self.channel_layer.group_discard(group_of(self.project_id), self.channel_name)

    async def forward(self, message: dict[str, Any]) -> None:
        if self.withdrawn:
            return
        if time.monotonic() - self.checked_at > _RECHECK_SECONDS:
            if await self._permitted_project() != self.project_id:
                self.withdrawn = True
                await self.close(ACCESS_WITHDRAWN)
                return
            self.checked_at = time.monotonic()
        await self.send(message["text"])

    @database_sync_to_async
    def _permitted_project(self) -> int | None:
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in self.scope["headers"]}
        if "authorization" in headers:
            try:
                return authorize(headers["authorization"], Scope.READ).project_id
            except Denied:
                return None
        if not is_own_origin(headers):
            return None
        # Read afresh, so that signing out or losing the membership ends the stream.
        request = HttpRequest()
        session_key = self.scope["cookies"].get(settings.SESSION_COOKIE_NAME)
        request.session = import_module(settings.SESSION_ENGINE).SessionStore(session_key)
        projects = projects_of(get_user(request))
        if slug := dict(parse_qsl(self.scope["query_string"].decode("latin-1"))).get("project"):
            projects = projects.filter(slug=slug.replace("\0", ""))
        return projects.values_list("pk", flat=True).first()
