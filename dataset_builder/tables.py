"""The one reader of users' tables: CSV and its relatives, Excel, JSON, Parquet and Arrow.

Libraries do the parsing. This finds the header under a title, leaves out a last line that a crash
cut off, and words the errors. What a column means is for the caller to say.
"""

import csv
import io
import json
import shutil
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as pq

from dataset_builder.errors import FairStressError
from dataset_builder.unpacking import MIB, PlainFile, unpack

FORMATS = "CSV, JSON, Parquet, Arrow or .xlsx with no password, plain or compressed"
SEPARATORS, ROWS_ABOVE_HEADER = ",\t;|", 30
BATCH_ROWS, BATCH_BYTES = 50_000, 8 * MIB
MOST_CELLS, MOST_TEXT_TABLE_BYTES = 1_000_000, 100 * MIB
_LONGEST_HEADER = 100_000
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"

Cells = list[str]
# A row's cells, after the number of its line or row in the file.
Row = tuple[int, Cells]


class NotUtf8(FairStressError):
    """The file is text in another encoding."""


class Batch(NamedTuple):
    """Some rows of a table, by record and, if they are all of one shape, also by column.

    `lines` number the rows of `columns`. Each of `records` comes after its number, and is parsed
    only when it is asked for.
    """

    lines: Sequence[int]
    columns: pa.Table | None
    records: Iterable[tuple[int, Any]]

    def rows(self) -> Iterable[tuple[int, Any]]:
        """The records, by the quicker way. A field that one of them lacks may then be None."""
        return self.records if self.columns is None else _batch_of(self.lines, self.columns).records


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
            yield _parquet(file)
        elif file.kind.startswith("Arrow"):
            yield _arrow(file)
        elif self.encoding:
            with _as_utf8(file, self.encoding) as copy:
                yield from self._text(copy)
        else:
            yield from self._text(file)

    def lines_in(self, file: PlainFile) -> Iterator[str]:
        """The lines of a file that is plain text, and no table."""
        if self.encoding:
            with _as_utf8(file, self.encoding) as copy:
                yield from self._lines(copy)
        else:
            yield from self._lines(file)

    def _text(self, file: PlainFile) -> Iterator[Table]:
        with file.path.open("rb") as data:
            head = data.read(MIB).removeprefix(_BYTE_ORDER_MARK).lstrip()
        if b"\0\0\0\0" in head[:300] or file.kind != "text":
            raise FairStressError(f"{file.name} is of a kind that is not read. Use {FORMATS}.")
        opens_as_json = head.startswith((b"{", b"["))
        is_named_csv = not {".csv", ".tsv"}.isdisjoint(PurePath(file.name).suffixes)
        if not head:
            self.notes.append(f"{file.name} is empty.")
        elif not opens_as_json:
            yield self._delimited(file)
        elif is_named_csv and self._delimited(file).header:
            yield self._delimited(file)  # Its title opens with a bracket.
        else:
            yield self._json(file)

    def _note_cut_off(self, table: Table, line: int) -> None:
        self.notes.append(f"{table.at(line)} is cut off and was left out. The rest was kept.")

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
                yield from io.StringIO(_decode(chunk, file.name, line), newline=newline)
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
                    self._note_cut_off(table, line)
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
            self._note_cut_off(table, line)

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
        return _batch_of(lines, pa.table(columns, names=[header[n] for n in kept]))

    def _json(self, file: PlainFile) -> Table:
        """It is JSON Lines if its first line is a whole value, and more follows."""
        table = Table(file.name, "line")
        with file.path.open("rb") as data:
            opening = list(islice((line for line in data if not line.isspace()), 2))
        if len(opening) == 2 and _is_whole(opening[0]):
            table.read = lambda _: self._json_lines(file, table)
            return table
        table.document = _parse(file.path.read_bytes(), table, first_line=1)
        if isinstance(table.document, list):
            table.unit, records = "record", table.document
        else:
            records = [table.document]
        table.read = lambda _: [Batch((), None, enumerate(records, start=1))]
        return table

    def _json_lines(self, file: PlainFile, table: Table) -> Iterator[Batch]:
        with file.path.open("rb") as data:
            # The first line is a batch of its own, since it often has fields that the rest lack.
            chunk, first_line = data.readline(), 1
            while chunk:
                lines = range(first_line, first_line + chunk.count(b"\n"))
                records = self._json_records(chunk, table, first_line)
                yield Batch(lines, _json_columns(chunk, len(lines)), records)
                chunk, first_line = data.read(BATCH_BYTES) + data.readline(), lines.stop

    def _json_records(
        self, chunk: bytes, table: Table, first_line: int
    ) -> Iterator[tuple[int, Any]]:
        # Split as bytes: to str.splitlines, U+2028 in a reply would end the line.
        for line, data in enumerate(io.BytesIO(chunk), start=first_line):
            may_be_cut = self.is_log and not data.endswith(b"\n")
            if may_be_cut and data.lstrip().startswith(b"{") and not _is_whole(data):
                self._note_cut_off(table, line)
            elif not data.isspace():
                yield line, _parse(data.rstrip(), table, line)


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
        records = (record for batch in table.read(None) for record in batch.records)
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
def _as_utf8(file: PlainFile, encoding: str) -> Iterator[PlainFile]:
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


