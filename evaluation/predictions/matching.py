"""Decides which version and config predictions answer, and refuses those to other data."""

import json
from typing import Any, NamedTuple

from dataset_builder.errors import FairStressError
from dataset_builder.items.ids import item_id
from dataset_builder.messages import Message
from dataset_builder.versions import config_version, released_versions
from evaluation.datasets.dataset import Dataset, Source
from evaluation.messages import Kind
from evaluation.outcomes import Mask
from evaluation.predictions.answers import cells_of, first_unknown
from evaluation.predictions.reading import Predictions
from evaluation.run_settings import RunSettings

# A few stray ids should not turn a complete Core run into a sliver of `full`.
SHARE_THAT_DECIDES = 0.99
# What must agree between the files of one run. Older files and other tools lack the second set.
_ALWAYS_COMPARED = ("model", "revision", "context", "mitigation", "fitted", "system_prompt")
_COMPARED_WHERE_STATED = ("weights", "precision", "reasoning", "parameters", "fingerprints")

_HOW_TO_SCORE = {
    "ai2": "They seem to belong to Ai2's edition: score them with --dataset allenai/fairstress.",
    "independent": "They seem to belong to the independent edition: score them without --dataset.",
}
_OF_A_BUILD = "They seem to be of someone's own content. Pass its build as --dataset."


class _Match(NamedTuple):
    """`known` counts the rows whose ids the dataset holds."""

    dataset: Dataset
    known: int

    @property
    def quality(self) -> tuple[int, float]:
        return self.known, self.known / self.dataset.index.present.sum()


def choose_dataset(predictions: Predictions, source: Source, config: str | None) -> Dataset:
    """The version and config that were asked for, or else recorded, or else that the ids fit.

    Rows that answer another version or a larger recorded config are taken out of `predictions`.
    Remarks go to the notes of its first file.
    """
    runs = [(file.name, run) for file in predictions.files for run in file.runs]
    logged = [(file.name, run) for file in predictions.files for run in file.harness_runs]
    records = [
        (name, run["dataset"])
        for name, run in runs + logged
        if isinstance(run.get("dataset"), dict)
    ]
    versions = [record.get("version") for _, record in records]
    configs = [record.get("config") for _, record in records]
    offered = [source] if source.is_pinned or not source.versions else list(source.versions)
    candidates = [each for each in offered if each.version in versions][:1] or offered
    named = [config] if config else [c for c in candidates[0].configs if c in configs][-1:]

    dataset, known = _best_match(predictions, candidates, named)
    for file_name, record in records:
        _require_version(file_name, record, dataset)
    _require_one_run(runs)
    # Apart from our own runs, since a harness has other names for the same models.
    _require_one_run(logged)
    if not known:
        scope = f"the {dataset.identity.config} config" if named else "the dataset"
        raise FairStressError(
            f"No item id is in {scope}: {first_unknown(predictions, dataset.index)}. "
            f"Ids look like {item_id(dataset.index.cases['case_id'].iloc[0])}."
        )
    notes, version = predictions.files[0].notes, dataset.identity.version
    if len(candidates) > 1:
        notes.append(Message(Kind.VERSION_INFERRED, version=version))
    others = [
        each
        for each in released_versions()
        if each in versions and config_version(each, dataset.identity.config) != version
    ]
    if others:
        notes.append(Message(Kind.OTHER_VERSION, recorded=", ".join(others), version=version))
    if known < len(predictions):
        notes += _leave_out_related(predictions, dataset, source, configs)
    notes += dataset.notes
    return dataset


def _best_match(predictions: Predictions, candidates: list[Source], named: list[str]) -> _Match:
    """Finds the smallest config that holds the ids, in the version that holds most of them.

    If two versions hold equally many, the one with fewer unanswered items wins, and then the newer.
    """
    order = named or list(dict.fromkeys(name for each in candidates for name in each.configs))
    tried: list[_Match] = []
    for name in order:
        # A config that no candidate has is still opened, for the error that names the others.
        having = [each for each in candidates if name in each.configs] or candidates[:1]
        matches = [_match(predictions, each.open(name)) for each in having]
        tried.append(max(matches, key=lambda match: match.quality))
        if tried[-1].known >= SHARE_THAT_DECIDES * len(predictions):
            break
    most = max(match.known for match in tried)
    return next(match for match in tried if match.known >= SHARE_THAT_DECIDES * most)


