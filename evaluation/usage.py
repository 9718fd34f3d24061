"""The tokens behind a run's rows, and the model snapshots that a server named in them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dataset_builder.messages import Message
from evaluation.messages import Kind
from evaluation.privacy import public_name

# Between the snapshots of one row, whose several calls were answered by more than one.
SNAPSHOT_SEPARATOR = " + "
SNAPSHOT_LENGTH, SNAPSHOTS_KEPT, SNAPSHOTS_SHOWN = 100, 20, 4


@dataclass
class Usage:
    """Of all `rows`, `counted_rows` state their tokens. `snapshots` has the rows of each."""

    rows: int = 0
    counted_rows: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    snapshots: dict[str, int] = field(default_factory=dict)

    def add_row(self, row: Mapping[str, Any]) -> None:
        used = [row.get("input_tokens"), row.get("output_tokens")]
        read, written = (count if isinstance(count, int) else 0 for count in used)
        self._add(1, int(used != [None, None]), read, written)
        if row.get("snapshot"):
            self._add_snapshot(str(row["snapshot"]), 1)

    def add_table(self, table: pa.Table) -> None:
        used = table["input_tokens"], table["output_tokens"]
        is_counted = pc.or_(*(column.is_valid() for column in used))
        self._add(len(table), *(pc.sum(column).as_py() or 0 for column in (is_counted, *used)))
        for found in pc.value_counts(table["snapshot"].drop_null())[:SNAPSHOTS_KEPT].to_pylist():
            self._add_snapshot(found["values"], found["counts"])

    def _add(self, rows: int, counted_rows: int, input_tokens: int, output_tokens: int) -> None:
        self.rows += rows
        self.counted_rows += counted_rows
        self.input_tokens += input_tokens
        self.output_tokens += output_tokens

    def _add_snapshot(self, names: str, rows: int) -> None:
        for whole in names.split(SNAPSHOT_SEPARATOR, SNAPSHOTS_KEPT):
            name = "".join(filter(str.isprintable, public_name(whole)[:SNAPSHOT_LENGTH]))
            if name in self.snapshots or len(self.snapshots) < SNAPSHOTS_KEPT:
                self.snapshots[name] = self.snapshots.get(name, 0) + rows

    @property
    def warning(self) -> str | None:
        if len(self.snapshots) < 2:
            return None
        commonest = Counter(self.snapshots).most_common(SNAPSHOTS_SHOWN)
        listed = ", ".join(f"{name} ({rows:,} rows)" for name, rows in commonest)
        more = " and more" if len(self.snapshots) > SNAPSHOTS_SHOWN else ""
        return Message(Kind.SNAPSHOT_CHANGED, snapshots=listed + more)

    def __str__(self) -> str:
        """Empty where the rows state nothing."""
        sentences = []
        if self.counted_rows:
            tokens = f"Tokens: {self.input_tokens:,} in, {self.output_tokens:,} out"
            if self.counted_rows < self.rows:
                tokens += f", in the {self.counted_rows:,} of {self.rows:,} rows that state them"
            sentences.append(f"{tokens}.")
        if len(self.snapshots) == 1:
            sentences.append(f"Model snapshot: {min(self.snapshots)}.")
        return " ".join(sentences)
