import contextlib

from ark import CircuitBreaker, IdempotencyGuard, OutputValidator, get_otel_exporter
from pydantic import BaseModel


class Receipt(BaseModel):
    amount: float


def broken():
    raise RuntimeError("PROMPT-CANARY")


charge = IdempotencyGuard().wrap(lambda amount: amount, "charge")
charge(5)
charge(5)
breaker = CircuitBreaker("search")
for _ in range(3):
    with contextlib.suppress(Exception):
        breaker.call(broken)
OutputValidator().validate(Receipt, {"amount": 5})
OutputValidator().validate(Receipt, {"amount": "PROMPT-CANARY"})
get_otel_exporter().flush()
