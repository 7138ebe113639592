"""Fills in `${ENV}`, and keeps every secret that it knows out of prompts, traces and errors."""

import base64
import json
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import parse_qsl, quote, quote_plus, urlsplit

REFERENCE = re.compile(r"\$\{(\w+)\}")
MASK = "[redacted]"
_SECRET_NAME = re.compile(r"((^|[_-])(api)?(keys?|authorization|cookie)|token|secrets?|passw(or)?d)($|[_-])", re.I)
# Masking a shorter value would mangle ordinary text.
_SHORTEST = 6
_URL_LOGGERS = ("httpx", "httpx2")


class MissingVariable(LookupError):
    def __str__(self) -> str:
        return f"the environment variable {self.args[0]} is not set"


class Secrets:
    def __init__(self) -> None:
        self._forms: set[str] = set()
        for name, value in os.environ.items():
            self.note(name, value)
            if "://" in value:  # such as DATABASE_URL
                self.note_url(value)

    def add(self, value: str) -> None:
        value = value.strip().encode(errors="replace").decode()
        if len(value) >= _SHORTEST:
            in_json = json.dumps(value)[1:-1]
            in_base64 = base64.b64encode(value.encode()).decode().rstrip("=")
            self._forms |= {value, quote(value), quote(value, safe=""), quote_plus(value), in_json, in_base64}
            self._forms.add(in_json.replace("/", "\\/"))

    def note(self, name: str, value: str) -> None:
        """Takes a variable, header or parameter for a secret if its name says so."""
        if _SECRET_NAME.search(name) and "{" not in value:
            self.add(re.sub(r"(?i)^(bearer|basic|token) ", "", value))

    def note_url(self, url: str) -> None:
        try:
            parts = urlsplit(url)
        except ValueError:
            return
        self.add(parts.password or "")
        for name, value in parse_qsl(parts.query):
            self.note(name, value)

    def variable(self, name: str) -> str:
        if not (value := os.environ.get(name, "").strip()):
            raise MissingVariable(name)
        self.add(value)
        return value

    def expand(self, text: str) -> str:
        return REFERENCE.sub(lambda found: self.variable(found[1]), text)

    def expand_all(self, values: dict[str, str]) -> dict[str, str]:
        for name, value in values.items():
            self.note(name, value)
        return {name: self.expand(value) for name, value in values.items()}

    def scrub(self, text: str) -> str:
        # Longest first, so that a secret that holds another goes whole.
        for form in sorted(self._forms, key=len, reverse=True):
            text = text.replace(form, MASK)
        return text

    @contextmanager
    def kept_out_of_logs(self) -> Iterator[None]:
        """The HTTP clients log every URL, keys and all."""

        def mask(record: logging.LogRecord) -> bool:
            record.msg, record.args = self.scrub(record.getMessage()), None
            return True

        for name in _URL_LOGGERS:
            logging.getLogger(name).addFilter(mask)
        try:
            yield
        finally:
            for name in _URL_LOGGERS:
                logging.getLogger(name).removeFilter(mask)
