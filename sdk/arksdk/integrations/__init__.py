"""One-line protection for the tools of agent frameworks. Each module imports its framework, and no other."""
