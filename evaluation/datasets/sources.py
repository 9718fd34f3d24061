"""Finds the dataset that `--dataset` and `--dataset-version` name."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

from dataset_builder.errors import FairStressError
from dataset_builder.versions import find_plan, released_versions
from dataset_builder.vocabulary import DEFAULT_CONFIG
from evaluation.datasets.dataset import Dataset, DatasetIdentity, Source
from evaluation.datasets.own_edition import open_own


def find_source(dataset: str | Path | None, version: str | None = None) -> Source:
    """Our edition by default; else a built folder, a file of items or a Hub repo.

    Without `version`, our edition opens as its newest, and predictions may choose another.
    """
    if dataset is None:
        versions = tuple(map(_own_source, reversed(released_versions())))
        return replace(_own_source(version), versions=versions, is_pinned=version is not None)
    version = version and version.removeprefix("v")
    source = _stored_source(dataset, version)
    if version not in (None, source.version):
        held = f"is version {source.version}" if source.version else "states no version"
        raise FairStressError(f"Version {version} was asked for, but {dataset} {held}.")
    return source


def _own_source(version: str | None) -> Source:
    plan = find_plan(version)
    return Source(plan.smallest_first, partial(open_own, plan.version), plan.version)


def _stored_source(dataset: str | Path, version: str | None) -> Source:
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
    is_tagged = version and "@" not in str(dataset)
    return item_files.hub_source(f"{dataset}@v{version}" if is_tagged else str(dataset))


def open_dataset(
    dataset: str | Path | None = None, config: str | None = None, version: str | None = None
) -> Dataset:
    """A config by name. The default is Core, or the smallest where there is no Core."""
    source = find_source(dataset, version)
    return source.open(
        config or (DEFAULT_CONFIG if DEFAULT_CONFIG in source.configs else source.configs[0])
    )


def smaller_configs(identity: DatasetIdentity) -> list[str]:
    """The configs of the same release that are subsets of this one, largest first."""
    if identity.edition != "independent" or identity.version not in released_versions():
        return []
    return find_plan(identity.version).subsets_of(identity.config)
