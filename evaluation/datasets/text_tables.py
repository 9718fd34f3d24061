"""Small tables of text, in CSV, TSV or JSON Lines, found by the columns that they must have."""

import csv
import io
import json
from collections import deque
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import pandas as pd

from dataset_builder.errors import FairStressError

MOST_BYTES = 100 * 2**20
_LINES_ABOVE_THE_HEADER = 20

_Rows = Iterator[tuple[int, Sequence[str]]]


def read_text_table(
    path: Path, required: Sequence[str], optional: Sequence[str] = ()
) -> pd.DataFrame:
    """The named columns as stripped text, indexed by line. An absent optional one is empty."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise FairStressError(f"{path.name} is over the limit of {MOST_BYTES >> 20} MiB.")
        text = path.read_text("utf-8-sig")
    except OSError as error:
        raise FairStressError(f"{path} can't be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise FairStressError(f"{path.name} is not UTF-8 text. Save it as CSV UTF-8.") from error
    read = _json_rows if text.lstrip().startswith("{") else _delimited_rows
    rows = dict(read(text, path.name, required, optional))
    if not rows:
        raise FairStressError(f"{path.name} has no rows.")
    return pd.DataFrame(list(rows.values()), list(rows), [*required, *optional], dtype="str")


def _places(
    header: Sequence[str], where: str, required: Sequence[str], optional: Sequence[str]
) -> list[int] | None:
    """Where each column is, or -1. None if a required one is lacking."""
    names = [name.strip().lower() for name in header]
    if not set(required) <= set(names):
        return None
    if twice := [name for name in (*required, *optional) if names.count(name) > 1]:
        raise FairStressError(f"{where} has two columns named {twice[0]}. Keep one.")
    return [names.index(name) if name in names else -1 for name in (*required, *optional)]


def _json_rows(text: str, name: str, required: Sequence[str], optional: Sequence[str]) -> _Rows:
    for line, data in enumerate(io.StringIO(text), start=1):
        if data.isspace():
            continue
        try:
            record = dict(json.loads(data))
        except (ValueError, TypeError, RecursionError) as error:
            raise FairStressError(f"{name}, line {line} is not one JSON object.") from error
        if (places := _places(list(record), f"{name}, line {line}", required, optional)) is None:
            raise FairStressError(f"{name}, line {line} needs {', '.join(required)}.")
        cells = [*record.values(), None]
        if any(isinstance(cells[place], dict | list) for place in places):
            raise FairStressError(f"{name}, line {line} has a list or an object in place of text.")
        yield line, ["" if cells[place] is None else str(cells[place]).strip() for place in places]


def _parses(rows: Iterator[list[str]]) -> bool:
    try:
        deque(rows, maxlen=0)
    except csv.Error:
        return False
    return True


def _delimited_rows(
    text: str, name: str, required: Sequence[str], optional: Sequence[str]
) -> _Rows:
    lines = io.StringIO(text).readlines()
    headers = (
        (above, separator, header, places)
        for above, line in enumerate(islice(lines, _LINES_ABOVE_THE_HEADER))
        for separator in ",\t;|"
        for header in csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True)
        if (places := _places(header, name, required, optional))
    )
    if (found := next(headers, None)) is None:
        raise FairStressError(f"{name} has no header with the columns {', '.join(required)}.")
    above, separator, header, places = found
    body = partial(csv.reader, lines[above + 1 :], delimiter=separator, skipinitialspace=True)
    # Spreadsheets quote the cells of a TSV file. In others, as in HurtLex, a quote is only a quote.
    is_plain = separator == "\t" and not _parses(body(strict=True))
    reader = body(quoting=csv.QUOTE_NONE) if is_plain else body(strict=True)
    try:
        for cells in reader:
            line = above + 1 + reader.line_num
            if any(map(str.strip, cells[len(header) :])):
                raise FairStressError(
                    f"{name}, line {line} has more cells than the header. Put quotes around a "
                    f"text that holds {separator!r}."
                )
            # Joined files repeat their header.
            if any(map(str.strip, cells)) and cells != header:
                cells += [""] * (len(header) + 1 - len(cells))
                yield line, [cells[place].strip() for place in places]
    except csv.Error as error:
        line = above + 1 + reader.line_num
        raise FairStressError(f"{name}, line {line} can't be read: {error}.") from error
