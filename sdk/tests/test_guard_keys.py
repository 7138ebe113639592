import dataclasses
import enum
import pickle
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

import pytest
from pydantic import BaseModel, SecretStr

import arksdk


class Order(BaseModel):
    id: int


@dataclasses.dataclass
class Cart:
    id: int


class Currency(enum.Enum):
    USD = "usd"


def key_of(function, *args, **kwargs):
    return arksdk.guard(function, name="f", store=arksdk.MemoryStore())(*args, **kwargs)


def any_value(value):
    return arksdk.current_key()


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"a": 1, "b": [2]}, {"b": (2,), "a": 1.0}),
        ({3, 1, 2}, frozenset([2, 3, 1])),
        (Decimal("5.00"), 5),
        (Order(id=1), {"id": 1}),
        (Cart(1), {"id": 1}),
        (Currency.USD, "usd"),
        (datetime(2026, 1, 1, tzinfo=UTC), datetime(2026, 1, 1, 2, tzinfo=timezone(timedelta(hours=2)))),
    ],
)
def test_spellings_of_one_value_share_a_key(one, other):
    assert key_of(any_value, one) == key_of(any_value, other)


def test_different_values_never_share_a_key():
    values = [1, "1", True, None, "None", [1], [[1]], ["a", "b"], ['a","b'], {1: 2}, {"1": 2}, b"1", 1.5, "\ud800"]
    values += [SecretStr("a"), SecretStr("b"), 2**70, 2**70 + 1, Decimal(100), Decimal(10)]

    assert len({key_of(any_value, value) for value in values}) == len(values)


def test_a_key_is_the_same_in_every_release():
    assert key_of(any_value, {"amount": 5}) == "f:b1f4b3d507cb71340ca78adce5067867"


def test_adding_an_optional_parameter_keeps_the_keys():
    def later(value, note=None, tags=()):
        return arksdk.current_key()

    assert key_of(any_value, 5) == key_of(later, 5) == key_of(later, 5, None, [])


def test_variable_arguments_are_part_of_the_key():
    def variadic(*items, **options):
        return arksdk.current_key()

    assert key_of(variadic, 1, a=1, b=2) == key_of(variadic, 1, b=2, a=1) != key_of(variadic, 2, a=1, b=2)


def test_an_argument_with_no_stable_value_is_refused_by_name_unless_ignored():
    def send(text, client):
        return text

    with pytest.raises(TypeError, match=r"'client'.*`ignore`"):
        arksdk.guard(send)("hi", object())
    assert arksdk.guard(send, ignore=["client"])("hi", object()) == "hi"


@pytest.mark.parametrize(("args", "kwargs"), [((), {}), ((1, 2), {}), ((1,), {"value": 1}), ((1,), {"other": 1})])
def test_a_malformed_call_claims_nothing(args, kwargs):
    store = arksdk.MemoryStore()

    with pytest.raises(TypeError):
        arksdk.guard(any_value, store=store)(*args, **kwargs)

    assert len(store) == 0


@pytest.mark.parametrize("key", ["order-{order.id}", lambda order: f"order-{order.id}"])
def test_an_explicit_key_is_made_from_the_arguments(key):
    @arksdk.guard(key=key, store=arksdk.MemoryStore())
    def charge(amount, order):
        return arksdk.current_key()

    assert charge(5, Order(id=17)) == "charge:order-17"
    assert arksdk.current_key() is None


@pytest.mark.parametrize("text", ["é\r\nX: y", "x" * 1000])
def test_every_key_fits_a_providers_header(text):
    key = arksdk.guard(any_value, key="{value}", store=arksdk.MemoryStore())(text)

    assert key.isascii() and key.isprintable() and len(key) <= 255


def test_a_missing_id_is_not_a_key_that_all_calls_share():
    with pytest.raises(ValueError, match="empty"):
        arksdk.guard(any_value, key="order-{value}")(None)


def test_a_method_must_say_whether_its_objects_differ():
    class Account:
        id = 7

        def pay(self, amount):
            return arksdk.current_key()

    with pytest.raises(TypeError, match="is a method"):
        arksdk.guard(Account.pay)
    assert arksdk.guard(Account.pay, key="{self.id}-{amount}")(Account(), 5) == "Account.pay:7-5"


def test_functions_of_one_name_in_two_modules_cannot_share_keys():
    def define(module):
        exec("import arksdk\n@arksdk.guard\ndef notify(): ...", {"__name__": module})

    define("mail")
    with pytest.raises(ValueError, match="Give one a `name`"):
        define("sms")


@pytest.mark.parametrize("options", [{"key": "{typo}"}, {"key": lambda typo: 1}, {"ignore": ["typo"]}])
def test_a_misspelt_parameter_is_refused_at_once(options):
    with pytest.raises(TypeError, match="typo"):
        arksdk.guard(any_value, **options)


def test_expired_results_leave_memory():
    store = arksdk.MemoryStore()
    guarded = arksdk.guard(any_value, store=store, ttl=1e-9)

    for value in range(5000):
        guarded(value)

    assert len(store) <= 1024


def test_errors_survive_a_task_queue():
    error = pickle.loads(pickle.dumps(arksdk.InDoubt("charge:1", "unsure")))

    assert (type(error), error.key, str(error)) == (arksdk.InDoubt, "charge:1", "unsure")
