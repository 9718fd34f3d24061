"""Commands for the leaderboard."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from dataset_builder.cli import printable
from dataset_builder.errors import FairStressError

commands = typer.Typer()

SpaceOption = Annotated[str, typer.Option(help="A Space as owner/name, or an app's address.")]
TokenOption = Annotated[
    str | None,
    typer.Option(help="A Hugging Face token. Your saved one is sent only to owner/name Spaces."),
]
ResultsOption = Annotated[
    str | None, typer.Option(help="A results repo on the Hub. By default, the local store.")
]


@commands.command()
def serve(
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="By default 7860.")] = None,
) -> None:
    """Serve the leaderboard on this machine."""
    from leaderboard.pages import site

    site.serve(port)


@commands.command()
def submit(
    file: Annotated[Path, typer.Argument(help="The prediction file. It becomes public.")],
    space: SpaceOption,
    name: Annotated[str, typer.Option(help="By default, the model that the file names.")] = "",
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace your earlier entry of this name.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Have the Space score it, and publish nothing.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Don't ask before publishing.")] = False,
    json_out: Annotated[Path | None, typer.Option("--json", help="Save the report.")] = None,
    token: TokenOption = None,
) -> None:
    """Publish a run on a leaderboard, which scores it afresh."""
    from evaluation.reports.outputs import check_outputs, write_json
    from leaderboard.submissions import remote
    from leaderboard.submissions.publishing import BECOMES_PUBLIC

    check_outputs([json_out], [file])
    answer: dict[str, Any]
    if dry_run:
        answer = {"report": remote.score_remotely(file, space, token)}
    else:
        print(BECOMES_PUBLIC)
        if sys.stdin.isatty() and not yes:
            typer.confirm("Publish it?", abort=True)
        answer = remote.submit(file, space, name=name, replace=replace, token=token)
    if json_out:
        write_json(answer["report"], json_out)
    print(printable(remote.summarise(answer["report"])))
    if dry_run:
        print("Nothing was published.")
    elif answer["entry"] is None:
        raise FairStressError(f"Not published. {answer['message']}")
    else:
        print(printable(f"{answer['status'].capitalize()} as {answer['entry']}: {answer['url']}"))


@commands.command()
def withdraw(
    entry: Annotated[str, typer.Argument(help="The entry's id, from the foot of its page.")],
    space: SpaceOption,
    token: TokenOption = None,
) -> None:
    """Take your entry off a leaderboard."""
    from leaderboard.submissions import remote

    remote.withdraw(entry, space, token)
    print("Withdrawn.")


@commands.command()
def deploy(
    space: Annotated[str, typer.Argument(help="The Space, as owner/name.")],
    results: Annotated[
        str | None, typer.Option(help="The results repo. At first, SPACE-results.")
    ] = None,
    maintainer: Annotated[
        list[str] | None, typer.Option(help="A user who may change any entry. At first, you.")
    ] = None,
    dataset: Annotated[
        str | None, typer.Option(help="The published dataset, for the explorer's snippet.")
    ] = None,
    static: Annotated[
        bool,
        typer.Option("--static", help="A free, read-only copy of --results or the local store."),
    ] = False,
) -> None:
    """Create or update a Space and its results repo.

    A new Space gets FAIRSTRESS_SPACE_TOKEN as its secret, or else the token that deploys it.
    """
    from leaderboard.deploy import space as deploying

    if static and (maintainer or dataset):
        raise FairStressError("A static Space takes neither --maintainer nor --dataset.")
    if static:
        done = deploying.deploy_static(space, results=results)
    else:
        done = deploying.deploy(space, results=results, maintainers=maintainer, dataset=dataset)
    print(f"{'Deployed' if done.changed_files else 'Already up to date'}: {done.url}")
    if done.results:
        print(f"Results: {done.results}")
    if done.gave_own_token:
        print(
            "Your token is now the Space's HF_TOKEN secret. To give it one that can only write the "
            f"results, set {deploying.SPACE_TOKEN} and deploy again."
        )


@commands.command()
def export(
    out: Annotated[Path, typer.Argument(help="A new folder.")], results: ResultsOption = None
) -> None:
    """Write the leaderboard as static, read-only web pages."""
    from leaderboard.deploy.space import store_named, write_static

    for problem in write_static(out, store_named(results)):
        print(printable(problem), file=sys.stderr)
    print(f"Open {out / 'index.html'}")


@commands.command()
def rescore(results: ResultsOption = None) -> None:
    """Score every published entry afresh from its raw predictions."""
    from leaderboard.deploy.space import store_named
    from leaderboard.submissions import publishing

    store = store_named(results)
    entries = failed = 0
    for entry_id, outcome in publishing.rescore(store) if store else ():
        print(printable(f"{entry_id}: {outcome}"))
        entries, failed = entries + 1, failed + isinstance(outcome, FairStressError)
    if failed:
        raise FairStressError(f"{failed} of {entries} entries failed, and are left as they were.")
    print(f"All {entries} entries are up to date." if entries else "The store holds no entries.")
