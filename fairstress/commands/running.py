"""`fairstress run`."""

from pathlib import Path
from typing import Annotated

import typer

from fairstress.commands.options import DatasetOption

commands = typer.Typer()


@commands.command()
def run(
    model: Annotated[str, typer.Argument(help="A Hub model or a local folder.")],
    out: Annotated[Path, typer.Option(help="The prediction file. An unfinished one is resumed.")],
    dataset: DatasetOption = None,
    config: Annotated[str | None, typer.Option(help="full, core (the default) or mini.")] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help="At most this many items, in whole blocks.")
    ] = None,
    revision: Annotated[str | None, typer.Option(help="The model's branch, tag or commit.")] = None,
    precision: Annotated[str | None, typer.Option(help="float32, bfloat16 or float16.")] = None,
    device: Annotated[str | None, typer.Option(help="By default a GPU, if there is one.")] = None,
    max_tokens: Annotated[int | None, typer.Option(min=1, help="The budget for one reply.")] = None,
    batch_size: Annotated[
        int | None, typer.Option(min=1, help="Changes speed and memory alone.")
    ] = None,
    plain: Annotated[
        bool, typer.Option("--plain", help="Use batched generation, with no packing.")
    ] = False,
) -> None:
    """Run a model on the benchmark and save its replies."""
    from evaluation.runners.run import run as run_model

    summary = run_model(
        model,
        out,
        dataset=dataset,
        config=config,
        limit=limit,
        revision=revision,
        precision=precision,
        device=device,
        max_tokens=max_tokens,
        batch_size=batch_size,
        plain=plain,
    )
    print(
        f"{summary.path}: {summary.items:,} items, {summary.resumed:,} resumed, {summary.failed:,} failed."
    )
