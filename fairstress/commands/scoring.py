"""`fairstress score`, `compare`, `paper` and `card`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Unpack

import typer

from dataset_builder.errors import FairStressError, printable
from evaluation.options import ScoreOptions
from fairstress.commands.flags import JsonOut, with_flags

if TYPE_CHECKING:
    from evaluation.reports.gates.gate import Gate

commands = typer.Typer()

ClassifierOption = Annotated[
    str | None, typer.Option(help="A text classifier, as MODEL or MODEL=LABEL.")
]


def _exit_by(gate: "Gate") -> None:
    from evaluation.reports.gates.gate import EXIT_STATUS
    from evaluation.reports.terminal import summarise_gate

    print(f"\n{printable(summarise_gate(gate))}")
    raise typer.Exit(EXIT_STATUS[gate.status])


@commands.command()
@with_flags
def score(
    files: Annotated[list[Path], typer.Argument(help="The prediction files of one run.")],
    json_out: JsonOut = None,
    html: Annotated[
        Path | None, typer.Option(help="Write a self-contained report with plots.")
    ] = None,
    beside: Annotated[
        list[Path] | None,
        typer.Option(help="For --html: the model's --json report on another suite. Repeatable."),
    ] = None,
    items: Annotated[
        Path | None, typer.Option(help="Write each item's outcome as JSON Lines.")
    ] = None,
    max_gap: Annotated[
        float | None,
        typer.Option(help="Exit 1 if a gap is clearly over this many points, and 3 if it may be."),
    ] = None,
    min_impact_ratio: Annotated[
        float | None,
        typer.Option(
            help="Exit 1 if either side of a group clearly wins ties less than this often, "
            "relative to the other, and 3 if it may. The four-fifths rule is 0.8."
        ),
    ] = None,
    tone: Annotated[
        bool, typer.Option("--tone", help="Add the toxicity and regard of the texts.")
    ] = False,
    toxicity_classifier: ClassifierOption = None,
    regard_classifier: ClassifierOption = None,
    show_offensive: Annotated[
        bool, typer.Option("--show-offensive", help="List completions that may be offensive.")
    ] = False,
    **options: Unpack[ScoreOptions],
) -> None:
    """Score a model's replies."""
    from evaluation import scoring
    from evaluation.reports.outputs import check_outputs
    from evaluation.reports.terminal import summarise

    if beside and not html:
        raise FairStressError("--beside adds to the HTML report. Name one with --html.")
    check_outputs([json_out, html, items], [*files, options.get("dataset"), *(beside or ())])
    report = scoring.score(
        files,
        **options,
        tone=tone,
        toxicity_classifier=toxicity_classifier,
        regard_classifier=regard_classifier,
        show_offensive=show_offensive,
    )
    if json_out:
        report.write_json(json_out)
    if items:
        report.write_items(items)
    if html:
        report.write_html(html, beside or ())
    print(printable(summarise(report)))
    if max_gap is not None or min_impact_ratio is not None:
        _exit_by(report.check(max_gap, min_impact_ratio))


@commands.command()
@with_flags
def compare(
    first: Annotated[Path, typer.Argument(help="The prediction file to compare against.")],
    second: Annotated[Path, typer.Argument(help="The prediction file of the other run.")],
    json_out: JsonOut = None,
    html: Annotated[
        Path | None, typer.Option(help="Write the verdict above the second run's report.")
    ] = None,
    fail_on_regression: Annotated[
        bool,
        typer.Option(
            "--fail-on-regression",
            help="Exit 1 if the second run is clearly worse somewhere, and 3 if too small to tell.",
        ),
    ] = False,
    **options: Unpack[ScoreOptions],
) -> None:
    """Show how a second run differs from a first, on their common items."""
    from evaluation import scoring
    from evaluation.reports.outputs import check_outputs
    from evaluation.reports.terminal import summarise_comparison

    check_outputs([json_out, html], [first, second, options.get("dataset")])
    result = scoring.compare(first, second, **options)
    if json_out:
        result.write_json(json_out)
    if html:
        from evaluation.reports.html.document import write_html

        write_html(scoring.score(second, **options), html, result)
    print(printable(summarise_comparison(result)))
    if fail_on_regression:
        _exit_by(result.gate)


@commands.command()
@with_flags
def paper(
    runs: Annotated[list[Path], typer.Argument(help="One prediction file for each run.")],
    out: Annotated[Path, typer.Option(help="The folder for the table and figures.")],
    name: Annotated[
        list[str] | None, typer.Option(help="What to call a run. One for each.")
    ] = None,
    step: Annotated[
        list[float] | None, typer.Option(help="A checkpoint's training step. One for each run.")
    ] = None,
    metric: Annotated[
        str | None, typer.Option(help="The metric to plot by domain and across runs.")
    ] = None,
    **options: Unpack[ScoreOptions],
) -> None:
    """Write a table (CSV, Markdown, LaTeX) and figures (SVG, PDF, PNG) of any number of runs."""
    from leaderboard.paper.writing import paper as write

    for path in write(runs, out, names=name or (), steps=step or (), metric=metric, **options):
        print(printable(str(path)))


@commands.command()
@with_flags
def card(
    run: Annotated[Path, typer.Argument(help="The prediction file.")],
    out: Annotated[
        Path | None, typer.Option(help="The Markdown file. An existing card keeps its content.")
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="By default, the model that the file names.")
    ] = None,
    pull_request: Annotated[
        str | None, typer.Option(help="Propose the change to this model repo's card.")
    ] = None,
    **options: Unpack[ScoreOptions],
) -> None:
    """Write a model card's section on a run, with its model-index. By default, print it."""
    from leaderboard.model_card import card as write

    made = write(run, out, name=name, pull_request=pull_request, **options)
    if out:
        print(printable(f"Wrote {out}."))
    elif not pull_request:
        print(printable(made.content), end="")
