"""Finds the tables in a file, and reads those that have a header under a title: CSV and Excel."""

import codecs
import csv
import io
import shutil
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path, PurePath
from typing import Any

import pyarrow as pa

from dataset_builder.errors import FairStressError
from dataset_builder.messages import Message
from dataset_builder.notes import Note
from dataset_builder.tables.columnar import arrow_table, parquet_table
from dataset_builder.tables.json_text import json_table
from dataset_builder.tables.table import (
    BATCH_BYTES,
    BATCH_ROWS,
    Batch,
    Cells,
    Row,
    Table,
    batch_of,
    decode,
    reporting_damage,
    reporting_unreadable,
)
from dataset_builder.unpacking import MIB, PlainFile, unpack

FORMATS = "CSV, JSON, Parquet, Arrow or .xlsx with no password, plain or compressed"
SEPARATORS, ROWS_ABOVE_HEADER = ",\t;|", 30
MOST_CELLS = 1_000_000
_LONGEST_HEADER = 100_000


@dataclass
class TableReader:
    """Finds the tables in files.

    Attributes:
        is_header: Tells the header of a sheet from the titles above it.
        notes: Receives remarks on what was left out.
        encoding: That of text files, if it is not UTF-8.
        is_log: Whether a program wrote the file. It may then be huge, and cut off by a crash.
        is_spreadsheet: Whether to number a CSV file's rows as a spreadsheet shows them, and to
            refuse one that is wider than the rest even by an empty cell.
    """

    is_header: Callable[[Cells], bool]
    notes: list[str] = field(default_factory=list)
    encoding: str | None = None
    is_log: bool = False
    is_spreadsheet: bool = False

    def tables_at(self, path: Path, most_bytes: int) -> Iterator[Table]:
        """The tables of a file that may be packed."""
        with reporting_unreadable(path):
            for file in unpack(path, path.name, most_bytes, self.notes):
                yield from self.tables_in(file)

    def tables_in(self, file: PlainFile) -> Iterator[Table]:
        if file.kind == "Excel":
            yield from self._workbook(file)
        elif file.kind == "Parquet":
            yield parquet_table(file)
        elif file.kind.startswith("Arrow"):
            yield arrow_table(file)
        else:
            with _as_utf8(file, self.encoding) as text:
                yield from self._text(text)

    def lines_in(self, file: PlainFile) -> Iterator[str]:
        """The lines of a file that is plain text, and no table."""
        with _as_utf8(file, self.encoding) as text:
            yield from self._lines(text)

    def _text(self, file: PlainFile) -> Iterator[Table]:
        with file.path.open("rb") as data:
            head = data.read(MIB).removeprefix(codecs.BOM_UTF8).lstrip()
        if b"\0\0\0\0" in head[:300] or file.kind != "text":
            raise FairStressError(f"{file.name} is of a kind that is not read. Use {FORMATS}.")
        opens_as_json = head.startswith((b"{", b"["))
        is_named_csv = not {".csv", ".tsv"}.isdisjoint(PurePath(file.name).suffixes)
        if not head:
            self.notes.append(Message(Note.EMPTY_FILE, file=file.name))
        elif not opens_as_json:
            yield self._delimited(file)
        else:
            # A CSV file's title may open with a bracket.
            sheet = self._delimited(file) if is_named_csv else None
            yield sheet if sheet and sheet.header else json_table(file, self.notes, self.is_log)

    def _find_header(self, table: Table, candidates: list[Row]) -> int | None:
        """Gives the table its header, and returns which of the candidates that is."""
        for position, (_, cells) in enumerate(candidates):
            if self.is_header(cells):
                table.header = cells
                return position
        table.opening = candidates
        return None

    def _lines(self, file: PlainFile) -> Iterator[str]:
        # A program's line ends are part of its text. A person's depend on the system they use.
        newline = "" if self.is_log else None
        with file.path.open("rb") as data:
            line = 1
            while chunk := data.read(MIB) + data.readline():
                yield from io.StringIO(decode(chunk, file.name, line), newline=newline)
                line += chunk.count(b"\n")

    def _delimited(self, file: PlainFile) -> Table:
        csv.field_size_limit(2**31 - 1)
        table = Table(file.name, "row" if self.is_spreadsheet else "line")
        filled = ((n, text) for n, text in enumerate(self._lines(file), start=1) if text.strip())
        candidates = [
            (line, next(_split([text[:_LONGEST_HEADER]], separator, strict=False)))
            for line, text in islice(filled, ROWS_ABOVE_HEADER)
            for separator in SEPARATORS
        ]
        found = self._find_header(table, candidates)
        if found is not None:
            table.separator = SEPARATORS[found % len(SEPARATORS)]
            rows = self._delimited_rows(file, table, header_line=candidates[found][0])
            table.read = partial(self._batches, table, rows)
        return table

    def _delimited_rows(self, file: PlainFile, table: Table, header_line: int) -> Iterator[Row]:
        last_text = ""

        def body() -> Iterator[str]:
            nonlocal last_text
            for text in islice(self._lines(file), header_line, None):
                last_text = text
                yield text

        # Spreadsheets quote the cells of a TSV file. In others, such as HurtLex, a quote is text.
        is_unquoted = table.separator == "\t" and not self.is_log and not _is_quoted_well(body())
        quoting = csv.QUOTE_NONE if is_unquoted else csv.QUOTE_MINIMAL
        reader = _split(body(), table.separator, strict=True, quoting=quoting)
        line, width = header_line + 1, len(table.header)
        try:
            for cells in reader:
                if len(cells) < width and self.is_log and not last_text.endswith(("\n", "\r")):
                    self.notes.append(table.cut_off(line))
                else:
                    yield line, cells
                line = line + 1 if self.is_spreadsheet else header_line + 1 + reader.line_num
        except csv.Error as error:
            # Near the end this is a crash. Earlier, a quote has swallowed other rows.
            is_near_end = header_line + reader.line_num - line < 2 and not last_text.endswith("\n")
            if not (self.is_log and is_near_end and "unexpected end of data" in str(error)):
                advice = 'Inside quoted text, write each " twice.'
                cause = f"a quotation mark is unbalanced ({error}). {advice}"
                raise table.problem(line, cause) from error
            self.notes.append(table.cut_off(line))

    def _workbook(self, file: PlainFile) -> Iterator[Table]:
        import openpyxl

        with file.path.open("rb") as data:
            # It warns of styles and extensions, which hold no text.
            with reporting_damage(file), warnings.catch_warnings(action="ignore"):
                book = openpyxl.load_workbook(
                    data, read_only=self.is_log, data_only=True, keep_links=False
                )
            for sheet in book.worksheets:
                table = Table(f"{file.name}, sheet {sheet.title}", "row")
                table.sheet = sheet.title if len(book.worksheets) > 1 else ""
                rows = partial(self._worksheet_rows, file, table, sheet)
                candidates = list(islice(rows(), ROWS_ABOVE_HEADER))
                found = self._find_header(table, candidates)
                if found is not None:
                    table.read = partial(self._batches, table, islice(rows(), found + 1, None))
                if candidates:
                    yield table

    def _worksheet_rows(self, file: PlainFile, table: Table, sheet: Any) -> Iterator[Row]:
        from openpyxl.utils.escape import unescape

        with reporting_damage(file):
            if self.is_log:
                # Some writers state too small a size, and the rows past it would be lost.
                sheet.reset_dimensions()
                rows = sheet.iter_rows(values_only=True)
            else:
                rows = _values_as_shown(sheet, table.name)
            for number, values in enumerate(rows, start=1):
                cells = ["" if value is None else unescape(str(value)) for value in values]
                if any(cells):
                    yield number, cells

    def _batches(self, table: Table, rows: Iterable[Row], wanted: Cells | None) -> Iterator[Batch]:
        """The rows under a header, without the blank ones and the header's repeats."""
        header, lines, batch, size = table.header, list[int](), list[Cells](), 0
        for line, cells in rows:
            text = "".join(cells)
            if not text.strip():
                continue
            # The header comes again where two files were joined.
            if cells[0].lstrip("\ufeff") == header[0] and cells[1:] == header[1:]:
                continue
            if len(cells) < len(header):
                cells += [""] * (len(header) - len(cells))
            lines.append(line)
            batch.append(cells)
            size += len(text) + len(cells)
            if len(batch) >= BATCH_ROWS or size > BATCH_BYTES:
                yield self._batch(table, lines, batch, wanted)
                lines, batch, size = [], [], 0
        if batch:
            yield self._batch(table, lines, batch, wanted)

    def _batch(
        self, table: Table, lines: list[int], rows: list[Cells], wanted: Cells | None
    ) -> Batch:
        header, widths = table.header, set(map(len, rows))
        # A stray separator moves text into the next column, even if the last one stays empty.
        is_ragged = self.is_spreadsheet and len(widths) > 1
        if max(widths) > len(header):
            for line, cells in zip(lines, rows, strict=True):
                extra = cells[len(header) :]
                if "".join(extra).strip() or (extra and is_ragged):
                    raise FairStressError(
                        f"{table.at(line)} has more cells than the header's {len(header)}. Put "
                        "quotation marks around text that holds the separator."
                    )
        kept = [n for n, name in enumerate(header) if wanted is None or name in wanted]
        columns = [pa.array([cells[n] for cells in rows], pa.string()) for n in kept]
        return batch_of(lines, pa.table(columns, names=[header[n] for n in kept]))


