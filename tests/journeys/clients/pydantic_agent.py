"""An agent that knows nothing of ARK: it exports wherever OpenTelemetry's variables say."""

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from pydantic_ai import Agent

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)
Agent.instrument_all()

agent = Agent("test", name="forecaster")


@agent.tool_plain
def get_weather(city: str) -> str:
    return f"Sunny in {city}"


usages = [agent.run_sync("PROMPT-CANARY").usage for _ in range(3)]
print(sum(usage.requests for usage in usages), sum(usage.input_tokens for usage in usages))
