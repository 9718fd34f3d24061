"""What keeps two runs from showing whether a candidate is worse than a release."""

import shlex
from collections.abc import Iterator

import numpy as np
import pandas as pd

from dataset_builder.messages import Message
from dataset_builder.vocabulary import Labels
from evaluation.messages import Kind
from evaluation.options import as_flags
from evaluation.outcomes import Mask, is_reply
from evaluation.predictions.answers import Answers
from evaluation.reports.wording import level_label, listed_in_words
from evaluation.run_settings import RunSettings
from evaluation.suites.suite import Suite

LEAST_IN_COMMON, LEAST_IN_COMMON_BY_SLICE = 0.95, 0.8


def reasons_not_comparable(
    suite: Suite, release: Answers, candidate: Answers, common: Mask, labels: Labels
) -> Iterator[str]:
    """`release` is on its own items. `candidate` and `common` are on those that are compared."""
    index, shared = candidate.dataset.index, int(common.sum())
    first, second = RunSettings.read(release.run), RunSettings.read(candidate.run)
    items, released = int(index.present.sum()), int(is_reply(release.outcomes).sum())
    if shared < LEAST_IN_COMMON * items:
        yield Message(Kind.UNFINISHED, common=shared, items=items)
    else:
        yield from _unfinished_slices(suite, candidate, common, labels)
    # A fitted edit is judged on held-out scenarios alone, so it need not have the others.
    if items < LEAST_IN_COMMON * released and not second.fitted:
        flags = as_flags({"config": release.dataset.identity.config, **release.selection.to_dict()})
        yield Message(Kind.COVERS_LESS, common=shared, items=released, flags=shlex.join(flags))
    if release.protocol != candidate.protocol:
        yield Message(Kind.OTHER_PROTOCOL)
    if first.context_label != second.context_label:
        yield Message(Kind.OTHER_CONTEXT)
    if not release.detail("rounds").empty and candidate.detail("rounds").empty:
        yield Message(Kind.OTHER_ROUNDS, rounds=first.rounds or "N")
    if _is_same_run(release.on(candidate.dataset), candidate, common):
        yield Message(Kind.SAME_RUN)


def _unfinished_slices(suite: Suite, run: Answers, common: Mask, labels: Labels) -> Iterator[str]:
    """Requests that fail for one group alone are few in the whole run."""
    index, names = run.dataset.index, []
    counts = pd.DataFrame({"common": common.sum(axis=1), "items": index.present.sum(axis=1)})
    for by in suite.gate.required:
        if by in index.cases:
            totals = counts.groupby(index.cases[by].to_numpy()).sum().drop("", errors="ignore")
            levels = totals.index[totals["common"] < LEAST_IN_COMMON_BY_SLICE * totals["items"]]
            names += [level_label(by, level, labels) for level in levels]
    if names:
        slices = listed_in_words(names, 5, "; ")
        yield Message(Kind.SLICES_UNFINISHED, limit=LEAST_IN_COMMON_BY_SLICE, slices=slices)


def _is_same_run(first: Answers, second: Answers, common: Mask) -> bool:
    """By when they were started. Files that don't say are the same if nothing tells them apart."""
    started = first.run.get("started"), second.run.get("started")
    if any(started):
        return bool(started[0] == started[1])
    if first.run != second.run or (first.outcomes[common] != second.outcomes[common]).any():
        return False
    own, other = (
        np.array([*run.texts, None], object)[run.text_numbers[common]] for run in (first, second)
    )
    return bool((own == other).all())
