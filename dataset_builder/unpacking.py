"""Turns compressed files and zip archives into plain files, under one count of bytes."""

import bz2
import gzip
import lzma
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from dataset_builder.errors import FairStressError, listed
from dataset_builder.messages import Message
from dataset_builder.notes import Note

MIB, GIB = 2**20, 2**30
# Real tables shrink under 100-fold, even with prompts in them. Gzip can reach 1,000.
MOST_COMPRESSION, ALWAYS_ALLOWED_BYTES = 300, 64 * MIB
MOST_LAYERS, MOST_FILES = 3, 10_000

DATA_FILE = re.compile(
    r".*\.(jsonl?|ndjson|csv|tsv|xlsx|parquet|pq|arrow|feather|eval|zip|gz|bz2|xz|zstd?)", re.I
)
# What operating systems, Excel, Spark and `save_to_disk` leave beside the data.
_CLUTTER = re.compile(
    r"(.*/)?((\.|__MACOSX|~\$).*|_SUCCESS|README[^/]*|LICENSE[^/]*|cache-\w+\.arrow"
    r"|(state|dataset_infos?|dataset_dict)\.json)"
)
# By content, since an upload's name may be missing or wrong. Anything else is read as text.
_KINDS = {
    "application/gzip": "gzip",
    "application/x-gzip": "gzip",
    "application/x-bzip2": "bzip2",
    "application/x-xz": "xz",
    "application/zstd": "zstd",
    "application/zip": "zip",
    "application/vnd.apache.parquet": "Parquet",
    "application/vnd.apache.arrow.file": "Arrow",
}
# A zip's first member is named after this many bytes, and would make it a JAR, a KMZ and so on.
_HEAD_BYTES = 30
# The magic database has no rule for the Arrow stream that `save_to_disk` writes.
_ARROW_STREAM = b"\xff" * 4
_DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    "gzip": gzip.open,
    "bzip2": bz2.open,
    "xz": lzma.open,
    "zstd": lambda path: pa.input_stream(path, "zstd"),
}
# These formats are zip archives too, each known by a member.
_ZIPPED_FORMATS = {
    "xl/workbook.xml": "Excel",
    "header.json": "Inspect",
    "_journal/start.json": "Inspect",
}
# zipfile raises RuntimeError for a password, and for a method of compression that it lacks.
_DAMAGE = (OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError, ValueError)


class PlainFile(NamedTuple):
    """`name` is for messages. `kind` is text, Parquet, Arrow, Arrow stream, Excel or Inspect."""

    path: Path
    name: str
    kind: str


def over_limit(what: str, limit_bytes: int) -> FairStressError:
    size = f"{limit_bytes / GIB:g} GiB" if limit_bytes >= GIB else f"{limit_bytes / MIB:.4g} MiB"
    return FairStressError(f"{what} is over the limit of {size}.")


def data_files(names: Iterable[str], container: str, notes: list[str]) -> list[str]:
    """The files to read among those of a folder or an archive. A lone file may have any name."""
    files = sorted(name for name in names if not _CLUTTER.fullmatch(name))
    chosen = files if len(files) == 1 else list(filter(DATA_FILE.fullmatch, files))
    if not chosen:
        raise FairStressError(f"{container} holds no file such as .jsonl, .csv, .xlsx or .parquet.")
    if len(chosen) > MOST_FILES:
        raise FairStressError(f"{container} is over the limit of {MOST_FILES:,} files.")
    others = sorted(set(files) - set(chosen))
    if others:
        notes.append(
            Message(Note.FILES_UNREAD, files=len(others), container=container, names=listed(others))
        )
    return chosen


def unpack(path: Path, name: str, most_bytes: int, notes: list[str]) -> Iterator[PlainFile]:
    """Yields the file itself, or each file that is packed in it, which lasts until the next.

    Remarks, such as that the file breaks off, are added to `notes`.

    Raises:
        FairStressError: It is damaged, or holds more than `most_bytes`, packed or unpacked.
    """
    size = path.stat().st_size
    if size > most_bytes:
        raise over_limit(f"The size of {name}", most_bytes)
    limit = min(most_bytes, max(ALWAYS_ALLOWED_BYTES, size * MOST_COMPRESSION))
    return _Unpacker(limit, notes).files(path, name, layers=0)


@cache
def _magic_database() -> Any:
    """Loaded on first use, since many commands read no file."""
    from pure_magic_rs import MagicDb

    return MagicDb()


def _kind_of(path: Path) -> str:
    with path.open("rb") as file:
        # Padded, so that an archive which breaks off early is still known for one.
        head = file.read(_HEAD_BYTES).ljust(_HEAD_BYTES, b"\0")
    if head.startswith(_ARROW_STREAM):
        return "Arrow stream"
    return _KINDS.get(_magic_database().first_magic_buffer(head).mime_type, "text")


@dataclass
class _Unpacker:
    most_bytes: int
    notes: list[str]
    unpacked_bytes: int = 0

    def files(self, path: Path, name: str, layers: int) -> Iterator[PlainFile]:
        if layers > MOST_LAYERS:
            raise FairStressError(f"{name} is over the limit of {MOST_LAYERS} layers of packing.")
        kind = _kind_of(path)
        try:
            if kind in _DECOMPRESSORS:
                yield from self._files_in_stream(_DECOMPRESSORS[kind](path), name, layers)
            elif kind == "zip":
                yield from self._files_in_archive(path, name, layers)
            else:
                yield PlainFile(path, name, kind)
        except FairStressError:
            raise
        except _DAMAGE as error:
            raise FairStressError(f"{name} can't be unpacked as {kind}: {error}") from error

    def _count(self, size: int, name: str) -> None:
        self.unpacked_bytes += size
        if self.unpacked_bytes > self.most_bytes:
            raise over_limit(f"The decompressed size of {name}", self.most_bytes)

    def _files_in_stream(self, stream: Any, name: str, layers: int) -> Iterator[PlainFile]:
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "unpacked")
            with stream, path.open("wb") as copy:
                try:
                    while piece := stream.read1(MIB):
                        self._count(len(piece), name)
                        copy.write(piece)
                except EOFError:
                    self.notes.append(Message(Note.STREAM_CUT_OFF, file=name))
            yield from self.files(path, name, layers + 1)

    def _files_in_archive(self, path: Path, name: str, layers: int) -> Iterator[PlainFile]:
        with zipfile.ZipFile(path) as archive:
            members = [member.filename for member in archive.infolist() if not member.is_dir()]
            for member, kind in _ZIPPED_FORMATS.items():
                if member in members:
                    self._count(sum(each.file_size for each in archive.infolist()), name)
                    yield PlainFile(path, name, kind)
                    return
            if len(set(members)) < len(members):
                raise FairStressError(f"{name} holds two files of one name.")
            for member in data_files(members, name, self.notes):
                yield from self._files_in_stream(archive.open(member), f"{name}/{member}", layers)
