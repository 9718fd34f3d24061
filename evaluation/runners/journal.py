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
        """Yields the ids already answered, and drops failed rows and a torn last line."""
        if not self._path.exists():
            return
        needs_rewrite = False
        for row in self._rows():
            if row is None or row.get("error"):
                needs_rewrite = True
            else:
                yield row["item_id"]
        if needs_rewrite:
            scratch = self._path.with_name(self._path.name + ".rewriting")
            with scratch.open("wb") as file:
                for row in self._rows():
                    if row is not None and not row.get("error"):
                        self._write(file, row)
                file.flush()
                os.fsync(file.fileno())
            scratch.replace(self._path)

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

    def _rows(self) -> Iterator[dict[str, Any] | None]:
        """None stands for a last line that a kill tore."""
        with self._path.open("rb") as file:
            for number, line in enumerate(file, start=1):
                is_torn = not line.endswith(b"\n") and _OPENING.startswith(line[: len(_OPENING)])
                try:
                    row = json.loads(line)
                except ValueError:
                    if is_torn:
                        yield None
                        return
                    row = None
                if (
                    not isinstance(row, dict)
                    or "item_id" not in row
                    or (number == 1 and "run" not in row)
                ):
                    raise FairStressError(
                        f"{self._path} exists, and line {number} was not written by a run. "
                        "Name another file; this one is left as it is."
                    )
                if number == 1:
                    self._require_same_settings(row["run"])
                yield row
                if is_torn:
                    yield None

    def _require_same_settings(self, earlier: dict[str, Any]) -> None:
        for name in sorted(earlier.keys() | self._settings.keys()):
            if earlier.get(name) != self._settings.get(name):
                raise FairStressError(
                    f"{self._path} was started with {name} = {earlier.get(name)}, and this run has "
                    f"{self._settings.get(name)}. Resume under the same settings, or name another file."
                )


def check_out_path(path: Path) -> None:
    if path.is_dir():
        raise FairStressError(f"{path} is a folder. Name a file, such as {path / 'run.jsonl'}.")
    if path.suffix in (".gz", ".csv", ".tsv", ".parquet"):
        raise FairStressError(
            f"A run writes JSON Lines, so that it can resume. Name a .jsonl file, not {path.name}."
        )


@contextmanager
def open_journal(path: Path, settings: dict[str, Any]) -> Iterator[Journal]:
    check_out_path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    lock, journal = FileLock(path.with_name(f".{path.name}.lock")), Journal(path, settings)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise FairStressError(f"Another run is writing {path}.") from None
    try:
        yield journal
    finally:
        journal.close()
        lock.release()
