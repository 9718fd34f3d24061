"""Sample files that several test modules use."""

import json
from pathlib import Path

import pyarrow.json
import pyarrow.parquet as pq

from dataset_builder.messages import kind_of

DATA = Path(__file__).parent / "data"
WORKED_ITEMS = DATA / "worked_example/items.jsonl.gz"
WORKED_PREDICTIONS = DATA / "worked_example/predictions.jsonl.gz"


def worked_items_as_parquet(path):
    pq.write_table(pyarrow.json.read_json(WORKED_ITEMS), path)
    return path


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def read_rows(path):
    with pyarrow.input_stream(path) as file:
        return [json.loads(line) for line in file.read().splitlines()]


def noted(holder, kind):
    """The values of each of its notes of one kind."""
    return [note.values for note in holder.notes if kind_of(note) is kind]
