"""A table as every reader gives it, and the errors that they share."""

import codecs
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from types import NoneType
from typing import Any, NamedTuple

import pyarrow as pa

from dataset_builder.errors import FairStressError
from dataset_builder.messages import Message
from dataset_builder.notes import Note
from dataset_builder.unpacking import MIB, PlainFile

BATCH_ROWS, BATCH_BYTES = 50_000, 8 * MIB

Cells = list[str]
# A row's cells, after the number of its line or row in the file.
Row = tuple[int, Cells]


class NotUtf8(FairStressError):
    """The file is text in another encoding."""


class Batch(NamedTuple):
    """Some rows of a table, by record and, if the format has columns, also by column.

    `lines` number the rows. Records are made from columns only when they are asked for.
    """

    lines: Sequence[int]
    records: Iterable[Any]
    columns: pa.Table | None = None

    def numbered(self) -> Iterable[tuple[int, Any]]:
        return zip(self.lines, self.records, strict=True)


@dataclass
class Table:
    """A file's table, or one sheet of a workbook. Read it before you ask for the next.

    Attributes:
        name: What messages call it.
        unit: What its rows are numbered by: line, row or record.
        read: Yields its rows. Given names from `header`, it loads only those columns.
        header: The names of its columns. JSON has none, since each record has its own.
        opening: The first rows, split in every way, if none of them is a header.
        separator: What separates the cells of a text file.
        sheet: Its title, in a workbook of several sheets.
        document: The whole value of a JSON file that is not JSON Lines.
    """

    name: str
    unit: str
    read: Callable[[Cells | None], Iterable[Batch]] = lambda _: ()
    header: Cells = field(default_factory=list)
    opening: list[Row] = field(default_factory=list)
    separator: str = ""
    sheet: str = ""
    document: object = None

    def at(self, line: int) -> str:
        return f"{self.name}, {self.unit} {line}"

    def problem(self, line: int, message: object) -> FairStressError:
        return FairStressError(f"{self.at(line)}: {message}")

    def cut_off(self, line: int) -> Message:
        return Message(Note.LINE_CUT_OFF, line=self.at(line))


def batch_of(lines: Sequence[int], columns: pa.Table) -> Batch:
    def records() -> Iterator[dict[str, Any]]:
        for piece in columns.to_batches(1000):
            yield from piece.to_pylist()

    return Batch(lines, records(), columns)


def batch_bounds(rows: int) -> Iterable[tuple[int, int]]:
    """The first row is a batch of its own, since it alone holds a run's settings."""
    return pairwise([0, *range(1, rows, BATCH_ROWS), rows]) if rows else ()


def table_of_records(name: str, unit: str, records: list[Any]) -> Table:
    def batches(_: Cells | None) -> Iterator[Batch]:
        for start, stop in batch_bounds(len(records)):
            yield Batch(range(start + 1, stop + 1), records[start:stop])

    return Table(name, unit, batches)


def columns_of(records: list[dict[str, Any]], names: Iterable[str]) -> pa.Table | None:
    """The named fields by column, if each holds only text or only one kind of number."""
    columns = {name: [record.get(name) for record in records] for name in names}
    for values in columns.values():
        if set(map(type, values)) - {NoneType} not in (set(), {str}, {int}, {float}):
            return None
    try:
        return pa.table(columns)
    except (UnicodeError, OverflowError):  # Half a surrogate pair, or a number past 64 bits.
        return None


@contextmanager
def reporting_unreadable(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FairStressError(f"{path} can't be read: {error.strerror or error}.") from error


@contextmanager
def reporting_damage(file: PlainFile) -> Iterator[None]:
    """For a library's reader, which lets its parsers' many kinds of error through."""
    try:
        yield
    except (FairStressError, MemoryError):
        raise
    except Exception as error:
        raise FairStressError(
            f"{file.name} is a damaged or unfinished {file.kind} file: {error}"
        ) from error


@contextmanager
def offering_an_encoding() -> Iterator[None]:
    """For a command that takes --encoding."""
    try:
        yield
    except NotUtf8 as error:
        advice = 'Or pass --encoding: cp1252 for Excel\'s usual CSV, utf-16 for "Unicode" text.'
        raise NotUtf8(error.statement, advice=advice) from error


def decode(data: bytes, name: str, first_line: int) -> str:
    try:
        return data.removeprefix(codecs.BOM_UTF8).decode()
    except UnicodeDecodeError as error:
        line = first_line + error.object.count(b"\n", 0, error.start)
        raise NotUtf8(
            f'{name}, line {line} is not UTF-8 text. Save it as UTF-8 ("CSV UTF-8" in Excel), or '
            "as .xlsx."
        ) from error
