"""Strands Agents."""

from ingest.dialects import genai
from ingest.dialects.base import Dialect
from ingest.raw import STATUS_ERROR, RawSpan
from reliability.core.spans import Detail


def read(span: RawSpan) -> Detail | None:
    if span.text("gen_ai.tool.status") == "error":
        span.status = STATUS_ERROR
    operation = span.text(genai.OPERATION)
    if operation in ("invoke_graph", "invoke_swarm"):
        return genai.workflow(span.text("gen_ai.agent.name") or operation.removeprefix("invoke_"))
    return genai.read(span)


DIALECT = Dialect(
    "strands", "Strands", read, scopes=("strands.",), gaps=("the provider", "the dated model name", "reasoning tokens")
)
