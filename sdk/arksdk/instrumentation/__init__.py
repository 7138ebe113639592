"""Switches on the tracing of the frameworks that a program uses."""
