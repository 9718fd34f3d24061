"""Unpacks a file, and chooses its reader by its content, since names are often wrong."""

import re
import zipfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from io import BufferedReader
from itertools import chain
from pathlib import Path, PurePath
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from dataset_builder.errors import FairStressError
from evaluation.predictions.formats.folders import data_files, files_at
from evaluation.predictions.formats.isolation import read_isolated
from evaluation.predictions.formats.limits import MIB, Budget, Limits, over_limit
from evaluation.predictions.formats.options import ReadOptions
from evaluation.predictions.formats.readers import streams
from evaluation.predictions.formats.readers.inspect_logs import read_inspect_log
from evaluation.predictions.formats.readers.json_files import read_json
from evaluation.predictions.formats.readers.spreadsheets import read_delimited, read_workbook
from evaluation.predictions.formats.records import RowMaker
from evaluation.predictions.formats.rows import FileFacts

MOST_LAYERS = 3
_HELD_BACK_BYTES = 256 * MIB
_NOT_READ = {
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP": "an image",
    rb"%PDF-": "a PDF",
    rb"\xd0\xcf\x11\xe0": "an old .xls or a password-protected Office file",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"SQLite format 3": "an SQLite database",
    rb".{257}ustar|7z\xbc\xaf|Rar!\x1a": "a tar, 7z or RAR archive",
    rb"version https://git-lfs": "a Git LFS pointer to a file that was not fetched",
    rb"(?i)\s*<(?:!doctype|html|\?xml)": "a web page or XML",
    rb".{0,300}?\0\0\0\0": "a binary file of an unknown kind",
}
_READ = "JSON, CSV, .xlsx, Parquet or Arrow, plain or in .zip, .gz, .bz2, .xz or .zst"

Opener = Callable[[], AbstractContextManager[streams.File]]


def read_tables(
    path: Path, facts: FileFacts, limits: Limits, options: ReadOptions | None = None
) -> Iterator[pa.Table]:
    """The replies of a file, a folder or a Hub dataset, in tables of `ROW_SCHEMA`.

    Under a limit on memory `path` is a stranger's upload, and must be one file.
    """
    if limits.memory_bytes is None:
        return _read_path(path, facts, limits, options or ReadOptions())
    if not path.is_file():
        raise FairStressError(f"{facts.name} is not a file.")
    return _held_back(read_isolated(_read_path, path, facts, limits, options or ReadOptions()))


