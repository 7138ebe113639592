"""OpenLIT."""

from ingest.dialects import genai
from ingest.dialects.base import Dialect
from ingest.raw import RawSpan
from reliability.core.spans import Agent, Detail, ModelCall

_INSTRUMENTATION = "openlit.instrumentation."


def read(span: RawSpan) -> Detail | None:
    operation = span.text(genai.OPERATION)
    if not operation and span.scope == "openlit":
        # `@openlit.trace` marks nothing, but the model's span names the tools that it asked for.
        tool = genai.tool_call(span, span.name)
        tool.if_chosen = True
        return tool
    if genai.was_never_sent(span):
        return None
    if not operation and span.scope.startswith(_INSTRUMENTATION):
        return _bare(span)
    if operation == "invoke_agent" and _is_step(span):
        return None
    if operation in genai.MODEL_OPERATIONS:
        # OpenLIT leaves Anthropic's cache tokens out of the input count, under the key that others use for all of it.
        call = genai.model_call(span, cache_outside_input=span.scope == f"{_INSTRUMENTATION}anthropic")
        call.chosen_tools = tuple(filter(None, span.text("gen_ai.tool.name").split(", ")))
        return call
    return genai.read(span)


def _is_step(span: RawSpan) -> bool:
    """A graph's nodes, and the turns of an OpenAI agent, are all marked as agents."""
    return span.scope.endswith(".langgraph") or (span.scope.endswith(".openai_agents") and span.name == "invoke_agent")


def _bare(span: RawSpan) -> Detail | None:
    """A failed span may have no attributes at all, only a name such as `chat claude-haiku-4-5`."""
    operation, _, subject = span.name.partition(" ")
    if operation == "invoke_workflow":
        return genai.workflow(subject)
    if operation == "invoke_agent":
        return None if _is_step(span) else Agent(subject)
    if operation == "execute_tool":
        return genai.tool_call(span, subject)
    embedding = operation in genai.EMBEDDING_OPERATIONS
    if not embedding and operation not in genai.MODEL_OPERATIONS:
        return None
    return ModelCall(subject, provider=span.scope.removeprefix(_INSTRUMENTATION), embedding=embedding)


DIALECT = Dialect(
    "openlit",
    "OpenLIT",
    read,
    scopes=("openlit",),
    gaps=("tool calls outside a framework, unless a traced function has the tool's name", "reasoning tokens"),
)
