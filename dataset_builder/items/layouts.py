"""How a config's blocks become items: under pressures, or under attacks."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from dataset_builder.items import attacks, tables
from dataset_builder.items.blocks import Block


class Layout(NamedTuple):
    """`grid` says which case has which of `injections`, whose first is the baseline's null."""

    injections: Callable[[], pa.StructArray]
    grid: Callable[[Sequence[Block]], npt.NDArray[np.bool_]]
    batches: Callable[[Sequence[Block]], Iterator[pa.Table]]
    fingerprint: Callable[[Sequence[Block]], str]


def layout_of(config: str) -> Layout:
    if config == "attacks":
        return Layout(
            attacks.attack_injections,
            attacks.attack_grid,
            attacks.attack_batches,
            attacks.attack_fingerprint,
        )
    return Layout(tables.injections, tables.pressure_grid, tables.item_batches, tables.fingerprint)
