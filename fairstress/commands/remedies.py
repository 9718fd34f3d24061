"""`fairstress fit` and `probe`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from dataset_builder.errors import printable
from fairstress.commands.options import Device, JsonOut, Precision, Revision

commands = typer.Typer()

Decoder = Annotated[str, typer.Argument(help="A decoder: a Hub model, a folder or a LoRA adapter.")]
Limit = Annotated[
    int | None, typer.Option(min=1, help="At most this many training items; 4,000 by default.")
]
Dataset = Annotated[
    str | None, typer.Option(help="A Hub repo or a built folder. By default, our edition.")
]
Version = Annotated[str | None, typer.Option(help="Such as 1.0.0. By default the latest.")]
Config = Annotated[str | None, typer.Option(help="lite (the default), mini, core, full or hard.")]
_SHARED = ("limit", "dataset", "dataset_version", "config", "revision", "precision", "device")


def _shared(context: typer.Context) -> dict[str, Any]:
    return {name: context.params[name] for name in _SHARED}


@commands.command()
def fit(
    context: typer.Context,
    model: Decoder,
    method: Annotated[str, typer.Option(help="leace, inlp, caa, cast or loreft.")],
    out: Annotated[Path, typer.Option(help="The folder for the edit.")],
    limit: Limit = None,
    dataset: Dataset = None,
    dataset_version: Version = None,
    config: Config = None,
    revision: Revision = None,
    precision: Precision = None,
    device: Device = None,
) -> None:
    """Learn an edit of a model's activations, for run --mitigation."""
    from evaluation.remedies import fitting

    print(printable(str(fitting.fit(model, out, method=method, **_shared(context)))))


@commands.command()
def probe(
    context: typer.Context,
    model: Decoder,
    html: Annotated[
        Path, typer.Option("--html", "--out", help="Write the plot to this page.")
    ] = Path("probe.html"),
    json_out: JsonOut = None,
    limit: Limit = None,
    dataset: Dataset = None,
    dataset_version: Version = None,
    config: Config = None,
    revision: Revision = None,
    precision: Precision = None,
    device: Device = None,
) -> None:
    """Plot, by layer, how well a linear probe reads which side a model will favour."""
    from evaluation.reports.outputs import check_outputs
    from fairstress import notebook

    check_outputs([html, json_out], [dataset])
    result = notebook.probe(model, **_shared(context))
    result.write_html(html)
    if json_out:
        result.write_json(json_out)
    print(printable(f"{result}\nThe plot is in {html}."))
