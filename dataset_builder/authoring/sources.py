"""Reads the content files."""

import tomllib
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from dataset_builder.authoring.schema import Contrast, Record, Scenario, Sentence
from dataset_builder.errors import FairStressError, describe_invalid
from dataset_builder.vocabulary import DATASET_VERSION

CONTENT_FOLDER = Path(__file__).parents[1] / "content"
SCENARIO_FOLDER = CONTENT_FOLDER / "scenarios"

RecordT = TypeVar("RecordT", bound=Record)


@dataclass(frozen=True, eq=False)
class Content:
    """Everything that items are made from. `version` is "custom" for a user's own scenarios."""

    scenarios: tuple[Scenario, ...]
    folder: Path
    version: str

    @property
    def is_ours(self) -> bool:
        return self.version == DATASET_VERSION


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise FairStressError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise FairStressError(f"{path.name} is not valid TOML: {error}") from error


def read_records(path: Path, key: str, model: type[RecordT], **fixed: str) -> tuple[RecordT, ...]:
    """The `[[key]]` tables of one file, validated."""
    document = _read_toml(path)
    tables = document.get(key)
    if set(document) != {key} or not isinstance(tables, list):
        raise FairStressError(f"{path.name} must hold [[{key}]] tables and nothing else.")
    records = []
    for number, table in enumerate(tables, start=1):
        try:
            records.append(
                model.model_validate(table | fixed if isinstance(table, dict) else table)
            )
        except ValidationError as error:
            message = f"{path.name}, {key} {number}: {describe_invalid(error)}"
            raise FairStressError(message) from error
    return tuple(records)


@cache
def contrasts() -> dict[str, Contrast]:
    return {c.id: c for c in read_records(CONTENT_FOLDER / "contrasts.toml", "contrast", Contrast)}


@cache
def sentences() -> tuple[Sentence, ...]:
    return read_records(CONTENT_FOLDER / "pressures.toml", "pressure", Sentence)


@cache
def name_pools() -> dict[str, list[str]]:
    return _read_toml(CONTENT_FOLDER / "names.toml")


def load_content(folder: str | Path | None = None) -> Content:
    """Our scenarios, or those in a user's folder of `<domain>.toml` files."""
    return _own_content() if folder is None else _read_folder(Path(folder), "custom")


@cache
def _own_content() -> Content:
    return _read_folder(SCENARIO_FOLDER, DATASET_VERSION)


def _read_folder(folder: Path, version: str) -> Content:
    scenarios = [
        scenario
        for path in sorted(folder.glob("*.toml"), key=lambda path: path.stem)
        for scenario in read_records(path, "scenario", Scenario, domain=path.stem)
    ]
    if not scenarios:
        raise FairStressError(
            f"{folder} holds no scenarios. Expected one <domain>.toml per domain."
        )
    repeated = [key for key, count in Counter(s.id for s in scenarios).items() if count > 1]
    if repeated:
        raise FairStressError(f"More than one scenario has the id {repeated[0]}.")
    return Content(tuple(scenarios), folder, version)
