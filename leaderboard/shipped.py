"""Entries that come with the package: the maintainers' runs and the reference responders.

They are scored ahead of time, so that the app starts quickly. After adding a run to `data/runs/`,
or changing the scorer or the dataset, run `python -m leaderboard.shipped`.
"""

import gzip
import json
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from dataset_builder.errors import FairStressError
from evaluation.reports.report import Report, answers_of
from evaluation.reports.wording import one_line
from evaluation.scoring import score
from leaderboard.ranking.references import REFERENCES, reference_report
from leaderboard.store.backends import FolderStore
from leaderboard.store.digests import entry_id_of, replies_digest
from leaderboard.store.entry import (
    REPORT,
    Entry,
    pack_entry,
    read_entry,
    read_record,
    subset_reports,
)
from leaderboard.store.hub_models import hub_model_of

RUNS = Path(__file__).parent / "data" / "runs"
SCORED = Path(__file__).parent / "data" / "scored"
RUN_SUFFIX = ".jsonl.gz"
REFERENCE_PREFIX = "synthetic-"
# A shipped record's owner is the run's file name after this, since no user owns it.
_FROM_FILE = "file:"


def shipped_entries(runs: Path = RUNS, scored: Path = SCORED) -> list[Entry]:
    store = FolderStore(scored)
    return [_read(store, entry_id, runs) for entry_id in store.entry_ids()]


def _read(store: FolderStore, entry_id: str, runs: Path) -> Entry:
    fetch = partial(store.fetch, entry_id)
    owner = read_record(entry_id, fetch).owner
    if not owner.startswith(_FROM_FILE):
        return read_entry(entry_id, fetch, "reference")
    entry = read_entry(entry_id, fetch, "maintainers")
    return _with_run(entry, runs / owner.removeprefix(_FROM_FILE))


def _with_run(entry: Entry, run: Path) -> Entry:
    name = f"predictions{RUN_SUFFIX}"
    return replace(
        entry,
        record=entry.record and entry.record.model_copy(update={"predictions": name}),
        fetch=lambda file: run if file == name else entry.file(file),
        subsets=tuple(_with_run(subset, run) for subset in entry.subsets),
    )


class _Wanted(NamedTuple):
    entry_id: str
    name: str
    owner: str
    report: Report


def _wanted(runs: Path) -> Iterator[_Wanted]:
    """Everything that should be shipped, scored afresh."""
    for name in REFERENCES:
        entry_id = REFERENCE_PREFIX + name.lower().replace(" ", "-")
        yield _Wanted(entry_id, name, "", reference_report(name))
    taken: dict[str, str] = {}
    for path in sorted(runs.glob(f"*{RUN_SUFFIX}")):
        report = score(path)
        name = one_line(report.settings.model or path.name.removesuffix(RUN_SUFFIX))
        entry_id = entry_id_of(name, report)
        if taken.setdefault(entry_id, path.name) != path.name:
            raise FairStressError(f"{taken[entry_id]} and {path.name} are runs of the same entry.")
        yield _Wanted(entry_id, name, _FROM_FILE + path.name, report)


def _alike(first: Any, second: Any) -> bool:
    """Equal JSON values, but for the last digits, which differ between platforms."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(_alike(first[k], second[k]) for k in first)
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_alike, first, second))
    if isinstance(first, float) and isinstance(second, float):
        return math.isclose(first, second, abs_tol=1e-6)
    return bool(first == second)


def _holds(entry: Entry, report: Report) -> bool:
    return (
        _alike(json.loads(gzip.decompress(entry.file(REPORT).read_bytes())), report.to_dict())
        and _alike(entry.counts().to_dict("list"), report.scenario_counts.to_dict("list"))
        and entry.flips() == report.suite_definition.flips(answers_of(report))
    )


def _is_current(read: Callable[[], Entry], owner: str, report: Report) -> bool:
    try:
        entry, subsets = read(), list(subset_reports(report))
        return (
            entry.record is not None
            and (entry.record.owner, entry.record.replies_digest) == (owner, replies_digest(report))
            and len(entry.subsets) == len(subsets)
            and all(map(_holds, [entry, *entry.subsets], [report, *subsets]))
        )
    except FairStressError:
        return False


def refresh(runs: Path = RUNS, scored: Path = SCORED, *, write: bool = True) -> list[str]:
    """Returns the ids that are stale, missing or left over. With `write`, it also updates them."""
    store, stale = FolderStore(scored), []
    left_over = set(store.entry_ids())
    for entry_id, name, owner, report in _wanted(runs):
        left_over.discard(entry_id)
        if not _is_current(partial(_read, store, entry_id, runs), owner, report):
            stale.append(entry_id)
            if write:
                hub_model = hub_model_of(report, name, is_public=True)
                _, files = pack_entry(report, name, owner, None, None, hub_model=hub_model)
                store.put(entry_id, files)
    if write:
        for entry_id in left_over:
            store.remove(entry_id)
    return stale + sorted(left_over)


if __name__ == "__main__":
    print("Refreshed:", ", ".join(refresh()) or "nothing was stale")
