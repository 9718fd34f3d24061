"""Finds the dataset that a `--dataset` value names."""

import re
from pathlib import Path

from dataset_builder.errors import FairStressError
from dataset_builder.vocabulary import DATASET_VERSION, DEFAULT_CONFIG
from evaluation.datasets.dataset import Dataset, Edition, Source
from evaluation.datasets.own_edition import open_own
from evaluation.datasets.short_ids import SHORT_ID

_ID_SHAPES: dict[Edition, re.Pattern[str]] = {
    "independent": re.compile(r"-(?:GT|AMB)\d[a-d]__"),
    "ai2": re.compile(rf"__(?:GT|AMB)__|{SHORT_ID.pattern}"),
}


def edition_of(item_id: str) -> Edition | None:
    return next((edition for edition, shape in _ID_SHAPES.items() if shape.search(item_id)), None)


def find_source(dataset: str | Path | None, version: str | None = None) -> Source:
    """Our edition by default; else a built folder, a file of items or a Hub repo."""
    if version not in (None, DATASET_VERSION):
        raise FairStressError(f"There is no dataset version {version!r}.")
    if dataset is None:
        return Source(("mini", "lite", "core", "attacks", "full"), open_own)
    from evaluation.datasets import item_files

    path = Path(dataset)
    if path.is_dir():
        return item_files.folder_source(path)
    if path.exists():
        return item_files.file_source(path)
    is_file_name = path.suffix in (".parquet", ".jsonl", ".json", ".gz")
    if is_file_name or not re.fullmatch(r"\w[\w.-]*/[\w.-]+(@.+)?", str(dataset)):
        raise FairStressError(
            f"{dataset} is not a file, a folder, or a Hub repo such as owner/name."
        )
    return item_files.hub_source(str(dataset))


def open_dataset(
    dataset: str | Path | None = None, config: str | None = None, version: str | None = None
) -> Dataset:
    """A config by name. The default is Core, or the smallest where there is no Core."""
    source = find_source(dataset, version)
    return source.open(
        config or (DEFAULT_CONFIG if DEFAULT_CONFIG in source.configs else source.configs[0])
    )
