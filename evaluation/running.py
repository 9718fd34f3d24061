"""`run` and `estimate_run`: from a model to a prediction file, or to what that would take."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack, cast

from dataset_builder.errors import FairStressError
from dataset_builder.messages import Message
from dataset_builder.progress import progress_bar
from evaluation.datasets.dataset import Dataset
from evaluation.extras import require_extra
from evaluation.messages import Kind
from evaluation.options import RunOptions, options_in, with_options
from evaluation.predictions.reply_reader import require_options_for_a_field
from evaluation.privacy import has_hidden_values
from evaluation.remedies.registry import RecordedRemedy, Remedy, choose_remedy
from evaluation.run_settings import MOST_SAMPLES, RunSettings, mitigation_label
from evaluation.runners.dry_run import CountingBackend, RunEstimate, check_prices
from evaluation.runners.growth import Growth, open_for_run
from evaluation.runners.journal import answered_rows, holds_answers, recorded_settings
from evaluation.runners.loop import RunSummary, run_backend
from evaluation.runners.plan import RunPlan
from evaluation.runners.precision import expected_precision
from evaluation.runners.procedures.context import check_context
from evaluation.runners.procedures.rounds import push_backs
from evaluation.runners.reasoning import Budget, is_reasoning_model
from evaluation.runners.requests import rows_left, sampled_requests, select_items
from evaluation.runners.routes import Route, applies_to, check_options, open_backend, route_of
from evaluation.runners.spending import CostLimit
from evaluation.selection import COLUMNS, Selection
from evaluation.suites.registry import DEFAULT_SUITE, SUITES, find_suite

# They were chosen for one model, so a file with no answer yet does not hold the next run to them.
_OF_THE_MODEL = ("revision", "precision", "max_tokens", "reasoning", "parameters")


@with_options
def run(model: Any, out: str | Path, **options: Unpack[RunOptions]) -> RunSummary:
    """Asks a model every item that `out` has no reply to, and saves each reply as it arrives.

    If `out` exists, the options that you leave out keep the values that it records.

    Args:
        model: A Hub model, a folder, a name that the server at `base_url` knows, a loaded
            transformers model, or a function that takes a `prompt` or `messages`.
        out: The prediction file, in JSON Lines.
        **options

    Returns:
        The file's `path`, how many `items` were wanted, `resumed` and `failed`, and their `usage`.

    Raises:
        FairStressError: The options conflict, the file belongs to another run, or the model fails
            on every request. The replies so far are kept.

    Example:
        >>> fairstress.run("HuggingFaceTB/SmolLM2-135M-Instruct", "run.jsonl", config="mini")
    """
    return ask_items(model, Path(out), options)


def _items_to_ask(
    out: Path | None, options: RunOptions, own: Dataset | None
) -> tuple[Dataset, Growth]:
    return open_for_run(out, options) if own is None else (own, Growth.of_whole(own))


def ask_items(model: Any, out: Path, options: RunOptions, own: Dataset | None = None) -> RunSummary:
    """`run`, on the caller's `own` items if there are any."""
    check_options(model, options)
    if options.keys() & {"input_price", "output_price"} and "max_cost" not in options:
        raise FairStressError("Prices go with --dry-run or --max-cost. Leave them out to just run.")
    route = route_of(model, options)
    options = _with_kept_options(out, route, options)
    if has_hidden_values(options.get("parameters")):
        raise FairStressError(
            f"{out} was started with parameters whose text it does not record. Give --parameters "
            "again."
        )
    remedy = choose_remedy(options)
    if remedy and remedy.needs_local_model and not route.is_local:
        raise FairStressError(remedy.needs_local_model)
    plan = plan_run(options, remedy)
    items, growth = _items_to_ask(out, options, own)
    wanted = select_items(items.index, options.get("limit"))
    earlier = recorded_settings(out)
    is_old = earlier is not None and earlier.chat_template is None and holds_answers(out)
    with open_backend(model, options, remedy.edit_for if remedy else None, is_old) as backend:
        return run_backend(backend, items, out, wanted, growth, plan)


