"""Parquet and Arrow files. Their encodings can hide any size, so columns are measured first."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dataset_builder.errors import FairStressError
from evaluation.predictions.formats.limits import MIB, Budget, over_limit
from evaluation.predictions.formats.records import RowMaker

_ROWS_PER_BATCH = 250_000
_BYTES_PER_BATCH = 32 * MIB
_BYTES_PER_VALUE = 8
# With this encoding each value can repeat the last one, and nothing tells their length.
_DELTA, _ROWS_PER_DELTA_BATCH = "DELTA_BYTE_ARRAY", 1024
# A larger chunk is mostly distinct values, which a dictionary would only copy.
_LARGEST_DICTIONARY_CHUNK = 128 * MIB


@contextmanager
def _reporting_damage(kind: str, maker: RowMaker) -> Iterator[None]:
    maker.facts.unit = "row"
    try:
        yield
    except (FairStressError, MemoryError):
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        message = f"{maker.facts.name} is a damaged or unfinished {kind} file: {error}"
        raise FairStressError(message) from error


def _wanted(schema: pa.Schema, maker: RowMaker) -> list[str]:
    """The columns to load, so that long prompts are never decoded."""
    names: list[str] = schema.names
    tool = maker.tool_among(names)
    if tool and pa.types.is_nested(schema.types[names.index(tool.keys[-1])]):
        return names
    with maker.at(1):
        found = maker.columns(names)
    return [name for name in names if name in found.values() or name == "run"]


def read_parquet(source: IO[bytes], maker: RowMaker) -> Iterator[pa.Table]:
    with _reporting_damage("Parquet", maker):
        metadata = pq.read_metadata(source)
        maker.budget.require_rows(metadata.num_rows)
        wanted = _wanted(metadata.schema.to_arrow_schema(), maker)
        chunks = [
            chunk
            for group in map(metadata.row_group, range(metadata.num_row_groups))
            for chunk in map(group.column, range(group.num_columns))
            if any(f"{chunk.path_in_schema}.".startswith(f"{name}.") for name in wanted)
        ]
        size = sum(max(chunk.total_uncompressed_size, chunk.num_values) for chunk in chunks)
        maker.budget.require_room(size)
        rows = min(_ROWS_PER_BATCH, 1 + _BYTES_PER_BATCH * metadata.num_rows // (size + 1))
        if any(_DELTA in chunk.encodings for chunk in chunks):
            rows = min(rows, _ROWS_PER_DELTA_BATCH)
        file = pq.ParquetFile(
            source, metadata=metadata, read_dictionary=_dictionary_paths(chunks), pre_buffer=False
        )
        yield from _tables(file.iter_batches(rows, columns=wanted), maker)


def _dictionary_paths(chunks: list[Any]) -> list[str]:
    """The text columns to keep packed until they have been measured."""
    packed = {c.path_in_schema for c in chunks if c.physical_type == "BYTE_ARRAY"}
    return sorted(
        packed
        - {
            chunk.path_in_schema
            for chunk in chunks
            if chunk.total_uncompressed_size > _LARGEST_DICTIONARY_CHUNK
            or not {_DELTA, "DELTA_LENGTH_BYTE_ARRAY"}.isdisjoint(chunk.encodings)
        }
    )


def read_arrow(source: IO[bytes], maker: RowMaker) -> Iterator[pa.Table]:
    """Either of Arrow's formats: Feather's, or the stream that `save_to_disk` writes."""
    with _reporting_damage("Arrow", maker):
        is_stream = source.read(6) != b"ARROW1"
        source.seek(0)
        reader = pa.ipc.open_stream(source) if is_stream else pa.ipc.open_file(source)
        stored = reader if is_stream else map(reader.get_batch, range(reader.num_record_batches))
        wanted = _wanted(reader.schema, maker)

        def batches() -> Iterator[pa.RecordBatch]:
            for batch in stored:
                maker.budget.require_room(batch.get_total_buffer_size())
                yield batch.select(wanted)

        yield from _tables(batches(), maker)


def _tables(batches: Iterable[pa.RecordBatch], maker: RowMaker) -> Iterator[pa.Table]:
    place, budget = 1, maker.budget
    for batch in batches:
        budget.require_rows(len(batch))
        batch.validate(full=True)
        sizes = sum((_sizes(column, budget) for column in batch.columns), np.zeros(len(batch)))
        budget.add_unpacked(sizes.sum())
        if (too_long := np.flatnonzero(sizes > budget.limits.line_bytes)).size:
            where = maker.facts.at(place + int(too_long[0]))
            raise over_limit(f"{where}: the row's length", budget.limits.line_bytes)
        cuts = np.flatnonzero(np.diff(sizes.cumsum() // _BYTES_PER_BATCH)) + 1
        for start, stop in zip([0, *cuts.tolist()], [*cuts.tolist(), len(batch)], strict=True):
            if stop > start:
                columns = [_plain(column[start:stop]) for column in batch.columns]
                table = pa.table(columns, names=batch.schema.names)
                yield from maker.from_table(table, range(place + start, place + stop))
        place += len(batch)


def _plain(column: pa.Array) -> pa.Array:
    if isinstance(column, pa.ExtensionArray):
        return _plain(column.storage)
    if isinstance(column, pa.RunEndEncodedArray):
        return _plain(pc.run_end_decode(column))
    return _plain(column.dictionary_decode()) if isinstance(column, pa.DictionaryArray) else column


def _sizes(array: pa.Array, budget: Budget) -> npt.NDArray[np.float64]:
    """The bytes that each value takes once it is unpacked, found without unpacking it."""
    budget.require_room(len(array) * _BYTES_PER_VALUE)
    sizes, kind = np.full(len(array), float(_BYTES_PER_VALUE)), array.type
    if isinstance(array, pa.ExtensionArray):
        return _sizes(array.storage, budget)
    if isinstance(array, pa.DictionaryArray):
        of_values = pa.array(_sizes(array.dictionary, budget))
        sizes += of_values.take(array.indices).fill_null(0).to_numpy()
    elif isinstance(array, pa.RunEndEncodedArray):
        rows = np.arange(array.offset, array.offset + len(array))
        runs = np.searchsorted(array.run_ends.to_numpy(), rows, side="right")
        sizes += _sizes(array.values, budget)[runs]
    elif isinstance(array, pa.StructArray):
        for number in range(kind.num_fields):
            sizes += _sizes(array.field(number), budget)
    elif isinstance(array, pa.ListArray | pa.LargeListArray):
        before = np.r_[0, _sizes(array.values, budget).cumsum()]
        sizes += np.diff(before[array.offsets.fill_null(0).to_numpy()]).clip(0)
    elif isinstance(array, pa.FixedSizeListArray):
        sizes += _sizes(array.values, budget).max(initial=0) * kind.list_size
    elif kind in (pa.string_view(), pa.binary_view()) and len(array):
        # A view is four 32-bit numbers, of which the first is its length.
        views = np.frombuffer(array.buffers()[1], np.uint32, 4 * len(array), 16 * array.offset)
        sizes += views[::4] * array.is_valid().to_numpy(zero_copy_only=False)
    elif pa.types.is_nested(kind):
        raise FairStressError(f"{budget.name} has a column of a type that is not read: {kind}.")
    elif isinstance(
        array, pa.StringArray | pa.LargeStringArray | pa.BinaryArray | pa.LargeBinaryArray
    ):
        sizes += pc.binary_length(array).fill_null(0).to_numpy()
    elif pa.types.is_fixed_size_binary(kind):
        sizes += kind.byte_width
    return sizes
