"""Bytes: decompressed within the limits, decoded, and cut into chunks of whole lines."""

import bz2
import gzip
import io
import lzma
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import pyarrow as pa

from dataset_builder.errors import FairStressError
from evaluation.predictions.formats.limits import MIB, over_limit
from evaluation.predictions.formats.records import RowMaker
from evaluation.predictions.formats.rows import FileFacts

CHUNK_BYTES = 8 * MIB
# More than any small file may expand to, so a bomb is refused before time goes into parsing it.
_BUFFER_BYTES = 72 * MIB

File = io.BufferedReader
COMPRESSIONS: dict[bytes, tuple[str, Callable[[File], Any]]] = {
    b"\x1f\x8b": ("gzip", gzip.open),
    b"BZh": ("bzip2", bz2.open),
    b"\xfd7zXZ\0": ("xz", lzma.open),
    b"\x28\xb5\x2f\xfd": ("zstd", lambda file: pa.CompressedInputStream(file, "zstd")),
}


class _Joined(io.RawIOBase):
    """Pieces of bytes as one stream."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._left = pieces, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        filled = 0
        while filled < len(buffer):
            if not (left := self._left or memoryview(next(self._pieces, b""))):
                break
            taken = min(len(left), len(buffer) - filled)
            buffer[filled : filled + taken], self._left = left[:taken], left[taken:]
            filled += taken
        return filled


def unpacked(stream: Any, kind: str, maker: RowMaker) -> File:
    """What a decompressor yields, charged to the budget. One that breaks off yields what it has."""

    def pieces() -> Iterator[bytes]:
        name = maker.facts.name
        try:
            while piece := stream.read1(MIB):
                maker.budget.add_unpacked(len(piece))
                yield piece
        except EOFError:
            maker.facts.notes.append(f"{name} breaks off before its end. The rest was kept.")
        except (OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
            raise FairStressError(f"{name} is a damaged {kind} file: {error}") from error

    return io.BufferedReader(_Joined(pieces()), _BUFFER_BYTES)


@contextmanager
def seekable(file: File) -> Iterator[IO[bytes]]:
    """For formats that are read from their end."""
    if file.seekable():
        yield file
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(file, copy)
        copy.seek(0)
        yield copy


def recoded(file: File, encoding: str, facts: FileFacts) -> File:
    """Text in `encoding` as UTF-8."""

    def pieces() -> Iterator[bytes]:
        try:
            with io.TextIOWrapper(file, encoding, newline="") as text:
                while piece := text.read(MIB):
                    yield piece.encode()
        except LookupError as error:
            raise FairStressError(f"There is no text encoding {encoding!r}.") from error
        except UnicodeError as error:
            raise FairStressError(f"{facts.name} is not {encoding} text: {error}.") from error

    return io.BufferedReader(_Joined(pieces()))


def chunks_of(file: File, maker: RowMaker) -> Iterator[bytes]:
    """Each chunk ends with a line, unless that line is over the limit."""
    while chunk := file.read(CHUNK_BYTES):
        yield chunk + file.readline(maker.budget.limits.line_bytes + 1)


def numbered(chunks: Iterator[bytes], maker: RowMaker) -> Iterator[tuple[range, bytes]]:
    """Chunks with the numbers of their complete lines, none of which is over the limit."""
    line, most = 1, maker.budget.limits.line_bytes
    for chunk in chunks:
        start = 0
        while len(chunk) - start > most:
            if (end := chunk.rfind(b"\n", start, start + most + 1)) < 0:
                place = maker.facts.at(line + chunk.count(b"\n", 0, start))
                raise over_limit(f"{place}: the line's length", most)
            start = end + 1
        lines = range(line, line := line + chunk.count(b"\n"))
        yield lines, chunk


def decode(data: bytes | bytearray, first_line: int, facts: FileFacts) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise facts.problem(
            first_line + data.count(b"\n", 0, error.start),
            'this is not UTF-8 text. Save the file as UTF-8 ("CSV UTF-8" in Excel), or pass '
            '--encoding: cp1252 for Excel\'s usual CSV, utf-16 for "Unicode" text.',
        ) from error