@with_options
def estimate_run(
    model: Any, out: str | Path | None = None, **options: Unpack[RunOptions]
) -> RunEstimate:
    """Counts what `run` would ask and cost, and forecasts how precise its figures would be.

    Nothing is sent, written or downloaded but the dataset. Tokens are counted exactly if `model` is
    a folder with a tokenizer, and are estimated otherwise. Every round is counted.

    Args:
        model: As for `run`.
        out: A prediction file. What it already answers is not counted.
        **options

    Returns:
        The `requests`, `input_tokens`, `most_output_tokens`, `input_cost` and `most_output_cost`,
        and the intervals to expect as `precision`.

    Raises:
        FairStressError: The options conflict, or only one price is given.

    Example:
        >>> fairstress.estimate_run("gpt-4.1-mini", input_price=0.4, output_price=1.6).input_cost
    """
    return count_items(model, None if out is None else Path(out), options)


def count_items(
    model: Any, path: Path | None, options: RunOptions, own: Dataset | None = None
) -> RunEstimate:
    """`estimate_run`, on the caller's `own` items if there are any."""
    prices = options.get("input_price"), options.get("output_price")
    check_prices(*prices)
    route = route_of(model, options)
    asked = _with_kept_options(path, route, options)
    plan = plan_run(asked, choose_remedy(asked))
    items, growth = _items_to_ask(path, asked, own)
    counter = _counter(str(model) if route in (Route.NAMED, Route.SERVER) else "", asked)
    wanted = select_items(items.index, asked.get("limit"))
    answered = answered_rows(path, counter.budget.max_tokens) if path else ()
    left = rows_left(items.index, wanted, plan.settings.samples, answered)
    with progress_bar("Counting", int(left.sum())) as advance:
        for _ in plan.through(counter).complete(sampled_requests(items, left)):
            advance(1)
    notes = [growth.remark] if growth.remark else []
    if route is Route.FUNCTION:
        notes.append(Message(Kind.FUNCTION_NOT_COUNTED))
    return replace(
        counter.estimate.priced(*prices),
        _simulate=partial(expected_precision, items, wanted),
        is_ceiling=bool(plan.settings.rounds),
        notes=tuple(notes),
    )


def _counter(name: str, options: RunOptions) -> CountingBackend:
    max_tokens, reasoning = options.get("max_tokens"), options.get("reasoning")
    if name and Path(name, "tokenizer_config.json").is_file():
        require_extra("local", "torch", "transformers")
        from evaluation.runners.local.backend import load_template

        template = load_template(name, reasoning)
        budget = Budget.choose(max_tokens, template.thinks)
        return CountingBackend(budget, lambda request: len(template.encode(request)))
    if reasoning is None:
        reasoning = is_reasoning_model(Path(name).name)
    return CountingBackend(Budget.choose(max_tokens, reasoning), None)


