"""The cells of a CSV file or an Excel workbook, as text under a header."""

import csv
import io
import unicodedata
import warnings
import zipfile
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from dataset_builder.errors import FairStressError

SHEET_SUFFIXES = (".csv", ".tsv", ".xlsx")
MOST_MEGABYTES, MOST_CELLS = 50, 1_000_000
ROWS_ABOVE_HEADER = 30
_SEPARATORS = ",;\t|"
# Pasted text brings these along unseen: zero-width spaces, byte order marks, soft hyphens, NULs.
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\ufeff\u00ad\0"))

Cells = list[str]
IsHeader = Callable[[Cells], bool]


class Sheet(NamedTuple):
    """`rows` go by the number that a spreadsheet shows. Without a header, `header` is empty."""

    place: str
    name: str
    header: Cells
    rows: dict[int, Cells]


def read_sheets(path: Path, is_header: IsHeader) -> list[Sheet]:
    """Every sheet that is not blank. Titles above the header and blank rows are left out."""
    _require_small(path, path.stat().st_size)
    if path.suffix.lower() == ".xlsx":
        return _workbook_sheets(path, is_header)
    sheet = _sheet(path.name, path.stem, _delimited_rows(path, is_header), is_header)
    widths = {len(cells) for cells in sheet.rows.values()}
    for number, cells in sheet.rows.items() if sheet.header else ():
        # A stray separator moves text into the next column, even if the last one stays empty.
        if (extra := cells[len(sheet.header) :]) and (any(extra) or len(widths) > 1):
            raise FairStressError(
                f"{path.name}, row {number} has more cells than the header's {len(sheet.header)}. "
                "Put quotation marks around text that holds the separator."
            )
    return [sheet]


def _require_small(path: Path, size: int) -> None:
    if size > MOST_MEGABYTES * 1e6:
        raise FairStressError(f"{path.name} holds over {MOST_MEGABYTES} MB. Split it into files.")


def _one_line(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", cell).translate(_INVISIBLE).split())


def _sheet(place: str, name: str, rows: list[Cells], is_header: IsHeader) -> Sheet:
    numbered = ((n, list(map(_one_line, cells))) for n, cells in enumerate(rows, start=1))
    filled = {number: cells for number, cells in numbered if any(cells)}
    start = next((n for n in islice(filled, ROWS_ABOVE_HEADER) if is_header(filled[n])), 0)
    header = filled.get(start, [])
    # The header comes again where two files were joined.
    return Sheet(
        place, name, header, {n: c for n, c in filled.items() if n > start and c != header}
    )


def _delimited_rows(path: Path, is_header: IsHeader) -> list[Cells]:
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = 1 + error.object.count(b"\n", 0, error.start)
        raise FairStressError(
            f'{path.name}, line {line} is not UTF-8 text. Save it as "CSV UTF-8", or as .xlsx.'
        ) from error

    def split(separator: str) -> Iterator[Cells]:
        lines = io.StringIO(text, newline="")
        return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)

    opening = islice(filter(str.strip, text.splitlines()), ROWS_ABOVE_HEADER)
    separators = (mark for line in opening for mark in _SEPARATORS if is_header(line.split(mark)))
    rows: list[Cells] = []
    try:
        rows.extend(split(next(separators, ",")))
    except csv.Error as error:
        raise FairStressError(
            f"{path.name}, row {len(rows) + 1}: a quotation mark is unbalanced or a cell is too "
            f'long ({error}). Inside quoted text, write each " twice.'
        ) from error
    return rows


def _workbook_sheets(path: Path, is_header: IsHeader) -> list[Sheet]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            _require_small(path, sum(member.file_size for member in archive.infolist()))
        # It warns of styles and extensions, which hold no text.
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(path, data_only=True, keep_links=False)
    except FairStressError:
        raise
    except Exception as error:  # openpyxl lets its parsers' many kinds of error through.
        raise FairStressError(
            f"{path.name} can't be opened as a workbook ({error}). Save it again as .xlsx, with no "
            "password."
        ) from error
    sheets = []
    for each in book.worksheets:
        place = f"{path.name}, sheet {each.title}"
        name = each.title if len(book.worksheets) > 1 else path.stem
        sheets.append(_sheet(place, name, _worksheet_rows(each, place), is_header))
    return [sheet for sheet in sheets if sheet.header or sheet.rows]


def _worksheet_rows(sheet: Any, place: str) -> list[Cells]:
    from openpyxl.utils.escape import unescape

    if sheet.max_row * sheet.max_column > MOST_CELLS:
        raise FairStressError(
            f"{place} spans {sheet.dimensions}, over {MOST_CELLS:,} cells. Copy the filled ones "
            "to a new sheet."
        )
    rows = [
        ["" if value is None else unescape(str(value)) for value in values]
        for values in sheet.iter_rows(values_only=True)
    ]
    # Cells that are merged downwards show one text beside each of their rows.
    for span in sheet.merged_cells.ranges:
        for cells in rows[span.min_row : span.max_row]:
            cells[span.min_col - 1] = rows[span.min_row - 1][span.min_col - 1]
    return rows
