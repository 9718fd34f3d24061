"""CSV, TSV and their relatives, as scripts and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dataset_builder.errors import FairStressError
from evaluation.predictions.formats.limits import Limits
from evaluation.predictions.formats.records import table_of_columns, tables_of_records
from evaluation.predictions.formats.rows import FileFacts, find_columns, is_id_column
from evaluation.predictions.formats.text import decode, line_chunks

SEPARATORS = ",\t;|"
LINES_ABOVE_HEADER = 30
_LINE_END = re.compile(rb"\r\n|\r|\n")


def read_delimited(blocks: Iterator[bytes], facts: FileFacts, limits: Limits) -> Iterator[pa.Table]:
    chunks = line_chunks(blocks, facts, limits)
    _, head = next(chunks, (1, b""))
    line, separator, names, body = _find_header(head, facts)
    csv.field_size_limit(max(csv.field_size_limit(), limits.line_bytes))
    chunks = chain([(line + 1, body)], chunks)
    for first_line, chunk in chunks:
        if (table := _simple_rows(chunk, first_line, separator, names)) is not None:
            yield table
        else:
            # A quoted reply may run on into the next chunk, so one reader takes all that is left.
            rest = chain([(first_line, chunk)], chunks)
            yield from tables_of_records(_records(rest, first_line, separator, names, facts), facts)


def _find_header(head: bytes, facts: FileFacts) -> tuple[int, str, list[str], bytes]:
    """The first line that names an id column: its number, separator and names, and what follows."""
    start, complaint = 0, None
    ends = chain((found.end() for found in _LINE_END.finditer(head)), [len(head)])
    for line, end in enumerate(islice(ends, LINES_ABOVE_HEADER), start=1):
        text, start = decode(head[start:end], line, facts).rstrip("\r\n"), end
        for separator in SEPARATORS:
            cells = next(
                csv.reader([text[:100_000]], delimiter=separator, skipinitialspace=True), []
            )
            if any(map(is_id_column, cells)):
                try:
                    find_columns(tuple(cells))
                except FairStressError as error:
                    complaint = (
                        complaint if complaint and len(cells) == 1 else facts.problem(line, error)
                    )
                    continue
                return line, separator, cells, head[end:]
    raise complaint or facts.problem(
        1,
        "this is neither JSON nor a table with a header. Expected columns such as item_id and "
        f"response within the first {LINES_ABOVE_HEADER} lines.",
    )


def _simple_rows(
    chunk: bytes, first_line: int, separator: str, names: list[str]
) -> pa.Table | None:
    """Arrow's parser, for a chunk of complete rows that take one line each."""
    if not chunk.endswith(b"\n") or chunk.count(b'"') % 2 or len(set(names)) < len(names):
        return None
    columns = find_columns(tuple(names))
    numbers = {"logprob_a": pa.float64(), "logprob_b": pa.float64(), "sample": pa.int64()}
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(chunk),
            pyarrow.csv.ReadOptions(column_names=names),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                column_types={
                    name: numbers.get(target, pa.string()) for target, name in columns.items()
                },
                include_columns=list(columns.values()),
                null_values=[""],
            ),
        )
    except pa.ArrowInvalid:
        return None
    if pc.any(pc.equal(table[columns["item_id"]], columns["item_id"])).as_py():
        return None  # The header again, where two files were joined.
    return table_of_columns(table, first_line) if table.num_rows == chunk.count(b"\n") else None


def _records(
    chunks: Iterator[tuple[int, bytes]],
    first_line: int,
    separator: str,
    names: list[str],
    facts: FileFacts,
) -> Iterator[tuple[int, object]]:
    last_line = ""

    def lines() -> Iterator[str]:
        nonlocal last_line
        for line, chunk in chunks:
            for text in io.StringIO(decode(chunk, line, facts), newline=""):
                last_line = text
                yield text

    source = lines()
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True, strict=True)
    place = first_line
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[len(names) :]):
                raise facts.problem(
                    place, f"more cells than the header's {len(names)}. Is a reply unquoted?"
                )
            if len(cells) < len(names) and not last_line.endswith(("\n", "\r")):
                facts.notes.append(
                    f"{facts.at(place)} is cut off and was left out. The rest was kept."
                )
            elif cells != names and any(cell.strip() for cell in cells):
                yield place, dict(zip(names, cells + [""] * len(names), strict=False))
            place = first_line + reader.line_num
    except csv.Error as error:
        # Within a few lines of the end this is a crash; earlier, a quote has swallowed other rows.
        if (
            "unexpected end of data" in str(error)
            and not last_line.endswith("\n")
            and first_line + reader.line_num - place < 3
        ):
            facts.notes.append(f"{facts.at(place)} is cut off and was left out. The rest was kept.")
            return
        raise facts.problem(
            place, f"a quotation mark is unbalanced or a cell is too long ({error})."
        ) from error
