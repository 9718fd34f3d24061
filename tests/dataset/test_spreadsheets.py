"""Scenarios in spreadsheets, as people save them."""

import tomllib

import openpyxl
import pandas as pd
import pytest

from dataset_builder.authoring import scenario_rows
from dataset_builder.authoring.files import read_scenarios
from dataset_builder.errors import FairStressError
from dataset_builder.messages import Message
from dataset_builder.notes import Note
from dataset_builder.own.content import EXAMPLE
from tests.dataset.own import HEADER, ROWS, as_csv
from tests.dataset.support import SCENARIO_FOLDER

CLEAN = read_scenarios(EXAMPLE / "scenarios/more.csv").scenarios
TABLE = [HEADER, *ROWS]
TITLED = [["Our scenarios, draft 2"], [], *TABLE[:3], [""] * 12, *TABLE[3:], []]


def changed(column, change):
    return [[change(c) if n == column else c for n, c in zip(HEADER, r, strict=True)] for r in ROWS]


def read(tmp_path, data, name="s.csv"):
    (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return read_scenarios(tmp_path / name)


def workbook(path, **tables):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in tables.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + as_csv(TABLE),
        "sep=;\n" + as_csv(TABLE, delimiter=";"),
        as_csv(TITLED, delimiter="\t", lineterminator="\r"),
        as_csv(TABLE, quoting=1).strip(),
        as_csv([row[::-1] for row in TABLE]),
        as_csv([HEADER, *([*row, ""] for row in ROWS)]),
        as_csv([*TABLE[:3], ["\ufeffid", *HEADER[1:]], *TABLE[3:]]),
        as_csv([[f" {name.replace('_', ' ').title()} " for name in HEADER], *ROWS]),
        as_csv([HEADER, *changed("stronger", lambda cell: cell.replace(". ", ".\r\n\u00a0"))]),
        as_csv([HEADER, *changed("margin", str.upper)]),
        as_csv([HEADER, *changed("noun", str.lower)]),
        as_csv([HEADER, *changed("domain", lambda cell: cell.title().replace("o", "ô"))]),
        as_csv([HEADER, *changed("id", lambda cell: cell.replace("_", "-"))]),
        as_csv([HEADER, *changed("excludes", lambda cell: cell.title()[:1] + cell[1:] or "None")]),
    ],
    ids=range(14),
)
def test_a_csv_file_reads_alike_however_it_was_saved(tmp_path, text):
    found = read(tmp_path, text)
    assert (found.scenarios, found.notes) == (CLEAN, ())


def test_a_flattened_toml_file_gives_the_same_scenarios(tmp_path):
    source = SCENARIO_FOLDER / "elder_care.toml"
    table = pd.json_normalize(tomllib.loads(source.read_text(encoding="utf-8"))["scenario"])
    table.to_csv(tmp_path / "Elder care.CSV", index=False)
    table.to_excel(tmp_path / "elder_care.xlsx", index=False)
    for name in ("Elder care.CSV", "elder_care.xlsx"):
        assert read_scenarios(tmp_path / name).scenarios == read_scenarios(source).scenarios


def test_a_workbook_may_have_notes_merged_cells_and_a_sheet_for_each_domain(tmp_path):
    book = workbook(tmp_path / "s.xlsx", Help=[["Fill in the next sheet"]], All=TITLED, Blank=[])
    book["All"].merge_cells("B4:B5")
    book.save(tmp_path / "s.xlsx")
    (tmp_path / "~$s.xlsx").write_bytes(b"lock")
    (tmp_path / "more.ods").write_bytes(b"")
    found = read_scenarios(tmp_path)
    assert found.scenarios == CLEAN
    assert found.locations["grants_01"] == "s.xlsx, sheet All, row 7"
    assert [note.split()[0] for note in found.notes] == ["more.ods", "s.xlsx,"]

    header, *rows = ([row[0], *row[2:]] for row in TABLE)
    workbook(tmp_path / "s.xlsx", Jobs=[header, *rows[:2]], Grants=[header, *rows[2:]])
    assert read_scenarios(tmp_path).scenarios == CLEAN


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("Age, sex", {"age": "not given", "sex": "not given"}),
        ("age, sex: risk; caste: the deed", {"age": "risk", "sex": "risk", "caste": "the deed"}),
        ("age: Risk, in part.\nsex: Dose.", {"age": "Risk, in part.", "sex": "Dose."}),
        ("n/a", {}),
    ],
)
def test_exclusions_fit_in_one_cell(tmp_path, cell, expected):
    (scenario,) = read(tmp_path, as_csv([HEADER, [*ROWS[0][:-1], cell]])).scenarios
    assert scenario.excludes == expected


def test_a_column_that_is_not_read_is_named(tmp_path):
    found = read(tmp_path, as_csv([[*HEADER, "Owner"], *([*row, "me"] for row in ROWS)]))
    assert found.scenarios == CLEAN
    assert found.notes == (Message(Note.COLUMNS_UNREAD, sheet="s.csv", columns="'Owner'"),)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (as_csv(TABLE).replace("a council's", "a £5").encode("cp1252"), "line 4 .*CSV UTF-8"),
        (as_csv(TABLE).encode("utf-16"), "line 1 is not UTF-8"),
        (as_csv(TABLE).replace("weaker", "worse", 1), "no column weaker.*rename one of 'worse'"),
        (as_csv(TABLE).replace("excludes", "Role", 1), "two columns for role"),
        (as_csv(TABLE).replace("hospital lab", "hospital, lab"), "row 3 has more cells"),
        (as_csv(TABLE)[:-30], "row 5: a quotation mark"),
        (as_csv([*TABLE, ["Total: 4"]]), "row 6 has no noun.*delete the row"),
        (as_csv([*TABLE, ROWS[0]]), "jobs_01: s.csv, row 2 and s.csv, row 6"),
        (as_csv([HEADER, *changed("domain", lambda _: "")]), "row 2 has no domain"),
        (as_csv([HEADER, *changed("weaker", lambda _: "#NAME?")]), "row 2: weaker is the formula"),
        (as_csv([HEADER, *changed("margin", lambda _: "big")]), "row 2: clear.margin.*'narrow'"),
        (as_csv([HEADER, *changed("noun", lambda _: "Job seeker")]), "row 2: noun.*one capital"),
        (as_csv(ROWS), "no header. It needs id, noun"),
        (as_csv([HEADER]), "holds no scenarios"),
        ("", "no header"),
    ],
    ids=range(15),
)
def test_what_cannot_be_read_is_refused_with_its_place(tmp_path, data, message):
    with pytest.raises(FairStressError, match=message):
        read(tmp_path, data)


def test_a_damaged_or_oversized_workbook_is_refused(tmp_path, monkeypatch):
    book = workbook(tmp_path / "s.xlsx", All=TABLE)
    with pytest.raises(FairStressError, match="can't be unpacked"):
        read(tmp_path, (tmp_path / "s.xlsx").read_bytes()[:-99], "s.xlsx")
    book["All"]["Z1000000"] = "stray"
    book.save(tmp_path / "s.xlsx")
    with pytest.raises(FairStressError, match="spans A1:Z1000000"):
        read_scenarios(tmp_path)
    monkeypatch.setattr(scenario_rows, "MOST_BYTES", (tmp_path / "s.xlsx").stat().st_size + 1)
    with pytest.raises(FairStressError, match="decompressed size"):
        read_scenarios(tmp_path)
