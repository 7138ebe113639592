import os

import pytest

import arksdk
from arksdk.telemetry.tracing import exporter
from tests.collector import Collector

for name in [name for name in os.environ if name.startswith(("ARK_", "OTEL_", "LANGSMITH_", "LANGCHAIN_"))]:
    del os.environ[name]
os.environ.update(
    CREWAI_DISABLE_TELEMETRY="true",
    CREWAI_TRACING_ENABLED="false",
    LANGSMITH_TRACING="false",
    DO_NOT_TRACK="1",
    PYDANTIC_AI_NO_BANNER="1",
)


@pytest.fixture(autouse=True)
def _no_server_unless_asked():
    yield
    exporter.discard()
    arksdk.configure("", "")


@pytest.fixture
def collector():
    with Collector() as started:
        arksdk.configure(started.url, "test-key")
        yield started
        started.shutdown()
