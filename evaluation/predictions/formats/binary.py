"""Parquet files and Inspect's `.eval` archives."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from dataset_builder.errors import FairStressError
from evaluation.predictions.formats.limits import Limits, over_limit
from evaluation.predictions.formats.records import table_of_columns, tables_of_records
from evaluation.predictions.formats.rows import FileFacts, find_columns

ROWS_PER_BATCH = 250_000
# Columns in which a harness nests its replies, should its records have been saved as Parquet.
_NESTED = {"doc", "resps", "arguments", "result", "epoch", "run"}


def read_parquet(
    source: Path | pa.BufferReader, size: int, facts: FileFacts, limits: Limits
) -> Iterator[pa.Table]:
    facts.unit = "row"
    try:
        metadata = pq.read_metadata(source)
        if metadata.num_rows > limits.rows:
            raise FairStressError(f"{facts.name} is over the limit of {limits.rows:,} rows.")
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        if sum(group.total_byte_size for group in groups) > (most := limits.most_unpacked(size)):
            raise over_limit(f"The decompressed size of {facts.name}", most)
        yield from _parquet_tables(source, metadata.schema.to_arrow_schema().names, facts)
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise FairStressError(
            f"{facts.name} is a damaged or unfinished Parquet file: {error}"
        ) from error


def _parquet_tables(
    source: Path | pa.BufferReader, names: list[str], facts: FileFacts
) -> Iterator[pa.Table]:
    wanted, replies = names, []
    if not {"resps", "result"} & set(names):
        try:
            columns = find_columns(tuple(names))
        except FairStressError as error:
            raise FairStressError(f"{facts.name}: {error}") from error
        wanted = [name for name in names if name in _NESTED or name in columns.values()]
        replies = [columns["response"]] if "response" in columns else []
    file = pq.ParquetFile(source)
    flat = {file.schema.column(number).path for number in range(len(file.schema))}
    file = pq.ParquetFile(source, read_dictionary=[name for name in replies if name in flat])
    place = 1
    for batch in file.iter_batches(ROWS_PER_BATCH, columns=wanted):
        batch.validate(full=True)
        is_flat = not any(pa.types.is_nested(kind) for kind in batch.schema.types)
        if is_flat and (table := table_of_columns(pa.table(batch), place)) is not None:
            yield table
        else:
            parts = (batch.slice(start, 1000) for start in range(0, batch.num_rows, 1000))
            records = (record for part in parts for record in part.to_pylist())
            yield from tables_of_records(enumerate(records, start=place), facts)
        place += batch.num_rows


def read_inspect_archive(path: Path, facts: FileFacts, limits: Limits) -> Iterator[pa.Table]:
    facts.unit = "sample"
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise FairStressError(f"{facts.name} is a damaged archive: {error}") from error
    if not any(member.filename in ("header.json", "_journal/start.json") for member in members):
        raise FairStressError(
            f"{facts.name} is an archive or a workbook, not an Inspect log. Unpack it, or "
            "save it as CSV."
        )
    if sum(member.file_size for member in members) > (
        most := limits.most_unpacked(path.stat().st_size)
    ):
        raise over_limit(f"The decompressed size of {facts.name}", most)
    return tables_of_records(enumerate(_inspect_samples(path, facts), start=1), facts)


def _inspect_samples(path: Path, facts: FileFacts) -> Iterator[object]:
    try:
        from inspect_ai.log import read_eval_log
    except ImportError as error:
        raise FairStressError(
            f"Reading {facts.name} needs the `inspect` extra. Or convert it first: "
            "inspect log convert LOG --to json --output-dir FOLDER"
        ) from error
    try:
        log = read_eval_log(
            path, format="eval", exclude_fields={"events", "messages", "store", "attachments"}
        )
    except Exception as error:  # Inspect lets its decoders' many kinds of error through.
        raise FairStressError(f"{facts.name} is a damaged Inspect log: {error}") from error
    for sample in log.samples or ():
        yield sample.model_dump(mode="json", include={"id", "epoch", "output", "error"})
