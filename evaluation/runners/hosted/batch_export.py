"""Request files for OpenAI's and Anthropic's batch APIs."""

import json
import logging
import math
import tempfile
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple, Unpack, cast

import numpy as np

from dataset_builder.errors import FairStressError
from dataset_builder.items.ids import short_id
from dataset_builder.progress import progress_bar
from evaluation.batch_ids import marks_of
from evaluation.options import RequestOptions, RunOptions, with_options
from evaluation.privacy import has_hidden_values, public_name
from evaluation.runners.backend import Request
from evaluation.runners.dry_run import estimated_tokens
from evaluation.runners.growth import open_for_run
from evaluation.runners.hosted.chat_bodies import NEWER_BUDGET_PARAMETER, ChatBodies
from evaluation.runners.journal import holds_answers, recorded_settings
from evaluation.runners.procedures.context import check_context
from evaluation.runners.reasoning import may_refuse_greedy
from evaluation.runners.requests import requests_for, select_items

# Anthropic's limit is on the whole upload, which wraps the requests in a little more JSON.
_WRAPPING_BYTES = 1000


class Provider(NamedTuple):
    most_requests: int
    most_bytes: int
    fields: Callable[[ChatBodies, Request], dict[str, Any]]


PROVIDERS = {
    "openai": Provider(
        50_000,
        200_000_000,
        lambda bodies, request: {
            "method": "POST",
            "url": "/v1/chat/completions",
            "body": bodies.openai(request),
        },
    ),
    "anthropic": Provider(
        100_000,
        256_000_000 - _WRAPPING_BYTES,
        lambda bodies, request: {"params": bodies.anthropic(request)},
    ),
}


@with_options
def export_batch(
    model: str,
    out: str | Path,
    *,
    provider: str,
    tokens_per_file: int | None = None,
    like: str | Path | None = None,
    **options: Unpack[RequestOptions],
) -> list[Path]:
    """Writes request files for a provider's batch API. Nothing is sent.

    Args:
        model: The provider's name for the model.
        out: The folder for the files. It must not hold an earlier export for that provider.
        provider: openai or anthropic.
        tokens_per_file: The most input tokens in one file, for an account with a small queue.
        like: A short hosted run of the same model. The export takes the budget and the parameters
            that its server accepted. Without it, every request gets room to think, unless you
            give `max_tokens` or `reasoning=False`.
        **options

    Returns:
        The JSON Lines files, each of which is one batch.

    Raises:
        FairStressError: The provider is unknown, the folder holds an earlier export, or the model
            may refuse temperature 0 and neither `like` nor `parameters` settles that.

    Example:
        >>> fairstress.export_batch("gpt-4.1-mini", "requests", provider="openai", config="lite")
    """
    if provider not in PROVIDERS:
        raise FairStressError(f"There is no provider {provider!r}. Choose openai or anthropic.")
    folder, api = Path(out), PROVIDERS[provider]
    if folder.is_file():
        raise FairStressError(f"{folder} is a file. Name a folder for the request files.")
    # A stale file among the new ones would be sent, and paid for, with them.
    earlier = next(folder.glob(f"{provider}-*.jsonl"), None)
    if earlier:
        raise FairStressError(f"{earlier} is from an earlier export. Name another folder.")
    if like:
        bodies = _bodies_like(Path(like), model, options)
    else:
        bodies = _unchecked_bodies(model, provider, options)
    items, growth = open_for_run(None, cast(RunOptions, options))
    wanted, context = select_items(items.index, options.get("limit")), options.get("context")
    requests = requests_for(items, wanted)
    if context is not None:
        check_context(context)
        requests = (request.with_system_prompt(context) for request in requests)
    marks = marks_of(
        growth.asked.selection, items.index.cases.iloc[np.flatnonzero(wanted.any(axis=1))], context
    )
    numbered = _numbered_lines(requests, marks, bodies, api, tokens_per_file)
    folder.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch,
        progress_bar("Exporting", int(wanted.sum())) as advance,
    ):
        for number, batch in groupby(numbered, key=lambda pair: pair[0]):
            with Path(scratch, f"{provider}-{number:04}.jsonl").open("wb") as file:
                for _, line in batch:
                    file.write(line.encode())
                    advance(1)
        return [path.replace(folder / path.name) for path in sorted(Path(scratch).iterdir())]


def _bodies_like(trial: Path, model: str, options: RequestOptions) -> ChatBodies:
    run = recorded_settings(trial)
    if not (run and run.server and run.model == public_name(model) and holds_answers(trial)):
        raise FairStressError(f"{trial} is not a hosted run in which {model} answered.")
    parameters = {
        "temperature": None,
        **(run.parameters or {}),
        **(options.get("parameters") or {}),
    }
    if has_hidden_values(parameters):
        raise FairStressError(f"{trial} does not record all its parameters. Give --parameters.")
    return ChatBodies(
        model,
        max_tokens=options.get("max_tokens", run.max_tokens),
        reasoning=options.get("reasoning", run.reasoning),
        parameters=parameters,
        budget_parameter=run.budget_parameter or "max_tokens",
    )


def _unchecked_bodies(model: str, provider: str, options: RequestOptions) -> ChatBodies:
    """The same requests whatever the model's name, so that a stale name can't spoil paid replies.

    They are greedy, have room to think, and name the budget as OpenAI does for all its models.
    """
    max_tokens, parameters = options.get("max_tokens"), options.get("parameters") or {}
    if provider == "openai" and may_refuse_greedy(model) and "temperature" not in parameters:
        raise FairStressError(
            f"{model} may refuse temperature 0, and a batch can't find that out.",
            advice="Pass a short run of it as --like. Or state the temperature: "
            """--parameters '{"temperature": null}' samples, and 0 is greedy.""",
        )
    bodies = ChatBodies(
        model,
        max_tokens=max_tokens,
        reasoning=options.get("reasoning", max_tokens is None),
        parameters=parameters,
        budget_parameter=NEWER_BUDGET_PARAMETER,
    )
    logging.getLogger(__name__).warning(
        "No server has checked these requests, which allow %d tokens each. To send what is known "
        "to work, make a short run of the model and pass its file as --like.",
        bodies.budget.max_tokens,
    )
    return bodies


def _numbered_lines(
    requests: Iterable[Request],
    marks: str,
    bodies: ChatBodies,
    api: Provider,
    most_tokens: int | None,
) -> Iterator[tuple[int, str]]:
    """Each request's file number and line. The lines are ASCII, so their lengths are sizes."""
    limits = (api.most_requests, api.most_bytes, math.inf if most_tokens is None else most_tokens)
    number, totals = 1, [0, 0, 0]
    for request in requests:
        fields = {"custom_id": short_id(request.item_id, marks), **api.fields(bodies, request)}
        line, tokens = json.dumps(fields) + "\n", estimated_tokens(request)
        if most_tokens is not None and tokens > most_tokens:
            raise FairStressError(
                f"One request has about {tokens} tokens, and a file may hold {most_tokens}."
            )
        added = [1, len(line), tokens]
        totals = [total + more for total, more in zip(totals, added, strict=True)]
        if any(total > limit for total, limit in zip(totals, limits, strict=True)):
            number, totals = number + 1, added
        yield number, line
