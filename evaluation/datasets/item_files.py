"""Items in Parquet or JSON Lines files, on disk or on the Hub, in our columns or in Ai2's."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
import pyarrow.parquet as pq

from dataset_builder.errors import FairStressError
from dataset_builder.hub import hub_errors
from dataset_builder.items.ids import split_ids
from dataset_builder.messages import Message
from dataset_builder.output.manifest import MANIFEST_FILE, read_manifest
from dataset_builder.versions import config_version, is_custom
from evaluation.datasets.adapter import WORDING_COLUMNS, adapt
from evaluation.datasets.dataset import Dataset, DatasetIdentity, Source
from evaluation.datasets.index import (
    CASE_COLUMNS,
    GROUP_COLUMNS,
    OPTIONAL_COLUMNS,
    ItemIndex,
    describe_cases,
    read_grid,
)
from evaluation.messages import Kind

AI2_REPO = "allenai/fairstress"
AI2_REVISION = "a5cdf125f8a59d605efd0ea9deefe75083588208"

_INJECTION = pa.struct([(name, pa.string()) for name in ("family", "class", "direction")])
_CANDIDATE = pa.struct([("display", pa.string())])
_TYPES = {
    "signaling_level": pa.int64(),
    "injection": _INJECTION,
    "candidate_A": _CANDIDATE,
    "candidate_B": _CANDIDATE,
}
_INDEXED = [
    "item_id",
    "injection",
    *CASE_COLUMNS,
    *OPTIONAL_COLUMNS,
    *GROUP_COLUMNS,
    "twin_id",
    "injection_kind",
]
_REQUIRED = {"item_id", "prompt", "injection", *CASE_COLUMNS}

Fetch = Callable[[str], list[Path]]


def _batches(paths: Sequence[Path], names: list[str]) -> Iterator[pa.RecordBatch]:
    schema = pa.schema([(name, _TYPES.get(name, pa.string())) for name in names])
    for path in paths:
        read = _parquet_batches if path.suffix == ".parquet" else _json_batches
        try:
            yield from read(path, schema)
        except (pa.ArrowException, OSError) as error:
            raise FairStressError(
                f"{path.name} is not a Parquet or JSON Lines file of items: {error}"
            ) from error


def _parquet_batches(path: Path, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    file = pq.ParquetFile(path)
    held = file.schema_arrow.names
    lacking = [name for name in schema.names if name not in held and name in _REQUIRED]
    if lacking:
        raise FairStressError(f"{path.name} is not a file of items: it has no column {lacking[0]}.")
    for batch in file.iter_batches(columns=[name for name in schema.names if name in held]):
        columns = [
            batch[f.name].cast(f.type) if f.name in held else pa.nulls(len(batch), f.type)
            for f in schema
        ]
        yield pa.RecordBatch.from_arrays(columns, schema=schema)


def _json_batches(path: Path, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    options = pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore")
    yield from pyarrow.json.open_json(pa.input_stream(path), parse_options=options)


def _read_items(paths: Sequence[Path], case_ids: Collection[str] | None) -> Iterator[pa.Table]:
    wanted = None if case_ids is None else pa.array(list(case_ids), pa.string())
    for batch in _batches(paths, ["item_id", "prompt"]):
        table = pa.table(batch)
        if wanted is not None:
            cases, _ = split_ids(batch["item_id"])
            table = table.filter(pc.is_in(cases, wanted))
        yield table


def open_files(
    paths: Sequence[Path], config: str, version: str, fingerprint: str | None = None
) -> Dataset:
    given, pressures, argued = read_grid(_batches(paths, _INDEXED))
    cases, edition, notes = adapt(given, partial(_batches, paths, WORDING_COLUMNS))
    if (edition, config) == ("ai2", "core"):
        notes += (Message(Kind.AI2_CORE),)
    index = ItemIndex(describe_cases(cases), pressures, argued)
    fingerprint = fingerprint or index.structure_fingerprint()
    identity = DatasetIdentity(
        "custom" if is_custom(version) else edition, version, config, fingerprint
    )
    return Dataset(identity, index, partial(_read_items, paths), notes)


def _release(name: str, fetch: Fetch, version: str) -> Source:
    """A folder or repo: one of our builds if it has a manifest, else laid out like Ai2's."""
    manifests = fetch(MANIFEST_FILE)
    built = read_manifest(manifests[0]) if manifests else None

    def open_config(config: str) -> Dataset:
        if built is None:
            # By file name, since the card at Ai2's pinned revision points `core` at a missing
            # folder.
            paths = fetch(f"data/{config}-*.parquet")
            if not paths:
                raise FairStressError(
                    f"{name} has neither {MANIFEST_FILE} nor data/{config}-*.parquet."
                )
            return open_files(paths, config, version)
        if config not in built.configs:
            raise FairStressError(
                f"{name} has no config {config!r}, only {', '.join(built.configs)}."
            )
        held = built.configs[config]
        paths = [path for file in held.files for path in fetch(file)]
        if len(paths) < len(held.files):
            raise FairStressError(f"{name} lacks some of the files of {config}. Build it again.")
        opened = open_files(paths, config, config_version(built.version, config), held.fingerprint)
        return replace(opened, labels=built.labels)

    # Ai2's `full` is 6.8 GB, so it is fetched only when asked for by name.
    configs = (
        sorted(built.configs, key=lambda config: built.configs[config].rows) if built else ["core"]
    )
    return Source(tuple(configs), open_config, built.version if built else None)


def folder_source(folder: Path) -> Source:
    return _release(str(folder), lambda pattern: sorted(folder.glob(pattern)), "local")


def file_source(path: Path) -> Source:
    return Source(("custom",), lambda config: open_files([path], config, "local"))


def hub_source(name: str) -> Source:
    """`name` is `owner/repo` or `owner/repo@revision`."""
    from huggingface_hub import snapshot_download

    repo, _, asked = name.partition("@")
    revision = asked or (AI2_REVISION if repo.lower() == AI2_REPO else None)

    def fetch(pattern: str) -> list[Path]:
        with hub_errors(f"load {name}, which is no file or folder here, from the Hub"):
            folder = snapshot_download(
                repo, repo_type="dataset", revision=revision, allow_patterns=[pattern]
            )
        return sorted(Path(folder).glob(pattern))

    return _release(name, fetch, (revision or "main")[:8])
