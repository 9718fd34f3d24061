"""A run's prediction file, written so that it can be resumed after a kill at any point.

Every line is a plain prediction row. The first also carries the run's settings, under "run". A row
that is asked again stays where it is until its replacement is stored. Replacements wait in a hidden
file, and are swapped in together when the run ends or the next one starts.
"""

import json
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock, Timeout

from dataset_builder.errors import FairStressError
from dataset_builder.files import replacing
from evaluation.outcomes import Outcome
from evaluation.provider_responses import CUT_OFF
from evaluation.run_settings import RunSettings
from evaluation.runners.backend import Reply, RowKey, without_markup
from evaluation.runners.resuming import has_more_room, refusal_to_resume, resumed_settings
from evaluation.suites.registry import DEFAULT_SUITE, SUITES, suite_named_by
from evaluation.usage import Usage

Row = dict[str, Any]

_OPENING = b'{"item_id": "'
_log = logging.getLogger(__name__)


class Journal:
    """Appends a run's rows. The file's settings change only once there is a reply to add.

    `grown_from` is a dataset and selection that the file may have in place of those in `settings`.
    """

    def __init__(
        self,
        path: Path,
        settings: RunSettings,
        grown_from: dict[str, Any] | None,
        may_mix_snapshots: bool,
    ) -> None:
        self._may_mix_snapshots = may_mix_snapshots
        self._path, self._budget = path, settings.max_tokens
        _swap_in_replacements(path)
        self._earlier = recorded_settings(path)
        self.holds_answers = holds_answers(path)
        self._settings = json.loads(json.dumps(settings.to_dict()))
        self._starts_afresh = False
        if self._earlier:
            refusal = refusal_to_resume(self._earlier, RunSettings.read(self._settings), grown_from)
            if refusal and self.holds_answers:
                raise FairStressError(f"{path} {refusal}")
            # Failures and unfinished thoughts alone are not worth keeping from other settings.
            self._starts_afresh = bool(refusal)
            if not refusal:
                self._settings = resumed_settings(self._earlier, self._settings)
        self._needs_rewrite = bool(self._earlier and self._earlier.to_dict() != self._settings)
        self._to_replace: dict[RowKey, Row] = {}
        self._files: dict[Path, BinaryIO] = {}
        self.usage = Usage()

    def recover(self) -> Iterator[RowKey]:
        """Yields the rows that need no asking."""
        for row in _rows(self._path):
            if not row or self._starts_afresh:
                self._needs_rewrite = True
            elif _is_answered(row, self._earlier, self._budget):
                self.usage.add_row(row)
                yield _key_of(row)
            else:
                self._to_replace[_key_of(row)] = row

    def append(self, key: RowKey, reply: Reply) -> None:
        sample = {"sample": key.sample} if self._settings.get("samples") else {}
        row = {"item_id": key.item_id, **sample, **reply.to_dict()}
        old = self._to_replace.get(key)
        if old and reply.error is not None and "error" not in old:
            _log.warning("%s keeps its earlier reply: %s", key.item_id, reply.error)
            return
        self._require_same_snapshot(reply)
        self._record_settings()
        path = beside(self._path, "replacements") if old else self._path
        if path not in self._files:
            self._files[path] = path.open("ab")
        _write(self._files[path], [row], self._settings)
        self._files[path].flush()
        self._to_replace.pop(key, None)
        self.usage.add_row(row)

    def finish(self) -> None:
        """For a run that ended well, even if it added nothing."""
        self._record_settings()
        for row in self._to_replace.values():
            self.usage.add_row(row)

    def close(self) -> None:
        for file in self._files.values():
            file.close()
        _swap_in_replacements(self._path)

    def _require_same_snapshot(self, reply: Reply) -> None:
        """A file that already mixes snapshots has nothing more to lose."""
        if self._may_mix_snapshots or len(self.usage.snapshots) != 1 or not reply.snapshot:
            return
        (earlier,) = self.usage.snapshots
        if reply.snapshot != earlier:
            raise FairStressError(
                f"The server's model has changed from {earlier} to {reply.snapshot}, so the run "
                "has stopped. Its replies so far are kept. Start a new file, with a dated snapshot "
                "as the model, or pass --mix-snapshots to go on with both."
            )

    def _record_settings(self) -> None:
        """Rewrites the file under this run's settings, and without a torn last line."""
        if not self._needs_rewrite:
            return
        rows = () if self._starts_afresh else filter(None, _rows(self._path))
        with replacing(self._path) as scratch, scratch.open("wb") as file:
            _write(file, map(self._with_own_budget, rows), self._settings)
        self._needs_rewrite = False

    def _with_own_budget(self, row: Row) -> Row:
        """A cut-off row keeps the budget that cut it off, so that a later run still asks again."""
        if self._earlier and has_more_room(self._earlier.max_tokens, self._budget):
            return (
                {**row, "max_tokens": _budget_of(row, self._earlier)} if _is_cut_off(row) else row
            )
        return row


