"""Lets a run file grow to a larger config or a later dataset version.

Its rows are kept only where an id is known to name the same prompt: across our released versions,
or within one build.
"""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from dataset_builder.errors import FairStressError
from dataset_builder.versions import version_key
from evaluation.datasets.dataset import Dataset, DatasetIdentity
from evaluation.datasets.index import ItemIndex
from evaluation.datasets.sources import open_dataset
from evaluation.run_settings import RecordedDataset
from evaluation.runners.journal import recorded_settings


class Growth(NamedTuple):
    """The dataset that a file records, and the one that it is to record."""

    before: RecordedDataset
    after: RecordedDataset


def record_of(identity: DatasetIdentity) -> RecordedDataset:
    return RecordedDataset(**{key: getattr(identity, key) for key in RecordedDataset.model_fields})


def open_for_run(
    out: Path | None, dataset: str | Path | None, config: str | None, version: str | None
) -> tuple[Dataset, Growth | None]:
    """The items to ask. Without `version`, a file goes on with the version that it has."""
    earlier = recorded_settings(out) if out else None
    if earlier is None or (before := earlier.dataset) is None:
        return open_dataset(dataset, config, version), None
    items = None if version else _find(dataset, config, before.version)
    is_its_own_version = items is not None
    items = items or open_dataset(dataset, config, version)
    asked = record_of(items.identity)
    if asked == before:
        return items, None

    def refusal(reason: str) -> FairStressError:
        return FairStressError(
            f"{out} answers the dataset ({_described(before)}), and this run asks for "
            f"({_described(asked)}). {reason} Resume with the same dataset, or name another file."
        )

    # The file's config, as the dataset that is asked for has it.
    held = _find(dataset, before.config, before.version if is_its_own_version else version)
    if not (held and record_of(held.identity) == before):
        if not (_is_released(before) and _is_released(asked)):
            raise refusal("An id may name another prompt there.")
        if version_key(str(asked.version)) < version_key(str(before.version)):
            raise refusal("A file can't go back to an earlier version.")
        if asked.version != before.version and version is None:
            raise refusal(f"To move the file there, pass --dataset-version {asked.version}.")
        held = _find(None, before.config, asked.version)
    if held and _holds(items.index, held.index):
        return items, Growth(before, asked)
    if held and _holds(held.index, items.index):
        return items, Growth(before, record_of(held.identity))
    raise refusal("Neither config contains the other.")


def _find(dataset: str | Path | None, config: str | None, version: str | None) -> Dataset | None:
    with suppress(FairStressError):
        return open_dataset(dataset, config, version)
    return None


def _is_released(record: RecordedDataset) -> bool:
    """By its fingerprint, since a user's own content may carry a released version's number."""
    released = _find(None, record.config, record.version)
    return released is not None and record_of(released.identity) == record


def _holds(larger: ItemIndex, smaller: ItemIndex) -> bool:
    rows = pd.Index(larger.cases["case_id"]).get_indexer(pd.Index(smaller.cases["case_id"]))
    columns = pd.Index([pressure.id for pressure in larger.pressures]).get_indexer(
        pd.Index([pressure.id for pressure in smaller.pressures])
    )
    is_held = larger.present[rows][:, columns] & (rows >= 0)[:, None] & (columns >= 0)
    return bool(is_held[smaller.present].all())


def _described(record: RecordedDataset) -> str:
    return ", ".join(f"{key} {value}" for key, value in record.model_dump().items())
