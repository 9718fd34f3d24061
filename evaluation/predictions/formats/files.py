"""Chooses a file's reader by its content, since names are often wrong or missing."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import pyarrow as pa

from dataset_builder.errors import FairStressError
from evaluation.predictions.formats.delimited import read_delimited
from evaluation.predictions.formats.json_files import read_json
from evaluation.predictions.formats.limits import Limits, over_limit
from evaluation.predictions.formats.options import ReadOptions
from evaluation.predictions.formats.rows import FileFacts
from evaluation.predictions.formats.text import unpacked_blocks

BLOCKS_READ_AHEAD = 9
_PARQUET_MARK, _ZIP_MARK = b"PAR1", b"PK\x03\x04"


def read_tables(
    path: Path, facts: FileFacts, limits: Limits, options: ReadOptions | None = None
) -> Iterator[pa.Table]:
    """The file's replies, in tables with the columns of `Row`."""
    if path.is_dir():
        raise FairStressError(f"{path} is a folder. Name the prediction files in it.")
    try:
        yield from _read(path, facts, limits)
    except OSError as error:
        raise FairStressError(f"{path} can't be read: {error.strerror or error}.") from error


def _read(path: Path, facts: FileFacts, limits: Limits) -> Iterator[pa.Table]:
    if (size := path.stat().st_size) > limits.file_bytes:
        raise over_limit(f"The size of {facts.name}", limits.file_bytes)
    blocks = unpacked_blocks(path, facts, limits)
    # Reading ahead meets a gzip bomb's limit before any time goes into parsing it.
    blocks = chain(list(islice(blocks, BLOCKS_READ_AHEAD)), blocks)
    head = next(blocks, b"")
    opening = head.removeprefix(b"\xef\xbb\xbf").lstrip()
    if not opening:
        raise FairStressError(f"{facts.name} is empty, or opens with megabytes of blank lines.")
    if head.startswith((_PARQUET_MARK, _ZIP_MARK)):
        from evaluation.predictions.formats.binary import read_inspect_archive, read_parquet

        if head.startswith(_ZIP_MARK):
            return read_inspect_archive(path, facts, limits)
        with path.open("rb") as file:
            if file.read(len(_PARQUET_MARK)) == _PARQUET_MARK:
                return read_parquet(path, size, facts, limits)
        # Parquet is read from its end, so a gzipped one has to be unpacked first.
        return read_parquet(pa.BufferReader(b"".join([head, *blocks])), size, facts, limits)
    if opening.startswith((b"{", b"[")) and not {".csv", ".tsv"} & set(path.suffixes):
        return read_json(head, blocks, facts, limits)
    return read_delimited(chain([head], blocks), facts, limits)
