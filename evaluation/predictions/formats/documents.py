"""Finds the records in a file that is one document: a JSON object, or Inspect's `.eval` archive."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

from dataset_builder.errors import FairStressError
from dataset_builder.tables.table import Table, reporting_damage, table_of_records
from dataset_builder.unpacking import PlainFile
from evaluation.predictions.formats.columns import identifies_items
from evaluation.predictions.formats.options import ReadOptions
from evaluation.predictions.formats.rows import FileMetadata
from evaluation.predictions.formats.tools import inspect_run
from evaluation.provider_responses import is_response

_WRAPPER_KEYS = ("samples", "predictions", "results", "responses", "data", "rows", "items")
_UNUSED_BY_SCORING = {"events", "messages", "store", "attachments"}


def inspect_log(file: PlainFile, metadata: FileMetadata) -> Table:
    try:
        from inspect_ai.log import read_eval_log
    except ImportError as error:
        raise FairStressError(
            f"Reading {file.name} needs the `inspect` extra. Or convert it first: "
            "inspect log convert LOG --to json --output-dir FOLDER"
        ) from error
    # Inspect takes a path for a URL, so it is never given the name that the file came with.
    with tempfile.TemporaryDirectory() as scratch, reporting_damage(file):
        copy = shutil.copyfile(file.path, Path(scratch, "log.eval"))
        log = read_eval_log(copy, exclude_fields=_UNUSED_BY_SCORING)
    metadata.add_harness_run(inspect_run(log.eval.model_dump(include={"model", "metadata"})))
    samples = [
        sample.model_dump(mode="json", include={"id", "epoch", "output", "error"})
        for sample in log.samples or ()
    ]
    return table_of_records(file.name, "sample", samples)


def with_records(table: Table, metadata: FileMetadata, options: ReadOptions) -> Table:
    """The table of the records inside `table`, if it is a JSON object that holds several."""
    if not isinstance(table.document, dict):
        return table
    metadata.add_harness_run(inspect_run(table.document.get("eval")))
    records = _records_in(table.document, options)
    return table if records is None else table_of_records(table.name, "record", records)


def _records_in(document: dict[str, Any], options: ReadOptions) -> list[Any] | None:
    """Those of a wrapper around a list, a layout of pandas or an object by id; else None."""
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        names = [str(name) for name in document["columns"]]
        return [
            dict(zip(names, row, strict=False)) if isinstance(row, list) else row
            for row in document["data"]
        ]
    for key in _WRAPPER_KEYS:
        held = document.get(key)
        if isinstance(held, list) and all(isinstance(record, dict) for record in held):
            return held
    ids = [document[name] for name in document if identifies_items(name, options)]
    if ids:
        if not all(isinstance(column, dict | list) for column in ids):
            return None
        columns = {
            name: column if isinstance(column, dict) else dict(enumerate(column))
            for name, column in document.items()
            if isinstance(column, dict | list)
        }
        keys = ids[0] if isinstance(ids[0], dict) else range(len(ids[0]))
        return [{name: column.get(key) for name, column in columns.items()} for key in keys]
    if document and all("__" in key or key.isdigit() for key in document):
        return [_keyed_record(key, value) for key, value in document.items()]
    return None


def _keyed_record(key: str, value: object) -> object:
    """The value of an object whose keys are item ids, or the row numbers of pandas."""
    if key.isdigit() and isinstance(value, dict):
        return value
    if isinstance(value, dict) and not is_response(value):
        return {"item_id": key, **value}
    return {"item_id": key, "response": value}
