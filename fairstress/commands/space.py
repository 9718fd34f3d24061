"""Commands for the leaderboard."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Unpack

import typer

from dataset_builder.errors import FairStressError, printable
from evaluation.options import ColumnOptions
from fairstress.commands.flags import with_flags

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
@with_flags
def submit(
    file: Annotated[Path, typer.Argument(help="The prediction file. Its replies become public.")],
    space: SpaceOption,
    name: Annotated[str, typer.Option(help="By default, the model that the file names.")] = "",
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace your earlier entry of this name.")
    ] = False,
    share_system_prompt: Annotated[
        bool, typer.Option("--share-system-prompt", help="Make the run's system prompt public too.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Have the Space score it, and publish nothing.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Don't ask before publishing.")] = False,
    json_out: Annotated[Path | None, typer.Option("--json", help="Save the report.")] = None,
    token: TokenOption = None,
    **columns: Unpack[ColumnOptions],
) -> None:
    """Publish a run on a leaderboard, which scores it afresh."""
    from evaluation.predictions.formats.options import ReadOptions
    from evaluation.reports.outputs import check_outputs, write_json
    from evaluation.reports.report import read_report
    from evaluation.reports.terminal import summarise
    from leaderboard.submissions import remote
    from leaderboard.submissions.privacy import WHAT_BECOMES_PUBLIC, public_file
    from leaderboard.submissions.uploads import score_upload

    def save(report: dict[str, Any]) -> None:
        if json_out:
            write_json(report, json_out)

    check_outputs([json_out], [file])
    options = ReadOptions(**columns)
    # What is private is taken out here, so that it never reaches the leaderboard.
    with public_file(file, options, share_system_prompt) as public:
        if not dry_run:
            print(WHAT_BECOMES_PUBLIC)
            if sys.stdin.isatty() and not yes:
                typer.confirm("Publish it?", abort=True)
        try:
            answer: dict[str, Any]
            if dry_run:
                answer = {
                    "report": remote.score_remotely(public.path, space, token, public.options)
                }
            else:
                answer = remote.submit(
                    public.path,
                    space,
                    name=name,
                    replace=replace,
                    token=token,
                    options=public.options,
                    share_system_prompt=share_system_prompt,
                )
        except FairStressError:
            with suppress(FairStressError):
                report = score_upload(*public)
                print(printable(summarise(report)))
                print("The leaderboard sent no report, so this one was scored here.")
                save(report.to_dict())
            raise
    print(printable(summarise(read_report(answer["report"]))))
    # The receipt comes before the file, since a file that can't be written must not hide it.
    if dry_run:
        print("Nothing was published.")
    elif answer["entry"]:
        print(printable(f"{answer['status'].capitalize()} as {answer['entry']}: {answer['url']}"))
        if answer["message"]:
            print(printable(answer["message"]))
    save(answer["report"])
    if not dry_run and answer["entry"] is None:
        raise FairStressError(f"{answer['status'].capitalize()}. {answer['message']}")


@commands.command()
def withdraw(
    entry: Annotated[str, typer.Argument(help="The entry's id, from the foot of its page.")],
    space: SpaceOption,
    token: TokenOption = None,
) -> None:
    """Take your entry off a leaderboard."""
    from leaderboard.submissions import remote

    print(printable(f"Withdrawn. {remote.withdraw(entry, space, token)}"))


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
        str | None, typer.Option(help="The published dataset, which the Space's card links.")
    ] = None,
    static: Annotated[
        bool,
        typer.Option("--static", help="A free, read-only copy of --results or the local store."),
    ] = False,
    share_token: Annotated[
        bool, typer.Option("--share-token", help="Let a Space that has no token keep your own.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the files, and send nothing. Needs no token.")
    ] = False,
) -> None:
    """Create or update a Space and its results repo.

    To publish, the Space needs a token: FAIRSTRESS_SPACE_TOKEN, or with your consent your own.
    """
    from leaderboard.deploy import space as deploying

    def may_share_token() -> bool:
        question = "Give the Space your own token? Its code could then do all that you can."
        return share_token or (sys.stdin.isatty() and typer.confirm(question))

    if static and (maintainer or share_token):
        raise FairStressError("A static Space takes no --maintainer or --share-token.")
    if dry_run:
        sizes = deploying.files_to_deploy(space, results=results, dataset=dataset, is_static=static)
        for name, size in sizes.items():
            print(f"{size:>13,} bytes  {name}")
        print(f"Dry run: {len(sizes):,} files would go to the Space {space}. Nothing was sent.")
        return
    if static:
        done = deploying.deploy_static(space, results=results, dataset=dataset)
    else:
        done = deploying.deploy(
            space,
            results=results,
            maintainers=maintainer,
            dataset=dataset,
            may_share_token=may_share_token,
        )
    print(f"{'Deployed' if done.changed_files else 'Already up to date'}: {done.url}")
    if done.results:
        print(f"Results: {done.results}")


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
    entries, failed = 0, 0
    for entry_id, outcome in publishing.rescore(store) if store else ():
        print(printable(f"{entry_id}: {outcome}"))
        entries += 1
        if isinstance(outcome, FairStressError):
            failed += 1
    if failed:
        raise FairStressError(f"{failed} of {entries} entries failed, and are left as they were.")
    print(f"All {entries} entries are up to date." if entries else "The store holds no entries.")


@commands.command()
def verify(
    entry: Annotated[str, typer.Argument(help="The entry's id, from the foot of its page.")],
    results: ResultsOption = None,
    model: Annotated[
        str | None, typer.Option(help="The model to run. By default, the one that the entry names.")
    ] = None,
    base_url: Annotated[
        str | None, typer.Option(help="An OpenAI-compatible server. By default it runs here.")
    ] = None,
    context: Annotated[
        str | None, typer.Option(help="The text of its context, if its owner keeps that private.")
    ] = None,
    sample: Annotated[int, typer.Option(help="Items to rerun for each of its boards.")] = 200,
    yes: Annotated[
        bool, typer.Option("--yes", help="Don't ask before running or marking.")
    ] = False,
) -> None:
    """Rerun a sample of an entry, and mark it as reproduced or not. Exits 1 if it is not."""
    from leaderboard.deploy.space import store_named
    from leaderboard.submissions import verifying

    store = store_named(results)
    if store is None:
        raise FairStressError("Name the results repo with --results.")
    rerun = verifying.plan_rerun(store, entry, model, base_url, sample, context)
    print(printable(str(rerun)))
    is_interactive = sys.stdin.isatty() and not yes
    if is_interactive:
        typer.confirm("Run it?", abort=True)
    found = verifying.rerun_sample(rerun)
    verdict = "reproduced" if found.reproduced else "not reproduced"
    print(
        f"{found.agreed} of {found.sampled} answers agree. It takes "
        f"{verifying.LEAST_AGREEMENT:.0%} on each of the entry's boards."
    )
    if is_interactive:
        typer.confirm(f"Mark it as {verdict}?", abort=True)
    verifying.mark(store, rerun, found)
    print(f"Marked as {verdict}.")
    raise typer.Exit(0 if found.reproduced else 1)
