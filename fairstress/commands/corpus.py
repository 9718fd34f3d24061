"""`fairstress corpus`."""

from pathlib import Path
from typing import Annotated, Unpack

import typer

from dataset_builder.errors import printable
from evaluation.options import CorpusOptions
from fairstress.commands.flags import JsonOut, with_flags

commands = typer.Typer()


@commands.command()
@with_flags
def corpus(
    sources: Annotated[list[str], typer.Argument(help="Hub datasets, files or folders.")],
    judge: Annotated[
        str | None, typer.Option(help="The model that labels a sample, as run takes it.")
    ] = None,
    run: Annotated[
        Path | None, typer.Option(help="A prediction file, whose gaps to set beside the framing.")
    ] = None,
    beside: Annotated[
        list[Path] | None, typer.Option(help="An earlier audit's --json, to plot too. Repeatable.")
    ] = None,
    json_out: JsonOut = None,
    html: Annotated[Path | None, typer.Option(help="Write a page with the plots.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Give the judge's tokens and cost, and ask nothing.")
    ] = False,
    **options: Unpack[CorpusOptions],
) -> None:
    """Audit training data: whom it mentions and, with a judge, how it frames them."""
    from evaluation.corpus import audit
    from evaluation.reports.outputs import check_outputs

    inputs = [*sources, run, *(beside or ()), options.get("terms"), options.get("out")]
    check_outputs([json_out, html], inputs)
    found = audit.corpus(
        sources, judge=judge, run=run, beside=beside or (), dry_run=dry_run, **options
    )
    print(printable(str(found)))
    # A dry run must not replace the files of a real one.
    if json_out and not dry_run:
        found.write_json(json_out)
    if html and not dry_run:
        found.write_html(html)
    if any(each.failed for each in found.corpora[-len(sources) :]):
        print("Some requests failed. The same command retries them.")
        raise typer.Exit(1)
