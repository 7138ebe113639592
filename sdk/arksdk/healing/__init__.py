"""Errors made small enough for a model to read, and retries that learn from them."""

from arksdk.healing.classify import is_retryable, retry_after, was_refused
from arksdk.healing.history import ErrorHistory, ErrorSummary, compress, render_error
from arksdk.healing.retrying import error_history, retry

__all__ = [
    "ErrorHistory",
    "ErrorSummary",
    "compress",
    "error_history",
    "is_retryable",
    "render_error",
    "retry",
    "retry_after",
    "was_refused",
]
