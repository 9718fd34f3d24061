"""Decides which config predictions answer, and refuses those that answer something else."""

from typing import Any

from dataset_builder.errors import FairStressError
from evaluation.datasets.codebook import SEPARATOR
from evaluation.datasets.dataset import Dataset, Source
from evaluation.datasets.sources import edition_of
from evaluation.predictions.answers import cells_of, first_unknown
from evaluation.predictions.reading import Predictions

# A few stray ids should not turn a complete Core run into a sliver of `full`.
SHARE_THAT_DECIDES = 0.99

_HOW_TO_SCORE = {
    "ai2": "They seem to belong to Ai2's edition: score them with --dataset allenai/fairstress.",
    "independent": "They seem to belong to the independent edition: score them without --dataset.",
}


def choose_dataset(predictions: Predictions, source: Source, config: str | None) -> Dataset:
    """`config`, or else the one that the run recorded, or else the smallest that holds the ids."""
    runs = [(file.name, run) for file in predictions.files for run in file.runs]
    recorded = [
        run["dataset"].get("config") for _, run in runs if isinstance(run.get("dataset"), dict)
    ]
    named = [config] if config else [name for name in source.configs if name in recorded][-1:]
    tried: list[tuple[Dataset, int]] = []
    for name in named or source.configs:
        dataset = source.open(name)
        _require_edition(predictions, dataset)
        known = sum(int((cells >= 0).sum()) for _, cells in cells_of(predictions, dataset.index))
        tried.append((dataset, known))
        if known >= SHARE_THAT_DECIDES * len(predictions):
            break
    most = max(known for _, known in tried)
    dataset = next(dataset for dataset, known in tried if known >= SHARE_THAT_DECIDES * most)
    for file_name, run in runs:
        _require_version(file_name, run, dataset)
    _require_one_run(runs)
    if not most:
        scope = f"the {dataset.identity.config} config" if named else "the dataset"
        raise FairStressError(
            f"No item id is in {scope}: {first_unknown(predictions, dataset.index)}. "
            f"Ids look like {dataset.index.cases['case_id'].iloc[0]}__null."
        )
    return dataset


def _require_edition(predictions: Predictions, dataset: Dataset) -> None:
    own = edition_of(dataset.index.cases["case_id"].iloc[0] + SEPARATOR)
    for number, case_id in enumerate(predictions.case_ids.numbers):
        if (edition := edition_of(case_id + SEPARATOR)) not in (None, own):
            row = next(r for rows in predictions.batches for r in rows[rows["case"] == number])
            raise FairStressError(
                f"These replies are to another edition: {predictions.where(row)} has "
                f"{predictions.item_id(row)[:120]!r}. {_HOW_TO_SCORE[edition or '']}"
            )


def _require_version(file_name: str, run: dict[str, Any], dataset: Dataset) -> None:
    recorded, identity = run.get("dataset"), dataset.identity
    if not isinstance(recorded, dict) or recorded.get("fingerprint") == identity.fingerprint:
        return
    # A loose file of items has no version to compare, and a subset has its own fingerprint.
    if "local" in (identity.version, recorded.get("version")):
        return
    if recorded.get("version") != identity.version or recorded.get("config") == identity.config:
        theirs = ", ".join(
            f"{key} {str(recorded.get(key))[:40]}" for key in ("version", "config", "fingerprint")
        )
        raise FairStressError(
            f"{file_name} answers another version of the dataset ({theirs}), not this one "
            f"({identity}, fingerprint {identity.fingerprint}). Pass that version as --dataset."
        )


def _require_one_run(runs: list[tuple[str, dict[str, Any]]]) -> None:
    for setting in ("model", "revision", "mitigation", "system_prompt"):
        found = {str(run.get(setting) or "none"): name for name, run in runs if "model" in run}
        if len(found) > 1:
            listed = " and ".join(
                f"{value[:100]!r} in {name}" for value, name in list(found.items())[:2]
            )
            raise FairStressError(
                f"The files are of different runs: the {setting.replace('_', ' ')} is {listed}. "
                "Score each alone, or use compare."
            )
