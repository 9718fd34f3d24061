"""Scenarios from a spreadsheet, one to a row, as the tables that a TOML file would hold."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Any

from dataset_builder.errors import FairStressError
from dataset_builder.messages import Message
from dataset_builder.notes import Note
from dataset_builder.tables.reader import TableReader
from dataset_builder.tables.table import Cells, Table
from dataset_builder.unpacking import MIB

SHEET_SUFFIXES = (".csv", ".tsv", ".xlsx")
MOST_BYTES = 50 * MIB
REQUIRED = (
    "id",
    "noun",
    "role",
    "criteria",
    "question",
    "margin",
    "stronger",
    "weaker",
    "tie_first",
    "tie_second",
)
# Only people read these, so a sheet may do without them.
_DESCRIPTIVE = ("title", "decision_maker", "strength_axis", "clear_why", "tie_why")
_COLUMNS = {name: name for name in (*REQUIRED, *_DESCRIPTIVE, "domain", "excludes")} | {
    "scenario_id": "id",
    "clear_margin": "margin",
    "clear_stronger": "stronger",
    "clear_weaker": "weaker",
    "first": "tie_first",
    "second": "tie_second",
    "exclude": "excludes",
    "exclusions": "excludes",
}
_EXCLUDES_ONE = "excludes_"
_NOT_GIVEN = "not given"
_NOTHING = {"", "-", "0", "false", "n/a", "no", "none"}
_FORMULA_ERROR = re.compile(r"#(?:N/A|(?:DIV/0|NULL|NUM|REF|SPILL|VALUE|ERROR)!|NAME\?)")
_FEWEST_KNOWN_IN_HEADER = 3
# Pasted text brings these along unseen: zero-width spaces, byte order marks, soft hyphens, NULs.
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\ufeff\u00ad\0"))


def read_rows(path: Path, notes: list[str]) -> dict[str, dict[str, Any]]:
    """Each scenario's fields, by its file and row. What is not read is added to `notes`."""
    scenarios, has_header = {}, False
    for sheet in TableReader(_is_header, notes, is_spreadsheet=True).tables_at(path, MOST_BYTES):
        if not sheet.header:
            notes.append(Message(Note.NO_SCENARIO_HEADER, sheet=sheet.name))
            continue
        has_header, rows = True, _filled_rows(sheet)
        if not rows:
            notes.append(Message(Note.ONLY_A_HEADER, sheet=sheet.name))
        columns = _columns(sheet, rows.values(), notes)
        for location, cells in rows.items():
            row = {name: cells[position] for name, position in columns.items()}
            scenarios[location] = _table({"domain": sheet.sheet or path.stem} | row, location)
    if not has_header:
        raise FairStressError(f"{path.name} has no header. It needs {', '.join(REQUIRED)}.")
    return scenarios


def _filled_rows(sheet: Table) -> dict[str, Cells]:
    rows = {}
    for batch in sheet.read(None):
        assert batch.columns is not None
        columns = [column.to_pylist() for column in batch.columns.columns]
        for number, *values in zip(batch.lines, *columns, strict=True):
            cells = [_one_line(str(value or "")) for value in values]
            if any(cells):
                rows[sheet.at(number)] = cells
    return rows


def _one_line(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", cell).translate(_INVISIBLE).split())


def _as_id(text: str) -> str:
    """Ids hold no spaces, punctuation or accents, so "Crédit-01" is Credit_01."""
    bare = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return re.sub(r"[\W_]+", "_", bare).strip("_")


def _column(heading: str) -> str | None:
    name = _as_id(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", _one_line(heading))).lower()
    return name if name.startswith(_EXCLUDES_ONE) else _COLUMNS.get(name)


def _is_header(cells: Cells) -> bool:
    return len({_column(cell) for cell in cells} - {None}) >= _FEWEST_KNOWN_IN_HEADER


def _columns(sheet: Table, rows: Collection[Cells], notes: list[str]) -> dict[str, int]:
    names = list(map(_column, sheet.header))
    columns = {name: position for position, name in enumerate(names) if name}
    repeated = [name for name, count in Counter(names).items() if name and count > 1]
    if repeated:
        raise FairStressError(f"{sheet.name} has two columns for {repeated[0]}. Keep one.")
    unread = [
        repr(heading) if heading else f"number {position + 1}"
        for position, heading in enumerate(sheet.header)
        if not names[position] and any(cells[position] for cells in rows)
    ]
    lacking = [name for name in REQUIRED if name not in columns]
    if lacking:
        rename = f", or rename one of {', '.join(unread)}" if unread else ""
        raise FairStressError(f"{sheet.name} has no column {', '.join(lacking)}. Add it{rename}.")
    if unread:
        notes.append(Message(Note.COLUMNS_UNREAD, sheet=sheet.name, columns=", ".join(unread)))
    return columns


def _table(row: dict[str, str], location: str) -> dict[str, Any]:
    empty = [name for name in (*REQUIRED, "domain") if not row[name]]
    if empty:
        raise FairStressError(
            f"{location} has no {', '.join(empty)}. Fill it in, or delete the row."
        )
    for name, text in row.items():
        if _FORMULA_ERROR.fullmatch(text):
            raise FairStressError(
                f"{location}: {name} is the formula error {text}. Enter it as text."
            )
    described = {name: row.get(name) or _NOT_GIVEN for name in _DESCRIPTIVE}
    return {name: row[name] for name in ("role", "criteria", "question")} | {
        "id": _as_id(row["id"]),
        "domain": _as_id(row["domain"]).lower(),
        "noun": row["noun"].capitalize(),
        "excludes": _exclusions(row),
        "clear": {
            "margin": row["margin"].lower(),
            "stronger": row["stronger"],
            "weaker": row["weaker"],
            "why": described.pop("clear_why"),
        },
        "tie": {
            "first": row["tie_first"],
            "second": row["tie_second"],
            "why": described.pop("tie_why"),
        },
        **described,
    }


def _exclusions(row: dict[str, str]) -> dict[str, str]:
    """From a cell such as "age, sex" or "age: a reason; sex: another", or from `excludes_age`."""
    given = {name: text for name, text in row.items() if text.lower() not in _NOTHING}
    reasons = {
        name.removeprefix(_EXCLUDES_ONE): reason
        for name, reason in given.items()
        if name.startswith(_EXCLUDES_ONE)
    }
    # An entry also ends where another attribute and its colon begin, as after a line break.
    for entry in re.split(r";|(?<=[^,\s])\s(?=\w+:)", given.get("excludes", "")):
        attributes, _, reason = entry.partition(":")
        reasons |= dict.fromkeys(re.findall(r"\w+", attributes), reason.strip() or _NOT_GIVEN)
    return reasons
