"""The real OpenAI and Anthropic clients, against a loopback stand-in for their APIs."""

import asyncio
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import arksdk
from tests import programs
from tests.test_instrument import INSTRUMENT

OPENAI = {
    "id": "chatcmpl-1",
    "model": "gpt-4o-mini",
    "choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "CANARY"}}],
    "usage": {"prompt_tokens": 1000, "completion_tokens": 10, "total_tokens": 1010},
}
ANTHROPIC = {
    "id": "msg_1",
    "type": "message",
    "role": "assistant",
    "model": "claude-haiku-4-5",
    "content": [{"type": "text", "text": "CANARY"}],
    "usage": {"input_tokens": 200, "cache_read_input_tokens": 800, "output_tokens": 10},
}


class Provider(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        status = self.server.statuses.pop(0) if self.server.statuses else 200
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After", "0.01")
        self.end_headers()
        self.wfile.write(json.dumps(ANTHROPIC if "messages" in self.path else OPENAI).encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def provider():
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        server.statuses, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_an_async_clients_own_method_is_retried_and_metered(provider):
    from openai import AsyncOpenAI

    provider.statuses += [429, 503]
    client = AsyncOpenAI(base_url=provider.url, api_key="none", max_retries=0)
    create = arksdk.retry(arksdk.model("gpt-4o-mini", provider="openai")(client.chat.completions.create), delay=0)

    with arksdk.Ledger() as ledger, arksdk.run("support") as run:
        asyncio.run(create(model="gpt-4o-mini", messages=[]))

    report = ledger.report(indicator="model_success", target="99%")
    assert (report.good, report.bad, run.spent_usd) == (1, 2, 0.000156)


def test_both_clients_are_traced_by_the_instrument_command(provider, collector, tmp_path):
    source = f"""
        import anthropic, openai
        where, ask = dict(base_url="{provider.url}", api_key="none"), [dict(role="user", content="CANARY")]
        openai.OpenAI(**where).chat.completions.create(model="gpt-4o-mini", messages=ask)
        anthropic.Anthropic(**where).messages.create(model="claude-haiku-4-5", messages=ask, max_tokens=10)
    """
    programs.run(tmp_path, source, prefix=INSTRUMENT, ARK_ENDPOINT=collector.url, ARK_API_KEY="k")

    assert [span["attributes"]["llm.token_count.prompt"] for span in collector.received()] == [1000, 1000]
    assert b"CANARY" not in b"".join(collector.bodies)
