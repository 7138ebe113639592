"""Scripted agents that fill the demo project through the real ingest path."""
