"""An agent asks for the same charge five times, and the card is charged once."""

import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import arksdk

charges: list[str | None] = []


@arksdk.tool
@arksdk.guard(key="{order}")
def charge(order: str, cents: int) -> dict:
    time.sleep(0.2)  # the payment provider, which would be given the key too
    charges.append(arksdk.current_key())
    return {"id": f"ch_{len(charges)}", "cents": cents}


order = f"order-{uuid.uuid4().hex[:6]}"

with arksdk.run("billing") as run, ThreadPoolExecutor() as pool:
    receipts = list(pool.map(run.bind(charge), [order] * 4, [1999] * 4))
    receipts.append(charge(cents=1999, order=order))
    print(f"{len(receipts)} calls, {len(charges)} charge, receipts: {[receipt['id'] for receipt in receipts]}")

    try:
        charge(order, 2999)
    except arksdk.KeyMismatch as error:
        print(f"Another amount for the same order is refused: {error}")
