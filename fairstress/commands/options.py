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
    str | None, typer.Option(help="full, core, mini or attacks. By default the ids decide.")
]
