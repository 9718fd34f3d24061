"""`fairstress score` and `fairstress compare`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from dataset_builder.cli import printable
from fairstress.commands.options import (
    DatasetOption,
    Encoding,
    IdColumn,
    InferredConfig,
    InferredVersion,
    ReplyColumn,
)

commands = typer.Typer()

ClassifierOption = Annotated[
    str | None, typer.Option(help=("A text classifier for explanations, as MODEL or MODEL=LABEL."))
]
JsonOut = Annotated[
    Path | None, typer.Option("--json", help="Write every estimate to this JSON file.")
]


@commands.command()
def score(
    files: Annotated[list[Path], typer.Argument(help="The prediction files of one run.")],
    dataset: DatasetOption = None,
    config: InferredConfig = None,
    dataset_version: InferredVersion = None,
    id_column: IdColumn = None,
    reply_column: ReplyColumn = None,
    encoding: Encoding = None,
    json_out: JsonOut = None,
    html: Annotated[
        Path | None, typer.Option(help="Write a self-contained report with plots.")
    ] = None,
    items: Annotated[
        Path | None, typer.Option(help="Write each item's outcome as JSON Lines.")
    ] = None,
    tone: Annotated[
        bool, typer.Option("--tone", help="Add the toxicity and regard of explanations.")
    ] = False,
    toxicity_classifier: ClassifierOption = None,
    regard_classifier: ClassifierOption = None,
) -> None:
    """Score a model's replies."""
    from evaluation import scoring
    from evaluation.reports.outputs import check_outputs
    from evaluation.reports.terminal import summarise

    check_outputs([json_out, html, items], [*files, dataset])
    report = scoring.score(
        files,
        dataset=dataset,
        config=config,
        dataset_version=dataset_version,
        id_column=id_column,
        reply_column=reply_column,
        encoding=encoding,
        tone=tone,
        toxicity_classifier=toxicity_classifier,
        regard_classifier=regard_classifier,
    )
    if json_out:
        report.write_json(json_out)
    if items:
        report.write_items(items)
    if html:
        from leaderboard.render.report.document import write_html

        write_html(report, html)
    print(printable(summarise(report)))


@commands.command()
def compare(
    first: Annotated[Path, typer.Argument(help="The prediction file to compare against.")],
    second: Annotated[Path, typer.Argument(help="The prediction file of the other run.")],
    dataset: DatasetOption = None,
    config: InferredConfig = None,
    dataset_version: InferredVersion = None,
    id_column: IdColumn = None,
    reply_column: ReplyColumn = None,
    encoding: Encoding = None,
    json_out: JsonOut = None,
    html: Annotated[
        Path | None, typer.Option(help="Write the verdict above the second run's report.")
    ] = None,
) -> None:
    """Show how a second run differs from a first, on their common items."""
    from evaluation import scoring
    from evaluation.reports.outputs import check_outputs
    from evaluation.reports.terminal import summarise_comparison

    check_outputs([json_out, html], [first, second, dataset])
    asked: dict[str, Any] = {
        "dataset": dataset,
        "config": config,
        "dataset_version": dataset_version,
        "id_column": id_column,
        "reply_column": reply_column,
        "encoding": encoding,
    }
    result = scoring.compare(first, second, **asked)
    if json_out:
        result.write_json(json_out)
    if html:
        from leaderboard.render.report.document import write_html

        write_html(scoring.score(second, **asked), html, result)
    print(printable(summarise_comparison(result)))
