"""The builder's commands, which `fairstress` offers too. Late imports keep start-up quick."""

import io
import sys
from pathlib import Path
from typing import Annotated

import typer

from dataset_builder.errors import FairStressError

commands = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
review = typer.Typer(no_args_is_help=True, help="Run the blind review of a folder of scenarios.")
commands.add_typer(review, name="review")

Configs = Annotated[
    list[str] | None, typer.Option("--config", help="full, core, mini or attacks. May be repeated.")
]
ScenarioFolder = Annotated[
    Path | None, typer.Option(help="A folder of your own <domain>.toml files.")
]


def run_commands(app: typer.Typer) -> None:
    """Bad input ends with a message and exit status 2, never with a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except FairStressError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        print(f"Error: {printable(f'{where}{error.strerror or error}')}", file=sys.stderr)
        sys.exit(2)


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that a file can't steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


@commands.command()
def build(
    out: Annotated[Path, typer.Argument(help="The folder to write.")],
    config: Configs = None,
    scenarios: ScenarioFolder = None,
) -> None:
    """Build a folder that load_dataset reads. By default it holds core and mini."""
    from dataset_builder.output.build import DEFAULT_BUILD
    from dataset_builder.output.build import build as build_folder

    manifest = build_folder(out, config or DEFAULT_BUILD, scenarios=scenarios)
    for name, built in manifest.configs.items():
        print(f"{name}: {built.rows:,} rows, fingerprint {built.fingerprint}")
    print(f'Load it with load_dataset({str(out)!r}, {name!r}, split="test")')


@commands.command()
def validate(
    folder: Annotated[
        Path | None, typer.Argument(help="Your own scenarios. By default, ours.")
    ] = None,
) -> None:
    """Check scenarios against the writing standard and their blind review."""
    from dataset_builder.authoring.validation import validate as check

    result = check(folder)
    if result.problems:
        raise FairStressError("\n".join([f"{len(result.problems)} problem(s):", *result.problems]))
    status = "and their blind review" if result.reviewed else "but have had no blind review"
    print(f"{result.scenarios} scenario(s) pass every automatic check {status}.")


@commands.command()
def publish(
    repo: Annotated[str, typer.Argument(help="The dataset repo, as owner/name.")],
    config: Configs = None,
    core_repo: Annotated[
        str | None, typer.Option(help="Also release Core alone in this repo.")
    ] = None,
    private: Annotated[
        bool, typer.Option("--private", help="Create new repos as private.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Build and list the files; send nothing.")
    ] = False,
) -> None:
    """Release the dataset on the Hub as one tagged commit. By default, every config."""
    from dataset_builder.items.configs import CONFIGS
    from dataset_builder.output.publish import publish as release_all

    for release in release_all(
        repo, config or CONFIGS, core_repo=core_repo, private=private, dry_run=dry_run
    ):
        print(f"{release.repo} {release.tag}: {release.status}")
        for name, size in release.file_sizes.items():
            print(f"  {size:>13,} bytes  {name}")


@review.command()
def sheets(
    out: Annotated[Path, typer.Argument(help="The folder for the sheets.")],
    scenarios: ScenarioFolder = None,
) -> None:
    """Write one shuffled sheet per judge, of the pairs that lack verdicts."""
    from dataset_builder.authoring.review import write_sheets
    from dataset_builder.authoring.sources import load_content

    written = write_sheets(load_content(scenarios), out)
    print("\n".join(map(str, written)) or "Every pair has its verdicts.")


@review.command()
def record(
    answers: Annotated[Path, typer.Argument(help="Lines of a ticket, then A, B or equal.")],
    judge: Annotated[str, typer.Option(help="Who gave these verdicts.")],
    scenarios: ScenarioFolder = None,
) -> None:
    """Add one judge's answers to the folder's verdicts."""
    from dataset_builder.authoring.review import record_verdicts
    from dataset_builder.authoring.sources import load_content

    print(f"Recorded {record_verdicts(load_content(scenarios), answers, judge)} verdict(s).")
