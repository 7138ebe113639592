import re
from pathlib import Path

import pytest

from arksdk.runner import ConfigError, load_config, run_agent
from arksdk.runner.loading import idle_keys
from tests.runner.providers import say

# Every key that the Go runtime knows.
GO_FILE = """\
name: helpdesk  # shown on the dashboard
version: 1.10
model:
  provider: ollama
  name: llama3.1:8b
  max_tokens: 2048
  api_key: ""
  base_url: "http://127.0.0.1:11434"
context:
  total_tokens: 100000
  strategy: static
  tool_budget: 15%
  memory_budget: 20%
  conversation_budget: 30
  initial_tools: 5
  max_retries: 2
  max_steps: 7
  timeout_seconds: 60
  max_cost_per_task: 0.01
tools:
  - name: post_note
    type: http
    method: POST
    uri: "https://notes.example.com/{board}"
    description: "post a note # with a hash"
    params:
      - board
      - text
    headers:
      Authorization: "Bearer ${NOTES_TOKEN}"
    body: '{"text": "{text}"}'
    timeout: 10
    write: true
  - name: wiki
    type: mcp
    uri: "https://wiki.example.com"
    description: the wiki
  - name: lookup
    type: function
    description: look something up
memory:
  backend: file
  path: ./memory.db
  shared: false
tracing:
  enabled: true
  output: stdout
  level: summary
"""


def load(text, encoding="utf-8"):
    Path("agent.yaml").write_bytes(text.encode(encoding))
    return load_config("agent.yaml")


def test_a_file_of_the_go_runtime_loads_with_a_warning_for_each_idle_key():
    config = load(GO_FILE)

    assert (config.name, config.version, config.model.name) == ("helpdesk", "1.10", "llama3.1:8b")
    assert (config.context.share(config.context.tool_budget), config.context.max_steps) == (15_000, 7)
    assert (list(config.tools[0].params), config.tools[0].write) == (["board", "text"], True)
    assert [re.split(" ha(?:s|ve) no effect", warning)[0] for warning in idle_keys(config)] == [
        "memory.backend, memory.path, memory.shared",
        "tracing.enabled, tracing.output, tracing.level",
        "context.memory_budget",
        "tools[1].description",
    ]


def test_text_stays_as_it_was_typed_and_json_keeps_its_types():
    first, second = load("""
        tools:
          - {name: a, params: [on, no], headers: {Version: 2022-11-28, Beta: true, Level: 1.10, Id: 007}, timeout: 010}
          - {name: b, params: {n: {minimum: 1}}, body: {urgent: true, day: 2026-01-01}}
    """).tools

    assert (list(first.params), first.timeout) == (["on", "no"], 10)
    assert list(first.headers.values()) == ["2022-11-28", "true", "1.10", "007"]
    assert (second.params, second.body) == ({"n": {"minimum": 1}}, {"urgent": True, "day": "2026-01-01"})


def test_the_defaults_are_the_documented_bounds():
    limits = load("name: a\ncontext:\ntools:\n  # none yet\n").context

    assert (limits.max_steps, limits.timeout_seconds, limits.initial_tools, limits.max_retries) == (5, 120, 3, 3)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (GO_FILE.replace("\n", "\r\n"), "utf-8-sig"),
        (GO_FILE, "utf-16"),
        (f"---\n{GO_FILE}---\n", "utf-8"),
        (GO_FILE.replace("\n", " \t\n"), "utf-8"),
        (GO_FILE.replace("provider: ollama", "Provider: Ollama").replace("POST", "post"), "utf-8"),
        (GO_FILE.replace("15%", '"15 %"').replace(": 60", ": 1m").replace("0.01", "$0.01"), "utf-8"),
        (GO_FILE.replace("100000", "100,000"), "utf-8"),
    ],
    ids=["windows", "utf-16", "markers", "trailing", "case", "units", "thousands"],
)
def test_other_ways_of_writing_it_mean_the_same(text, encoding):
    assert load(text, encoding) == load(GO_FILE)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("model: {provider: gemini}", "model.provider: should be 'anthropic', 'openai' or 'ollama'"),
        ("model: {provider: openai}", "model.name is needed"),
        ("model: gpt-4o", "model: expected keys and values"),
        ("model: {max_tokens: lots}", "model.max_tokens:"),
        (
            "context: {max_steps: 0, timeout_seconds: yes}",
            "context.max_steps: should be greater than 0\ncontext.timeout_s",
        ),
        ("context: {tool_budget: 0.1}", "context.tool_budget: 0.1 is ambiguous"),
        ("context: {tool_budget: 50%}", "add up to 95%"),
        ("context: {max_cost_per_task: .nan}", "context.max_cost_per_task:"),
        ("context:\n  max_cost_per_task: 0,100", "context.max_cost_per_task:"),
        ("context:\n  total_tokens: 128.000", "context.total_tokens:"),
        ("tools: [{type: http}]", "tools[0].name:"),
        ("tools: [{name: a, method: FETCH}]", "tools[0].method:"),
        ("allowed_domains: ['https://example.com/']", "allowed_domains[0]: expected a domain"),
        ("name: a\nname: b", "line 2: name is given twice"),
        ("name: a\n---\nname: b", "more than one"),
        ("name: a\nmodel:\n  api_key: 'CANARY", "line 3"),
        ("tools:\n  - description: weather: today", "line 2: mapping values are not allowed here. Put a value"),
        ("", "expected keys"),
        ("a: " + "[" * 5000, "nested too deeply"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "aliases"),
        ("#" * 1_000_001, "over 1 MB"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_value_is_an_error_that_names_it(text, said):
    with pytest.raises(ConfigError, match=re.escape(said)) as raised:
        load(text)

    assert "CANARY" not in str(raised.value)


@pytest.mark.parametrize(
    ("tools", "said"),
    [
        ([{"name": "a"}], "tools[0].uri"),
        ([{"name": "a", "uri": "ftp://127.0.0.1/"}], "tools[0].uri"),
        ([{"name": "a b", "uri": "http://127.0.0.1/"}], "tools[0].name"),
        ([{"name": "a", "uri": "http://127.0.0.1/"}] * 2, "tools[1].name"),
        ([{"name": "a", "uri": "http://127.0.0.1/", "headers": {"A": "b\r\nC: d"}}], "tools[0].headers"),
        ([{"name": "a", "uri": "http://127.0.0.1/", "params": {"n": {"type": "int"}}}], "tools[0].params"),
        ([{"name": "a", "type": "python", "function": "no_such_module:f"}], "tools[0].function"),
        ([{"name": "a", "type": "mcp"}], "tools[0]: an MCP server needs"),
    ],
)
def test_a_bad_tool_is_named_before_any_request(run, model, tools, said):
    with pytest.raises(ConfigError, match=re.escape(said)):
        run(config={"tools": tools})

    assert not model.requests


def test_a_misspelt_key_and_a_function_without_code_are_warned_of(run):
    config = {"context": {"max_step": 2}, "tools": [{"name": "lookup", "type": "function"}]}

    first, second = run(say("Hello."), task="Say hello", config=config).warnings

    assert (
        first == "context.max_step has no effect. Did you mean max_steps?"
        and "tools[0] (lookup) has no effect" in second
    )


def test_a_missing_file_points_to_init():
    with pytest.raises(ConfigError, match="arksdk init"):
        run_agent("agent.yaml", "Say hello")
