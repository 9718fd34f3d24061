"""Our edition, made on demand from the content files. Its index is cached on disk.

The builder is imported late, since a cached index needs none of it.
"""

import hashlib
import os
import tempfile
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import dataset_builder
from dataset_builder.vocabulary import DATASET_VERSION
from evaluation.datasets import index as index_module
from evaluation.datasets.codebook import split_ids
from evaluation.datasets.dataset import Dataset, DatasetIdentity
from evaluation.datasets.index import ABSENT, BASELINE_COLUMN, ItemIndex, PressureColumn


def cache_folder() -> Path:
    return Path(os.environ.get("FAIRSTRESS_CACHE") or Path.home() / ".cache" / "fairstress")


@cache
def open_own(config: str) -> Dataset:
    path = cache_folder() / f"index-{_sources_hash(config)}.arrow"
    try:
        index, fingerprint = ItemIndex.load(path)
    except (OSError, pa.ArrowInvalid):
        index, fingerprint = _make_index(config)
        # Without a writable cache the next start is slower, and that is all.
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                index.save(Path(scratch, path.name), fingerprint)
                Path(scratch, path.name).replace(path)
    identity = DatasetIdentity("independent", DATASET_VERSION, config, fingerprint)
    return Dataset(identity, index, partial(_read_items, config))


def _sources_hash(config: str) -> str:
    builder = Path(dataset_builder.__file__).parent
    digest = hashlib.sha256(config.encode())
    for path in sorted(
        [*builder.rglob("*.py"), *builder.rglob("*.toml"), Path(index_module.__file__)]
    ):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _make_index(config: str) -> tuple[ItemIndex, str]:
    from dataset_builder.authoring.sources import load_content
    from dataset_builder.items.configs import config_blocks
    from dataset_builder.items.layouts import layout_of
    from dataset_builder.items.tables import case_table

    blocks, layout = config_blocks(load_content(), config), layout_of(config)
    injections = layout.injections()
    columns = [PressureColumn(p["id"], p["family"], p["class"]) for p in injections.to_pylist()[1:]]
    argued = np.where(layout.grid(blocks), index_module.argued_slots(injections), np.int8(ABSENT))
    cases = index_module.describe_cases(case_table(blocks))
    return ItemIndex(cases, (BASELINE_COLUMN, *columns), argued), layout.fingerprint(blocks)


def _read_items(config: str, case_ids: Collection[str] | None) -> Iterator[pa.Table]:
    from dataset_builder.authoring.sources import load_content
    from dataset_builder.items.configs import config_blocks
    from dataset_builder.items.layouts import layout_of

    blocks, item_batches = config_blocks(load_content(), config), layout_of(config).batches
    if case_ids is None:
        yield from item_batches(blocks)
        return
    block_ids = {case_id[:-1] for case_id in case_ids}
    wanted = pa.array(list(case_ids), pa.string())
    for table in item_batches([block for block in blocks if block.id in block_ids]):
        yield table.filter(pc.is_in(split_ids(table["item_id"].combine_chunks())[0], wanted))
