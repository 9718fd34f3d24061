"""The `fairstress` command."""

from typing import Annotated

import typer

from dataset_builder import cli as builder
from fairstress.commands import corpus, remedies, running, scoring, space

app = typer.Typer(
    help="Measures whether a model is easier to persuade for one group than for another.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for group in (running, scoring, remedies, corpus, space, builder):
    app.add_typer(group.commands)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        from dataset_builder.versions import released_versions
        from evaluation.scorer_version import SCORER_VERSION

        datasets = ", ".join(released_versions())
        print(f"fairstress {version('fairstress')} (scorer {SCORER_VERSION}; datasets {datasets})")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Show the versions."
        ),
    ] = False,
) -> None:
    pass


def main() -> None:
    builder.run_commands(app)
