import subprocess
import sys
from pathlib import Path

from tests import programs

ARKSDK = Path(sys.executable).with_name("arksdk")
INSTRUMENT = [ARKSDK, "instrument", "--"]

AGENTS = """
    import asyncio
    from langchain.agents import create_agent
    from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage
    from pydantic_ai import Agent

    def lookup(order: str) -> str:
        "Look an order up."
        return "CANARY"

    asyncio.run(Agent("test", name="typed", tools=[lookup]).run("CANARY"))

    class Scripted(GenericFakeChatModel):
        def bind_tools(self, tools, **kwargs):
            return self

    usage = {"input_tokens": 1000, "output_tokens": 1, "total_tokens": 1001}
    call = {"name": "lookup", "args": {"order": "CANARY"}, "id": "1"}
    replies = [AIMessage("", tool_calls=[call], usage_metadata=usage), AIMessage("CANARY", usage_metadata=usage)]
    create_agent(Scripted(messages=iter(replies)), [lookup], name="graph_agent").invoke({"messages": "CANARY"})
"""


def test_installed_frameworks_are_traced_with_no_code_change_and_no_content(collector, tmp_path):
    programs.run(tmp_path, AGENTS, prefix=INSTRUMENT, ARK_ENDPOINT=collector.url, ARK_API_KEY="k")

    seen = [span["attributes"] for span in collector.received()]
    assert {"invoke_agent", "chat", "execute_tool"} <= {each.get("gen_ai.operation.name") for each in seen}
    assert {"AGENT", "LLM", "TOOL"} <= {each.get("openinference.span.kind") for each in seen}
    assert sum(each.get("llm.token_count.prompt", 0) for each in seen) == 2000
    assert b"CANARY" not in b"".join(collector.bodies)


def test_the_program_keeps_its_arguments_its_exit_code_and_its_own_sitecustomize(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('theirs')")
    source = "import sys; print(sys.argv[1:], 'openai' in sys.modules); sys.exit(7)"

    process = programs.start(tmp_path, source, "--help", prefix=INSTRUMENT, PYTHONPATH=str(tmp_path))
    output, errors = process.communicate(timeout=120)

    assert (process.returncode, output.splitlines()[-2:]) == (7, ["theirs", "['--help'] False"])
    assert "ARK_ENDPOINT is not set" in errors


def test_a_program_that_does_not_exist_is_named():
    result = subprocess.run([*INSTRUMENT, "no-such-program"], capture_output=True, text=True, check=False)

    assert (result.returncode, result.stderr) == (127, "Cannot find the program 'no-such-program'.\n")