def _held_back(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Unpacking is far quicker than reading replies, so it runs ahead to meet any limit first."""
    held, size = deque[pa.Table](), 0
    for table in tables:
        held.append(table)
        size += table.nbytes
        while size > _HELD_BACK_BYTES:
            size -= held[0].nbytes
            yield held.popleft()
    while held:
        yield held.popleft()


def _read_path(
    path: Path, facts: FileFacts, limits: Limits, options: ReadOptions
) -> Iterator[pa.Table]:
    try:
        files = files_at(path, facts, limits)
        sizes = [file.stat().st_size for file in (files.values() if files else [path])]
        if max(sizes) > limits.file_bytes:
            raise over_limit(f"The size of {facts.name}", limits.file_bytes)
        maker = RowMaker(facts, options, Budget(limits, facts.name, sum(sizes)))
        if files:
            maker.budget.add_files(len(files))
            parts = [(name, partial(_open_binary, file)) for name, file in files.items()]
            yield from _read_parts(parts, maker, 0)
        else:
            with path.open("rb") as file:
                yield from _read(file, maker, 0)
        maker.finish()
    except OSError as error:
        raise FairStressError(f"{path} can't be read: {error.strerror or error}.") from error


def _open_binary(path: Path) -> BufferedReader:
    return path.open("rb")


def _read_parts(
    parts: Iterable[tuple[str, Opener]], maker: RowMaker, layers: int
) -> Iterator[pa.Table]:
    """Several files as one, whose places run on from each file to the next."""
    last_place = 0
    for name, open_part in parts:
        part, before = maker.for_part(name), last_place
        maker.facts.parts.append((before, part.facts))
        with open_part() as file:
            if not file.peek(1):
                maker.facts.notes.append(f"{part.facts.name} is empty.")
                continue
            for table in filter(len, _read(file, part, layers)):
                places = pc.add(table["place"], before)
                last_place = places[-1].as_py()
                yield table.drop_columns("place").append_column("place", places)


def _read(file: streams.File, maker: RowMaker, layers: int) -> Iterator[pa.Table]:
    name, head = maker.facts.name, file.peek(512)[:512]
    if layers > MOST_LAYERS:
        raise FairStressError(f"{name} is over the limit of {MOST_LAYERS} layers of packing.")
    for mark, (kind, decompressor) in streams.COMPRESSIONS.items():
        if head.startswith(mark):
            yield from _read(streams.unpacked(decompressor(file), kind, maker), maker, layers + 1)
            return
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        with streams.seekable(file) as archive:
            yield from _read_zip(archive, maker, layers + 1)
    elif head.startswith((b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")):
        from evaluation.predictions.formats.readers.columnar import read_arrow, read_parquet

        with streams.seekable(file) as source:
            yield from (read_parquet if head.startswith(b"PAR1") else read_arrow)(source, maker)
    else:
        for pattern, kind in _NOT_READ.items():
            if re.match(pattern, head, re.DOTALL):
                raise FairStressError(f"{name} is {kind}. Predictions are read from {_READ}.")
        yield from _read_text(file, maker)


def _read_text(file: streams.File, maker: RowMaker) -> Iterator[pa.Table]:
    if maker.options.encoding:
        file = streams.recoded(file, maker.options.encoding, maker.facts)
    chunks = streams.chunks_of(file, maker)
    head = next(chunks, b"")
    opening = head.removeprefix(b"\xef\xbb\xbf").lstrip()[:1]
    if not opening:
        raise FairStressError(f"{maker.facts.name} is empty, or opens with megabytes of blanks.")
    is_json = opening in b"{[" and not {".csv", ".tsv"} & set(PurePath(maker.facts.name).suffixes)
    return (read_json if is_json else read_delimited)(chain([head], chunks), maker)


def _read_zip(file: IO[bytes], maker: RowMaker, layers: int) -> Iterator[pa.Table]:
    """A workbook, an Inspect log, or a folder. Nothing is extracted under a member's name."""
    name, budget = maker.facts.name, maker.budget
    try:
        archive = zipfile.ZipFile(file)
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise FairStressError(f"{name} is a damaged archive: {error}") from error
    members = {member.filename: member for member in archive.infolist() if not member.is_dir()}
    size = sum(member.file_size for member in archive.infolist())
    budget.require_room(size)
    if {"header.json", "_journal/start.json"} & members.keys():
        budget.add_unpacked(size)
        file.seek(0)
        return read_inspect_log(file, maker)
    budget.add_files(len(members))
    # Python can't stop the other methods part of the way through a bomb.
    if any(
        member.flag_bits & 1
        or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        for member in members.values()
    ):
        raise FairStressError(f"{name} is encrypted or unusually compressed. Unpack it first.")
    if "xl/workbook.xml" in members:
        if size > budget.limits.document_bytes:
            raise over_limit(f"The decompressed size of {name}", budget.limits.document_bytes)
        budget.add_unpacked(size)
        return read_workbook(file, maker)
    if {"[Content_Types].xml", "META-INF/manifest.xml"} & members.keys():
        raise FairStressError(
            f"{name} is an office document but no .xlsx. Save it as one, or as CSV."
        )

    def open_member(member: str) -> streams.File:
        try:
            return streams.unpacked(archive.open(member), "zip", maker)
        except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
            raise FairStressError(f"{name} is a damaged archive: {error}") from error

    if len(members) < sum(not member.is_dir() for member in archive.infolist()):
        raise FairStressError(f"{name} holds two files of one name.")
    chosen = data_files(members, "an archive", maker.facts)
    return _read_parts([(part, partial(open_member, part)) for part in chosen], maker, layers)
