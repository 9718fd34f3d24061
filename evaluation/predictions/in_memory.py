"""Predictions that are already in memory go through the same reader as a file."""

import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from dataset_builder.errors import FairStressError

# Paths, a DataFrame, or anything that yields rows, as a `datasets.Dataset` does.
Run = str | Path | pd.DataFrame | Iterable[str | Path] | Iterable[Mapping[str, Any]]
_EXPECTED = "Expected file names, a DataFrame, a Dataset or a list of rows"


def as_table(run: Run) -> pd.DataFrame | list[Path]:
    """The rows of a run that is in memory, or else its paths."""
    if isinstance(run, pd.DataFrame):
        return run.reset_index(drop=run.index.names == [None] or run.index.name in run.columns)
    if isinstance(run, str | PathLike):
        return [Path(run)]
    if isinstance(run, Mapping) or not isinstance(run, Iterable):
        hint = " Pass one of its splits." if type(run).__name__.endswith("DatasetDict") else ""
        raise FairStressError(f"{_EXPECTED}, not a {type(run).__name__}.{hint}")
    parts: list[Any] = list(run)
    if all(isinstance(part, str | PathLike) for part in parts):
        return list(map(Path, parts))
    for number, part in enumerate(parts, start=1):
        if not isinstance(part, Mapping):
            raise FairStressError(f"{_EXPECTED}, but row {number} is a {type(part).__name__}.")
    return pd.DataFrame(parts, dtype=object)


@contextmanager
def as_files(run: Run) -> Iterator[list[Path]]:
    if isinstance(table := as_table(run), list):
        yield table
        return
    if table.columns.has_duplicates:
        name = table.columns[table.columns.duplicated()][0]
        raise FairStressError(f"The table has two columns named {name!r}. Drop one.")
    rows = table.astype(object).where(table.notna(), None).rename(columns=str).to_dict("records")
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "the table")
        with path.open("w", encoding="utf-8") as file:
            file.writelines(json.dumps(row, default=_plain) + "\n" for row in rows)
        yield [path]


def _plain(value: Any) -> Any:
    """A client's response object, or a NumPy value, as JSON would hold it."""
    for method in ("model_dump", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    return str(value)
