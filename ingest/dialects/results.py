"""Tool failures that show only in the tool's result. The result is looked at here and never kept."""

import json
import re
from typing import Any

from ingest.raw import STATUS_ERROR, RawSpan

_RESULT_KEYS = (
    "gen_ai.tool.call.result",
    "output.value",
    "traceloop.entity.output",
    "gen_ai.task.output",
    "ai.toolCall.result",
    "tool_response",
)
_HINT = re.compile(r'"error"|[eE]rror"\s*:\s*true')
# What frameworks wrap a tool's message in. A tool's own data is not searched: it may well describe an error.
_WRAPPERS = ("data", "output", "outputs", "kwargs", "result", "update", "messages")
_MAX_WRAPPERS = 6


def mark_failed_result(span: RawSpan) -> None:
    """Give the span an error status if its result is LangChain's failed ToolMessage or MCP's `isError`."""
    if span.status == STATUS_ERROR:
        return
    is_langchain = span.scope.endswith("langchain")
    for key in _RESULT_KEYS:
        result = span.attributes.get(key)
        if result is not None and _says_failed(_parsed(result), is_langchain, _MAX_WRAPPERS):
            span.status = STATUS_ERROR
            return


def _parsed(result: Any) -> Any:
    if not isinstance(result, str):
        return result
    if "rror" not in result or not _HINT.search(result):
        return None
    try:
        return json.loads(result)
    except (ValueError, RecursionError):
        return None


def _says_failed(result: Any, is_langchain: bool, depth: int) -> bool:
    if isinstance(result, list) and depth:
        return bool(result) and _says_failed(result[-1], is_langchain, depth - 1)
    if not isinstance(result, dict) or not depth:
        return False
    if result.get("isError") is True or (result.get("is_error") is True and "content" in result):
        return True
    is_message = "tool_call_id" in result or result.get("type") == "tool" or (is_langchain and "content" in result)
    if is_message and "status" in result:
        return bool(result["status"] == "error")
    if result.get("type") == "tool" and isinstance(result.get("data"), dict):
        return bool(result["data"].get("status") == "error")
    return any(_says_failed(result.get(wrapper), is_langchain, depth - 1) for wrapper in _WRAPPERS)
