"""Reads content files. Where several folders hold one id, the last folder's record stands."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from dataset_builder.authoring.scenario_rows import SHEET_SUFFIXES, read_rows
from dataset_builder.authoring.schema import PATTERNS_IN_WORDS, Identified, Scenario
from dataset_builder.errors import FairStressError, describe_invalid
from dataset_builder.messages import Message
from dataset_builder.notes import Note
from dataset_builder.versions import read_toml

ModelT = TypeVar("ModelT", bound=BaseModel)
IdentifiedT = TypeVar("IdentifiedT", bound=Identified)

SCENARIO_SUFFIXES = (".toml", *SHEET_SUFFIXES)
# Files of these kinds may be meant as content, so they are never passed over in silence.
UNREAD_SUFFIXES = (".xls", ".xlsm", ".ods", ".numbers", ".json", ".yaml", ".yml", ".txt")


@dataclass(frozen=True, eq=False)
class ScenarioSet:
    """Scenarios, and the folders that they and their verdicts come from, oldest first.

    `locations` give each scenario's file and row, and `notes` say what was not read.
    """

    scenarios: tuple[Scenario, ...]
    folders: tuple[Path, ...]
    locations: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def _validated(model: type[ModelT], table: Any, where: str) -> ModelT:
    try:
        return model.model_validate(table)
    except ValidationError as error:
        described = describe_invalid(error)
        for pattern, words in PATTERNS_IN_WORDS.items():
            described = described.replace(f"pattern '{pattern}'", words)
        raise FairStressError(f"{where}: {described}") from error


def read_document(path: Path, model: type[ModelT]) -> ModelT:
    return _validated(model, read_toml(path), path.name)


def _tables(path: Path, key: str, **fixed: str) -> dict[str, Any]:
    """The `[[key]]` tables of one file, by their file and number."""
    document = read_toml(path)
    tables = document.get(key)
    if set(document) != {key} or not isinstance(tables, list):
        raise FairStressError(f"{path.name} must hold [[{key}]] tables and nothing else.")
    return {
        f"{path.name}, {key} {n}": table | fixed if isinstance(table, dict) else table
        for n, table in enumerate(tables, start=1)
    }


def _by_id(tables: dict[str, Any], key: str, model: type[IdentifiedT]) -> dict[str, IdentifiedT]:
    records, first_seen = {}, dict[str, str]()
    for location, table in tables.items():
        record = _validated(model, table, location)
        if record.id in records:
            raise FairStressError(
                f"More than one {key} has the id {record.id}: {first_seen[record.id]} and "
                f"{location}. Change one."
            )
        records[record.id], first_seen[record.id] = record, location
    return records


def read_records(path: Path, key: str, model: type[IdentifiedT]) -> dict[str, IdentifiedT]:
    return _by_id(_tables(path, key), key, model)


def updated(
    earlier: Mapping[str, IdentifiedT], folder: Path, key: str, model: type[IdentifiedT]
) -> dict[str, IdentifiedT]:
    """`earlier`, with the records of the folder's `<key>s.toml`, if it has one."""
    path = folder / f"{key}s.toml"
    return {**earlier, **(read_records(path, key, model) if path.exists() else {})}


def visible_files(folder: Path) -> list[Path]:
    """Lists a folder, without the hidden files and lock files that editors leave in it."""
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~")))


def read_scenarios(source: str | Path, earlier: ScenarioSet | None = None) -> ScenarioSet:
    """Reads a TOML file, a spreadsheet or a folder of them, on top of an `earlier` set."""
    source, earlier = Path(source), earlier or ScenarioSet((), ())
    if not source.exists():
        raise FairStressError(f"{source} holds no scenarios: there is no such file or folder.")
    tables, notes = _scenario_tables(visible_files(source) if source.is_dir() else [source])
    written = _by_id(tables, "scenario", Scenario)
    if not written:
        raise FairStressError(
            " ".join([f"{source} holds no scenarios in TOML, CSV or .xlsx files.", *notes])
        )
    joined = {scenario.id: scenario for scenario in earlier.scenarios} | written
    return ScenarioSet(
        tuple(sorted(joined.values(), key=lambda scenario: scenario.domain)),
        (*earlier.folders, source if source.is_dir() else source.parent),
        earlier.locations | dict(zip(written, tables, strict=True)),
        tuple(notes),
    )


def _scenario_tables(paths: Iterable[Path]) -> tuple[dict[str, Any], list[str]]:
    tables: dict[str, Any] = {}
    notes: list[str] = []
    for path in paths:
        suffix = path.suffix.lower()
        if path.is_dir():
            notes.append(Message(Note.FOLDER_UNREAD, folder=path.name))
        elif suffix == ".toml":
            written = _tables(path, "scenario", domain=path.stem)
            tables |= written
            if not written:
                notes.append(Message(Note.NO_SCENARIOS, file=path.name))
        elif suffix in SHEET_SUFFIXES:
            tables |= read_rows(path, notes)
        elif suffix in UNREAD_SUFFIXES:
            notes.append(Message(Note.FORMAT_UNREAD, file=path.name))
    return tables, notes
