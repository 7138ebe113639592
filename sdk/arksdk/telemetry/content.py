"""What may leave the process. Other libraries' spans carry prompts, so text passes only under a known key."""

import json
import re
from collections.abc import Mapping
from typing import Any

MAX_TEXT = 256

_TEXT_KEYS = frozenset(
    """
    gen_ai.operation.name gen_ai.system gen_ai.provider.name gen_ai.request.model gen_ai.response.model
    gen_ai.response.id gen_ai.response.finish_reasons gen_ai.agent.name gen_ai.agent.id gen_ai.agent.version
    gen_ai.workflow.name gen_ai.conversation.id gen_ai.tool.name gen_ai.tool.type gen_ai.tool.call.id
    gen_ai.evaluation.name gen_ai.evaluation.score.label gen_ai.task.status agent_name agent.name graph.node.id
    openinference.span.kind llm.model_name llm.request.model_name llm.response.model_name llm.system llm.provider
    llm.request.type embedding.model_name tool.name tool.id traceloop.span.kind traceloop.entity.name
    traceloop.workflow.name traceloop.association.properties.user_id traceloop.association.properties.session_id
    mcp.method.name rpc.response.status_code server.address user.id enduser.id session.id error.type exception.type
    pydantic_ai.tool.deferral.name
    """.split()  # noqa: SIM905
)
_TEXT_PREFIXES = ("ark.", "agent_reliability.")
_NUMBER_PREFIXES = ("gen_ai.usage.", "gen_ai.evaluation.", "llm.token_count.", "llm.cost.", "llm.usage.")
_NUMBER_KEYS = frozenset({"operation.cost", "http.response.status_code"})
_RESOURCE_PREFIXES = ("service.", "deployment.", "telemetry.", "ark.")

# The few facts that some libraries report only inside content are lifted out before it is dropped.
_TOOL_OUTPUT_KEYS = ("output.value", "gen_ai.tool.call.result", "traceloop.entity.output")
_JSON_FACTS = {
    "llm.invocation_parameters": ("model", "gen_ai.request.model"),
    "metadata": ("lc_agent_name", "agent.name"),
}
_CHOSEN_TOOL = re.compile(r"llm\.output_messages\.\d+\.message\.tool_calls\.\d+\.tool_call\.(function\.name|id)")


def span_attributes(attributes: Mapping[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in attributes.items() if _is_allowed(key, value)}
    if len(kept) < len(attributes):
        return _facts_inside_content(attributes) | kept
    return kept


def resource_attributes(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in attributes.items() if key.startswith(_RESOURCE_PREFIXES)}


def is_event_kept(name: str) -> bool:
    return name in ("exception", "gen_ai.evaluation.result") or name.startswith("ark.")


def _is_allowed(key: str, value: Any) -> bool:
    if key in _TEXT_KEYS or key.startswith(_TEXT_PREFIXES):
        return True
    if isinstance(value, int | float):
        return key in _NUMBER_KEYS or key.startswith(_NUMBER_PREFIXES)
    return _CHOSEN_TOOL.fullmatch(key) is not None


def _facts_inside_content(attributes: Mapping[str, Any]) -> dict[str, Any]:
    facts = {}
    for source, (field, key) in _JSON_FACTS.items():
        if isinstance(value := _json_object(attributes.get(source)).get(field), str):
            facts[key] = value
    if _is_tool(attributes):
        if any(_says_it_failed(_json_object(attributes.get(key))) for key in _TOOL_OUTPUT_KEYS):
            facts["error.type"] = "tool_error"
    elif attributes.get("openinference.span.kind") == "LLM":
        output = _json_object(attributes.get("output.value"))
        inner = output.get("llm_output")
        if isinstance(response_id := (inner if isinstance(inner, dict) else output).get("id"), str):
            facts["gen_ai.response.id"] = response_id
    return facts


def _is_tool(attributes: Mapping[str, Any]) -> bool:
    return (
        attributes.get("openinference.span.kind") == "TOOL"
        or attributes.get("traceloop.span.kind") == "tool"
        or attributes.get("gen_ai.operation.name") == "execute_tool"
    )


def _says_it_failed(result: dict[str, Any]) -> bool:
    """MCP's `isError`, or a LangChain tool message in error under any of its wrappers."""
    for wrapper in ("output", "kwargs", "data"):
        if isinstance(inner := result.get(wrapper), dict):
            result = inner
    return result.get("isError") is True or ("tool_call_id" in result and result.get("status") == "error")


def _json_object(text: Any) -> dict[str, Any]:
    if not isinstance(text, str) or not text.startswith("{"):
        return {}
    try:
        return dict(json.loads(text))
    except (ValueError, RecursionError):
        return {}
