"""Reads JSON and JSON Lines."""

import io
import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.json

from dataset_builder.tables.table import (
    BATCH_BYTES,
    Batch,
    Table,
    decode,
)
from dataset_builder.unpacking import PlainFile


def json_table(file: PlainFile, notes: list[str], is_log: bool) -> Table:
    """It is JSON Lines if its first line is a whole value, and more follows.

    A last line that is cut off goes into the `notes` if the file `is_log`, and is else an error.
    """
    table = Table(file.name, "line")
    with file.path.open("rb") as data:
        opening = list(islice((line for line in data if not line.isspace()), 2))
    if len(opening) == 2 and _is_whole(opening[0]):
        table.read = lambda _: _json_lines(file, table, notes if is_log else None)
        return table
    table.document = _parse(file.path.read_bytes(), table, first_line=1)
    if isinstance(table.document, list):
        table.unit, records = "record", table.document
    else:
        records = [table.document]
    table.read = lambda _: [Batch((), None, enumerate(records, start=1))]
    return table


def _json_lines(file: PlainFile, table: Table, notes: list[str] | None) -> Iterator[Batch]:
    with file.path.open("rb") as data:
        # The first line is a batch of its own, since it often has fields that the rest lack.
        chunk, first_line = data.readline(), 1
        while chunk:
            lines = range(first_line, first_line + chunk.count(b"\n"))
            records = _json_records(chunk, table, first_line, notes)
            yield Batch(lines, _json_columns(chunk, len(lines)), records)
            chunk, first_line = data.read(BATCH_BYTES) + data.readline(), lines.stop


def _json_records(
    chunk: bytes, table: Table, first_line: int, notes: list[str] | None
) -> Iterator[tuple[int, Any]]:
    # Split as bytes: to str.splitlines, U+2028 in a reply would end the line.
    for line, data in enumerate(io.BytesIO(chunk), start=first_line):
        may_be_cut = not data.endswith(b"\n") and data.lstrip().startswith(b"{")
        if notes is not None and may_be_cut and not _is_whole(data):
            notes.append(table.cut_off(line))
        elif not data.isspace():
            yield line, _parse(data.rstrip(), table, line)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Refuses what `json` would settle silently by keeping the last value."""
    merged = dict(pairs)
    if len(merged) < len(pairs):
        for key, value in pairs:
            if merged[key] != value:
                raise ValueError(f"{key[:100]!r} is given twice, with different values")
    return merged


_DECODER = json.JSONDecoder(object_pairs_hook=_object, strict=False)


def _parse(data: bytes, table: Table, first_line: int) -> Any:
    text = decode(data, table.name, first_line)
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        cause = f"not valid JSON ({error.msg}, column {error.colno})."
        if error.msg == "Extra data":
            cause += " Write one object a line, or one array."
        raise table.problem(first_line + error.lineno - 1, cause) from error
    except RecursionError:
        raise table.problem(first_line, "the nesting is too deep.") from None
    except ValueError as error:
        raise table.problem(first_line, f"{error}.") from error


def _is_whole(line: bytes) -> bool:
    try:
        json.loads(line.decode("utf-8-sig", errors="replace"), strict=False)
    except (ValueError, RecursionError):
        return False
    return True


def _json_columns(chunk: bytes, line_count: int) -> pa.Table | None:
    """Parses JSON Lines with Arrow, if every line fits the first one.

    Arrow is about six times as quick as `json`, but refuses a field whose type varies.
    """
    try:
        first = json.loads(chunk[: chunk.index(b"\n")])
        example = {name: "" if value is None else value for name, value in first.items()}
        schema = pa.Table.from_pylist([example]).schema
        options = pyarrow.json.ParseOptions(schema, unexpected_field_behavior="error")
        columns = pyarrow.json.read_json(pa.BufferReader(chunk), parse_options=options)
        columns.validate(full=True)
    except (pa.ArrowException, ValueError, AttributeError, OverflowError, RecursionError):
        return None
    return columns if example and len(columns) == line_count else None
