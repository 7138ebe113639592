"""The one way in which the SDK is told which exceptions are meant."""

from collections.abc import Callable, Iterable
from typing import Any

Errors = type[BaseException] | Iterable[type[BaseException]] | Callable[[Any], bool]


def matcher(errors: Errors) -> Callable[[BaseException], bool]:
    """Takes an exception class, several of them, or a predicate."""
    if callable(errors) and not isinstance(errors, type):
        return errors
    classes = (errors,) if isinstance(errors, type) else tuple(errors)
    if not all(isinstance(kind, type) and issubclass(kind, BaseException) for kind in classes):
        raise TypeError(f"Expected exception classes or a predicate, not {errors!r}.")
    return lambda error: isinstance(error, classes)
