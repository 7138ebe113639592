"""The three ways things go wrong: before the run, in one tool call, and for the whole run."""

from arksdk.exceptions import ArkError


class ConfigError(ArkError, ValueError):
    """The agent cannot start. The message names the field."""


class ToolError(ArkError):
    """A call failed, and the model is told why. Only `kind` and `status` reach the server."""

    def __init__(self, kind: str, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.status = status


class BadArguments(ToolError):
    """The tool works, and was asked for something that it cannot or may not do."""


class Stop(ArkError):
    """The run ends without an answer."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def explain(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return f"{type(error).__name__}: {error}".removesuffix(": ")
