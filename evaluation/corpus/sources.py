"""Streams the documents of a Hub dataset, a file or a folder."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dataset_builder.errors import FairStressError, listed
from dataset_builder.hub import hub_errors
from dataset_builder.messages import Message
from dataset_builder.notes import Note
from dataset_builder.tables.reader import TableReader
from dataset_builder.tables.table import Table, offering_an_encoding, reporting_unreadable
from dataset_builder.unpacking import DATA_FILE, GIB, data_files, unpack
from evaluation.corpus.layouts import TEXT, Layout, Turn, find_layout
from evaluation.messages import Kind
from evaluation.options import LayoutOptions, SourceOptions, only

MOST_FILE_BYTES = 64 * GIB
ROWS_AT_ONCE = 1000
_HUB_NAME = re.compile(r"(\w[\w.-]*/[\w.-]+)(?:@(.+))?")
_PLAIN_TEXT = re.compile(r"(?is).*\.(txt|md)(?:\.(?:gz|zst|bz2|xz))?")


@dataclass
class Source:
    """One corpus. Reading it adds to `notes` what was read, and what was left out."""

    location: str | Path
    options: SourceOptions
    notes: list[str] = field(default_factory=list)
    _layout: Layout | None = None

    @property
    def _on_hub(self) -> re.Match[str] | None:
        text = Path(self.location).as_posix()
        is_file_name = DATA_FILE.fullmatch(text) or _PLAIN_TEXT.fullmatch(text)
        return None if is_file_name or Path(text).exists() else _HUB_NAME.fullmatch(text)

    @property
    def name(self) -> str:
        """What a report calls it, which holds none of the user's folders."""
        return str(self.location) if self._on_hub else Path(self.location).resolve().name

    def documents(self) -> Iterator[list[Turn]]:
        on_hub = self._on_hub
        if on_hub:
            return self._from_hub(*on_hub.groups())
        return self._from_path(Path(self.location))

    def _layout_of(self, names: Iterable[str], where: str) -> Layout:
        try:
            layout = find_layout(names, only(LayoutOptions, self.options))
        except FairStressError as error:
            raise FairStressError(f"{where}: {error.statement}", advice=error.advice) from error
        if layout != self._layout:
            self._layout = layout
            note = Message(Note.COLUMNS_READ, columns=str(layout))
            if note not in self.notes:
                self.notes.append(note)
        return layout

    def _from_hub(self, repo: str, revision: str | None) -> Iterator[list[Turn]]:
        import datasets

        number, subset = 0, self.options.get("subset")
        try:
            with hub_errors(f"load {repo}, which is no file or folder here, from the Hub"):
                splits = datasets.load_dataset(repo, subset, revision=revision, streaming=True)
                for batch in splits[self._split_among(list(splits), repo)].iter(ROWS_AT_ONCE):
                    layout = self._layout_of(batch, repo)
                    for cells in zip(*(batch[name] for name in layout.names), strict=True):
                        number += 1
                        row = dict(zip(layout.names, cells, strict=True))
                        yield _turns_of(layout, row, f"{repo}, row", number)
        except FairStressError:
            raise
        except Exception as error:  # The library lets its many readers' errors through.
            advice = "Name a subset with --subset." if "Config name" in str(error) else ""
            raise FairStressError(f"{repo} can't be read: {error}", advice=advice) from error

    def _split_among(self, splits: list[str], repo: str) -> str:
        split = self.options.get("split", splits[0] if len(splits) == 1 else "train")
        if split not in splits:
            raise FairStressError(
                f"{repo} has no split {split!r}, only {listed(splits)}.",
                advice="Name one with --split.",
            )
        self.notes.append(Message(Kind.SPLIT_READ, split=split))
        return str(split)

    def _from_path(self, path: Path) -> Iterator[list[Turn]]:
        reader = TableReader(self._is_header, self.notes, self.options.get("encoding"), is_log=True)
        with reporting_unreadable(path), offering_an_encoding():
            files = {path.name: path}
            if path.is_dir():
                held = [f.relative_to(path).as_posix() for f in path.rglob("*") if f.is_file()]
                # A folder's Markdown is its README, and no part of the corpus.
                matches = filter(None, map(_PLAIN_TEXT.fullmatch, held))
                texts = sorted(each[0] for each in matches if each[1].lower() == "txt")
                others = [name for name in held if name not in texts]
                names = data_files(others, self.name, self.notes) if others or not texts else []
                files = {name: path / name for name in (*names, *texts)}
            for name, stored in files.items():
                for file in unpack(stored, name, MOST_FILE_BYTES, self.notes):
                    if _PLAIN_TEXT.fullmatch(file.name):
                        lines = (line.strip() for line in reader.lines_in(file))
                        yield from ([(TEXT, line)] for line in lines if line)
                    else:
                        for table in reader.tables_in(file):
                            yield from self._from_table(table)

    def _is_header(self, cells: list[str]) -> bool:
        try:
            find_layout(cells, only(LayoutOptions, self.options))
        except FairStressError:
            return False
        return True

    def _from_table(self, table: Table) -> Iterator[list[Turn]]:
        if table.opening:
            first_line = table.opening[0][0]
            splits = (cells for line, cells in table.opening if line == first_line)
            widest = max(splits, key=len)
            self._layout_of(widest, table.name)
        wanted = self._layout_of(table.header, table.name).names if table.header else None
        names, where = set[str](), f"{table.name}, {table.unit}"
        for batch in table.read(wanted):
            for line, record in batch.numbered():
                if not isinstance(record, dict):
                    raise table.problem(line, "expected an object with named fields.")
                # Spark leaves nulls out of its JSON. Fields that make another layout are read as
                # that, or their text would be lost.
                if record.keys() < names and not self._is_header(list(record)):
                    record = dict.fromkeys(names) | record
                if record.keys() != names or not names:
                    names, layout = set(record), self._layout_of(record, table.at(line))
                yield _turns_of(layout, record, where, line)


def _turns_of(layout: Layout, row: dict[str, Any], where: str, number: int) -> list[Turn]:
    try:
        return layout.turns(row)
    except FairStressError as error:
        raise FairStressError(f"{where} {number}: {error}") from error
