"""CSV, its relatives and Excel workbooks: rows of cells under a header."""

import csv
import io
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain, islice
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from dataset_builder.errors import FairStressError
from evaluation.predictions.formats.columns import find_columns, identifies_items
from evaluation.predictions.formats.limits import MIB
from evaluation.predictions.formats.options import UnclearColumns
from evaluation.predictions.formats.readers.streams import decode, numbered
from evaluation.predictions.formats.records import ROWS_PER_TABLE, RowMaker

SEPARATORS = ",\t;|"
LINES_ABOVE_HEADER = 30
_TEXT_PER_TABLE = 32 * MIB
_LONGEST_HEADER = 100_000

Cells = list[str]


def read_delimited(chunks: Iterator[bytes], maker: RowMaker) -> Iterator[pa.Table]:
    csv.field_size_limit(max(csv.field_size_limit(), maker.budget.limits.line_bytes))
    lines = chain.from_iterable(
        io.StringIO(decode(chunk, numbers.start, maker.facts), newline="")
        for numbers, chunk in numbered(chunks, maker)
    )
    opening = list(islice(lines, LINES_ABOVE_HEADER))
    splits = [
        (line, next(csv.reader([text[:_LONGEST_HEADER]], delimiter=mark, skipinitialspace=True)))
        for line, text in enumerate(opening, start=1)
        for mark in SEPARATORS
    ]
    if (found := _find_header(splits, maker)) is None:
        raise _no_header(splits, "this is neither JSON nor a table with a header.", maker)
    (line, names), separator = splits[found], SEPARATORS[found % len(SEPARATORS)]
    rows = _split(chain(opening[line:], lines), line + 1, separator, len(names), maker)
    return _tables(rows, names, maker, decimal_comma=separator == ";")


def _split(
    lines: Iterator[str], first_line: int, separator: str, width: int, maker: RowMaker
) -> Iterator[tuple[int, Cells]]:
    last_line, place = "", first_line
    reader = csv.reader(
        (last_line := text for text in lines),
        delimiter=separator,
        skipinitialspace=True,
        strict=True,
    )
    try:
        for cells in reader:
            if len(cells) < width and not last_line.endswith(("\n", "\r")):
                maker.facts.note_cut_off(place)
            else:
                yield place, cells
            place = first_line + reader.line_num
    except csv.Error as error:
        # Within a few lines of the end this is a crash; earlier, a quote has swallowed other rows.
        is_near_end = not last_line.endswith("\n") and first_line + reader.line_num - place < 3
        if not (is_near_end and "unexpected end of data" in str(error)):
            problem = f"a quotation mark is unbalanced or a cell is too long ({error})."
            raise maker.facts.problem(place, problem) from error
        maker.facts.note_cut_off(place)


def read_workbook(file: IO[bytes], maker: RowMaker) -> Iterator[pa.Table]:
    """The one sheet that has a header."""
    import openpyxl

    maker.facts.unit = "row"
    try:
        # It warns of styles and extensions, which hold no predictions.
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        with closing(book):
            yield from _read_sheets(book.worksheets, maker)
    except (FairStressError, MemoryError):
        raise
    except Exception as error:  # openpyxl lets its parsers' many kinds of error through.
        raise FairStressError(f"{maker.facts.name} is a damaged workbook: {error}") from error


def _read_sheets(sheets: list[Any], maker: RowMaker) -> Iterator[pa.Table]:
    maker.budget.add_files(len(sheets))
    openings = [list(islice(_sheet_rows(sheet, maker), LINES_ABOVE_HEADER)) for sheet in sheets]
    headers = [
        (sheet, *opening[found])
        for sheet, opening in zip(sheets, openings, strict=True)
        if (found := _find_header(opening, maker)) is not None
    ]
    if not headers:
        raise _no_header(list(chain(*openings)), "no sheet has a header.", maker)
    if len(headers) > 1:
        raise FairStressError(
            f"{maker.facts.name} has predictions on {len(headers)} sheets, which may be of "
            "different runs. Save each sheet as a file of its own."
        )
    sheet, row, names = headers[0]
    return _tables(islice(_sheet_rows(sheet, maker), row, None), names, maker)


def _sheet_rows(sheet: Any, maker: RowMaker) -> Iterator[tuple[int, Cells]]:
    from openpyxl.utils.escape import unescape

    # Some writers state a wrong size, and rows past it would be lost.
    sheet.reset_dimensions()
    for number, values in enumerate(sheet.iter_rows(values_only=True), start=1):
        texts = ["" if value is None else str(value) for value in values]
        # Any number of cells can share one long string, and empty ones are not stored at all.
        maker.budget.add_unpacked(8 * (len(texts) + 1) + sum(map(len, texts)))
        yield number, list(map(unescape, texts))


def _find_header(candidates: list[tuple[int, Cells]], maker: RowMaker) -> int | None:
    """The first candidate whose cells name an id and a reply."""
    for number, (_, cells) in enumerate(candidates):
        if len(cells) > 1 and any(identifies_items(cell, maker.options) for cell in cells):
            try:
                find_columns(tuple(cells), maker.options)
            except FairStressError:
                continue
            return number
    return None


def _no_header(candidates: list[tuple[int, Cells]], cause: str, maker: RowMaker) -> FairStressError:
    """Says what is wrong with the likeliest header: the widest that names an id, or a reply."""
    for line, cells in sorted(candidates, key=lambda candidate: -len(candidate[1])):
        if any(identifies_items(cell, maker.options) for cell in cells):
            with maker.at(line):
                find_columns(tuple(cells), maker.options)
    cause += (
        f" Expected columns such as item_id and response in the first {LINES_ABOVE_HEADER} lines."
    )
    first = max((cells for line, cells in candidates if line == 1), key=len, default=[])
    if len(first) > 1 and all(len(cell) < 60 and cell.isprintable() for cell in first):
        with maker.at(1):
            raise UnclearColumns(cause, first, "--id-column")
    return maker.facts.problem(1, cause)


def _tables(
    rows: Iterable[tuple[int, Cells]], names: Cells, maker: RowMaker, decimal_comma: bool = False
) -> Iterator[pa.Table]:
    found = maker.columns(names)
    for places, batch in _batches(rows, names, maker):
        columns = {}
        for field, name in found.items():
            position = names.index(name)
            column = pa.array([cells[position] for cells in batch], pa.string())
            is_number = "prob_" in field or field in ("sample", "calls")
            if decimal_comma and is_number:
                column = pc.replace_substring(column, ",", ".")
            columns[name] = column
        yield from maker.from_table(pa.table(columns), places)


def _batches(
    rows: Iterable[tuple[int, Cells]], names: Cells, maker: RowMaker
) -> Iterator[tuple[list[int], list[Cells]]]:
    places: list[int] = []
    batch: list[Cells] = []
    size = 0
    for place, cells in rows:
        text = "".join(cells)
        # The header comes again where two files were joined.
        if not text.strip() or (cells[0].lstrip("\ufeff") == names[0] and cells[1:] == names[1:]):
            continue
        if len(cells) != len(names):
            if "".join(cells[len(names) :]).strip():
                problem = f"more cells than the header's {len(names)}. Is a reply unquoted?"
                raise maker.facts.problem(place, problem)
            cells += [""] * (len(names) - len(cells))
        places.append(place)
        batch.append(cells)
        size += len(text) + 8 * len(cells)
        if len(batch) >= ROWS_PER_TABLE or size > _TEXT_PER_TABLE:
            yield places, batch
            places, batch, size = [], [], 0
    if batch:
        yield places, batch
