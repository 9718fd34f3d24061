"""Runs a backend over a dataset into a prediction file."""

from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from dataset_builder.progress import progress_bar
from evaluation.datasets.dataset import Dataset
from evaluation.outcomes import Mask
from evaluation.run_settings import RUN_FORMAT, RecordedDataset, RunSettings
from evaluation.runners.backend import Backend
from evaluation.runners.growth import Growth, record_of
from evaluation.runners.journal import open_journal
from evaluation.runners.selection import mask_of, requests_for, select_items

_HOSTED_PACKAGES = ("fairstress", "openai")
_LOCAL_PACKAGES = ("fairstress", "torch", "transformers")


@dataclass(frozen=True)
class RunSummary:
    """Of `items`, `resumed` were already in the file, and `failed` will be retried by a rerun."""

    path: Path
    items: int
    resumed: int
    failed: int


def run_backend(
    backend: Backend,
    dataset: Dataset,
    out: Path,
    wanted: Mask | None = None,
    growth: Growth | None = None,
) -> RunSummary:
    """Asks every wanted item that `out` has no reply to yet."""
    wanted = select_items(dataset.index, None) if wanted is None else wanted
    before, after = growth or (None, record_of(dataset.identity))
    with open_journal(out, _settings_of(backend, after), grown_from=before) as journal:
        left = wanted & ~mask_of(journal.recover(), dataset.index)
        items, failed = int(wanted.sum()), 0
        resumed = items - int(left.sum())
        with progress_bar("Running", items, done=resumed) as advance:
            for request, reply in backend.complete(requests_for(dataset, left)):
                journal.append(request.item_id, reply)
                failed += reply.error is not None
                advance(1)
    return RunSummary(out, items, resumed, failed)


def _settings_of(backend: Backend, dataset: RecordedDataset) -> RunSettings:
    stated, packages = backend.settings, {}
    for name in _HOSTED_PACKAGES if "server" in stated else _LOCAL_PACKAGES:
        with suppress(PackageNotFoundError):
            packages[name] = version(name)
    record = {"format": RUN_FORMAT, "protocol": "generated", **stated}
    return RunSettings.model_validate(
        record | {"dataset": dataset, "packages": packages}, strict=False
    )
