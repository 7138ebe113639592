"""Circuit breakers, and the thread that shares their state through the server."""
