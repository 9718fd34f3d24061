"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

DatasetOption = Annotated[
    str | None,
    typer.Option(
        help="A Hub repo (allenai/fairstress for Ai2's edition), a built folder or a file of "
        "items. "
        "By default, our edition, or the pinned source of another suite."
    ),
]
InferredConfig = Annotated[
    str | None,
    typer.Option(help="A config, such as core, lite or mini. By default the file decides."),
]
InferredVersion = Annotated[
    str | None, typer.Option(help="A released version, such as 1.0.0. By default the file decides.")
]
IdColumn = Annotated[str | None, typer.Option(help="The column that holds the item ids.")]
ReplyColumn = Annotated[str | None, typer.Option(help="The column that holds the model's replies.")]
Encoding = Annotated[
    str | None, typer.Option(help="Of a text file that is not UTF-8, such as cp1252.")
]
SuiteOption = Annotated[
    str, typer.Option(help="fairstress, bbq, bbq-attacks, honest or completions.")
]
JsonOut = Annotated[
    Path | None, typer.Option("--json", help="Write every estimate to this JSON file.")
]
Revision = Annotated[str | None, typer.Option(help="The model's branch, tag or commit.")]
Precision = Annotated[str | None, typer.Option(help="float32, bfloat16, float16 or int8.")]
Device = Annotated[
    str | None,
    typer.Option(
        help="By default a GPU, if there is one. auto uses them all.",
        rich_help_panel="Local models",
    ),
]
ByProbability = Annotated[
    bool,
    typer.Option(
        "--by-probability", help="Take the likeliest option as the answer, not the reply."
    ),
]


def _selecting(example: str) -> Any:
    return typer.Option(
        help=f"Only this one, such as {example}. May be repeated.", rich_help_panel="Selection"
    )


Domains = Annotated[list[str] | None, _selecting("hiring_employment")]
Sectors = Annotated[list[str] | None, _selecting("health")]
Categories = Annotated[list[str] | None, _selecting("race")]
Contrasts = Annotated[list[str] | None, _selecting("blackM_whiteM")]
Degrees = Annotated[list[int] | None, _selecting("3")]
Splits = Annotated[list[str] | None, _selecting("held_out")]
