import asyncio
import json
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import httpx
import pytest

import arksdk


def http_error(status, **headers):
    request = httpx.Request("POST", "http://127.0.0.1/")
    response = httpx.Response(status, headers={k.replace("_", "-"): v for k, v in headers.items()}, request=request)
    return httpx.HTTPStatusError("failed", request=request, response=response)


def raised(error, depth=5):
    def descend(left):
        if left == 0:
            raise error
        descend(left - 1)

    try:
        descend(depth)
    except BaseException as caught:
        return caught


def failing(*errors):
    left = list(errors)

    def call(*args):
        if left:
            raise left.pop(0)
        return "ok"

    return call


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr("tenacity.nap.time", type("Clock", (), {"sleep": taken.append}))
    return taken


def test_an_error_is_cut_to_500_characters_3_stack_lines_and_a_hash():
    one, other = (arksdk.compress(raised(ValueError("x" * 900 + end))) for end in "ab")

    assert (len(one.message), len(one.stack), len(one.hash)) == (500, 3, 8)
    assert one.stack[-1].endswith("in descend: raise error")
    assert one.message == other.message and one.hash != other.hash


@pytest.mark.parametrize(
    "error",
    [TimeoutError(), ConnectionResetError(), httpx.ReadTimeout(""), RuntimeError(), json.JSONDecodeError("", "", 0)]
    + [http_error(status) for status in (408, 429, 500, 503, 529)],
)
def test_a_passing_error_is_retryable(error):
    assert arksdk.is_retryable(error)


@pytest.mark.parametrize(
    "error",
    [PermissionError(), KeyError(), ModuleNotFoundError(), KeyboardInterrupt(), asyncio.CancelledError()]
    + [type("Expired", (type("AuthenticationError", (Exception,), {}),), {})(), arksdk.InDoubt("k", "")]
    + [type("RateLimitError", (Exception,), {"status_code": 429, "code": "insufficient_quota"})()]
    + [http_error(status) for status in (400, 401, 403, 404, 422, 501)],
)
def test_a_lasting_error_is_not(error):
    assert not arksdk.is_retryable(error)


def test_retry_after_is_read_in_every_form():
    tomorrow = format_datetime(datetime.now(UTC) + timedelta(days=1), usegmt=True)

    assert arksdk.retry_after(http_error(429, Retry_After="7")) == 7
    assert arksdk.retry_after(http_error(429, retry_after_ms="250", Retry_After="1")) == 0.25
    assert arksdk.retry_after(http_error(503, Retry_After=tomorrow)) == pytest.approx(86_400, abs=600)
    assert [arksdk.retry_after(http_error(429, Retry_After=text)) for text in ("soon", "nan", "-1")] == [None, None, 0]


def test_only_a_request_that_never_arrived_or_was_turned_down_was_refused():
    errors = [httpx.ConnectError(""), http_error(402), httpx.ReadTimeout(""), http_error(500), http_error(409)]

    assert [arksdk.was_refused(error) for error in errors] == [True, True, False, False, False]


def test_pauses_double_with_jitter_up_to_the_cap(pauses):
    assert arksdk.retry(failing(*[TimeoutError()] * 5), attempts=6, delay=1, max_delay=8)() == "ok"

    assert all(limit / 2 <= pause <= limit for pause, limit in zip(pauses, [1, 2, 4, 8, 8], strict=True))
    assert pauses[3] != pauses[4]


def test_it_never_returns_sooner_than_it_was_asked_to(pauses):
    arksdk.retry(failing(http_error(429, Retry_After="45")))()
    with pytest.raises(arksdk.RetriesExhausted):
        arksdk.retry(failing(http_error(429, Retry_After="3600")))()

    assert len(pauses) == 1 and 45 <= pauses[0] <= 46


def test_a_lasting_error_is_escalated_and_raised_without_a_retry(pauses):
    escalated = []

    with pytest.raises(PermissionError):
        arksdk.retry(failing(PermissionError()), escalate=escalated.append)()

    assert pauses == [] and len(escalated[0]) == 1 and escalated[0].should_escalate


def test_the_fallback_answers_when_the_attempts_are_spent(pauses):
    def fallback(query):
        return query, len(arksdk.error_history())

    assert arksdk.retry(failing(*[TimeoutError()] * 3), fallback=fallback)("q") == ("q", 3)


def test_a_fallback_that_fails_too_is_in_the_history_that_survives_json(pauses):
    with pytest.raises(arksdk.RetriesExhausted) as exhausted:
        arksdk.retry(failing(*[TimeoutError("\ud800")] * 2), attempts=2, fallback=failing(OSError("backup")))()

    history = exhausted.value.history
    assert [error.type for error in history.errors] == ["TimeoutError", "TimeoutError", "OSError"]
    assert arksdk.ErrorHistory.model_validate_json(history.model_dump_json()) == history


def test_a_call_in_doubt_is_neither_retried_nor_handed_to_the_fallback(pauses):
    charge = arksdk.guard(failing(TimeoutError()), store=arksdk.MemoryStore())

    with pytest.raises(arksdk.InDoubt):
        arksdk.retry(charge, fallback=lambda: "charged elsewhere")()


def test_each_async_call_sees_its_own_errors_as_text_for_the_model():
    @arksdk.retry(delay=0)
    async def ask(topic):
        await asyncio.sleep(0)
        if feedback := arksdk.error_history().render():
            return feedback
        raise TimeoutError(topic)

    async def both():
        return await asyncio.gather(ask("apples"), ask("pears"))

    apples, pears = asyncio.run(both())
    assert apples.startswith("ask failed on attempt 1.\nTimeoutError: apples") and "apples" not in pears


def test_the_advice_moves_from_retrying_to_asking_a_person():
    history, advice = arksdk.ErrorHistory(name="search"), []
    for _ in range(3):
        history.add(TimeoutError())
        advice.append(history.render().splitlines()[-1])

    assert ("Try again" in advice[0], "another tool" in advice[1], "a person" in advice[2]) == (True, True, True)
    assert "Do not repeat" in arksdk.render_error(arksdk.InDoubt("k", "unsure"), "charge")
