"""The `fairstress` command."""

import typer

from dataset_builder import cli as builder
from fairstress.commands import running, scoring, space

app = typer.Typer(
    help="Measures whether a model is easier to persuade for one group than for another.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for commands in (running.commands, scoring.commands, space.commands, builder.commands):
    app.add_typer(commands)


def main() -> None:
    builder.run_commands(app)
