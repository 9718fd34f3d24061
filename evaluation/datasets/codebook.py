"""Item ids as pairs of small integers: the case, and the pressure after the last `__`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evaluation.outcomes import Positions

SEPARATOR, BASELINE = "__", "null"


class Codebook:
    """Numbers distinct strings in order of first appearance, a column at a time."""

    def __init__(self, *first: str) -> None:
        self.numbers = {value: number for number, value in enumerate(first)}

    def encode(self, column: pa.Array) -> Positions:
        packed = pc.dictionary_encode(column)
        numbers = self.numbers
        known = [numbers.setdefault(value, len(numbers)) for value in packed.dictionary.to_pylist()]
        codes: Positions = np.array(known, dtype=np.int32)[packed.indices.to_numpy()]
        return codes

    @property
    def values(self) -> list[str]:
        return list(self.numbers)


def split_ids(ids: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The case id and the pressure id of each item id. The pressure is empty if there is none."""
    parts = pc.split_pattern(ids, SEPARATOR, max_splits=1, reverse=True)
    if len(parts.values) < 2 * len(ids):
        whole = pc.if_else(
            pc.match_substring(ids, SEPARATOR), ids, pc.binary_join_element_wise(ids, "", SEPARATOR)
        )
        parts = pc.split_pattern(whole, SEPARATOR, max_splits=1, reverse=True)
    return pc.list_element(parts, 0), pc.list_element(parts, 1)
