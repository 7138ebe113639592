"""Offers a model the few tools that suit its task. The server ranks them and remembers how they did."""
