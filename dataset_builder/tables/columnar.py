"""Reads Parquet and Arrow."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from dataset_builder.tables.table import (
    BATCH_BYTES,
    BATCH_ROWS,
    Batch,
    Cells,
    Table,
    batch_of,
    reporting_damage,
)
from dataset_builder.unpacking import PlainFile


def _numbered(file: PlainFile, batches: Iterable[pa.RecordBatch]) -> Iterator[Batch]:
    row = 1
    with reporting_damage(file):
        for batch in batches:
            batch.validate(full=True)
            for start in range(0, len(batch), BATCH_ROWS):
                columns = pa.table(batch.slice(start, BATCH_ROWS))
                yield batch_of(range(row, row + len(columns)), columns)
                row += len(columns)


def parquet_table(file: PlainFile) -> Table:
    with reporting_damage(file):
        parquet = pq.ParquetFile(file.path, pre_buffer=False)
        header = parquet.schema_arrow.names

    def batches(wanted: Cells | None) -> Iterator[pa.RecordBatch]:
        for group in range(parquet.num_row_groups):
            size = parquet.metadata.row_group(group)
            # Fewer rows at a time where they are long, as replies with reasoning are.
            rows = 1 + 4 * BATCH_BYTES * size.num_rows // (size.total_byte_size + 1)
            yield from parquet.iter_batches(min(rows, BATCH_ROWS), [group], wanted)

    return Table(file.name, "row", lambda wanted: _numbered(file, batches(wanted)), header)


def arrow_table(file: PlainFile) -> Table:
    """Either of Arrow's formats: Feather's, or the stream that `save_to_disk` writes."""
    with reporting_damage(file):
        source = pa.OSFile(str(file.path))
        if file.kind == "Arrow stream":
            stored = reader = pa.ipc.open_stream(source)
        else:
            reader = pa.ipc.open_file(source)
            stored = map(reader.get_batch, range(reader.num_record_batches))
        header = reader.schema.names

    def read(wanted: Cells | None) -> Iterator[Batch]:
        return _numbered(file, (batch.select(wanted) if wanted else batch for batch in stored))

    return Table(file.name, "row", read, header)
