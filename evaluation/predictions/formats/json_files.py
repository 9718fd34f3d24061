"""JSON Lines, and files that are one JSON value."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.json

from dataset_builder.errors import FairStressError
from evaluation.predictions.formats.limits import Limits, over_limit
from evaluation.predictions.formats.records import table_of_columns, tables_of_records
from evaluation.predictions.formats.rows import FileFacts, is_id_column
from evaluation.predictions.formats.text import decode, line_chunks

_WRAPPER_KEYS = ("samples", "predictions", "results", "responses", "data", "rows", "items")
_ARROW_TYPES = {
    str: pa.string(),
    type(None): pa.string(),
    float: pa.float64(),
    int: pa.int64(),
    bool: pa.bool_(),
}
_ONE_OBJECT_A_LINE = re.compile(rb"\{[^\n]*\}\s*\n\s*\{|\{[^\n]*\n\s*\{[^\n]*\}[ \r]*(?:\n|\Z)")


def read_json(
    head: bytes, blocks: Iterator[bytes], facts: FileFacts, limits: Limits
) -> Iterator[pa.Table]:
    """`head` is the file's first block, and `blocks` are the rest."""
    start = head.removeprefix(b"\xef\xbb\xbf").lstrip()
    whole = chain([head], blocks)
    if _ONE_OBJECT_A_LINE.match(start) and not start.partition(b"\n")[0].rstrip().endswith(b"["):
        return _read_lines(whole, facts, limits)
    return _read_document(whole, facts, limits)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Refuses what `json` would settle silently by keeping the last value."""
    merged = dict(pairs)
    if len(merged) < len(pairs):
        for key, value in pairs:
            if merged[key] != value:
                raise FairStressError(f"{key[:100]!r} is given twice, with different values.")
    return merged


_DECODER = json.JSONDecoder(object_pairs_hook=_object, strict=False)


def _parse(text: str, first_line: int, facts: FileFacts, limits: Limits) -> Any:
    too_deep = f"the nesting is over the limit of {limits.nesting} levels."
    try:
        value = _DECODER.decode(text)
    except RecursionError:
        raise facts.problem(first_line, too_deep) from None
    except json.JSONDecodeError:
        raise
    except FairStressError as error:
        raise facts.problem(first_line, error) from error
    except ValueError as error:
        raise facts.problem(first_line, "a number has too many digits.") from error
    if text.count("[") + text.count("{") > limits.nesting and _deeper_than(value, limits.nesting):
        raise facts.problem(first_line, too_deep)
    return value


def _deeper_than(value: object, depth: int) -> bool:
    level = [value]
    for _ in range(depth + 1):
        containers = [node for node in level if isinstance(node, dict | list)]
        level = [
            child
            for node in containers
            for child in (node.values() if isinstance(node, dict) else node)
        ]
    return bool(containers)


def _read_lines(blocks: Iterator[bytes], facts: FileFacts, limits: Limits) -> Iterator[pa.Table]:
    for first_line, chunk in line_chunks(blocks, facts, limits):
        # The opening line may hold a byte-order mark or a run's settings; it shouldn't slow the
        # rest.
        opening = chunk.find(b"\n") + 1 if first_line == 1 else 0
        for line, part in (
            (first_line, chunk[:opening]),
            (first_line + bool(opening), chunk[opening:]),
        ):
            if (table := _flat_lines(part, line)) is not None:
                yield table
            else:
                yield from tables_of_records(_records(part, line, facts, limits), facts)


def _flat_lines(chunk: bytes, first_line: int) -> pa.Table | None:
    """Arrow's parser, for a chunk in which every line has the flat fields of its first."""
    if not chunk.endswith(b"\n") or first_line == 1:
        return None
    try:
        example = json.loads(chunk[: chunk.index(b"\n")])
        options = pyarrow.json.ParseOptions(
            explicit_schema=pa.schema(
                {name: _ARROW_TYPES[type(value)] for name, value in example.items()}
            ),
            unexpected_field_behavior="error",
        )
        table = pyarrow.json.read_json(pa.BufferReader(chunk), parse_options=options)
        table.validate(full=True)
    except (ValueError, KeyError, AttributeError, RecursionError):
        return None
    return table_of_columns(table, first_line) if table.num_rows == chunk.count(b"\n") else None


def _records(
    chunk: bytes, first_line: int, facts: FileFacts, limits: Limits
) -> Iterator[tuple[int, object]]:
    # Split as bytes: to str.splitlines, U+2028 in a reply would end the line.
    for line, data in enumerate(chunk.split(b"\n"), start=first_line):
        if not data.strip():
            continue
        try:
            value = _parse(decode(data, line, facts), line, facts, limits)
        except (json.JSONDecodeError, FairStressError) as error:
            is_broken = isinstance(error, json.JSONDecodeError) or isinstance(
                error.__cause__, UnicodeError
            )
            if is_broken and not chunk.endswith(b"\n") and data.lstrip().startswith(b"{"):
                facts.notes.append(
                    f"{facts.at(line)} is cut off and was left out. The rest was kept."
                )
                return
            if isinstance(error, json.JSONDecodeError):
                raise facts.problem(
                    line, f"not valid JSON ({error.msg}, column {error.colno})."
                ) from error
            raise
        yield line, value


def _read_document(blocks: Iterator[bytes], facts: FileFacts, limits: Limits) -> Iterator[pa.Table]:
    data = bytearray()
    for block in blocks:
        data += block
        if len(data) > limits.document_bytes:
            raise over_limit(
                f"{facts.name}, being one JSON value and not JSON Lines,", limits.document_bytes
            )
    try:
        document = _parse(decode(bytes(data), 1, facts), 1, facts, limits)
    except json.JSONDecodeError as error:
        hint = " Write one object a line, or one array." if error.msg == "Extra data" else ""
        raise facts.problem(
            error.lineno, f"not valid JSON ({error.msg}, column {error.colno}).{hint}"
        ) from error
    records = _records_in(document)
    if records != [document]:
        facts.unit = "record"
    return tables_of_records(enumerate(records, start=1), facts)


def _records_in(document: Any) -> list[Any]:
    """The records of a list, of a wrapper around one, or of the layouts that pandas writes."""
    if isinstance(document, list):
        return document
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        names = [str(name) for name in document["columns"]]
        return [
            dict(zip(names, row, strict=False)) if isinstance(row, list) else row
            for row in document["data"]
        ]
    for key in _WRAPPER_KEYS:
        if isinstance(held := document.get(key), list) and all(isinstance(r, dict) for r in held):
            return held
    if ids := [document[name] for name in document if is_id_column(name)]:
        if not all(isinstance(column, dict | list) for column in ids):
            return [document]
        columns = {
            name: column if isinstance(column, dict) else dict(enumerate(column))
            for name, column in document.items()
            if isinstance(column, dict | list)
        }
        keys = ids[0] if isinstance(ids[0], dict) else range(len(ids[0]))
        return [{name: column.get(key) for name, column in columns.items()} for key in keys]
    if document and all("__" in key or key.isdigit() for key in document):
        return [_keyed_record(key, value) for key, value in document.items()]
    return [document]


def _keyed_record(key: str, value: object) -> object:
    if not isinstance(value, dict):
        return {"item_id": key, "response": value}
    return value if any(map(is_id_column, value)) else {"item_id": key, **value}
