"""What the demo's agents do on the control routes. All of it is safe to repeat."""

from typing import Any

from arkweb.demo.agents import BREAKER
from arkweb.demo.sender import Sender


def _object(**types: str) -> dict[str, Any]:
    properties = {name: {"type": kind} for name, kind in types.items()}
    return {"type": "object", "properties": properties, "required": list(properties)}


_SCHEMAS = {
    "Receipt": ("What a successful charge returns.", _object(charge_id="string", amount_cents="integer")),
    "Report": ("A research report and its sources.", _object(title="string", body="string", sources="array")),
}


def introduce(sender: Sender) -> None:
    for name, (description, schema) in _SCHEMAS.items():
        sender.call("schemas", {"name": name, "description": description, "schema": schema})
    sender.call("shared-breakers/sync", {"breakers": [{"name": BREAKER}]})
    for order in ("A-1042", "A-1043", "A-1044"):
        _charge(sender, order, "complete", result={"charge_id": f"ch_{order}"}, duration_ms=610)
    _charge(sender, "A-1045", "abandon")


def _charge(sender: Sender, order: str, ending: str, **outcome: Any) -> None:
    key = f"charge_card:{order}"
    answer = sender.call("claims", {"key": key, "ttl_seconds": 7 * 86_400})
    if answer.status_code == 201:
        sender.call(f"claims/{ending}", {"key": key, "token": answer.json()["token"], **outcome})