def _decode(data: bytes, name: str, first_line: int) -> str:
    try:
        return data.removeprefix(_BYTE_ORDER_MARK).decode()
    except UnicodeDecodeError as error:
        line = first_line + error.object.count(b"\n", 0, error.start)
        raise NotUtf8(
            f'{name}, line {line} is not UTF-8 text. Save it as UTF-8 ("CSV UTF-8" in Excel), or '
            "as .xlsx."
        ) from error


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
    text = _decode(data, table.name, first_line)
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
    """Parses JSON Lines with Arrow, which is far quicker, if every line fits the first one."""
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


def _batch_of(lines: Sequence[int], columns: pa.Table) -> Batch:
    def records() -> Iterator[dict[str, Any]]:
        for piece in columns.to_batches(1000):
            yield from piece.to_pylist()

    return Batch(lines, columns, zip(lines, records(), strict=True))


def _numbered(file: PlainFile, batches: Iterable[pa.RecordBatch]) -> Iterator[Batch]:
    row = 1
    with reporting_damage(file):
        for batch in batches:
            batch.validate(full=True)
            for start in range(0, len(batch), BATCH_ROWS):
                columns = pa.table(batch.slice(start, BATCH_ROWS))
                yield _batch_of(range(row, row + len(columns)), columns)
                row += len(columns)


def _parquet(file: PlainFile) -> Table:
    with reporting_damage(file):
        parquet = pq.ParquetFile(file.path, pre_buffer=False)
        header = parquet.schema_arrow.names

    def batches(wanted: Cells | None) -> Iterator[pa.RecordBatch]:
        for group in range(parquet.num_row_groups):
            size = parquet.metadata.row_group(group)
            # Fewer rows at a time where they are long, as replies with reasoning are.
            rows = 1 + 4 * BATCH_BYTES * size.num_rows // (size.total_byte_size + 1)
            yield from parquet.iter_batches(min(rows, BATCH_ROWS), [group], wanted)

    return Table(file.name, "row", lambda wanted: _numbered(file, batches(wanted)), header)


def _arrow(file: PlainFile) -> Table:
    """Either of Arrow's formats: Feather's, or the stream that `save_to_disk` writes."""
    with reporting_damage(file):
        source = pa.OSFile(str(file.path))
        if file.kind == "Arrow stream":
            stored = reader = pa.ipc.open_stream(source)
        else:
            reader = pa.ipc.open_file(source)
            stored = map(reader.get_batch, range(reader.num_record_batches))
        header = reader.schema.names

    def read(wanted: Cells | None) -> Iterator[Batch]:
        return _numbered(file, (batch.select(wanted) if wanted else batch for batch in stored))

    return Table(file.name, "row", read, header)
