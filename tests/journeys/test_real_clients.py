"""Real client libraries, in processes of their own, against a real server."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


def run_client(name, **env):
    script = Path(__file__).with_name("clients") / f"{name}.py"
    done = subprocess.run(
        [sys.executable, script], env={**os.environ, **env}, capture_output=True, text=True, timeout=180
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def exporter_variables(server, project):
    return {
        "OTEL_EXPORTER_OTLP_ENDPOINT": server.url,
        "OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer%20{project.key}",
    }


def test_a_pydantic_ai_agent_is_counted_as_it_counts_itself(server):
    project = server.project()

    requests, tokens = map(int, run_client("pydantic_agent", **exporter_variables(server, project)).split())
    project.settle()

    summary = project.get("summary")
    assert (summary["runs"], summary["llm_calls"], summary["input_tokens"]) == (3, requests, tokens)
    assert [(row["name"], row["calls"]) for row in project.rows("tools")] == [("get_weather", 3)]
    assert {run["agent"] for run in project.runs()} == {"forecaster"}


@pytest.mark.parametrize("path", ["/v1/events?service=checkout", "?service=checkout"])
def test_ark_trust_needs_only_its_endpoint(server, path):
    project = server.project()

    run_client("ark_trust_agent", ARK_OTEL_ENDPOINT=f"http://ark:{project.key}@127.0.0.1:{server.port}{path}")
    project.settle()

    summary = project.get("summary")
    names = ("first_calls", "intercepts", "breaker_trips", "validations_passed", "validations_failed")
    assert [summary[name] for name in names] == [1, 1, 1, 1, 1]
    assert [(row["name"], row["service"], row["state"]) for row in project.rows("breakers")] == [
        ("(unnamed)", "checkout", "open")
    ]


def test_the_agent_reliability_sink_delivers_everything(server):
    project = server.project()

    delivery = json.loads(run_client("evidence_agent", KEY=project.key, **exporter_variables(server, project)))
    project.settle()

    assert delivery == {"COMMITTED": 16}
    assert [(run["agent"], run["status"], run["environment"]) for run in project.runs()] == [
        ("approver", "ok", "prod")
    ] * 4
    assert [(row["pass"], row["fail"], row["evaluator"]) for row in project.rows("evaluations")] == [(3, 1, "answer")]
