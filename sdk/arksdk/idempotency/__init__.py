"""The idempotency guard and the stores in which it claims keys."""
