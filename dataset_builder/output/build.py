"""Writes configs to a folder that `load_dataset` reads."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from dataset_builder.authoring.sources import Content, load_content
from dataset_builder.authoring.validation import require_valid
from dataset_builder.errors import FairStressError
from dataset_builder.items.configs import CONFIGS, check_config, config_blocks
from dataset_builder.items.layouts import layout_of
from dataset_builder.items.tables import ITEM_SCHEMA
from dataset_builder.output.card import CARD_FILE, render_card
from dataset_builder.output.manifest import MANIFEST_FILE, BuiltConfig, Manifest, read_manifest
from dataset_builder.progress import progress_bar

DEFAULT_BUILD = ("core", "mini")
# About 30 MB a shard: streaming starts quickly, and workers have shards to share.
BLOCKS_PER_SHARD = 6_500


def build(
    out: str | Path,
    configs: Sequence[str] = DEFAULT_BUILD,
    *,
    scenarios: str | Path | None = None,
) -> Manifest:
    """Builds `configs` into `out`, from our scenarios or a user's own folder of them.

    Nothing appears in `out` before all is written. Configs of an earlier build stay if they are
    still current.
    """
    out = Path(out).resolve()
    wanted = {check_config(name) for name in ([configs] if isinstance(configs, str) else configs)}
    if not wanted:
        raise FairStressError("Name at least one config to build.")
    content = load_content(scenarios)
    require_valid(content)
    earlier = _earlier_build(out)
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=f".{out.name}-partial-") as scratch:
        staged = Path(scratch, "dataset")
        (staged / "data").mkdir(parents=True)
        built = {}
        for name in CONFIGS:
            if name in wanted:
                built[name] = _write_config(content, name, staged)
            elif (kept := earlier.configs.get(name)) and _is_current(kept, content, name, out):
                built[name] = kept
        manifest = Manifest(version=content.version, configs=built)
        (staged / CARD_FILE).write_text(render_card(content, manifest), encoding="utf-8")
        (staged / MANIFEST_FILE).write_text(manifest.model_dump_json(indent=2) + "\n")
        _move_into_place(staged, out)
    for stale in set(earlier.files) - set(manifest.files):
        (out / stale).unlink(missing_ok=True)
    return manifest


def _earlier_build(out: Path) -> Manifest:
    if (out / MANIFEST_FILE).is_file():
        return read_manifest(out / MANIFEST_FILE)
    if out.is_file() or (out.exists() and any(out.iterdir())):
        raise FairStressError(
            f"{out} exists and is not an earlier build. Name a new or empty folder."
        )
    return Manifest(version="", configs={})


def _is_current(built: BuiltConfig, content: Content, name: str, out: Path) -> bool:
    is_whole = all((out / file).is_file() for file in built.files)
    return is_whole and built.fingerprint == layout_of(name).fingerprint(
        config_blocks(content, name)
    )


def _move_into_place(staged: Path, out: Path) -> None:
    if not out.exists():
        staged.rename(out)
        return
    (out / "data").mkdir(exist_ok=True)
    # Shards first: the earlier card keeps pointing at the earlier shards until it is replaced.
    for path in [*(staged / "data").iterdir(), staged / MANIFEST_FILE, staged / CARD_FILE]:
        path.replace(out / path.relative_to(staged))


def _write_config(content: Content, name: str, folder: Path) -> BuiltConfig:
    blocks, layout = config_blocks(content, name), layout_of(name)
    mark, rows = layout.fingerprint(blocks), int(layout.grid(blocks).sum())
    files = []
    with progress_bar(f"Building {name}", rows) as advance:

        def counted(batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
            for batch in batches:
                yield batch
                advance(batch.num_rows)

        for shard, start in enumerate(range(0, len(blocks), BLOCKS_PER_SHARD)):
            # load_dataset caches by file name, so changed content must get a new one.
            files.append(f"data/{name}-{mark}-{shard:05}.parquet")
            batches = layout.batches(blocks[start : start + BLOCKS_PER_SHARD])
            write_shard(counted(batches), folder / files[-1])
    return BuiltConfig(fingerprint=mark, rows=rows, files=files)


def write_shard(batches: Iterable[pa.Table], path: Path) -> None:
    with pq.ParquetWriter(path, ITEM_SCHEMA, compression="zstd", write_page_index=True) as writer:
        for batch in batches:
            writer.write_table(batch)
