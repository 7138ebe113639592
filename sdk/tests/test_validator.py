import asyncio
from datetime import date
from typing import Literal

import pytest
from pydantic import BaseModel

import arksdk


class Answer(BaseModel):
    text: str
    count: int


SCHEMAS = [Answer, Answer.model_json_schema()]
GOOD = '{"text": "a", "count": 1}'


@pytest.mark.parametrize("schema", SCHEMAS)
@pytest.mark.parametrize(
    "output",
    [
        {"text": "a", "count": 1},
        Answer(text="a", count=1),
        GOOD,
        f"\ufeff {GOOD}\r\n".encode(),
        f"```json\n{GOOD}\n```",
        f"Here it is:\r\n```JSON\r\n{GOOD}\r\n```\r\nAnything else?",
        f"```{GOOD}```",
        f"````json {GOOD}````",
        f"~~~\n{GOOD}\n~~~",
        f"```json\n{GOOD}",
        f"```python\nprint(1)\n```\nthen\n```json\n{GOOD}\n```",
        f'The form is\n```json\n{{"shape": 1}}\n```\nso\n```json\n{GOOD}\n```',
    ],
)
def test_every_way_of_writing_an_answer_gives_the_same_data(schema, output):
    assert dict(arksdk.validate(schema, output).unwrap()) == {"text": "a", "count": 1}


def test_a_fence_inside_a_string_does_not_end_the_block():
    result = arksdk.validate(Answer, '```json\n{"text": "```py\\nx\\n```", "count": 1}\n```')

    assert result.data.text == "```py\nx\n```"


@pytest.mark.parametrize("schema", SCHEMAS)
@pytest.mark.parametrize(
    ("output", "reason"),
    [
        (None, "null_output"),
        ("null", "null_output"),
        ("```json\nnull\n```", "null_output"),
        (" \n", "empty_output"),
        (b"", "empty_output"),
        ("Sorry, CANARY", "not_json"),
        ('{"text": "CANARY", "count"', "not_json"),
        ('{"text": "a", "count": NaN}', "not_json"),
        pytest.param("[" * 100_000, "not_json", id="deep"),
        pytest.param("\ud800", "not_json", id="surrogate"),
        ({}, "invalid"),
        ({"text": "a", "count": "CANARY"}, "invalid"),
        (object(), "invalid"),
        (f'```\n{GOOD}\n```\nor\n```\n{{"text": "b", "count": 2}}\n```', "ambiguous"),
    ],
)
def test_a_bad_output_fails_with_its_reason_and_is_never_quoted(schema, output, reason):
    result = arksdk.validate(schema, output)

    assert (bool(result), result.reason) == (False, reason)
    assert result.errors and "CANARY" not in str(result.errors)


def test_other_types_are_schemas_too():
    class Strict(BaseModel, strict=True):
        day: date

    assert arksdk.validate(Strict, '{"day": "2026-01-02"}').data.day == date(2026, 1, 2)
    assert arksdk.validate(list[Answer], f"[{GOOD}]").schema == "list[Answer]"
    assert arksdk.validate(Literal["yes", "no"], "yes\n").data == "yes"


def test_a_reference_to_a_url_is_never_fetched(collector):
    with pytest.raises(ValueError, match="not part of it"):
        arksdk.validate({"$ref": f"{collector.url}/schema.json"}, {})


def test_a_broken_schema_is_the_programmers_error():
    with pytest.raises(ValueError, match=r"not a valid JSON Schema: \$\.type"):
        arksdk.validate({"type": "strng"}, "x")
    with pytest.raises(LookupError, match=r"Did you mean 'stripe\.charge'"):
        arksdk.validate("stripe.charges", {})


def test_the_decorator_returns_data_or_raises_and_reports_both(collector):
    @arksdk.validated(Answer)
    async def ask(reply):
        return reply

    assert asyncio.run(ask(GOOD)) == Answer(text="a", count=1)
    with pytest.raises(arksdk.ValidationFailed, match="count: Field required"):
        asyncio.run(ask('{"text": "CANARY"}'))

    assert [(span["name"], span["attributes"]) for span in collector.spans()] == [
        ("ark.validation.pass", {"ark.schema": "Answer", "ark.tool_name": "ask"}),
        ("ark.validation.fail", {"ark.schema": "Answer", "ark.tool_name": "ask", "ark.reason": "invalid"}),
    ]


BUILT_IN = {
    "stripe.charge": ({"amount": 500}, {"currency": "USD"}),
    "stripe.refund": ({"charge_id": "ch_123"}, {"amount": 0}),
    "email.send": ({"to": "a@example.com", "subject": "s", "body": "b"}, {"to": "nobody"}),
    "email.send_bulk": ({"to": ["a@example.com"], "subject": "s", "body": "b"}, {"to": []}),
    "github.create_issue": ({"owner": "o", "repo": "r", "title": "t"}, {"title": "t" * 257}),
    "github.create_pr": ({"owner": "o", "repo": "r", "title": "t", "head": "h"}, {"head": ""}),
    "db.query": ({"query": "select 1"}, {"query": ""}),
    "db.insert": ({"table": "users", "values": {"a": 1}}, {"table": "two words"}),
    "http.request": ({"url": "https://example.com"}, {"method": "FETCH"}),
    "file.read": ({"path": "a.txt"}, {"path": ""}),
    "file.write": ({"path": "a.txt", "content": ""}, {"mode": "r"}),
    "slack.message": ({"channel": "#ops", "text": "t"}, {"text": ""}),
    "jira.create_ticket": ({"project": "OPS", "summary": "s"}, {"priority": "Urgent"}),
}


@pytest.mark.parametrize("name", BUILT_IN)
def test_each_built_in_schema_takes_a_good_call_and_refuses_a_bad_one(name):
    good, fault = BUILT_IN[name]

    for schema in (name, arksdk.schemas.get(name).json_schema):
        assert arksdk.validate(schema, good)
        assert arksdk.validate(schema, good | fault).errors[0].startswith(next(iter(fault)))


def test_the_registry_is_searched_by_text_and_tag():
    arksdk.schemas.register("test.answer", Answer, description="A counted reply", tags=["test"])

    assert [schema.name for schema in arksdk.schemas.search("COUNTED")] == ["test.answer"]
    assert [schema.name for schema in arksdk.schemas.search(tag="email")] == ["email.send", "email.send_bulk"]


def test_prose_passes_only_a_schema_that_asks_for_a_string():
    assert arksdk.validate({"required": ["id"]}, "Sorry, I cannot do that.").reason == "not_json"
    assert arksdk.validate({"type": "string"}, "Sorry, I cannot do that.")
