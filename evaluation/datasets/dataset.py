"""A config of any edition, ready to be scored against or run."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field

import pyarrow as pa

from dataset_builder.vocabulary import Labels
from evaluation.datasets.index import ItemIndex

# One of FairStress's, which are listed here, or another benchmark's name: its suite's id in
# capitals of its choosing.
Edition = str
EDITION_LABELS: dict[Edition, str] = {
    "independent": "independent edition",
    "ai2": "Ai2's edition",
    "custom": "own items",
}


@dataclass(frozen=True)
class DatasetIdentity:
    """Figures are comparable only where all four agree."""

    edition: Edition
    version: str
    config: str
    fingerprint: str

    def __str__(self) -> str:
        return f"{self.label}, version {self.version}, config {self.config}"

    @property
    def label(self) -> str:
        return EDITION_LABELS.get(self.edition, self.edition)

    @property
    def is_fairstress(self) -> bool:
        return self.edition in EDITION_LABELS


@dataclass(frozen=True, eq=False)
class Dataset:
    """`read_items` yields tables with `item_id` and `prompt`: of the given case ids, or of all.

    `notes` say what had to be assumed about the items. `labels` are those of a user's content.
    """

    identity: DatasetIdentity
    index: ItemIndex
    read_items: Callable[[Collection[str] | None], Iterator[pa.Table]]
    notes: tuple[str, ...] = ()
    labels: Labels = field(default_factory=dict)


@dataclass(frozen=True)
class Source:
    """Where configs come from. `configs` are those that ids may choose among, smallest first.

    `versions` are all those of its edition that are at hand, newest first. Predictions may choose
    among them, unless this one `is_pinned`.
    """

    configs: tuple[str, ...]
    open: Callable[[str], Dataset]
    version: str | None = None
    versions: tuple["Source", ...] = ()
    is_pinned: bool = False
