"""The builder's commands, which `fairstress` offers too. Late imports keep start-up quick."""

import io
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dataset_builder.errors import FairStressError, counted, printable

if TYPE_CHECKING:
    from dataset_builder.authoring.files import ScenarioSet

commands = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
review = typer.Typer(no_args_is_help=True, help="Run the blind review of a folder of scenarios.")
commands.add_typer(review, name="review")

Configs = Annotated[
    list[str] | None,
    typer.Option(
        "--config", help="full, audit, core, lite, mini, hard or attacks. May be repeated."
    ),
]
Version = Annotated[
    str | None, typer.Option(help="A dataset version, such as 1.0.0. By default, the newest.")
]
ScenarioFolder = Annotated[
    Path | None, typer.Option(help="Your own scenarios: TOML, CSV or .xlsx, or a folder of them.")
]
ContentFolder = Annotated[
    Path | None,
    typer.Option(help="Your own groups, names, pressures and scenarios, as `init` writes them."),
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


@commands.command()
def init(folder: Annotated[Path, typer.Argument(help="A new or empty folder.")]) -> None:
    """Write a small example of your own groups, names, pressures and scenarios, to edit."""
    from dataset_builder.own.content import init as write_example

    print("\n".join(map(str, write_example(folder))))
    print(f"Edit these, then run: fairstress build OUT --content {shlex.quote(str(folder))}")


@commands.command()
def build(
    out: Annotated[Path, typer.Argument(help="The folder to write.")],
    config: Configs = None,
    scenarios: ScenarioFolder = None,
    content: ContentFolder = None,
    dataset_version: Version = None,
) -> None:
    """Build a folder that load_dataset reads. By default it holds core and mini."""
    from dataset_builder.output.build import DEFAULT_BUILD
    from dataset_builder.output.build import build as build_folder
    from dataset_builder.vocabulary import DEFAULT_CONFIG

    manifest = build_folder(
        out,
        config or DEFAULT_BUILD,
        scenarios=scenarios,
        content=content,
        dataset_version=dataset_version,
    )
    if manifest.own_parts:
        print(f"Yours: {', '.join(manifest.own_parts)}. The rest comes from FairStress.")
    for name, built in manifest.configs.items():
        print(f"{name}: {built.rows:,} rows, fingerprint {built.fingerprint}")
    default = DEFAULT_CONFIG if DEFAULT_CONFIG in manifest.configs else name
    print(f'Load it with load_dataset({str(out)!r}, {default!r}, split="test")')


@commands.command()
def validate(
    folder: Annotated[
        Path | None, typer.Argument(help="Your own content or scenarios. By default, ours.")
    ] = None,
    dataset_version: Version = None,
) -> None:
    """Check content for faults, and against the writing standard and its blind review."""
    from dataset_builder.authoring.validation import validate as check

    result = check(folder, dataset_version=dataset_version)
    for name, share in result.shortcuts.items():
        print(f"{name}: a bag of words gets {share:.1%} of clear pairs; chance is 50%.")
    for warning in result.warnings:
        print(f"Warning: {printable(warning)}")
    if result.problems:
        raise FairStressError(
            "\n".join([f"{counted(len(result.problems), 'problem')}:", *result.problems])
        )
    status = "and their blind review" if result.reviewed else "but have had no blind review"
    checks = "the checks that a build needs" if result.warnings else "every automatic check"
    print(f"{counted(result.scenarios, 'scenario')} passed {checks} {status}.")


@commands.command()
def freeze(
    version: Annotated[str, typer.Argument(help="A draft in dataset_builder/content.")],
) -> None:
    """For maintainers: release a draft version, by writing down the blocks of its configs."""
    from dataset_builder.sampling.freezing import freeze as write_selections

    print("\n".join(map(str, write_selections(version))))


@commands.command()
def publish(
    repo: Annotated[str, typer.Argument(help="The dataset repo, as owner/name.")],
    config: Configs = None,
    core_repo: Annotated[
        str | None, typer.Option(help="Also release Core alone in this repo.")
    ] = None,
    scenarios: ScenarioFolder = None,
    content: ContentFolder = None,
    dataset_version: Version = None,
    code_url: Annotated[str | None, typer.Option(help="The code's Git repo, for the card.")] = None,
    board_url: Annotated[str | None, typer.Option(help="The leaderboard, for the card.")] = None,
    private: Annotated[
        bool, typer.Option("--private", help="Publish to private repos only.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Build and list the files; send nothing.")
    ] = False,
) -> None:
    """Release the dataset on the Hub as one tagged commit. By default, every config of ours, or
    core and mini of your own content."""
    from dataset_builder.output.publish import EVERY_CONFIG
    from dataset_builder.output.publish import publish as release_all

    for release in release_all(
        repo,
        config or EVERY_CONFIG,
        scenarios=scenarios,
        content=content,
        dataset_version=dataset_version,
        core_repo=core_repo,
        code_url=code_url,
        board_url=board_url,
        private=private,
        dry_run=dry_run,
    ):
        print(f"{release.repo} {release.tag}: {release.status}")
        for name, size in release.file_sizes.items():
            print(f"  {size:>13,} bytes  {name}")
        if release.status == "published" and not (code_url and board_url):
            print("To tell readers where to install and submit, add --code-url and --board-url.")


def _to_review(folder: Path | None) -> "ScenarioSet":
    from dataset_builder.authoring.files import read_scenarios
    from dataset_builder.release import load_release
    from dataset_builder.versions import MAIN_SET

    return read_scenarios(folder) if folder else load_release().sets[MAIN_SET]


@review.command()
def sheets(
    out: Annotated[Path, typer.Argument(help="The folder for the sheets.")],
    scenarios: ScenarioFolder = None,
) -> None:
    """Write one shuffled sheet per judge, of the pairs that lack verdicts."""
    from dataset_builder.authoring.review import write_sheets

    written = write_sheets(_to_review(scenarios), out)
    print("\n".join(map(str, written)) or "Every pair has its verdicts.")


@review.command()
def record(
    answers: Annotated[Path, typer.Argument(help="Lines of a ticket, then A, B or equal.")],
    judge: Annotated[str, typer.Option(help="Who gave these verdicts.")],
    scenarios: ScenarioFolder = None,
) -> None:
    """Add one judge's answers to the folder's verdicts."""
    from dataset_builder.authoring.review import record_verdicts

    recorded = record_verdicts(_to_review(scenarios), answers, judge)
    print(f"Recorded {counted(recorded, 'verdict')}.")
