"""Turns what a reader found, records or columns, into tables of rows."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NoReturn

import pyarrow as pa
import pyarrow.compute as pc

from dataset_builder.errors import FairStressError, listed
from dataset_builder.messages import Message
from dataset_builder.notes import Note
from dataset_builder.tables.reader import ROWS_ABOVE_HEADER
from dataset_builder.tables.table import BATCH_ROWS, Batch, Table, columns_of
from evaluation.predictions.formats.cells import CELLS, NULL_REPLIES, as_text
from evaluation.predictions.formats.columns import (
    ID_PART,
    find_columns,
    has_reply,
    identifies_items,
    is_vague,
    no_reply,
    pieces_of,
    unclear_between,
    unexplained,
)
from evaluation.predictions.formats.options import ReadOptions, UnclearColumns
from evaluation.predictions.formats.responses import STORED_RESPONSE, completions_in
from evaluation.predictions.formats.rows import ROW_SCHEMA, FileMetadata, Part
from evaluation.predictions.formats.tools import TOOLS, Record, Tool, fields_of, lm_eval_run

# A run's settings go into reports, whose writers recurse.
MOST_NESTING = 64
_RECORDS_AT_ONCE = 1000
_MAY_HOLD_PROMPTS = re.compile("(?i)system|messages|context|instruction|conversation")
_SAID_AS = {
    "item_id": "ids",
    "prompt": "prompts",
    "response": "replies",
    "choice": "stated choices",
    "error": "errors",
} | {f"{kind}_{option}": "scores" for kind in ("logprob", "prob") for option in "abc"}


@dataclass
class RowMaker:
    """Makes the rows of one file or folder, and keeps track of the columns that they came from."""

    metadata: FileMetadata
    options: ReadOptions
    _table: Table = field(init=False)
    _last_line: int = 0
    _names: dict[str, None] = field(default_factory=dict)
    _used: dict[str, dict[str, None]] = field(default_factory=dict)
    _layout: frozenset[str] = frozenset()
    _layout_columns: dict[str, str] = field(default_factory=dict)

    def from_table(self, table: Table) -> Iterator[pa.Table]:
        """Yields the rows of one more table, in tables of `ROW_SCHEMA`."""
        self._table, self._layout, lines_before = table, frozenset(), self._last_line
        self.metadata.parts.append(Part(table.name, table.unit, lines_before))
        try:
            for batch in table.read(self._columns_to_load(table.header)):
                for rows in filter(len, self._from_batch(batch)):
                    self._last_line = rows["source_line"][-1].as_py()
                    yield rows
        except RecursionError:
            raise FairStressError(f"{table.name}: the nesting is too deep.") from None
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OverflowError) as error:
            raise FairStressError(
                f"{table.name} has a column that can't be read: {error}"
            ) from error
        if self._last_line == lines_before and table.name != self.metadata.name:
            self.metadata.notes.append(Message(Note.NO_ROWS, table=table.name))

    def refuse_missing_header(self, sheets: list[Table]) -> NoReturn:
        """Says what is wrong with the likeliest header, which is the widest that names an id."""
        for sheet in sheets:
            self._table = sheet
            for line, cells in sorted(sheet.opening, key=lambda row: -len(row[1])):
                if any(identifies_items(cell, self.options) for cell in cells):
                    with self._at(line):
                        find_columns(tuple(cells), self.options)
        self._table = sheets[0]
        line, cells = self._table.opening[0]
        cause = (
            "this is neither JSON nor a table with a header. Expected columns such as item_id and "
            f"response in the first {ROWS_ABOVE_HEADER} lines. It starts with {listed(cells[:1])}."
        )
        first = max((cells for number, cells in self._table.opening if number == line), key=len)
        with self._at(line):
            if len(first) > 1 and all(len(cell) < 60 and cell.isprintable() for cell in first):
                raise UnclearColumns(cause, first, "--id-column")
            raise FairStressError(cause)

    @contextmanager
    def _at(self, line: int) -> Iterator[None]:
        """Puts the file and the line before the message of any problem."""
        try:
            yield
        except FairStressError as error:
            raise self._located(error, line) from error

    def _located(self, error: FairStressError, line: int) -> FairStressError:
        if isinstance(error, UnclearColumns):
            reason = f"{self._table.at(line)}: {error.reason}"
            return UnclearColumns(reason, error.columns, error.flag)
        return self._table.problem(line, error)

    def _columns_to_load(self, header: list[str]) -> list[str] | None:
        """Only those that are read, so that long prompts are never decoded. None means all."""
        if not header or self._tool_among(header):
            return None
        with self._at(1):
            found = self._columns(header)
        return [name for name in header if name in found.values() or name == "run"]

    def _columns(self, names: Iterable[str]) -> dict[str, str]:
        """The column of each field, among those of one record or table."""
        # Spark leaves nulls out of its JSON, so a record that only lacks some fields is read by
        # the columns of those before it, as it would be in a CSV file.
        if not (self._layout and self._layout.issuperset(names)):
            self._layout_columns = find_columns(tuple(names), self.options)
            self._layout = frozenset(names)
            self._use(self._layout_columns, names)
        return self._layout_columns

    def _use(self, found: dict[str, str], names: Iterable[str]) -> None:
        self._names.update(dict.fromkeys(names))
        self.metadata.prompt_columns.update(filter(_MAY_HOLD_PROMPTS.search, self._names))
        for name, column in found.items():
            self._used.setdefault(name, {})[column] = None
        # Else a row that lacks the model's reply would be scored by its `answer`, the key.
        replies = list(self._used.get("response", ()))
        if len(replies) > 1 and any(map(is_vague, replies)):
            raise unclear_between(replies, list(self._names))

    def finish(self) -> None:
        """Says which columns were read, or refuses a file in which none held a reply."""
        names, chosen = list(self._names), self.options.reply_column
        errors = {name: name for name in self._used.get("error", ())}
        if (chosen and names and "response" not in self._used) or (
            not has_reply(self._used) and unexplained(names, errors)
        ):
            error = no_reply(names, self.options)
            raise UnclearColumns(f"{self.metadata.name}: {error.reason}", names)
        id_parts = [c for name, own in self._used.items() if name.startswith(ID_PART) for c in own]
        read: dict[str, list[str]] = {"ids": id_parts[:-1]}
        for name, said in _SAID_AS.items():
            read.setdefault(said, []).extend(self._used.get(name, ()))
        parts = [f"{said} from {listed(columns)}" for said, columns in read.items() if columns]
        if parts:
            self.metadata.columns_read = Message(Note.COLUMNS_READ, columns="; ".join(parts))

    def _tool_among(self, names: Container[str]) -> Tool | None:
        for tool in TOOLS:
            if tool.keys[-1] in names and all(key in names for key in tool.keys):
                return tool if self.options.reply_column in (None, tool.keys[-1]) else None
        return None

    def _from_batch(self, batch: Batch) -> Iterator[pa.Table]:
        """Takes whole columns at once, unless some value has to be taken apart."""
        columns = batch.columns
        with self._at(batch.lines[0]):
            if columns is None:
                records = list(batch.records)
                batch, columns = Batch(batch.lines, records), self._read_columns(records)
            fields = None if columns is None else self._plain_fields(columns)
        if fields:
            yield self._rows(fields, batch.lines)
        else:
            yield from self._from_records(batch.numbered())

    def _read_columns(self, records: list[Any]) -> pa.Table | None:
        """The fields that are read, by column, if no record has a field that the first lacks."""
        first = records[0]
        if set(map(type, records)) != {dict} or first.keys() != set().union(*records):
            return None
        if _is_blank(first) or self._is_special(first):
            return None
        return columns_of(records, self._columns(first).values())

    def _is_special(self, names: Container[str]) -> bool:
        """Whether records of these fields may hold a run's settings, or be another tool's."""
        return "run" in names or "custom_id" in names or bool(self._tool_among(names))

    def _plain_fields(self, columns: pa.Table) -> dict[str, pa.Array] | None:
        """The column of each field, if all of them hold plain values."""
        names = columns.column_names
        nested = {column.name for column in columns.schema if pa.types.is_nested(column.type)}
        if nested and self._is_special(names):
            return None
        found = self._columns(names)
        if not nested.isdisjoint(found.values()):
            return None
        fields = {name: columns[column].combine_chunks() for name, column in found.items()}
        replies = fields.get("response", pa.nulls(len(columns))).cast(pa.string())
        fields["response"] = replies = replies.dictionary_encode()
        is_stored = pc.match_substring_regex(replies.dictionary, STORED_RESPONSE)
        return None if pc.any(is_stored).as_py() else fields

    def _from_records(self, records: Iterable[tuple[int, object]]) -> Iterator[pa.Table]:
        rows = ((line, row) for line, record in records for row in self._fields(line, record))
        while batch := list(islice(rows, BATCH_ROWS)):
            fields = {
                name: pa.array([as_text(row.get(name)) for _, row in batch], pa.string())
                for name in sorted({name for _, row in batch for name in row})
            }
            yield self._rows(fields, [line for line, _ in batch])

    def _fields(self, line: int, record: object) -> list[Record]:
        try:
            if isinstance(record, dict):
                return self._fields_of_record(record)
            shown = str(record)[:40]
            raise FairStressError(f"expected an object with an item id and a reply, not {shown!r}.")
        except FairStressError as error:
            raise self._located(error, line) from error

    def _fields_of_record(self, record: Record) -> list[Record]:
        if isinstance(record.get("run"), dict):
            if _depth(record["run"]) > MOST_NESTING:
                raise FairStressError(f"the nesting of `run` is over {MOST_NESTING} levels.")
            self.metadata.runs.append(record["run"])
        if _is_blank(record):
            return []
        tool = self._tool_among(record)
        if tool and isinstance(record[tool.keys[-1]], tool.kinds):
            rows, ids = tool.rows(record), {"item_id": tool.keys[0]}
            if self.options.id_column:
                found = find_columns(tuple(record), replace(self.options, reply_column="-"))
                ids = {name: found[name] for name in ("item_id", "prompt") if name in found}
                named = {"item_id": None} | {name: record[column] for name, column in ids.items()}
                rows = [row | named for row in rows]
            self.metadata.add_harness_run(lm_eval_run(record))
            self._use(ids | {"response": tool.keys[-1]}, record)
            self.metadata.prompt_columns.add(tool.keys[-1])
            return rows
        if "custom_id" in record and ("body" in record or "params" in record):
            raise FairStressError("this is a batch request. Score the provider's file of results.")
        row = {name: record.get(column) for name, column in self._columns(record).items()}
        response = row.pop("response", None)
        completions = completions_in(response)
        if response is not None and completions[0].text != str(response):
            self.metadata.prompt_columns.add("response")
        return [row | fields for fields in fields_of(completions)]

    def _rows(self, fields: dict[str, pa.Array], lines: Sequence[int]) -> pa.Table:
        columns = {column.name: pa.nulls(len(lines), column.type) for column in ROW_SCHEMA}
        columns["source_line"] = pc.add(_as_array(lines), self.metadata.parts[-1].lines_before)
        if "item_id" in fields:
            columns["item_id"] = self._ids(fields)
        if "response" in fields:
            columns["response"] = _replies(fields["response"])
        for name, (target, _) in CELLS.items():
            if name in fields:
                values = self._cells(name, fields[name], lines)
                is_first = columns[target].null_count == len(lines)
                columns[target] = values if is_first else pc.coalesce(columns[target], values)
        return self._without_blank_rows(pa.table(columns))

    def _ids(self, fields: dict[str, pa.Array]) -> pa.Array:
        ids = fields["item_id"].cast(pa.string())
        if not any(name.startswith(ID_PART) for name in fields):
            return ids
        pieces = pieces_of(self.options.id_format or "")
        for n in range(1, len(pieces), 2):
            part = pc.utf8_trim_whitespace(fields[ID_PART + pieces[n]].cast(pa.string()))
            # A spreadsheet writes the number 7 as 7.0.
            part = pc.replace_substring_regex(part, r"\.0+$", "")
            pieces[n] = pc.if_else(pc.equal(part, ""), None, part)
        return pc.coalesce(pc.binary_join_element_wise(*pieces, ""), ids)

    def _cells(self, name: str, column: pa.Array, lines: Sequence[int]) -> pa.Array:
        """Reads each distinct cell of a field once."""
        target, read = CELLS[name]
        kind = ROW_SCHEMA.field(target).type
        if name == target and pa.types.is_floating(column.type) and kind == pa.float64():
            return column.cast(kind)
        column = column.cast(pa.string())
        if self._table.separator == ";" and ("prob_" in name or name in ("sample", "calls")):
            # Where cells are separated by semicolons, numbers have a decimal comma.
            column = pc.replace_substring(column, ",", ".")
        column, values = column.dictionary_encode(), []
        try:
            for text in column.dictionary.to_pylist():
                values.append(read(text))
        except FairStressError as error:
            line = lines[pc.index(column.indices, len(values)).as_py()]
            called = next(reversed(self._used.get(name, {name: None})))
            raise self._table.problem(line, f"{called} {error}") from error
        return pa.array(values, kind).take(column.indices)

    def _without_blank_rows(self, table: pa.Table) -> pa.Table:
        lacks_id = pc.equal(pc.binary_length(table["item_id"]), 0).fill_null(True)
        if not pc.any(lacks_id).as_py():
            return table
        for batch in table.filter(lacks_id).to_batches(_RECORDS_AT_ONCE):
            for row in batch.to_pylist():
                line = row.pop("source_line")
                if any(value not in (None, "") for value in row.values()):
                    cause = "no item id." if row["item_id"] is None else "the item id is empty."
                    raise FairStressError(f"{self.metadata.at(line)}: {cause}")
        return table.filter(pc.invert(lacks_id))


def _is_blank(record: Record) -> bool:
    return all(value in (None, "") for value in record.values())


def _depth(value: object) -> int:
    if isinstance(value, dict):
        value = list(value.values())
    return 1 + max(map(_depth, value), default=0) if isinstance(value, list) else 0


def _as_array(lines: Sequence[int]) -> pa.Array:
    if isinstance(lines, range):
        return pa.arange(lines.start, lines.stop)
    return pa.array(lines, pa.int64())


def _replies(column: pa.Array) -> pa.Array:
    """The replies as a dictionary, in which the markers of an empty cell have become nulls."""
    column, markers = column.dictionary_encode(), pa.array(NULL_REPLIES)
    if not pc.any(pc.is_in(column.dictionary, markers)).as_py():
        return column
    texts = column.dictionary_decode()
    return pc.if_else(pc.is_in(texts, markers), None, texts).dictionary_encode()