@contextmanager
def _as_utf8(file: PlainFile, encoding: str | None) -> Iterator[PlainFile]:
    if not encoding:
        yield file
        return
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "text")
        try:
            with (
                file.path.open(encoding=encoding, newline="") as text,
                path.open("w", encoding="utf-8", newline="") as copy,
            ):
                shutil.copyfileobj(text, copy)
        except LookupError as error:
            raise FairStressError(f"There is no text encoding {encoding!r}.") from error
        except UnicodeError as error:
            raise FairStressError(f"{file.name} is not {encoding} text: {error}.") from error
        yield file._replace(path=path)


def _split(lines: Iterable[str], separator: str, **dialect: Any) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, **dialect)


def _is_quoted_well(lines: Iterable[str]) -> bool:
    try:
        list(_split(lines, "\t", strict=True))
    except csv.Error:
        return False
    return True


def _values_as_shown(sheet: Any, name: str) -> list[list[object]]:
    """Cells that are merged downwards show their value beside each of their rows."""
    if sheet.max_row * sheet.max_column > MOST_CELLS:
        raise FairStressError(
            f"{name} spans {sheet.dimensions}, over {MOST_CELLS:,} cells. Copy the filled ones to "
            "a new sheet."
        )
    rows = [list(values) for values in sheet.iter_rows(values_only=True)]
    for span in sheet.merged_cells.ranges:
        for values in rows[span.min_row : span.max_row]:
            values[span.min_col - 1] = rows[span.min_row - 1][span.min_col - 1]
    return rows
