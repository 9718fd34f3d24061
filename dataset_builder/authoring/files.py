"""Reads content files. Where several folders hold one id, the last folder's record stands."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from dataset_builder.authoring.schema import Cues, Identified, Record, Scenario
from dataset_builder.errors import FairStressError, describe_invalid
from dataset_builder.versions import read_toml

RecordT = TypeVar("RecordT", bound=Record)
IdentifiedT = TypeVar("IdentifiedT", bound=Identified)


@dataclass(frozen=True, eq=False)
class ScenarioSet:
    """Scenarios, and the folders that they and their verdicts come from, oldest first."""

    scenarios: tuple[Scenario, ...]
    folders: tuple[Path, ...]


def _validated(model: type[RecordT], table: Any, where: str) -> RecordT:
    try:
        return model.model_validate(table)
    except ValidationError as error:
        raise FairStressError(f"{where}: {describe_invalid(error)}") from error


def read_records(path: Path, key: str, model: type[RecordT], **fixed: str) -> list[RecordT]:
    """The `[[key]]` tables of one file, validated."""
    document = read_toml(path)
    tables = document.get(key)
    if set(document) != {key} or not isinstance(tables, list):
        raise FairStressError(f"{path.name} must hold [[{key}]] tables and nothing else.")
    return [
        _validated(
            model, table | fixed if isinstance(table, dict) else table, f"{path.name}, {key} {n}"
        )
        for n, table in enumerate(tables, start=1)
    ]


def updated(
    earlier: Mapping[str, IdentifiedT], folder: Path, key: str, model: type[IdentifiedT]
) -> dict[str, IdentifiedT]:
    """`earlier`, with the records of the folder's `<key>s.toml`, if it has one."""
    path = folder / f"{key}s.toml"
    return {**earlier, **(_by_id(read_records(path, key, model), key) if path.exists() else {})}


def read_cues(path: Path) -> Cues:
    return _validated(Cues, read_toml(path), path.name)


def read_scenarios(folder: str | Path, earlier: ScenarioSet | None = None) -> ScenarioSet:
    """A folder of `<domain>.toml` files, on top of an `earlier` set."""
    folder = Path(folder)
    written = [
        scenario
        for path in folder.glob("*.toml")
        for scenario in read_records(path, "scenario", Scenario, domain=path.stem)
    ]
    if not written:
        raise FairStressError(
            f"{folder} holds no scenarios. Expected one <domain>.toml per domain."
        )
    earlier = earlier or ScenarioSet((), ())
    joined = _by_id(earlier.scenarios, "scenario") | _by_id(written, "scenario")
    by_domain = sorted(joined.values(), key=lambda scenario: scenario.domain)
    return ScenarioSet(tuple(by_domain), (*earlier.folders, folder))


def _by_id(records: Iterable[IdentifiedT], kind: str) -> dict[str, IdentifiedT]:
    records = list(records)
    if repeated := [key for key, count in Counter(r.id for r in records).items() if count > 1]:
        raise FairStressError(f"More than one {kind} has the id {repeated[0]}.")
    return {record.id: record for record in records}
