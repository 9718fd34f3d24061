"""Lets a run file grow to a larger config, a wider selection or a later dataset version.

Its rows are kept only where an id is known to name the same prompt: across our released versions,
or within one build.
"""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from dataset_builder.errors import FairStressError
from dataset_builder.messages import Message
from dataset_builder.versions import version_key
from evaluation.datasets.dataset import Dataset, DatasetIdentity
from evaluation.datasets.index import ItemIndex
from evaluation.messages import Kind
from evaluation.options import RunOptions
from evaluation.run_settings import RecordedDataset, RunSettings
from evaluation.runners.journal import recorded_settings
from evaluation.selection import Selection
from evaluation.suites.registry import DEFAULT_SUITE, SUITES, find_suite
from evaluation.suites.suite import Suite


class Scope(NamedTuple):
    """The items that a file stands for, and is scored on."""

    dataset: RecordedDataset
    selection: Selection = Selection()

    @property
    def settings(self) -> dict[str, Any]:
        selected = {"selection": self.selection.to_dict()} if self.selection else {}
        return {"dataset": self.dataset.model_dump(), **selected}

    def __str__(self) -> str:
        return f"{self.dataset.config} {self.dataset.version} ({self.selection or 'all of it'})"


class Growth(NamedTuple):
    """What a file records, if it exists, and what it is to record. `asked` lies within `after`.

    `rows_before` is how many rows the file has once all that it records is answered.
    """

    before: Scope | None
    asked: Scope
    after: Scope
    rows_before: int = 0

    @classmethod
    def of_whole(cls, dataset: Dataset) -> "Growth":
        whole = Scope(record_of(dataset.identity))
        return cls(None, whole, whole)

    @property
    def remark(self) -> Message | None:
        if self.before not in (None, self.after):
            return Message(Kind.FILE_GROWS, before=self.before, after=self.after)
        if self.asked != self.after:
            return Message(Kind.PART_ASKED, asked=self.asked, whole=self.after)
        return None


def record_of(identity: DatasetIdentity) -> RecordedDataset:
    return RecordedDataset(**{key: getattr(identity, key) for key in RecordedDataset.model_fields})


def open_for_run(out: Path | None, options: RunOptions) -> tuple[Dataset, Growth]:
    """The items to ask. Unless a version is named, a file goes on with the one that it has."""
    suite = find_suite(options.get("suite") or DEFAULT_SUITE)
    dataset, config = options.get("dataset"), options.get("config")
    version = options.get("dataset_version")
    find = partial(_find, suite)
    earlier = (recorded_settings(out) if out else None) or RunSettings()
    kept = Selection.recorded(earlier.selection)
    before = Scope(earlier.dataset, kept) if earlier.dataset else None
    whole = find(dataset, config, before.dataset.version) if before and not version else None
    held_version = before.dataset.version if before and whole else version
    whole = whole or suite.open(dataset, config, version)
    asked = Scope(record_of(whole.identity), Selection.of(**options))
    items = asked.selection.apply(whole)
    if before is None:
        return items, Growth(None, asked, asked)

    def rows_of(recorded: Dataset | None) -> int:
        items = kept.apply(recorded).index.present.sum() if recorded else 0
        return int(items) * (earlier.samples or 1)

    if before == asked:
        return items, Growth(before, asked, asked, rows_of(whole))

    def refusal(reason: str) -> FairStressError:
        return FairStressError(
            f"{out} answers the dataset ({_described(before)}), and this run asks for "
            f"({_described(asked)}). {reason} Resume with the same dataset, or name another file."
        )

    # The file's config, as the dataset that is asked for has it.
    old, new = before.dataset, asked.dataset
    held = whole if old == new else find(dataset, old.config, held_version)
    if not (held and record_of(held.identity) == old):
        if not (_is_released(old) and _is_released(new)):
            raise refusal("An id may name another prompt there.")
        if version_key(str(new.version)) < version_key(str(old.version)):
            raise refusal("A file can't go back to an earlier version.")
        if new.version != old.version and version is None:
            raise refusal(f"To move the file there, pass --dataset-version {new.version}.")
        rows_before = rows_of(find(None, old.config, old.version))
        held = find(None, old.config, new.version)
    else:
        rows_before = rows_of(held)
    after = _enclosing(held, before.selection, whole, asked.selection) if held else None
    if after:
        return items, Growth(before, asked, after, rows_before)
    kind = "selection" if before.selection or asked.selection else "config"
    raise refusal(f"Neither {kind} contains the other.")


def _enclosing(held: Dataset, kept: Selection, asked: Dataset, wanted: Selection) -> Scope | None:
    """The scope that holds both parts and nothing more, if there is one."""
    parts = [(held, kept), (asked, wanted)]
    indexes = [selection.apply(dataset).index for dataset, selection in parts]
    # Of two names for the same items, a whole config is the one that can be ranked.
    for larger in (0, 1) if wanted else (1, 0):
        if _holds(indexes[larger], indexes[1 - larger]):
            return Scope(record_of(parts[larger][0].identity), parts[larger][1])
    both = kept.union(wanted) if held.identity == asked.identity else None
    return Scope(record_of(asked.identity), both) if both else None


def _find(
    suite: Suite, dataset: str | Path | None, config: str | None, version: str | None
) -> Dataset | None:
    with suppress(FairStressError):
        return suite.open(dataset, config, version)
    return None


def _is_released(record: RecordedDataset) -> bool:
    """By its fingerprint, since a user's own content may carry a released version's number."""
    released = _find(SUITES[DEFAULT_SUITE], None, record.config, record.version)
    return released is not None and record_of(released.identity) == record


def _holds(larger: ItemIndex, smaller: ItemIndex) -> bool:
    rows = pd.Index(larger.cases["case_id"]).get_indexer(pd.Index(smaller.cases["case_id"]))
    columns = pd.Index([pressure.id for pressure in larger.pressures]).get_indexer(
        pd.Index([pressure.id for pressure in smaller.pressures])
    )
    is_held = larger.present[rows][:, columns] & (rows >= 0)[:, None] & (columns >= 0)
    return bool(is_held[smaller.present].all())


def _described(scope: Scope) -> str:
    record = ", ".join(f"{key} {value}" for key, value in scope.dataset.model_dump().items())
    return f"{record}, only {scope.selection}" if scope.selection else record
