"""Four judged runs, sent both as evidence and as spans."""

import json
import os
import uuid

from agent_reliability.adapters.http_event_sink import HTTPEventSink
from agent_reliability.adapters.otel import OpenTelemetryRunContextBridge
from agent_reliability.domain import AgentIdentity
from agent_reliability.evaluation import EqualityEvaluator, EvaluatorIdentity
from agent_reliability.sdk import AgentReliability, EvaluatorRunner
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)

identity = {"agent_id": "approver", "name": "Approver", "version": "1", "environment": "prod"}
sink = HTTPEventSink(
    endpoint=os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"] + "/v1/evidence",
    credential_provider=lambda: os.environ["KEY"],
    deployment_id=uuid.uuid4(),
    expected_agent=AgentIdentity(**identity),
    allow_unrestricted_indicators=True,
)
sdk = AgentReliability(sink=sink, run_context_bridge=OpenTelemetryRunContextBridge())
judge = EqualityEvaluator(EvaluatorIdentity("answer", "1"), "yes")
for answer in ("yes", "yes", "no", "yes"):
    with sdk.run(**identity) as run:
        run.record_evaluation(indicator="task_success", result=EvaluatorRunner().evaluate(judge, answer))
outcomes = sink.close(60).counts_by_disposition
print(json.dumps({outcome.name: count for outcome, count in outcomes.items() if count}))
