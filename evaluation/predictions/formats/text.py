"""A text file as bounded chunks of whole lines."""

import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path

from dataset_builder.errors import FairStressError
from evaluation.predictions.formats.limits import MIB, Limits, over_limit
from evaluation.predictions.formats.rows import FileFacts

CHUNK_BYTES = 8 * MIB
GZIP_MARK = b"\x1f\x8b"


def unpacked_blocks(path: Path, facts: FileFacts, limits: Limits) -> Iterator[bytes]:
    """The file's bytes, gunzipped if need be. A gzip stream that breaks off yields what it has."""
    with path.open("rb") as raw:
        if not raw.peek(2).startswith(GZIP_MARK):
            yield from iter(lambda: raw.read(CHUNK_BYTES), b"")
            return
        total, block = 0, bytearray()
        with gzip.open(raw) as stream:
            try:
                while piece := stream.read1(CHUNK_BYTES):
                    total += len(piece)
                    if total > (most := limits.most_unpacked(raw.tell())):
                        raise over_limit(f"The decompressed size of {facts.name}", most)
                    block += piece
                    if len(block) >= CHUNK_BYTES:
                        yield bytes(block)
                        block.clear()
            except EOFError:
                facts.notes.append(f"{facts.name} breaks off before its end. The rest was kept.")
            except (gzip.BadGzipFile, zlib.error) as error:
                raise FairStressError(f"{facts.name} is a damaged gzip file: {error}") from error
        yield bytes(block)


def line_chunks(
    blocks: Iterator[bytes], facts: FileFacts, limits: Limits
) -> Iterator[tuple[int, bytes]]:
    """Chunks with the number of their first line. Only the last may lack a final newline."""
    line, rest = 1, b""
    for block in blocks:
        lines, newline, rest = (rest + block).rpartition(b"\n")
        # Any other line lies within one block, which is shorter than the limit.
        first_length = lines.find(b"\n") if b"\n" in lines else len(lines)
        if max(first_length, len(rest)) > limits.line_bytes:
            place = line if first_length >= len(rest) else line + lines.count(b"\n") + len(newline)
            raise over_limit(f"{facts.at(place)}: the line's length", limits.line_bytes)
        if newline:
            yield line, lines + newline
            line += lines.count(b"\n") + 1
    if rest:
        yield line, rest


def decode(data: bytes, first_line: int, facts: FileFacts) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = first_line + data.count(b"\n", 0, error.start)
        raise facts.problem(line, "this is not UTF-8 text. Save the file as UTF-8.") from error
