"""Evaluators, proof of action, and objectives: measured locally or asked of the server."""
