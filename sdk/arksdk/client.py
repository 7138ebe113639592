"""The one door to the server. Async code calls it through `asyncio.to_thread`."""

import json
import os
import threading
from typing import TYPE_CHECKING, Any

from arksdk.config import settings
from arksdk.exceptions import NotConfigured, ServerRefused, ServerUnavailable

if TYPE_CHECKING:
    import httpx

TIMEOUT = 5.0

_http: "httpx.Client | None" = None
_lock = threading.RLock()


def is_configured() -> bool:
    return bool(settings().endpoint)


def send(
    method: str,
    path: str,
    content: bytes | None = None,
    params: dict[str, Any] | None = None,
    timeout: float = TIMEOUT,
    api_key: str | None = None,
) -> "httpx.Response":
    """Sends encoded JSON and returns whatever the server answers."""
    config = settings()
    if not config.endpoint:
        raise NotConfigured("This needs an ARK server: set ARK_ENDPOINT and ARK_API_KEY.")
    key = api_key or config.api_key
    if not (key.isascii() and key.isprintable()):
        raise NotConfigured("ARK_API_KEY has characters that no key has.")
    pool = connection_pool()
    import httpx

    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {key}".strip()}
    try:
        request = httpx.Request(
            method,
            config.endpoint + path,
            content=content,
            params=params,
            headers=headers,
            extensions={"timeout": httpx.Timeout(timeout).as_dict()},
        )
        return pool.send(request)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise ServerUnavailable(f"ARK is unreachable: {type(error).__name__}: {error}") from error


def call(
    method: str,
    path: str,
    body: Any = None,
    *,
    params: dict[str, Any] | None = None,
    timeout: float = TIMEOUT,
    api_key: str | None = None,
) -> Any:
    """Calls a REST route, such as `/api/v1/catalog/rank`, and returns its JSON."""
    response = send(method, path, None if body is None else json.dumps(body).encode(), params, timeout, api_key)
    if not response.is_success:
        raise refusal(response)
    try:
        return response.json() if response.content else None
    except ValueError:
        raise ServerUnavailable("The answer is not JSON. Is ARK_ENDPOINT the address of an ARK server?") from None


def refusal(response: "httpx.Response") -> ServerUnavailable | ServerRefused:
    status = response.status_code
    if status >= 500 or status in (408, 429):
        return ServerUnavailable(f"ARK cannot serve now: it answered {status}.")
    try:
        body = response.json()
        error = body.get("error", body)
        return ServerRefused(status, str(error.get("code", "error")), str(error["message"]))
    except (ValueError, KeyError, AttributeError):
        return ServerRefused(status, "error", response.reason_phrase)


def connection_pool() -> "httpx.Client":
    """Imports under the lock that a fork waits for: a child would wait for ever on a half-imported module."""
    global _http
    with _lock:
        if _http is None:
            import encodings.idna  # noqa: F401  sockets load it at their first connection

            import httpx

            # Idle connections are dropped before the server's own 5 s, so a request never meets a closing socket.
            _http = httpx.Client(limits=httpx.Limits(max_connections=None, keepalive_expiry=3))
        return _http


def _forget_parent_connections() -> None:
    global _http, _lock
    _http, _lock = None, threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lambda: _lock.acquire(),
        after_in_parent=lambda: _lock.release(),
        after_in_child=_forget_parent_connections,
    )
