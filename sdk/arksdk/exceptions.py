"""Everything that arksdk raises on purpose. Messages name the cause and never quote a call's arguments."""

from typing import Any


class ArkError(Exception):
    """The base of the SDK's errors."""

    retryable = False

    def __reduce__(self) -> tuple[Any, ...]:
        # Task queues and process pools pickle exceptions, and the default would call __init__ with the message.
        return (Exception.__new__, (type(self), *self.args), self.__dict__)


class NotConfigured(ArkError):
    """The operation needs a server, and `ARK_ENDPOINT` is not set."""


class ServerUnavailable(ArkError):
    """The server did not answer, or answered that it cannot serve now."""

    retryable = True


class ServerRefused(ArkError):
    """The server understood the request and turned it down."""

    def __init__(self, status_code: int, code: str, message: str) -> None:
        super().__init__(f"ARK answered {status_code} {code}: {message}")
        self.status_code = status_code
        self.code = code


class BudgetExceeded(ArkError):
    """The run's cost budget is spent, or can no longer be vouched for."""

    def __init__(self, message: str, budget_usd: float, spent_usd: float) -> None:
        super().__init__(message)
        self.budget_usd = budget_usd
        self.spent_usd = spent_usd
