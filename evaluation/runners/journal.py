"""A run's prediction file, written so that it can be resumed after a kill at any point.

Every line is a plain prediction row. The first also carries the run's settings, under "run".
"""

import json
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock, Timeout

from dataset_builder.errors import FairStressError
from evaluation.runners.backend import Reply

_OPENING = b'{"item_id": "'


class Journal:
    def __init__(self, path: Path, settings: dict[str, Any]) -> None:
        self._path, self._settings = path, json.loads(json.dumps(settings))
        self._file: BinaryIO | None = None

    def recover(self) -> Iterator[str]:
        """Yields the ids already answered, and drops failed rows and a torn last line.

        The settings are checked first, and move to the new first line if theirs is dropped.
        """
        needs_rewrite = False
        for number, row in enumerate(_rows(self._path)):
            if number == 0 and row:
                self._require_same_settings(row["run"])
            if _is_answered(row):
                yield row["item_id"]
            else:
                needs_rewrite = True
        if needs_rewrite:
            target = self._path.resolve()
            scratch = target.with_name(f".{target.name}.rewriting")
            with scratch.open("wb") as file:
                for row in filter(_is_answered, _rows(self._path)):
                    self._write(file, row)
                file.flush()
                os.fsync(file.fileno())
            scratch.replace(target)

    def append(self, item_id: str, reply: Reply) -> None:
        self._file = self._file or self._path.open("ab")
        fields = {
            name: value
            for name, value in asdict(reply).items()
            if value is not None and not (isinstance(value, float) and not math.isfinite(value))
        }
        self._write(self._file, {"item_id": item_id, **fields})
        self._file.flush()

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _write(self, file: BinaryIO, row: dict[str, Any]) -> None:
        opening = {"run": self._settings} if file.tell() == 0 else {}
        file.write(json.dumps(row | opening).encode() + b"\n")

    def _require_same_settings(self, earlier: dict[str, Any]) -> None:
        for name in sorted(earlier.keys() | self._settings.keys()):
            if earlier.get(name) != self._settings.get(name):
                raise FairStressError(
                    f"{self._path} was started with {name} = {earlier.get(name)}, and this run has "
                    f"{self._settings.get(name)}. Resume under the same settings, or name "
                    "another file."
                )


def answered_ids(path: Path) -> Iterator[str]:
    """What a run into `path` would not ask again. The file is only read."""
    check_out_path(path)
    return (row["item_id"] for row in _rows(path) if _is_answered(row))


def _is_answered(row: dict[str, Any]) -> bool:
    return bool(row) and "error" not in row


def _rows(path: Path) -> Iterator[dict[str, Any]]:
    """An empty row stands for the tear that a kill left at the end."""
    if not path.exists():
        return
    with path.open("rb") as file:
        for number, written in enumerate(file, start=1):
            # A power cut can leave zeros where the last rows were to go.
            line = written.rstrip(b"\0")
            is_torn = not written.endswith(b"\n") and _OPENING.startswith(line[: len(_OPENING)])
            try:
                row = json.loads(line)
            except (ValueError, RecursionError):
                row = None
            is_ours = (
                isinstance(row, dict)
                and isinstance(row.get("item_id"), str)
                and (number > 1 or isinstance(row.get("run"), dict))
            )
            if is_ours:
                yield row
            elif row is not None or not is_torn or not (line or number > 1):
                raise FairStressError(
                    f"{path} exists, and line {number} was not written by a run. "
                    "Name another file; this one is left as it is."
                )
            if is_torn:
                yield {}


def check_out_path(path: Path) -> None:
    if path.is_dir():
        raise FairStressError(f"{path} is a folder. Name a file, such as {path / 'run.jsonl'}.")
    if path.exists() and not path.is_file():
        raise FairStressError(f"A run can't resume from {path}. Name an ordinary file.")
    if path.suffix.lower() in (".gz", ".csv", ".tsv", ".parquet"):
        raise FairStressError(
            f"A run writes JSON Lines, so that it can resume. Name a .jsonl file, not {path.name}."
        )


@contextmanager
def open_journal(path: Path, settings: dict[str, Any]) -> Iterator[Journal]:
    check_out_path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    target = path.resolve()
    lock, journal = FileLock(target.with_name(f".{target.name}.lock")), Journal(path, settings)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise FairStressError(f"Another run is writing {path}.") from None
    try:
        yield journal
    finally:
        journal.close()
        lock.release()
