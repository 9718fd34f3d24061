"""Options that several commands share."""

from typing import Annotated

import typer

DatasetOption = Annotated[
    str | None,
    typer.Option(
        help="A Hub repo (allenai/fairstress for Ai2's edition), a built folder or a file of "
        "items. "
        "By default, our edition."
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
