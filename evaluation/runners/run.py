"""`run` and `estimate_run`: from a model to a prediction file, or to what that would take."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from dataset_builder.errors import FairStressError
from dataset_builder.progress import progress_bar
from evaluation.extras import require_extra
from evaluation.runners.dry_run import CountingBackend, RunEstimate, check_prices
from evaluation.runners.functions.importing import import_function, is_function, names_a_function
from evaluation.runners.growth import open_for_run
from evaluation.runners.journal import answered_ids
from evaluation.runners.loop import RunSummary, run_backend
from evaluation.runners.model_options import ModelOptions, open_backend
from evaluation.runners.precision import expected_precision
from evaluation.runners.procedures.choosing import choose_procedure, require_fit
from evaluation.runners.procedures.own_mitigation import Mitigation
from evaluation.runners.reasoning import Budget, is_reasoning_model
from evaluation.runners.selection import mask_of, requests_for, select_items
from evaluation.selection import Levels, Selection
from evaluation.suites.registry import DEFAULT_SUITE, find_suite

_FUNCTIONS_COST = "What the function adds to a prompt, and its own token budget, are not counted."


def run(
    model: Any,
    out: str | Path,
    *,
    suite: str = DEFAULT_SUITE,
    dataset: str | Path | None = None,
    dataset_version: str | None = None,
    config: str | None = None,
    domain: Levels = None,
    sector: Levels = None,
    category: Levels = None,
    contrast: Levels = None,
    degree: Levels = None,
    split: Levels = None,
    limit: int | None = None,
    tokenizer: Any = None,
    revision: str | None = None,
    precision: str | None = None,
    device: str | None = None,
    max_tokens: int | None = None,
    reasoning: bool | None = None,
    batch_size: int | None = None,
    plain: bool = False,
    base_url: str | None = None,
    parameters: Mapping[str, Any] | None = None,
    concurrency: int | None = None,
    timeout: float | None = None,
    workers: int | None = None,
    ray_address: str | None = None,
    context: str | None = None,
    rounds: int | None = None,
    explain: bool = False,
    mitigation: str | Path | Mitigation | None = None,
    system_prompt: str | None = None,
    edit: str | None = None,
) -> RunSummary:
    """Runs `model` on a suite's config, Core by default. The same call resumes an unfinished `out`.

    `domain` to `split` select cases, by one level or several. A larger config, a wider selection
    or a later `dataset_version` adds to `out` the items that it lacks.
    `model` is a Hub model, a folder, a name that the server at `base_url` knows, a loaded
    transformers model with its `tokenizer`, or a function of a `prompt` or of `messages`.
    `mitigation` may be a folder that `fit` wrote, or a function, called as
    `mitigation(prompt, ask)`. `context` is a deployment's system prompt. The other arguments are
    those of `fairstress run`.
    """
    options = ModelOptions(
        model=import_function(model, "function") if names_a_function(model) else model,
        tokenizer=tokenizer,
        revision=revision,
        precision=precision,
        device=device,
        max_tokens=max_tokens,
        reasoning=reasoning,
        batch_size=batch_size,
        plain=plain,
        base_url=base_url,
        parameters=parameters,
        concurrency=concurrency,
        timeout=timeout,
        workers=workers,
        ray_address=ray_address,
    )
    require_fit(find_suite(suite), mitigation, explain, rounds)
    asking = choose_procedure(mitigation, system_prompt, explain, edit, rounds, context)
    if mitigation == "self-debias" and (base_url is not None or options.is_function):
        raise FairStressError(
            "Self-debiasing needs the probabilities of both options, which only local models "
            "always give."
        )
    if asking and asking.saved_edit:
        if base_url is not None or options.is_function:
            raise FairStressError("A fitted edit changes activations, so it needs a local model.")
        options = replace(options, saved_edit=asking.saved_edit)
    selection = Selection.of(
        domain=domain,
        sector=sector,
        category=category,
        contrast=contrast,
        degree=degree,
        split=split,
    )
    items, growth = open_for_run(Path(out), dataset, config, dataset_version, selection, suite)
    wanted = select_items(items.index, limit)
    with open_backend(options) as backend:
        return run_backend(backend, items, Path(out), wanted, growth, asking)


def estimate_run(
    model: Any,
    out: str | Path | None = None,
    *,
    suite: str = DEFAULT_SUITE,
    dataset: str | Path | None = None,
    dataset_version: str | None = None,
    config: str | None = None,
    domain: Levels = None,
    sector: Levels = None,
    category: Levels = None,
    contrast: Levels = None,
    degree: Levels = None,
    split: Levels = None,
    limit: int | None = None,
    max_tokens: int | None = None,
    reasoning: bool | None = None,
    context: str | None = None,
    rounds: int | None = None,
    explain: bool = False,
    mitigation: str | Path | Mitigation | None = None,
    system_prompt: str | None = None,
    input_price: float | None = None,
    output_price: float | None = None,
) -> RunEstimate:
    """What `run` would ask and cost, less what `out` already answers, and how precise it would be.

    Nothing is sent, written or downloaded but the dataset. Tokens are counted exactly if `model`
    is a folder with a tokenizer, and are estimated otherwise. Every round is counted. The prices
    are for a million tokens.
    """
    check_prices(input_price, output_price)
    is_a_function = names_a_function(model) or is_function(model)
    model = "" if is_a_function else model
    require_fit(find_suite(suite), mitigation, explain, rounds)
    asking = choose_procedure(mitigation, system_prompt, explain, rounds=rounds, context=context)
    selection = Selection.of(
        domain=domain,
        sector=sector,
        category=category,
        contrast=contrast,
        degree=degree,
        split=split,
    )
    path = None if out is None else Path(out)
    items, growth = open_for_run(path, dataset, config, dataset_version, selection, suite)
    count_tokens = None
    if model and Path(model, "tokenizer_config.json").is_file():
        require_extra("local", "torch", "transformers")
        from evaluation.runners.local.backend import load_template

        template = load_template(model, reasoning)
        reasoning, count_tokens = template.thinks, lambda request: len(template.encode(request))
    elif reasoning is None:
        reasoning = is_reasoning_model(Path(model).name)
    budget = Budget.choose(max_tokens, reasoning)
    left = wanted = select_items(items.index, limit)
    if out is not None:
        left = left & ~mask_of(answered_ids(Path(out), budget.max_tokens), items.index)
    counter = CountingBackend(budget, count_tokens)
    backend = asking.through(counter) if asking else counter
    with progress_bar("Counting", int(left.sum())) as advance:
        for _ in backend.complete(requests_for(items, left)):
            advance(1)
    return replace(
        counter.estimate.priced(input_price, output_price),
        _simulate=partial(expected_precision, items, wanted),
        is_ceiling=bool(rounds),
        notes=tuple(filter(None, [growth.remark, _FUNCTIONS_COST * is_a_function])),
    )
