"""Turns records, or whole columns where that is safe and faster, into tables of rows."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataset_builder.errors import FairStressError
from evaluation.predictions.formats.rows import (
    ROW_SCHEMA,
    FileFacts,
    Row,
    find_columns,
    is_plain_probability,
    rows_table,
)
from evaluation.predictions.formats.tools import rows_of

RECORDS_PER_TABLE = 50_000


def tables_of_records(
    records: Iterable[tuple[int, object]], facts: FileFacts
) -> Iterator[pa.Table]:
    """`records` come with their places. They are reduced one by one, so prompts are never held."""
    rows = (row for place, record in records for row in _placed_rows(place, record, facts))
    while batch := list(islice(rows, RECORDS_PER_TABLE)):
        yield rows_table(batch)


def _placed_rows(place: int, record: object, facts: FileFacts) -> list[Row]:
    if isinstance(record, dict):
        if isinstance(record.get("run"), dict):
            facts.runs.append(record["run"])
        if all(value in (None, "") for value in record.values()):
            return []
    try:
        return [Row(*row[:-1], place) for row in rows_of(record)]
    except FairStressError as error:
        raise facts.problem(place, error) from error


def table_of_columns(table: pa.Table, first_place: int) -> pa.Table | None:
    """`table` in the row layout, or None if any value needs a closer look, record by record."""
    try:
        names = find_columns(tuple(table.column_names))
    except FairStressError:
        return None
    columns = {"place": pa.array(np.arange(first_place, first_place + table.num_rows))}
    for target, name in names.items():
        column, wanted = table[name], ROW_SCHEMA.field(target).type
        kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        if column.null_count == len(column):
            continue
        if target == "error" or is_plain_probability(name):
            return None
        if wanted == pa.string() and kind in (pa.string(), pa.large_string()):
            # A dictionary of replies stays packed: few are distinct, and each is read once.
            columns[target] = column if target == "response" else column.cast(wanted)
        elif wanted == pa.float64() and pa.types.is_floating(kind):
            columns[target] = column.cast(wanted)
        elif (
            wanted == pa.int64() == kind
            and 0 <= pc.min(column).as_py() <= pc.max(column).as_py() < 2**31
        ):
            columns[target] = column
        else:
            return None
    ids = columns.get("item_id")
    if ids is None or ids.null_count or pc.min(pc.binary_length(ids)).as_py() == 0:
        return None
    return pa.table({f.name: columns.get(f.name, pa.nulls(len(ids), f.type)) for f in ROW_SCHEMA})