@contextmanager
def open_journal(
    path: Path,
    settings: RunSettings,
    grown_from: dict[str, Any] | None = None,
    may_mix_snapshots: bool = False,
) -> Iterator[Journal]:
    _check_out_path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(beside(path, "lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise FairStressError(f"Another run is writing {path}.") from None
    try:
        journal = Journal(path, settings, grown_from, may_mix_snapshots)
        try:
            yield journal
            journal.finish()
        finally:
            journal.close()
    finally:
        lock.release()


def recorded_settings(path: Path) -> RunSettings | None:
    _check_out_path(path)
    first = next(_rows(path), None)
    return RunSettings.read(first["run"]) if first else None


def holds_answers(path: Path) -> bool:
    """Whether the file has more than failures and unfinished thoughts."""
    return any(map(_says_something, current_rows(path)))


def answered_rows(path: Path, max_tokens: int) -> Iterator[RowKey]:
    """What a run into `path` with this budget would not ask again. The file is only read."""
    earlier = recorded_settings(path)
    return (_key_of(row) for row in current_rows(path) if _is_answered(row, earlier, max_tokens))


def beside(path: Path, purpose: str) -> Path:
    """A hidden working file that belongs to `path`."""
    target = path.resolve()
    return target.with_name(f".{target.name}.{purpose}")


def _key_of(row: Row) -> RowKey:
    return RowKey(row["item_id"], row.get("sample", 0))


def _is_cut_off(row: Row) -> bool:
    return bool(row.get("cut_off")) or row.get("finish_reason") in CUT_OFF


def _budget_of(row: Row, run: RunSettings | None) -> int | None:
    return row.get("max_tokens") or (run.max_tokens if run else None)


def _is_answered(row: Row, run: RunSettings | None, max_tokens: int | None) -> bool:
    """A larger budget changes only the replies that ran out of the smaller one."""
    if "error" in row:
        return False
    return not (_is_cut_off(row) and has_more_room(_budget_of(row, run), max_tokens))


def _says_something(row: Row) -> bool:
    if row.get("finish_reason") not in CUT_OFF:
        return "error" not in row
    said = without_markup(str(row.get("response", "")))
    suite = suite_named_by(row["item_id"]) or SUITES[DEFAULT_SUITE]
    is_readable = suite.reader.for_prompt("")(said, True) != Outcome.UNREADABLE
    return bool(said) and (is_readable or "logprob_A" in row)


def _write(file: BinaryIO, rows: Iterable[Row], settings: dict[str, Any]) -> None:
    for row in rows:
        line = {name: value for name, value in row.items() if name != "run"}
        if file.tell() == 0:
            line["run"] = settings
        file.write(json.dumps(line).encode() + b"\n")


def _replacements(path: Path) -> dict[RowKey, Row]:
    """Those of another run, whose file was deleted or overwritten, replace nothing."""
    rows = list(filter(None, _rows(beside(path, "replacements"))))
    first = next(_rows(path), None)
    if not (rows and first and rows[0]["run"] == first["run"]):
        return {}
    return {_key_of(row): row for row in rows}


def current_rows(path: Path) -> Iterator[Row]:
    replacements = _replacements(path)
    return (replacements.get(_key_of(row), row) for row in _rows(path) if row)


def _swap_in_replacements(path: Path) -> None:
    if _replacements(path):
        with replacing(path) as scratch, scratch.open("wb") as file:
            _write(file, current_rows(path), next(_rows(path))["run"])
    beside(path, "replacements").unlink(missing_ok=True)


def _rows(path: Path) -> Iterator[Row]:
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
            if _is_ours(row, is_first=number == 1):
                yield row
            elif row is not None or not is_torn or not (line or number > 1):
                raise FairStressError(
                    f"{path} exists, and line {number} was not written by a run. "
                    "Name another file; this one is left as it is."
                )
            if is_torn:
                yield {}


def _is_ours(row: object, is_first: bool) -> bool:
    if not isinstance(row, dict) or not isinstance(row.get("item_id"), str):
        return False
    if not all(isinstance(row.get(name, 0), int) for name in ("sample", "max_tokens")):
        return False
    return not is_first or isinstance(row.get("run"), dict)


def _check_out_path(path: Path) -> None:
    if path.is_dir():
        raise FairStressError(f"{path} is a folder. Name a file, such as {path / 'run.jsonl'}.")
    if path.exists() and not path.is_file():
        raise FairStressError(f"A run can't resume from {path}. Name an ordinary file.")
    if path.suffix.lower() in (".gz", ".csv", ".tsv", ".parquet"):
        raise FairStressError(
            f"A run writes JSON Lines, so that it can resume. Name a .jsonl file, not {path.name}."
        )
