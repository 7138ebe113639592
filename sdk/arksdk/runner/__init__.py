"""Runs the agent that an `agent.yaml` describes. Needs the `runner` extra."""

from arksdk.runner.agent import arun_agent, run_agent
from arksdk.runner.config import AgentConfig
from arksdk.runner.failures import ConfigError
from arksdk.runner.loading import load_config
from arksdk.runner.report import Result

__all__ = ["AgentConfig", "ConfigError", "Result", "arun_agent", "load_config", "run_agent"]