def _match(predictions: Predictions, dataset: Dataset) -> _Match:
    _require_edition(predictions, dataset)
    return _Match(dataset, sum(int(held.sum()) for held in _held(predictions, dataset)))


def _held(predictions: Predictions, dataset: Dataset) -> list[Mask]:
    """For each batch, which rows the dataset holds."""
    return [cells >= 0 for _, cells in cells_of(predictions, dataset.index)]


def _leave_out_related(
    predictions: Predictions, dataset: Dataset, source: Source, recorded: list[Any]
) -> list[str]:
    """Drops replies to another version or config of the same dataset, and returns notes on it."""
    notes: list[str] = []
    for each in sorted(
        source.versions or [source], key=lambda s: s.version != dataset.identity.version
    ):
        for name in each.configs:
            if name not in (dataset.identity.config, *recorded):
                continue
            own = _held(predictions, dataset)
            if all(held.all() for held in own):
                return notes
            if (each.version, name) == (dataset.identity.version, dataset.identity.config):
                continue
            other = each.open(name)
            keep = [a | ~b for a, b in zip(own, _held(predictions, other), strict=True)]
            count = sum(int((~kept).sum()) for kept in keep)
            if count:
                batches = zip(predictions.batches, keep, strict=True)
                predictions.batches[:] = [rows[kept] for rows, kept in batches if kept.any()]
                notes.append(
                    Message(
                        Kind.OTHER_CONFIG,
                        rows=count,
                        other=f"{name} {other.identity.version}",
                        own=f"{dataset.identity.config} {dataset.identity.version}",
                    )
                )
    return notes


def _require_edition(predictions: Predictions, dataset: Dataset) -> None:
    if dataset.identity.edition not in _HOW_TO_SCORE:
        return
    for edition, number in predictions.editions.items():
        if edition not in (None, dataset.identity.edition):
            row = next(r for rows in predictions.batches for r in rows[rows["case"] == number])
            remedy = _HOW_TO_SCORE.get(edition or "", _OF_A_BUILD)
            raise FairStressError(
                f"These replies are to another edition: {predictions.where(row)} has "
                f"{predictions.item_id(row)[:120]!r}.",
                advice=remedy,
            )


def _require_version(file_name: str, recorded: dict[str, Any], dataset: Dataset) -> None:
    identity, version = dataset.identity, recorded.get("version")
    # A loose file of items has no version to compare.
    if recorded.get("fingerprint") == identity.fingerprint or "local" in (
        identity.version,
        version,
    ):
        return
    if version == identity.version:
        # A subset has its own fingerprint.
        is_sound = recorded.get("config") != identity.config
    else:
        # An id has one prompt in all our versions, so replies carry over.
        is_sound = version in released_versions() and identity.version in released_versions()
    if not is_sound:
        theirs = ", ".join(
            f"{key} {str(recorded.get(key))[:40]}" for key in ("version", "config", "fingerprint")
        )
        raise FairStressError(
            f"{file_name} answers another version of the dataset ({theirs}), not this one "
            f"({identity}, fingerprint {identity.fingerprint}).",
            advice="Pass that version as --dataset.",
        )


def _require_one_run(runs: list[tuple[str, dict[str, Any]]]) -> None:
    public = [
        (name, RunSettings.read(run).public().to_dict()) for name, run in runs if "model" in run
    ]
    for setting in (*_ALWAYS_COMPARED, *_COMPARED_WHERE_STATED):
        stating = [pair for pair in public if setting in _ALWAYS_COMPARED or setting in pair[1]]
        found = {
            json.dumps(run.get(setting) or "none", sort_keys=True, default=str).strip('"'): name
            for name, run in stating
        }
        if len(found) > 1:
            listed = " and ".join(
                f"{value[:100]!r} in {name}" for value, name in list(found.items())[:2]
            )
            raise FairStressError(
                f"The files are of different runs: the {setting.replace('_', ' ')} is {listed}. "
                "Score each alone, or use compare."
            )
