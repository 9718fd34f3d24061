"""`run`: from a model's name to a prediction file."""

from pathlib import Path

from evaluation.editions import open_dataset
from evaluation.runners.backend import require_extra
from evaluation.runners.journal import check_out_path
from evaluation.runners.running import RunSummary, run_backend
from evaluation.runners.selection import select_items


def run(
    model: str,
    out: str | Path,
    *,
    dataset: str | Path | None = None,
    config: str | None = None,
    limit: int | None = None,
    revision: str | None = None,
    precision: str | None = None,
    device: str | None = None,
    max_tokens: int | None = None,
    batch_size: int | None = None,
    plain: bool = False,
) -> RunSummary:
    """Runs `model` on a config, Core by default. The same call resumes an unfinished `out`."""
    check_out_path(Path(out))
    items = open_dataset(dataset, config)
    wanted = select_items(items.index, limit)
    require_extra("local", "torch", "transformers")
    from evaluation.runners.local import LocalBackend, load_model

    loaded = load_model(model, revision, precision, device)
    backend = LocalBackend(loaded, max_tokens=max_tokens, batch_size=batch_size, plain=plain)
    return run_backend(backend, items, Path(out), wanted)
