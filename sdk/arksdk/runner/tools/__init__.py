"""The runner's tools: built-in ones, and those that `agent.yaml` adds."""
