"""A config of either edition, ready to be scored against or run."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Literal

import pyarrow as pa

from evaluation.datasets.index import ItemIndex

Edition = Literal["independent", "ai2"]


@dataclass(frozen=True)
class DatasetIdentity:
    """Figures are comparable only where all four agree."""

    edition: Edition
    version: str
    config: str
    fingerprint: str

    def __str__(self) -> str:
        edition = "Ai2's edition" if self.edition == "ai2" else "independent edition"
        return f"{edition}, version {self.version}, config {self.config}"


@dataclass(frozen=True, eq=False)
class Dataset:
    """`read_items` yields tables with `item_id` and `prompt`: of the given case ids, or of all."""

    identity: DatasetIdentity
    index: ItemIndex
    read_items: Callable[[Collection[str] | None], Iterator[pa.Table]]


@dataclass(frozen=True)
class Source:
    """Where configs come from. `configs` are those that ids may choose among, smallest first."""

    configs: tuple[str, ...]
    open: Callable[[str], Dataset]
