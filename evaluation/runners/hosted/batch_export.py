"""Request files for OpenAI's and Anthropic's batch APIs."""

import json
import logging
import math
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from dataset_builder.errors import FairStressError
from dataset_builder.items.ids import short_id
from dataset_builder.progress import progress_bar
from evaluation.runners.backend import Request
from evaluation.runners.dry_run import estimated_tokens
from evaluation.runners.hosted.chat_bodies import ChatBodies
from evaluation.runners.procedures.context import check_context
from evaluation.runners.selection import requests_for, select_items
from evaluation.selection import Levels, Selection
from evaluation.suites.registry import DEFAULT_SUITE, find_suite

# Anthropic's limit is on the whole upload, which wraps the requests in a little more JSON.
_WRAPPING_BYTES = 1000

_log = logging.getLogger(__name__)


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


def export_batch(
    model: str,
    out: str | Path,
    *,
    provider: str,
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
    parameters: Mapping[str, Any] | None = None,
    tokens_per_file: int | None = None,
    context: str | None = None,
) -> list[Path]:
    """Writes JSON Lines files into the folder `out`, each one batch for `provider`.

    `tokens_per_file` caps a file's estimated input tokens, for an account with a small queue.
    `context` is a deployment's system prompt.
    """
    if provider not in PROVIDERS:
        raise FairStressError(f"There is no provider {provider!r}. Choose openai or anthropic.")
    folder, api = Path(out), PROVIDERS[provider]
    if folder.is_file():
        raise FairStressError(f"{folder} is a file. Name a folder for the request files.")
    # A stale file among the new ones would be sent, and paid for, with them.
    if earlier := next(folder.glob(f"{provider}-*.jsonl"), None):
        raise FairStressError(f"{earlier} is from an earlier export. Name another folder.")
    bodies = ChatBodies(model, max_tokens=max_tokens, reasoning=reasoning, parameters=parameters)
    selection = Selection.of(
        domain=domain,
        sector=sector,
        category=category,
        contrast=contrast,
        degree=degree,
        split=split,
    )
    items = selection.apply(find_suite(suite).open(dataset, config, dataset_version))
    wanted = select_items(items.index, limit)
    requests = requests_for(items, wanted)
    if context is not None:
        check_context(context)
        requests = (request.with_system_prompt(context) for request in requests)
    numbered = _numbered_lines(requests, bodies, api, tokens_per_file)
    if selection:
        _log.warning("Results record no selection. Give `score` the same one: %s.", selection)
    if context is not None:
        _log.warning("Results record no context, so reports and the board can't mark it.")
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


def _numbered_lines(
    requests: Iterable[Request], bodies: ChatBodies, api: Provider, most_tokens: int | None
) -> Iterator[tuple[int, str]]:
    """Each request's file number and line. The lines are ASCII, so their lengths are sizes."""
    limits = (api.most_requests, api.most_bytes, math.inf if most_tokens is None else most_tokens)
    number, totals = 1, [0, 0, 0]
    for request in requests:
        fields = {"custom_id": short_id(request.item_id), **api.fields(bodies, request)}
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
