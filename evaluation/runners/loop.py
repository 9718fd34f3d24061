"""Runs a backend over a dataset into a prediction file."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from dataset_builder.errors import FairStressError
from dataset_builder.progress import progress_bar
from evaluation.datasets.dataset import Dataset
from evaluation.outcomes import Mask
from evaluation.run_settings import RUN_FORMAT, RunSettings
from evaluation.runners.backend import Backend, RowKey, SettingsChanged
from evaluation.runners.early_stop import EarlyStop
from evaluation.runners.growth import Growth, Scope
from evaluation.runners.journal import open_journal
from evaluation.runners.plan import RunPlan
from evaluation.runners.procedures.saved_calls import SavedCalls
from evaluation.runners.requests import rows_left, sampled_requests
from evaluation.runners.spending import WithinCost
from evaluation.usage import Usage


@dataclass(frozen=True)
class RunSummary:
    """What `run` returns. With `samples`, each sample counts as an item.

    Attributes:
        path: The prediction file.
        items: How many items the run wanted.
        resumed: How many of them were already in the file.
        failed: How many failed. The same call retries them.
        usage: The tokens and model snapshots of all the file's rows.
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
    plan: RunPlan | None = None,
) -> RunSummary:
    """Asks every wanted item that `out` has no reply to yet."""
    wanted = dataset.index.present if wanted is None else wanted
    plan, growth = plan or RunPlan(), growth or Growth.of_whole(dataset)
    with suppress(SettingsChanged):
        return _run(backend, dataset, out, wanted, growth, plan)
    # The file is checked again, so that replies under two settings are never mixed.
    return _run(backend, dataset, out, wanted, growth, plan)


def _run(
    backend: Backend, dataset: Dataset, out: Path, wanted: Mask, growth: Growth, plan: RunPlan
) -> RunSummary:
    stated = _combined(backend.settings, plan.settings.to_dict())
    grown_from = growth.before.settings if growth.before else None
    settings = _settings_of(stated, growth.after)
    with open_journal(out, settings, grown_from, plan.may_mix_snapshots) as journal:
        paid: Backend = backend
        if plan.cost_limit:
            paid = WithinCost(
                backend, stated, plan.cost_limit, lambda: [journal.usage, calls.usage]
            )
        watched = EarlyStop(paid, stated, journal.holds_answers)
        with closing(SavedCalls(watched, out)) as calls:
            answered = _forgotten(journal.recover(), calls)
            left = rows_left(dataset.index, wanted, stated.samples, answered)
            if stated.function and not stated.revision:
                _refuse_finished(
                    out, not left.any() or 0 < growth.rows_before <= journal.usage.rows
                )
            if growth.remark:
                logging.getLogger(__name__).warning("%s", growth.remark)
            items, failed = int(wanted.sum()) * len(left), 0
            resumed = items - int(left.sum())
            # In a plain run the row is the call, so there is nothing else to save.
            answering = plan.through(calls if plan.has_steps else watched)
            requests = sampled_requests(dataset, left)
            if stated.answer_field:
                requests = (replace(each, answer_field=stated.answer_field) for each in requests)
            with progress_bar("Running", items, done=resumed) as advance:
                for request, reply in answering.complete(requests):
                    journal.append(request.row, calls.marked(request.row, reply))
                    if reply.error is None:
                        calls.forget(request.row)
                    else:
                        failed += 1
                    advance(1)
    watched.warn_of_unfinished()
    return RunSummary(out, items, resumed, failed, journal.usage)


def _refuse_finished(out: Path, is_finished: bool) -> None:
    """A function can change through any file or service that it uses, and nothing would show it."""
    if is_finished:
        raise FairStressError(
            f"{out} is a finished run of a function with no stated revision, so its replies may be "
            "those of an earlier version. Name another file, or delete this one. A run that is "
            "started with --revision can be repeated and grown."
        )


def _forgotten(answered: Iterable[RowKey], calls: SavedCalls) -> Iterator[RowKey]:
    for row in answered:
        calls.forget(row)
        yield row


def _combined(of_model: dict[str, Any], of_plan: dict[str, Any]) -> RunSettings:
    fingerprints = of_model.get("fingerprints", {}) | of_plan.get("fingerprints", {})
    settings = RunSettings.read(of_model | of_plan | {"fingerprints": fingerprints})
    return settings.with_hooks_marked() if settings.hooked else settings


def _settings_of(stated: RunSettings, scope: Scope) -> RunSettings:
    used = ["torch", "transformers"]
    if stated.server or stated.function:
        used = ["openai"] if stated.server else []
    packages = {}
    for name in ("fairstress", *used):
        with suppress(PackageNotFoundError):
            packages[name] = version(name)
    record = {"format": RUN_FORMAT, "protocol": "generated", **stated.to_dict()}
    start = {"packages": packages, "started": datetime.now(UTC).isoformat()}
    return RunSettings.read(record | scope.settings | start)
