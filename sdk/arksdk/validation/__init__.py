"""Checks of a model's or a tool's output against a schema."""
