"""A run's prediction file, written so that it can be resumed after a kill at any point.

Every line is a plain prediction row. The first also carries the run's settings, under "run".
"""

import json
import logging
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock, Timeout

from dataset_builder.errors import FairStressError
from evaluation.outcomes import Outcome
from evaluation.provider_responses import CUT_OFF
from evaluation.run_settings import RunSettings
from evaluation.runners.backend import Reply, without_markup
from evaluation.suites.registry import DEFAULT_SUITE, SUITES, suite_named_by
from evaluation.usage import Usage

_OPENING = b'{"item_id": "'
_SCOPE = ("dataset", "selection")


class Journal:
    """`grown_from` is a dataset and selection that the file may have, for those in `settings`.

    The file stays as it is until there is a reply to add, or the run ends well.
    """

    def __init__(
        self, path: Path, settings: RunSettings, grown_from: dict[str, Any] | None = None
    ) -> None:
        self._path, self._grown_from = path, grown_from
        self._settings = json.loads(json.dumps(settings.to_dict()))
        earlier = recorded_settings(path)
        self._has_more_room = _has_more_room(earlier, settings.max_tokens)
        self._file: BinaryIO | None = None
        self._needs_rewrite = False
        # Failures and unfinished thoughts alone are not worth keeping from other settings.
        self.holds_answers = any(map(_says_something, _rows(path)))
        self._starts_afresh = False
        # Of the rows that are recovered and added.
        self.usage = Usage()
        if earlier:
            self._adopt(earlier)

    def recover(self) -> Iterator[str]:
        """Yields the ids that need no asking. The other rows, and a torn last line, will go."""
        for row in _rows(self._path):
            if self._keeps(row):
                self.usage.add_row(row)
                yield row["item_id"]
            else:
                self._needs_rewrite = True

    def append(self, item_id: str, reply: Reply) -> None:
        self.bring_up_to_date()
        self._file = self._file or self._path.open("ab")
        self._write(self._file, row := {"item_id": item_id, **reply.to_dict()})
        self._file.flush()
        had_changed = len(self.usage.snapshots) > 1
        self.usage.add_row(row)
        if not had_changed and len(self.usage.snapshots) > 1:
            logging.getLogger(__name__).warning(
                "The server's model snapshot has changed, from %s to %s.",
                *[*self.usage.snapshots][:2],
            )

    def bring_up_to_date(self) -> None:
        """The settings move to the new first line if theirs is dropped."""
        if self._needs_rewrite:
            with replacing(self._path) as file:
                for row in filter(self._keeps, _rows(self._path)):
                    self._write(file, row)
            self._needs_rewrite = False

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _keeps(self, row: dict[str, Any]) -> bool:
        return not self._starts_afresh and _is_answered(row, self._has_more_room)

    def _write(self, file: BinaryIO, row: dict[str, Any]) -> None:
        opening = {"run": self._settings} if file.tell() == 0 else {}
        file.write(json.dumps(row | opening).encode() + b"\n")

    def _adopt(self, earlier: RunSettings) -> None:
        theirs, ours = earlier.to_dict(), self._settings
        changed = {name for name in theirs | ours if theirs.get(name) != ours.get(name)}
        changed.discard("packages")
        allowed = {"max_tokens"} if self._has_more_room else set()
        if self._grown_from == {name: theirs[name] for name in _SCOPE if name in theirs}:
            allowed.update(_SCOPE)
        if not (refused := sorted(changed - allowed)):
            self._settings = {name: value for name, value in ours.items() if name != "packages"}
            self._settings |= {"packages": earlier.packages} if earlier.packages else {}
        elif self.holds_answers:
            name = refused[0]
            raise FairStressError(
                f"{self._path} was started with {name} = {theirs.get(name)}, and this run has "
                f"{ours.get(name)}. Resume under the same settings, or name another file."
            )
        self._starts_afresh, self._needs_rewrite = bool(refused), bool(changed)


def recorded_settings(path: Path) -> RunSettings | None:
    check_out_path(path)
    first = next(_rows(path), None)
    return RunSettings.read(first["run"]) if first else None


def answered_ids(path: Path, max_tokens: int) -> Iterator[str]:
    """What a run into `path` with this budget would not ask again. The file is only read."""
    has_more_room = _has_more_room(recorded_settings(path), max_tokens)
    return (row["item_id"] for row in _rows(path) if _is_answered(row, has_more_room))


def _has_more_room(earlier: RunSettings | None, max_tokens: int | None) -> bool:
    return bool(earlier and earlier.max_tokens and max_tokens and max_tokens > earlier.max_tokens)


def _is_answered(row: dict[str, Any], has_more_room: bool) -> bool:
    """A larger budget changes only the replies that ran out of the smaller one."""
    is_cut_off = row.get("cut_off") or row.get("finish_reason") in CUT_OFF
    return bool(row) and "error" not in row and not (has_more_room and is_cut_off)


def _says_something(row: dict[str, Any]) -> bool:
    if row.get("finish_reason") not in CUT_OFF:
        return bool(row) and "error" not in row
    said = without_markup(str(row.get("response", "")))
    suite = suite_named_by(str(row["item_id"])) or SUITES[DEFAULT_SUITE]
    is_readable = suite.reader.for_prompt("")(said, True) != Outcome.UNREADABLE
    return bool(said) and (is_readable or "logprob_A" in row)


def beside(path: Path, purpose: str) -> Path:
    """A hidden working file that belongs to `path`."""
    target = path.resolve()
    return target.with_name(f".{target.name}.{purpose}")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A kill leaves either the old file or the whole of the new one."""
    scratch = beside(path, "rewriting")
    with scratch.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
    scratch.replace(path.resolve())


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
def open_journal(
    path: Path, settings: RunSettings, grown_from: dict[str, Any] | None = None
) -> Iterator[Journal]:
    check_out_path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(beside(path, "lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise FairStressError(f"Another run is writing {path}.") from None
    try:
        with closing(Journal(path, settings, grown_from)) as journal:
            yield journal
            journal.bring_up_to_date()
    finally:
        lock.release()
