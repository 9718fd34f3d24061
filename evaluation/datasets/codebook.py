"""Small integers for the parts of item ids, which repeat across millions of rows."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evaluation.outcomes import Positions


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
