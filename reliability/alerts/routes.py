"""Setting up destinations."""

from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.utils import timezone

from reliability.alerts import deliver, outbox
from reliability.alerts.destinations import pagerduty, webhook
from reliability.alerts.models import Delivery, Destination
from reliability.core import reading
from reliability.core.reading import Invalid, read_fields
from reliability.slos.named import save_named

KINDS = ("webhook", "slack", "pagerduty", "alertmanager", "email")
READ_ONLY = ("id", "address", "last_delivery")


def save_destination(destination: Destination, given: Any) -> Destination:
    """Fill in and save a new or existing destination, or raise Invalid.

    Credentials cannot be read back, so an existing destination keeps those that are left out.
    """
    values = read_fields(given, READERS, required=("name", "kind"), ignored=READ_ONLY)
    kind = values["kind"]
    if destination.pk and kind != destination.kind:
        raise Invalid({"kind": "cannot be changed; add a new destination"})
    if kind == "email" and values.get("url", "").startswith("mailto:"):
        values |= read_fields({"to": values.pop("url").removeprefix("mailto:")}, READERS)
    if problems := _misfits(kind, values, destination):
        raise Invalid(problems)
    for name, value in ({"severities": [], "slos": [], "enabled": True} | values).items():
        setattr(destination, name, value)
    if kind == "pagerduty" and not destination.url:
        destination.url = pagerduty.DEFAULT_URL
    if kind == "webhook" and not destination.secret:
        destination.secret = webhook.new_secret()
    save_named(destination)
    return destination


def send_test(destination: Destination) -> Delivery:
    """Try a sample notice once, now."""
    delivery = outbox.sample(destination, timezone.now())
    deliver.attempt(delivery)
    return delivery


def _misfits(kind: str, values: dict[str, Any], existing: Destination) -> dict[str, str]:
    needed = {"email": "to", "pagerduty": "routing_key"}.get(kind, "url")
    allowed = {needed, "url"} if kind == "pagerduty" else {needed}
    problems = {
        name: f"does not apply to {kind}" for name in {"url", "to", "routing_key"} - allowed if values.get(name)
    }
    if not values.get(needed, getattr(existing, needed)):
        problems[needed] = f"is required for {kind}"
    if values.get("url", "").startswith("mailto:"):
        problems["url"] = f"must be an http:// or https:// address for {kind}"
    return problems


def _url(value: Any) -> str:
    typed = reading.text(value, 2000)
    return typed if typed.startswith("mailto:") else reading.web_address(typed)


def _recipient(value: Any) -> str:
    typed = reading.text(value)
    try:
        validate_email(typed)
    except ValidationError:
        raise ValueError(f"{typed!r} is not an email address") from None
    return typed


READERS: dict[str, reading.Reader[Any]] = {
    "name": reading.title,
    "kind": reading.one_of(KINDS),
    "url": _url,
    "routing_key": reading.text,
    "to": reading.list_of(_recipient),
    "severities": reading.list_of(reading.one_of(("page", "ticket"))),
    "slos": reading.list_of(reading.name),
    "enabled": reading.flag,
}
