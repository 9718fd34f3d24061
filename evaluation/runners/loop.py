"""Runs a backend over a dataset into a prediction file."""

from dataclasses import asdict, dataclass
from pathlib import Path

from dataset_builder.progress import progress_bar
from evaluation.datasets.dataset import Dataset
from evaluation.outcomes import Mask
from evaluation.runners.backend import Backend
from evaluation.runners.journal import open_journal
from evaluation.runners.selection import mask_of, requests_for, select_items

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
        left = wanted & ~mask_of(journal.recover(), dataset.index)
        items, failed = int(wanted.sum()), 0
        resumed = items - int(left.sum())
        with progress_bar("Running", items, done=resumed) as advance:
            for request, reply in backend.complete(requests_for(dataset, left)):
                journal.append(request.item_id, reply)
                failed += reply.error is not None
                advance(1)
    return RunSummary(out, items, resumed, failed)
