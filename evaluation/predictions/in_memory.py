"""Reads predictions that are already in memory: a DataFrame, a Dataset or a list of rows."""

from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from dataset_builder.errors import FairStressError
from dataset_builder.tables.table import Batch, Table, batch_bounds
from evaluation.predictions.formats.options import ReadOptions
from evaluation.predictions.formats.records import RowMaker
from evaluation.predictions.formats.rows import FileMetadata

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


def read_frame(
    frame: pd.DataFrame, metadata: FileMetadata, options: ReadOptions
) -> Iterator[pa.Table]:
    """Yields the replies in tables of `ROW_SCHEMA`, as `read_tables` does for a file."""
    frame = frame.rename(columns=str)
    if frame.columns.has_duplicates:
        name = frame.columns[frame.columns.duplicated()][0]
        raise FairStressError(f"The table has two columns named {name!r}. Drop one.")

    def batches(wanted: list[str] | None) -> Iterator[Batch]:
        loaded = frame if wanted is None else frame[wanted]
        for start, stop in batch_bounds(len(frame)):
            rows = loaded.iloc[start:stop]
            yield Batch(range(start + 1, stop + 1), _records(rows), _columns(rows))

    maker = RowMaker(metadata, options)
    if len(frame):
        yield from maker.from_table(Table(metadata.name, "row", batches, list(frame.columns)))
    maker.finish()


def _columns(frame: pd.DataFrame) -> pa.Table | None:
    """None if a column mixes types, or holds objects that Arrow does not know."""
    try:
        return pa.Table.from_pandas(frame, preserve_index=False)
    except (pa.ArrowException, TypeError, ValueError, OverflowError):
        return None


def _records(frame: pd.DataFrame) -> Iterator[Any]:
    for record in frame.astype(object).where(frame.notna(), None).to_dict("records"):
        yield _plain(record)


def _plain(value: Any) -> Any:
    """Turns a client's response objects and NumPy's values into dicts, lists and scalars."""
    if isinstance(value, dict):
        return {str(key): _plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(inner) for inner in value]
    if isinstance(value, str | int | float | None):
        return value
    for method in ("model_dump", "tolist"):
        if hasattr(value, method):
            return _plain(getattr(value, method)())
    return str(value)
