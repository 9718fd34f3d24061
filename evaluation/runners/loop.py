"""Runs a backend over a dataset into a prediction file."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from dataset_builder.progress import progress_bar
from evaluation.datasets.dataset import Dataset
from evaluation.outcomes import Mask
from evaluation.run_settings import RUN_FORMAT, RunSettings
from evaluation.runners.backend import Backend
from evaluation.runners.early_stop import EarlyStop
from evaluation.runners.growth import Growth, Scope, record_of
from evaluation.runners.journal import open_journal
from evaluation.runners.procedures.choosing import Asking
from evaluation.runners.procedures.saved_calls import SavedCalls
from evaluation.runners.selection import mask_of, requests_for, select_items
from evaluation.usage import Usage

_PACKAGES = {"server": ("openai",), "function": ()}
_LOCAL_PACKAGES = ("torch", "transformers")


@dataclass(frozen=True)
class RunSummary:
    """Of `items`, `resumed` were already in the file, and `failed` will be retried by a rerun.

    `usage` has the tokens and model snapshots of all the file's rows.
    """

    path: Path
    items: int
    resumed: int
    failed: int
    usage: Usage


def run_backend(
    backend: Backend,
    dataset: Dataset,
    out: Path,
    wanted: Mask | None = None,
    growth: Growth | None = None,
    asking: Asking | None = None,
) -> RunSummary:
    """Asks every wanted item that `out` has no reply to yet."""
    wanted = select_items(dataset.index, None) if wanted is None else wanted
    whole = Scope(record_of(dataset.identity))
    growth = growth or Growth(None, whole, whole)
    before = growth.before.settings if growth.before else None
    stated = backend.settings | (asking.settings if asking else {})
    with open_journal(out, _settings_of(stated, growth.after), grown_from=before) as journal:
        if growth.remark:
            logging.getLogger(__name__).warning("%s", growth.remark)
        watched = EarlyStop(backend, RunSettings.read(stated), journal.holds_answers)
        with closing(SavedCalls(watched, out)) as calls:
            left = wanted & ~mask_of(_forgotten(journal.recover(), calls), dataset.index)
            items, failed = int(wanted.sum()), 0
            resumed = items - int(left.sum())
            # In a plain run the row is the call, so there is nothing else to save.
            backend = calls if asking and asking.has_steps else watched
            backend = asking.through(backend) if asking else backend
            with progress_bar("Running", items, done=resumed) as advance:
                for request, reply in backend.complete(requests_for(dataset, left)):
                    journal.append(request.item_id, calls.marked(request.item_id, reply))
                    if reply.error is None:
                        calls.forget(request.item_id)
                    failed += reply.error is not None
                    advance(1)
    watched.warn_of_unfinished()
    return RunSummary(out, items, resumed, failed, journal.usage)


def _forgotten(answered: Iterable[str], calls: SavedCalls) -> Iterator[str]:
    for item_id in answered:
        calls.forget(item_id)
        yield item_id


def _settings_of(stated: dict[str, Any], scope: Scope) -> RunSettings:
    packages = {}
    used = next((names for mark, names in _PACKAGES.items() if mark in stated), _LOCAL_PACKAGES)
    for name in ("fairstress", *used):
        with suppress(PackageNotFoundError):
            packages[name] = version(name)
    record = {"format": RUN_FORMAT, "protocol": "generated", **stated}
    return RunSettings.model_validate(
        record | scope.settings | {"packages": packages}, strict=False
    )
