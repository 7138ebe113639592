import json
import logging
import socket

import pytest

from tests.runner.loopback import Loopback, Reply
from tests.runner.providers import say, use

SECRET = "s3cr3t/+=value"
AWKWARD = 'a/b?c=d&e#f "g" ${SHOP_KEY} {id}\n'


@pytest.fixture
def tool(site, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", SECRET)
    return lambda path="/", **more: {"name": "shop", "type": "http", "uri": site.url + path, **more}


@pytest.fixture
def elsewhere():
    with Loopback() as server:
        yield server


def redirect(to, status=302):
    return Reply("", status, {"Location": to})


def test_arguments_are_escaped_and_variables_filled_in(site, tool, attempt):
    shop = tool("/orders/{id}?q={q}&key=${SHOP_KEY}", params=["id", "q", "more"], headers={"X-Key": "Key ${SHOP_KEY}"})

    attempt(use("shop", id="a/b?c#d", q=AWKWARD, more=7), shop)

    (request,) = site.requests
    assert (request.path, request.headers["X-Key"]) == ("/orders/a%2Fb%3Fc%23d", f"Key {SECRET}")
    assert request.query == {"q": AWKWARD, "key": SECRET, "more": "7"}


@pytest.mark.parametrize("body", [None, '{"text": "{text}"}', '{"text": {text}}', {"text": "{text}"}])
def test_an_argument_stays_one_value_in_a_body(site, tool, attempt, body):
    attempt(use("shop", text=AWKWARD), tool(method="post", params=["text"], body=body), allow_write=True)

    assert (site.requests[0].json, site.requests[0].headers["Content-Type"]) == ({"text": AWKWARD}, "application/json")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [({}, "'id' is a required"), ({"id": "x"}, "id: 'x' is not of type 'integer'"), ({"id": 1, "extra": 2}, "'extra'")],
)
def test_parameters_are_checked_before_the_call(site, tool, attempt, arguments, said):
    call = attempt(use("shop", **arguments), tool("/{id}", params={"id": {"type": "integer"}}))

    assert (call.outcome, site.requests) == ("invalid", []) and said in call.output


@pytest.mark.parametrize(
    ("settings", "outcome"),
    [
        *[({"method": method}, "refused") for method in ("POST", "PUT", "PATCH", "DELETE")],
        ({"write": True}, "refused"),
        ({"method": "POST", "write": False}, "refused"),
        ({"method": "POST", "read_only": True}, "ok"),
    ],
)
def test_a_write_needs_leave(site, tool, attempt, settings, outcome):
    assert (attempt(use("shop"), tool(**settings)).outcome, len(site.requests)) == (outcome, outcome == "ok")


def test_a_dry_run_still_reads(site, tool, attempt):
    assert attempt(use("shop"), tool(), dry_run=True).output == "fine"


def test_a_read_is_retried_three_times(site, tool, attempt):
    site.replies += [Reply("busy", 503), lambda request: None, Reply("", 429), Reply("broken", 500)]

    assert (attempt(use("shop"), tool()).output, len(site.requests)) == ("http_500: HTTP 500: broken", 4)


@pytest.mark.parametrize("fault", ["500", "dropped", "redirected to a limit", "redirected to nothing"])
def test_a_write_that_may_have_happened_is_not_sent_again(site, tool, attempt, fault):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        site.replies += {
            "500": [Reply("", 500)],
            "dropped": [lambda request: None],
            "redirected to a limit": [redirect("/receipt", 303), Reply("", 429)],
            "redirected to nothing": [redirect(f"http://127.0.0.1:{closed.getsockname()[1]}", 303)],
        }[fault]

        call = attempt(use("shop"), tool(method="POST"), allow_write=True, config={"allowed_domains": ["127.0.0.1"]})

    assert (call.outcome, [request.method for request in site.requests].count("POST")) == ("failed", 1)


def test_the_allow_list_holds_at_every_redirect(site, elsewhere, tool, attempt):
    site.replies += [redirect("/moved"), redirect(elsewhere.url)]

    assert (attempt(use("shop"), tool()).error, len(site.requests), elsewhere.requests) == ("domain_not_allowed", 2, [])


def test_a_listed_host_is_followed_to_without_the_tools_headers(site, elsewhere, tool, attempt):
    site.replies.append(redirect(elsewhere.url))
    listed = {"allowed_domains": [elsewhere.url.removeprefix("http://")]}

    call = attempt(use("shop"), tool(headers={"X-Key": "${SHOP_KEY}"}), config=listed)

    assert (call.output, elsewhere.requests[0].headers["X-Key"]) == ("fine", None)


def test_a_host_that_the_model_picks_must_be_listed(site, attempt):
    fetch, turn = {"name": "fetch", "uri": f"http://{{host}}:{site.server_port}/"}, use("fetch", host="127.0.0.1")

    assert (attempt(turn, fetch).error, site.requests) == ("domain_not_allowed", [])
    assert attempt(turn, fetch, config={"allowed_domains": ["127.0.0.1"]}).output == "fine"


def test_a_redirect_loop_ends(site, tool, attempt):
    site.replies += [redirect("/")] * 10

    assert (attempt(use("shop"), tool()).error, len(site.requests)) == ("too_many_redirects", 6)


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        (Reply(b"%PDF-1.7", headers={"Content-Type": "application/pdf"}), "binary_output"),
        (Reply(bytes(range(128, 256))), "binary_output"),
        (Reply(b"text\x00"), "binary_output"),
        (Reply(" \n"), "empty_output"),
    ],
)
def test_binary_and_empty_output_are_refused(site, tool, attempt, reply, error):
    site.replies.append(reply)

    assert attempt(use("shop"), tool()).error == error


def test_text_is_cut_at_4000_characters_however_much_comes(site, tool, attempt):
    site.replies.append(Reply("語" * 10_000 for _ in range(2_000)))

    output = attempt(use("shop"), tool()).output

    assert len(output) == 4000 and output.endswith("語\n[truncated]")


def test_a_tool_that_hangs_times_out(site, tool, attempt):
    site.replies.append(site.hang)

    assert attempt(use("shop"), tool(timeout="50ms")).error == "timeout"


@pytest.mark.parametrize("status", [200, 400])
def test_an_echoed_secret_reaches_neither_the_prompt_nor_the_trace_nor_a_log(
    site, tool, run, model, collector, caplog, status
):
    caplog.set_level(logging.INFO)
    site.replies.append(lambda got: Reply(f"{got.target} {json.dumps(dict(got.headers))}".ljust(3994) + SECRET, status))
    shop = tool("/?appid=${SHOP_KEY}", headers={"Authorization": "Bearer written-s3cr3t", "X-Shop": "${SHOP_KEY}"})

    result = run(use("shop"), say("Done."), task=f"Ask with {SECRET}", config={"tools": [shop], "grounding": "off"})

    collector.spans()
    seen = [*(request.body for request in model.requests), *collector.bodies, result.to_dict(), caplog.text]
    assert "appid=[redacted]" in model.told()[0] and "s3cr3t" not in str(seen)


def test_a_tool_whose_variable_is_not_set_is_left_out_with_a_warning(tool, run, model):
    result = run(say("Hello."), task="Say hello", config={"tools": [tool("/?key=${NOT_SET}")]})

    assert result.warnings == ["tools[0] (shop) is left out: the environment variable NOT_SET is not set."]
    assert "shop" not in model.offered()
