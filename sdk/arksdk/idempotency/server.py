"""Claims on the ARK server: they hold across a fleet."""

import json
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from pydantic_core import to_jsonable_python

from arksdk import client
from arksdk.config import log
from arksdk.exceptions import ServerRefused, ServerUnavailable
from arksdk.idempotency.store import NOT_KEPT, Answer, Outcome, Store, StoreUnavailable

_ROUTE = "/api/v1/claims"
_STATES = {201: ("claimed",), 200: ("done",), 409: ("in_progress", "in_doubt"), 422: ("fingerprint_mismatch",)}


class ServerStore(Store):
    def __init__(self, api_key: str | None = None) -> None:
        """Uses `ARK_API_KEY` unless given another. Listing and settling keys in doubt takes an admin key."""
        self._api_key = api_key

    def claim(self, key: str, fingerprint: str, token: str, ttl: float, lease: float) -> Answer:
        body = {"key": key, "fingerprint": fingerprint, "token": token, "ttl_seconds": ttl, "lease_seconds": lease}
        try:
            response = client.send("POST", _ROUTE, json.dumps(body).encode(), api_key=self._api_key)
            if response.status_code not in _STATES:
                raise client.refusal(response)
            answer = response.json()
        except (ServerUnavailable, ValueError) as error:
            raise StoreUnavailable(str(error)) from error
        if not isinstance(answer, dict) or answer.get("state") not in _STATES[response.status_code]:
            raise StoreUnavailable("The answer is not a claim. Is ARK_ENDPOINT the address of an ARK server?")
        result = answer.get("result") if answer.get("result_kept", True) else NOT_KEPT
        return Answer(answer["state"], result, answer.get("duration_ms"))

    def renew(self, key: str, token: str, lease: float) -> None:
        self._tell("renew", key, token, lease_seconds=lease)

    def complete(self, key: str, token: str, result: Any, duration_ms: float) -> None:
        if result is not NOT_KEPT:
            try:
                return self._tell("complete", key, token, result=result, duration_ms=duration_ms)
            except ServerRefused as error:
                log.warning("The result of %s was not kept. %s", key, error)
        return self._tell("complete", key, token, result_kept=False, duration_ms=duration_ms)

    def release(self, key: str, token: str) -> None:
        self._tell("release", key, token)

    def abandon(self, key: str, token: str) -> None:
        self._tell("abandon", key, token)

    def in_doubt(self) -> list[str]:
        keys: list[str] = []
        params = {"state": "in_doubt", "limit": "1000"}
        while params:
            page = client.call("GET", _ROUTE, params=params, api_key=self._api_key)
            keys += [row["key"] for row in page["results"]]
            params = dict(parse_qsl(urlsplit(page["next"] or "").query))
        return keys

    def settle(self, key: str, outcome: Outcome, result: Any = None) -> None:
        body = {"key": key, "outcome": outcome, "result": to_jsonable_python(result)}
        try:
            client.call("POST", f"{_ROUTE}/settle", body, api_key=self._api_key)
        except ServerRefused as error:
            if error.code in ("not_in_doubt", "not_found"):
                raise LookupError(f"Key {key!r} is not in doubt.") from None
            raise

    def _tell(self, action: str, key: str, token: str, **fields: Any) -> None:
        try:
            client.call("POST", f"{_ROUTE}/{action}", {"key": key, "token": token, **fields}, api_key=self._api_key)
        except ServerUnavailable as error:
            raise StoreUnavailable(str(error)) from error
        except ServerRefused as error:
            if error.status_code not in (404, 409):  # these say that the key is not ours, so there is nothing to do
                raise
