"""Reads the predictions in a file, a folder or a Hub dataset."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import pyarrow as pa

from dataset_builder.errors import FairStressError
from dataset_builder.hub import hub_errors
from dataset_builder.tables.reader import TableReader
from dataset_builder.tables.table import offering_an_encoding, reporting_unreadable
from dataset_builder.unpacking import DATA_FILE, PlainFile, data_files, over_limit, unpack
from evaluation.predictions.formats.columns import is_header
from evaluation.predictions.formats.documents import inspect_log, with_records
from evaluation.predictions.formats.limits import MOST_BYTES, Limits, read_capped
from evaluation.predictions.formats.options import ReadOptions
from evaluation.predictions.formats.records import RowMaker
from evaluation.predictions.formats.rows import FileMetadata

# A Path drops one slash of `hf://`.
_HUB_URL = re.compile(r"hf:/+datasets/([^/]+/[^/@]+)(?:@([^/]+))?(?:/(.+))?")
_HUB_NAME = re.compile(r"(\w[\w.-]*/[\w.-]+)(?:@(.+))?()")


def read_tables(
    path: Path, metadata: FileMetadata, options: ReadOptions, limits: Limits | None = None
) -> Iterator[pa.Table]:
    """Yields the replies in tables of `ROW_SCHEMA`, and fills in `metadata`.

    With `limits`, `path` is a stranger's upload, and must be one file.
    """
    if limits is None:
        return _read_path(path, options, MOST_BYTES, metadata)
    if not path.is_file():
        raise FairStressError(f"{metadata.name} is not a file.")
    if path.stat().st_size > limits.file_bytes:
        raise over_limit(f"The size of {metadata.name}", limits.file_bytes)
    read = partial(_read_path, path.absolute(), options, limits.unpacked_bytes)
    return read_capped(read, metadata, limits)


def _read_path(
    path: Path, options: ReadOptions, most_bytes: int, metadata: FileMetadata
) -> Iterator[pa.Table]:
    maker = RowMaker(metadata, options)
    with reporting_unreadable(path), offering_an_encoding():
        for name, stored in _files_at(path, metadata).items():
            for file in unpack(stored, name, most_bytes, metadata.notes):
                yield from _read_file(file, maker)
    maker.finish()


def _read_file(file: PlainFile, maker: RowMaker) -> Iterator[pa.Table]:
    metadata, options = maker.metadata, maker.options
    if file.kind == "Inspect":
        yield from maker.from_table(inspect_log(file, metadata))
        return
    reader = TableReader(
        partial(is_header, options=options), metadata.notes, options.encoding, is_log=True
    )
    tables_read, without_header = 0, []
    for table in reader.tables_in(file):
        if table.opening:
            without_header.append(table)
            continue
        tables_read += 1
        if tables_read > 1:
            raise FairStressError(
                f"{file.name} has predictions on several sheets, which may be of different runs. "
                "Save each sheet as a file of its own."
            )
        yield from maker.from_table(with_records(table, metadata, options))
    if without_header and not tables_read:
        maker.refuse_missing_header(without_header)


def _files_at(path: Path, metadata: FileMetadata) -> dict[str, Path]:
    """The files to read, by the names that messages give them."""
    text = path.as_posix()
    on_hub = _HUB_URL.fullmatch(text) or (
        not DATA_FILE.fullmatch(text) and _HUB_NAME.fullmatch(text)
    )
    if path.is_dir():
        metadata.name = metadata.name or str(path)
        held = [file.relative_to(path).as_posix() for file in path.rglob("*") if file.is_file()]
        files = {name: path / name for name in data_files(held, metadata.name, metadata.notes)}
    elif on_hub and not path.exists():
        repo, revision, inside = on_hub.groups()
        metadata.name = f"{repo}/{inside}" if inside else repo
        with hub_errors(f"load {metadata.name}, which is no file or folder here, from the Hub"):
            files = _download(repo, revision and unquote(revision), inside or "", metadata)
    else:
        return {metadata.name: path}
    return {f"{metadata.name}/{name}": file for name, file in files.items()}


def _download(
    repo: str, revision: str | None, inside: str, metadata: FileMetadata
) -> dict[str, Path]:
    from huggingface_hub import HfApi, RepoFile

    api, files = HfApi(), {}
    commit = api.dataset_info(repo, revision=revision).sha
    for entry in api.list_repo_tree(repo, repo_type="dataset", revision=commit, recursive=True):
        path = PurePosixPath(entry.path)
        if isinstance(entry, RepoFile) and path.is_relative_to(inside):
            files[path.name if entry.path == inside else str(path.relative_to(inside))] = entry
    names = data_files(files, metadata.name, metadata.notes)
    if sum(files[name].size for name in names) > MOST_BYTES:
        raise over_limit(f"The size of {metadata.name}", MOST_BYTES)
    fetch = partial(api.hf_hub_download, repo, repo_type="dataset", revision=commit)
    return {name: Path(str(fetch(files[name].path))) for name in names}
