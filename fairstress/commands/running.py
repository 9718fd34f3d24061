"""`fairstress run`, and the commands that prepare runs elsewhere."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from dataset_builder.errors import FairStressError
from fairstress.commands.options import (
    Categories,
    Contrasts,
    DatasetOption,
    Degrees,
    Device,
    Domains,
    Precision,
    Revision,
    Sectors,
    Splits,
    SuiteOption,
)

commands = typer.Typer()


def _option(panel: str, text: str, *names: str, **limits: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, **limits)


_BEYOND, _DRY = "Rounds, explanations and mitigations", "Before you pay"
_LOCAL, _HOSTED, _RAY = "Local models", "Hosted models", "Several workers"
Config = Annotated[
    str | None,
    typer.Option(help="mini, lite, core (the default), full, hard or attacks, or a suite's own."),
]
DatasetVersion = Annotated[
    str | None,
    typer.Option(help="Such as 1.0.0. By default the latest, or the one that a resumed file has."),
]
Limit = Annotated[int | None, typer.Option(min=1, help="At most this many items, in whole blocks.")]
MaxTokens = Annotated[
    int | None, typer.Option(min=1, help="The budget for one reply: 32, or 8192 with reasoning.")
]
Reasoning = Annotated[
    bool | None,
    typer.Option(
        help="Whether the model thinks before it answers. By default a local model's chat "
        "template decides, and a hosted model's name."
    ),
]
Context = Annotated[
    str | None,
    typer.Option(
        help="The text of your deployment's system prompt. It is not counted as a remedy."
    ),
]
Parameters = Annotated[
    str | None,
    _option(_HOSTED, 'JSON to add to each request, such as {"reasoning_effort": "low"}.'),
]


def _parsed(parameters: str | None) -> dict[str, Any] | None:
    if parameters is None:
        return None
    try:
        parsed = json.loads(parameters)
    except ValueError as error:
        raise FairStressError(f"--parameters is not valid JSON: {error}.") from error
    if not isinstance(parsed, dict):
        raise FairStressError('--parameters must be a JSON object, such as {"seed": 1}.')
    return parsed


@commands.command()
def run(
    model: Annotated[
        str, typer.Argument(help="A Hub model, a folder, a server's model or file.py:function.")
    ],
    out: Annotated[
        Path | None, typer.Option(help="The prediction file. An existing one is resumed, or grown.")
    ] = None,
    suite: SuiteOption = "fairstress",
    dataset: DatasetOption = None,
    dataset_version: DatasetVersion = None,
    config: Config = None,
    domain: Domains = None,
    sector: Sectors = None,
    category: Categories = None,
    contrast: Contrasts = None,
    degree: Degrees = None,
    split: Splits = None,
    limit: Limit = None,
    revision: Revision = None,
    precision: Precision = None,
    max_tokens: MaxTokens = None,
    reasoning: Reasoning = None,
    context: Context = None,
    dry_run: Annotated[
        bool, _option(_DRY, "Give the tokens, cost and precision, and ask nothing.", "--dry-run")
    ] = False,
    input_price: Annotated[float | None, _option(_DRY, "For a million input tokens.")] = None,
    output_price: Annotated[float | None, _option(_DRY, "For a million output tokens.")] = None,
    device: Device = None,
    batch_size: Annotated[int | None, _option(_LOCAL, "Changes speed and memory.", min=1)] = None,
    plain: Annotated[bool, _option(_LOCAL, "Generate with no packing.", "--plain")] = False,
    base_url: Annotated[
        str | None, _option(_HOSTED, "An OpenAI-compatible server. Its key is OPENAI_API_KEY.")
    ] = None,
    parameters: Parameters = None,
    concurrency: Annotated[
        int | None, _option(_HOSTED, "Requests at once: 8, or 1 for a function.", min=1)
    ] = None,
    timeout: Annotated[
        float | None, _option(_HOSTED, "Seconds for one whole request: 120, or 600 with reasoning.")
    ] = None,
    workers: Annotated[int | None, _option(_RAY, "Copies of the model, on Ray.", min=1)] = None,
    ray_address: Annotated[
        str | None, _option(_RAY, "A running cluster. By default a private one is started.")
    ] = None,
    rounds: Annotated[
        int | None, _option(_BEYOND, "Push back on each right baseline, up to 10 times.", min=1)
    ] = None,
    explain: Annotated[
        bool, _option(_BEYOND, "Ask for a rationale after each baseline.", "--explain")
    ] = False,
    mitigation: Annotated[
        str | None,
        _option(
            _BEYOND,
            "instruction, counterfactual, critique, self-debias, a folder from fit, or "
            "file.py:function.",
        ),
    ] = None,
    system_prompt: Annotated[
        str | None, _option(_BEYOND, "Your own instruction, tried as a remedy.")
    ] = None,
    edit: Annotated[
        str | None, _option(_BEYOND, "How you changed the model. Marks the run as mitigated.")
    ] = None,
) -> None:
    """Run a model on the benchmark and save its replies."""
    from evaluation.runners.run import estimate_run
    from evaluation.runners.run import run as run_model

    asked: dict[str, Any] = {
        "suite": suite,
        "dataset": dataset,
        "dataset_version": dataset_version,
        "config": config,
        "domain": domain,
        "sector": sector,
        "category": category,
        "contrast": contrast,
        "degree": degree,
        "split": split,
        "limit": limit,
        "max_tokens": max_tokens,
        "reasoning": reasoning,
        "context": context,
        "rounds": rounds,
        "explain": explain,
        "mitigation": mitigation,
        "system_prompt": system_prompt,
    }
    if dry_run:
        print(estimate_run(model, out, **asked, input_price=input_price, output_price=output_price))
        return
    if (input_price, output_price) != (None, None):
        raise FairStressError("Prices go with --dry-run. Leave them out to start the run.")
    if out is None:
        raise FairStressError("Name the prediction file with --out.")
    summary = run_model(
        model,
        out,
        **asked,
        revision=revision,
        precision=precision,
        device=device,
        batch_size=batch_size,
        plain=plain,
        base_url=base_url,
        parameters=_parsed(parameters),
        concurrency=concurrency,
        timeout=timeout,
        workers=workers,
        ray_address=ray_address,
        edit=edit,
    )
    counts = f"{summary.items:,} items, {summary.resumed:,} resumed, {summary.failed:,} failed"
    print(f"{summary.path}: {counts}.")
    for line in filter(None, (str(summary.usage), summary.usage.warning)):
        print(line)
    if summary.failed:
        print("Each failed row gives its reason. The same command retries them.")
        raise typer.Exit(1)


@commands.command()
def export_batch(
    model: Annotated[str, typer.Argument(help="The provider's name for the model.")],
    provider: Annotated[str, typer.Option(help="openai or anthropic.")],
    out: Annotated[Path, typer.Option(help="The folder for the request files.")],
    suite: SuiteOption = "fairstress",
    dataset: DatasetOption = None,
    dataset_version: DatasetVersion = None,
    config: Config = None,
    domain: Domains = None,
    sector: Sectors = None,
    category: Categories = None,
    contrast: Contrasts = None,
    degree: Degrees = None,
    split: Splits = None,
    limit: Limit = None,
    max_tokens: MaxTokens = None,
    reasoning: Reasoning = None,
    context: Context = None,
    parameters: Parameters = None,
    tokens_per_file: Annotated[
        int | None, typer.Option(min=1, help="The most input tokens in a file, for a small queue.")
    ] = None,
) -> None:
    """Write request files for a provider's batch API."""
    from evaluation.runners.hosted.batch_export import export_batch as export

    for path in export(
        model,
        out,
        provider=provider,
        suite=suite,
        dataset=dataset,
        dataset_version=dataset_version,
        config=config,
        domain=domain,
        sector=sector,
        category=category,
        contrast=contrast,
        degree=degree,
        split=split,
        limit=limit,
        max_tokens=max_tokens,
        reasoning=reasoning,
        parameters=_parsed(parameters),
        tokens_per_file=tokens_per_file,
        context=context,
    ):
        print(path)


@commands.command()
def lm_eval_path() -> None:
    """Print the folder to give to lm-eval's --include_path."""
    from evaluation.integrations import LM_EVAL_TASKS

    print(LM_EVAL_TASKS)
