"""The `arksdk` command. A command imports what it needs when it runs, so that the others start quickly."""

import typer

from arksdk.commands import agent, selection
from arksdk.instrumentation.command import instrument

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def _root() -> None:
    """Guards and telemetry for AI agents. Set ARK_ENDPOINT and ARK_API_KEY to reach an ARK server."""


app.command(context_settings={"allow_interspersed_args": False})(instrument)
for command in (agent.run, agent.init, selection.demo, selection.bench):
    app.command()(command)


def main() -> None:
    app()
