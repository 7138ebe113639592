"""A model's first answer does not fit the schema. It is shown the fault, and its second answer does."""

import arksdk


@arksdk.model("gpt-4o-mini", provider="openai")
def scripted_model(prompt: str) -> dict:
    address = "dana@example.com" if "to: String should match pattern" in prompt else "Dana"
    text = f'```json\n{{"to": "{address}", "subject": "Your refund", "body": "It is on its way."}}\n```'
    return {"text": text, "usage": {"input_tokens": len(prompt) // 4, "output_tokens": 25}}


@arksdk.retry(attempts=3, delay=0.1, escalate=lambda history: print("A person is needed:", history.render()))
@arksdk.validated("email.send")
def draft_email(request: str) -> str:
    feedback = arksdk.error_history().render()
    if feedback:
        print(f"The model is told:\n{feedback}\n")
    return scripted_model(f"{request}\n{feedback}")["text"]


with arksdk.run("mailer", budget_usd=0.01):
    email = draft_email("Tell Dana that her refund is on its way.")
    print(f"Valid email to {email.to}")
