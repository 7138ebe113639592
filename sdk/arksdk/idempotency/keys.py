"""From a call's arguments to its key and its fingerprint."""

import inspect
import re
import string
from collections.abc import Callable, Iterable
from hashlib import sha256
from typing import Any
from urllib.parse import quote

from arksdk.idempotency.canonical import canonical

Key = str | Callable[..., Any]

MAX_KEY = 255  # the most that Stripe accepts

_EMPTY = inspect.Parameter.empty


class KeyMaker:
    def __init__(self, function: Callable[..., Any], name: str, key: Key | None, ignore: Iterable[str]) -> None:
        self.name = name
        self._prefix = quote(name, safe="") + ":"
        self._signature = inspect.signature(function)
        parameters = self._signature.parameters.values()
        self._positional = [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]
        self._is_plain = all(each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY) for each in parameters)
        self._rest = next((each.name for each in parameters if each.kind is each.VAR_KEYWORD), None)
        self._names = {each.name for each in parameters}
        self._defaults = {each.name: each.default for each in parameters if each.default is not _EMPTY}
        self._required = self._names - self._defaults.keys()
        self._default_spellings = {name: _spelling(value) for name, value in self._defaults.items()}
        self._ignored = {ignore} if isinstance(ignore, str) else set(ignore)
        self._check_names(self._ignored, "ignore")
        self._explicit = None if key is None else self._key_function(key)
        receiver = next(iter(self._signature.parameters), None)
        if receiver in ("self", "cls") and receiver not in self._ignored:
            if key is None:
                raise TypeError(
                    f"{name} is a method. Give the guard a `key` that tells its objects apart, such as"
                    f' "{{{receiver}.id}}-{{amount}}", or ignore=["{receiver}"] if they are all alike.'
                )
            self._ignored.add(receiver)

    def make(self, args: tuple[Any, ...], kwargs: dict[str, Any], explicit: Any = None) -> tuple[str, str]:
        """Raises TypeError for a call that the function would not accept, before anything is claimed."""
        arguments = self._bind(args, kwargs)
        fingerprint = self._fingerprint(arguments)
        if explicit is None and self._explicit is None:
            key = self._prefix + fingerprint
        else:
            if explicit is None and self._explicit:
                explicit = self._explicit(self._defaults | arguments)
            if explicit is None or explicit == "":
                raise ValueError(f"The key of a call to {self.name} is empty.")
            # Quoted so that it can go into an HTTP header.
            key = self._prefix + quote(explicit if type(explicit) is str else canonical(explicit).strip('"'), ":/@")
        if len(key) > MAX_KEY:
            key = f"{key[: MAX_KEY - 33]}~{_digest(key)}"
        return key, fingerprint

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        if self._is_plain:  # Signature.bind alone would take longer than the rest of the guard
            arguments = dict(zip(self._positional, args, strict=False), **kwargs)
            if len(arguments) == len(args) + len(kwargs) and self._required <= arguments.keys() <= self._names:
                return arguments
        arguments = self._signature.bind(*args, **kwargs).arguments
        if self._rest:
            rest = arguments.pop(self._rest, {})
            arguments |= {f"**{name}" if name in arguments else name: value for name, value in rest.items()}
        return arguments

    def _fingerprint(self, arguments: dict[str, Any]) -> str:
        """Arguments at their default are left out, so a release that adds an optional one keeps its keys."""
        parts = []
        for name, value in arguments.items():
            if name in self._ignored or value is self._defaults.get(name, _EMPTY):
                continue
            try:
                spelling = canonical(value)
            except (TypeError, RecursionError) as error:
                raise TypeError(
                    f"Argument {name!r} of {self.name} cannot be part of a key: {error}. List it in `ignore`."
                ) from None
            if spelling != self._default_spellings.get(name):
                parts.append(f"{name}={spelling}")
        parts.sort()
        return _digest("\n".join(parts))

    def _key_function(self, key: Key) -> Callable[[dict[str, Any]], Any]:
        if isinstance(key, str):
            fields = [field for _, field, _, _ in string.Formatter().parse(key) if field is not None]
            wanted = {re.split(r"[.\[]", field)[0] for field in fields}
            self._check_names(wanted, "key")
            return lambda arguments: None if any(arguments.get(n) is None for n in wanted) else key.format(**arguments)
        parameters = inspect.signature(key).parameters.values()
        wanted = {each.name for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)}
        self._check_names(wanted, "key")
        if any(each.kind is each.VAR_KEYWORD for each in parameters):
            return lambda arguments: key(**arguments)
        return lambda arguments: key(**{name: arguments[name] for name in wanted})

    def _check_names(self, names: set[str], option: str) -> None:
        if not self._rest and (unknown := names - self._names):
            raise TypeError(f"`{option}` names {sorted(unknown)}, and {self.name} has no such parameter.")


def _spelling(value: Any) -> str | None:
    try:
        return canonical(value)
    except TypeError:
        return None


def _digest(text: str) -> str:
    return sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]