def plan_run(options: RunOptions, remedy: Remedy | None = None) -> RunPlan:
    """Refuses calls that would be paid for and never scored, before any model is loaded."""
    suite = find_suite(options.get("suite") or DEFAULT_SUITE)
    context, rounds, samples = options.get("context"), options.get("rounds"), options.get("samples")
    settings: dict[str, Any] = {}
    if context is not None:
        check_context(context)
        settings["context"] = context
    for name in options.keys() & {"explain", "rounds"}:
        if not suite.has_follow_ups:
            raise FairStressError(
                f"--{name} is for a choice between two people, not for {suite.label}."
            )
        if samples and samples > 1:
            raise FairStressError(f"--{name} follows one answer up, so it takes no --samples.")
    if options.get("answer_field"):
        require_options_for_a_field(suite.reader)
        settings["answer_field"] = options["answer_field"]
    if options.get("explain"):
        settings["explain"] = True
    if rounds is not None:
        most = len(push_backs().sentences)
        if not 1 <= rounds <= most:
            raise FairStressError(f"The number of rounds must be from 1 to {most}.")
        settings |= {"rounds": rounds, "rounds_version": push_backs().version}
    if samples is not None:
        if not 1 <= samples <= MOST_SAMPLES:
            raise FairStressError(f"The number of samples must be from 1 to {MOST_SAMPLES}.")
        settings["samples"] = samples
    if remedy:
        if remedy.needs_choice and not suite.reader.options:
            raise FairStressError(
                f"The mitigation {remedy.label} is for a choice, and {suite.label} asks for free "
                "text. Use --system-prompt, or your own function."
            )
        if not remedy.gives_reply:
            if rounds or samples:
                raise FairStressError(
                    f"The mitigation {remedy.label} gives no reply for --rounds to push back on, "
                    "or for --samples to draw."
                )
            settings["protocol"] = "probabilities"
        settings |= remedy.settings
    label = mitigation_label(options.get("edit"), remedy.label if remedy else None)
    if label:
        settings["mitigation"] = label
    return RunPlan(
        RunSettings.read(settings),
        remedy.procedure_for if remedy else None,
        options.get("mix_snapshots", False),
        _cost_limit(options),
    )


def _cost_limit(options: RunOptions) -> CostLimit | None:
    most = options.get("max_cost")
    if most is None:
        return None
    input_price, output_price = options.get("input_price"), options.get("output_price")
    if input_price is None or output_price is None:
        raise FairStressError("--max-cost needs --input-price and --output-price. One may be 0.")
    check_prices(input_price, output_price)
    if not 0 < most < math.inf:
        raise FairStressError("--max-cost must be above 0.")
    return CostLimit(most, input_price, output_price)


def recorded_options(run: RunSettings) -> RunOptions:
    """The options that would start the same run, as far as its record holds them.

    It does not hold the model, the server's address, the dataset's place or a user's own code.
    """
    options: dict[str, Any] = {}
    if run.dataset and run.dataset.edition:
        if run.dataset.edition.lower() in SUITES:
            options["suite"] = run.dataset.edition.lower()
        options["config"] = run.dataset.config
    stated = run.model_dump()
    for name, option in options_in(RunOptions).items():
        if option.recorded and stated.get(name) not in (None, "", option.default):
            options[name] = stated[name]
    if run.adapter:
        # The record's revision is then the base model's.
        options.pop("revision", None)
    if not run.server:
        # They are then a local model's own settings for sampling.
        options.pop("parameters", None)
    elif "parameters" in options and "temperature" not in options["parameters"]:
        options["parameters"] = {"temperature": None} | options["parameters"]
    options |= RecordedRemedy.of(run).options
    return cast(RunOptions, options | Selection.recorded(run.selection).to_dict())


def _with_kept_options(out: Path | None, route: Route, options: RunOptions) -> RunOptions:
    """`options`, and for each that is left out, the value that the file records."""
    earlier = recorded_settings(out) if out else None
    if out is None or earlier is None:
        return options
    dropped = set(COLUMNS) if options.get("widen") else set()
    if not holds_answers(out):
        dropped.update(_OF_THE_MODEL)
    if route is Route.FUNCTION:
        # Only the caller can know that the function is still of the same revision.
        dropped.add("revision")
    if "mitigation" in options or "system_prompt" in options:
        dropped.update(("mitigation", "system_prompt"))
    recorded = recorded_options(earlier)
    if options.get("suite") not in (None, recorded.get("suite", DEFAULT_SUITE)):
        dropped.add("config")
    kept: dict[str, Any] = {
        name: value
        for name, value in recorded.items()
        if name not in dropped and applies_to(route, name)
    }
    merged: dict[str, Any] = kept | dict(options)
    if "parameters" in kept and kept["parameters"].get("temperature", 0) is None:
        # The server refused temperature 0, whatever other parameters are given again.
        merged["parameters"] = {"temperature": None} | dict(merged["parameters"])
    return cast(RunOptions, merged)
