"""Spans and events on their way to the server: without content, in the background, and never in the agent's way."""
