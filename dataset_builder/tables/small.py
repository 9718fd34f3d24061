"""Reads a small table whole, as text."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from dataset_builder.errors import FairStressError
from dataset_builder.tables.reader import TableReader
from dataset_builder.tables.table import (
    Cells,
)
from dataset_builder.unpacking import MIB

MOST_TEXT_TABLE_BYTES = 100 * MIB


def read_text_table(
    path: Path, required: Sequence[str], optional: Sequence[str] = ()
) -> pd.DataFrame:
    """Reads the named columns of a small table as stripped text, indexed by line.

    Names may be in any case. An optional column that the file lacks is empty.

    Raises:
        FairStressError: The file is not one table with the `required` columns and some rows.
    """
    reader = TableReader(lambda cells: {*required} <= {cell.strip().lower() for cell in cells})
    names, found = [*required, *optional], []
    for table in reader.tables_at(path, MOST_TEXT_TABLE_BYTES):
        _require_distinct(table.header, names, table.name)
        records = (record for batch in table.read(None) for record in batch.numbered())
        rows = {line: _texts(record, required, names, table.at(line)) for line, record in records}
        if not table.opening:
            found.append(rows)
    if reader.notes:
        raise FairStressError(f"{path.name} can't be read whole. {reader.notes[0]}")
    if not found:
        raise FairStressError(f"{path.name} has no header with the columns {', '.join(required)}.")
    if len(found) > 1:
        raise FairStressError(f"{path.name} holds {len(found)} tables. Keep one.")
    if not found[0]:
        raise FairStressError(f"{path.name} has no rows.")
    return pd.DataFrame(list(found[0].values()), list(found[0]), names, dtype="str")


def _require_distinct(columns: Iterable[str], names: Cells, where: str) -> None:
    folded = [column.strip().lower() for column in columns]
    for name in names:
        if folded.count(name) > 1:
            raise FairStressError(f"{where} has two columns named {name}. Keep one.")


def _texts(record: object, required: Sequence[str], names: Cells, where: str) -> Cells:
    if not isinstance(record, dict):
        raise FairStressError(f"{where} is not one JSON object.")
    _require_distinct(record, names, where)
    by_name = {name.strip().lower(): value for name, value in record.items()}
    if not set(required) <= by_name.keys():
        raise FairStressError(f"{where} needs {', '.join(required)}.")
    values = [by_name.get(name) for name in names]
    if any(isinstance(value, dict | list) for value in values):
        raise FairStressError(f"{where} has a list or an object in place of text.")
    return ["" if value is None else str(value).strip() for value in values]
