"""Where entries are kept: a local folder or a Hub dataset repo, with the same layout."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi

from dataset_builder.errors import FairStressError
from dataset_builder.hub import hub_errors
from leaderboard.store.entry import ENTRY_ID, RECORD, REPORT

ENTRIES = "entries"


class Store(Protocol):
    """Every method raises FairStressError when the store fails."""

    def entry_ids(self) -> list[str]:
        """The entries that it holds now. `fetch` then reads this state, or a later one."""

    def fetch(self, entry_id: str, name: str) -> Path: ...

    def put(self, entry_id: str, files: Mapping[str, bytes]) -> None:
        """Makes these the entry's files, all or none, and returns once that is durable."""

    def remove(self, entry_id: str) -> None: ...


def _ids_among(paths: Iterable[str]) -> list[str]:
    found = (re.fullmatch(f"{ENTRIES}/({ENTRY_ID})/{re.escape(RECORD)}", path) for path in paths)
    return sorted(match[1] for match in found if match)


class FolderStore:
    """An entry exists once its record does, so the record is written last and removed first."""

    def __init__(self, root: Path) -> None:
        self._root = root.resolve()

    def entry_ids(self) -> list[str]:
        records = self._root.glob(f"{ENTRIES}/*/{RECORD}")
        return _ids_among(path.relative_to(self._root).as_posix() for path in records)

    def fetch(self, entry_id: str, name: str) -> Path:
        if not (path := self._root / ENTRIES / entry_id / name).is_file():
            raise FairStressError(f"{entry_id} is damaged: it has no {name}.")
        return path

    def put(self, entry_id: str, files: Mapping[str, bytes]) -> None:
        folder = self._root / ENTRIES / entry_id
        with _disk_errors():
            for name in sorted(files, key=lambda name: name == RECORD):
                self._write(folder / name, files[name])
        kept = {Path(name).parts[0] for name in files}
        for path in folder.iterdir():
            if path.name not in kept:
                shutil.rmtree(path, ignore_errors=True)

    def remove(self, entry_id: str) -> None:
        folder = self._root / ENTRIES / entry_id
        with _disk_errors():
            (folder / RECORD).unlink()
            _sync_folder(folder)
            shutil.rmtree(folder)

    def _write(self, path: Path, data: bytes) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
            with Path(scratch, path.name).open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            Path(scratch, path.name).replace(path)
        for folder in path.relative_to(self._root).parents:
            _sync_folder(self._root / folder)


def _sync_folder(folder: Path) -> None:
    # Windows can't open a folder, and journals a rename by itself.
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def _disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FairStressError(f"Could not write to the store: {error.strerror}.") from error


class HubStore:
    """One synchronous commit per change. A scheduled one would lose entries at a restart."""

    def __init__(self, repo: str, api: HfApi) -> None:
        self._repo, self._api = repo, api
        # Files are read at a commit, which the Hub's cache can serve without a request.
        self._commit_of: dict[str, str | None] = {}

    def _listing(self) -> tuple[str | None, list[str]]:
        head = self._api.dataset_info(self._repo).sha
        return head, self._api.list_repo_files(self._repo, revision=head, repo_type="dataset")

    def entry_ids(self) -> list[str]:
        with hub_errors(f"read the results in {self._repo}"):
            head, paths = self._listing()
            if not self._commit_of:
                # In parallel, since one at a time would take minutes for a full board.
                self._api.snapshot_download(
                    self._repo,
                    repo_type="dataset",
                    revision=head,
                    allow_patterns=[f"*/{RECORD}", f"*/{REPORT}"],
                )
        entry_ids = _ids_among(paths)
        self._commit_of |= dict.fromkeys(entry_ids, head)
        return entry_ids

    def fetch(self, entry_id: str, name: str) -> Path:
        with hub_errors(f"fetch {Path(name).name} of {entry_id}"):
            return Path(
                self._api.hf_hub_download(
                    self._repo,
                    f"{ENTRIES}/{entry_id}/{name}",
                    repo_type="dataset",
                    revision=self._commit_of.get(entry_id),
                )
            )

    def put(self, entry_id: str, files: Mapping[str, bytes]) -> None:
        self._commit(entry_id, files, f"Publish {entry_id}")

    def remove(self, entry_id: str) -> None:
        self._commit(entry_id, {}, f"Withdraw {entry_id}")

    def _commit(self, entry_id: str, files: Mapping[str, bytes], message: str) -> None:
        folder = f"{ENTRIES}/{entry_id}/"
        added = {folder + name: data for name, data in files.items()}
        with hub_errors(f"write to {self._repo}"):
            stale = [p for p in self._listing()[1] if p.startswith(folder) and p not in added]
            self._commit_of[entry_id] = self._api.create_commit(
                self._repo,
                [
                    *(CommitOperationAdd(path, data) for path, data in added.items()),
                    *map(CommitOperationDelete, stale),
                ],
                commit_message=message,
                repo_type="dataset",
            ).oid
