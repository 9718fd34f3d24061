"""Reads JSON and JSON Lines."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

from dataset_builder.tables.table import Batch, Table, decode, table_of_records
from dataset_builder.unpacking import MIB, PlainFile

# Larger batches are slower, since the garbage collector walks their records again and again.
BATCH_BYTES = MIB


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
    document = _parse(decode(file.path.read_bytes(), table.name, 1), table, first_line=1)
    if isinstance(document, list):
        table = table_of_records(file.name, "record", document)
    else:
        table = table_of_records(file.name, "line", [document])
    table.document = document
    return table


def _json_lines(file: PlainFile, table: Table, notes: list[str] | None) -> Iterator[Batch]:
    with file.path.open("rb") as data:
        # The first line is a batch of its own, since it often has fields that the rest lack.
        chunk, first_line = data.readline(), 1
        while chunk:
            whole, _, unended = chunk.rpartition(b"\n")
            is_cut = unended.lstrip().startswith(b"{") and not _is_whole(unended)
            if is_cut and notes is not None:
                notes.append(table.cut_off(first_line + chunk.count(b"\n")))
                chunk = whole
            # To str.splitlines, U+2028 in a reply would end the line.
            texts = decode(chunk, table.name, first_line).split("\n")
            lines, records = [], []
            for line, text in enumerate(texts, start=first_line):
                # Files that were joined have a byte order mark each.
                text = text.removeprefix("\ufeff").rstrip()
                if text:
                    lines.append(line)
                    records.append(_parse(text, table, line))
            if records:
                yield Batch(lines, records)
            chunk, first_line = data.read(BATCH_BYTES) + data.readline(), line


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Refuses what `json` would settle silently by keeping the last value."""
    merged = dict(pairs)
    if len(merged) < len(pairs):
        for key, value in pairs:
            if merged[key] != value:
                raise ValueError(f"{key[:100]!r} is given twice, with different values")
    return merged


# Arrow's parser and DuckDB's are quicker, but refuse files that users have: half a surrogate pair
# in a reply that was cut off, or a raw tab in one.
_DECODER = json.JSONDecoder(object_pairs_hook=_object, strict=False)


def _parse(text: str, table: Table, first_line: int) -> Any:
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
