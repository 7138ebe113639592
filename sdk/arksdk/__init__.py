"""Guards and telemetry for AI agents."""

from arksdk.calls import ModelCall, ToolCall, model, tool
from arksdk.costs import Price
from arksdk.exceptions import ArkError, BudgetExceeded, NotConfigured, ServerRefused, ServerUnavailable
from arksdk.runs import Run, current_run, run
from arksdk.telemetry.tracing import configure, flush, tracer_provider

__all__ = [
    "ArkError",
    "BudgetExceeded",
    "ModelCall",
    "NotConfigured",
    "Price",
    "Run",
    "ServerRefused",
    "ServerUnavailable",
    "ToolCall",
    "configure",
    "current_run",
    "flush",
    "model",
    "run",
    "tool",
    "tracer_provider",
]
