"""The main model goes down. A breaker sends calls to a smaller one, and comes back when the outage is over."""

import time

import arksdk

outage = True


def reply(text: str) -> dict:
    return {"text": text, "usage": {"input_tokens": 120, "output_tokens": 30}}


@arksdk.model("gpt-4o-mini", provider="openai")
def ask_small_model(question: str) -> dict:
    return reply("the small model")


breaker = arksdk.Breaker("gpt-4o", threshold=2, recovery=1, fallback=ask_small_model)


@breaker
@arksdk.model("gpt-4o", provider="openai")
def ask(question: str) -> dict:
    if outage:
        raise TimeoutError
    return reply("the main model")


def answer(question: str) -> None:
    with arksdk.run("support"):
        print(f"{ask(question)['text']} answered; the breaker is {breaker.state}")


for _ in range(3):
    answer("Where is my order?")

outage = False
time.sleep(1.1)
answer("And now?")
