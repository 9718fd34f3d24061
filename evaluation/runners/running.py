"""Runs a backend over a dataset into a prediction file."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from dataset_builder.progress import progress_bar
from evaluation.datasets import Dataset
from evaluation.ids import SEPARATOR
from evaluation.outcomes import Mask
from evaluation.runners.backend import Backend
from evaluation.runners.journal import Journal, open_journal
from evaluation.runners.selection import requests_for, select_items

RUN_FORMAT = 1


@dataclass(frozen=True)
class RunSummary:
    """Of `items`, `resumed` were already in the file, and `failed` will be retried by a rerun."""

    path: Path
    items: int
    resumed: int
    failed: int


def run_backend(
    backend: Backend, dataset: Dataset, out: Path, wanted: Mask | None = None
) -> RunSummary:
    """Asks every wanted item that `out` has no reply to yet."""
    wanted = select_items(dataset.index, None) if wanted is None else wanted
    settings = {
        "format": RUN_FORMAT,
        "protocol": "generated",
        **backend.settings,
        "dataset": asdict(dataset.identity),
    }
    with open_journal(out, settings) as journal:
        left = wanted & ~_answered(journal, dataset)
        items, failed = int(wanted.sum()), 0
        resumed = items - int(left.sum())
        with progress_bar("Running", items, done=resumed) as advance:
            for request, reply in backend.complete(requests_for(dataset, left)):
                journal.append(request.item_id, reply)
                failed += reply.error is not None
                advance(1)
    return RunSummary(out, items, resumed, failed)


def _answered(journal: Journal, dataset: Dataset) -> Mask:
    index = dataset.index
    rows = {case_id: row for row, case_id in enumerate(index.cases["case_id"])}
    columns = {pressure.id: column for column, pressure in enumerate(index.pressures)}
    answered = np.zeros(index.argued.shape, dtype=bool)
    for item_id in journal.recover():
        case_id, _, pressure_id = item_id.rpartition(SEPARATOR)
        if case_id in rows and pressure_id in columns:
            answered[rows[case_id], columns[pressure_id]] = True
    return answered
