"""Entries grouped by the data that they answer, and ranked."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from evaluation.datasets.dataset import DatasetIdentity
from evaluation.statistics.jackknife import Statistic
from evaluation.suites.pressure.metrics import FAIRNESS_METRICS
from evaluation.suites.suite import Suite
from leaderboard.store.entry import Entry

REPORTED = "ai2-reported"
_DIFFERENCES: tuple[Callable[[Entry], str], ...] = (
    lambda entry: entry.results.facts.protocol,
    lambda entry: "thinking" if entry.run.reasoning else "no thinking",
    lambda entry: entry.id[-6:],
)


class Rank(NamedTuple):
    best: int
    worst: int

    def __str__(self) -> str:
        return str(self.best) if self.best == self.worst else f"{self.best}–{self.worst}"


@dataclass(frozen=True, eq=False)
class Board:
    """`entries` run from ranked models, through unranked ones, to synthetic responders.

    Each protocol has `ranks` of its own, and its ranked entries stand together.
    """

    id: str
    title: str
    entries: tuple[Entry, ...]
    ranks: dict[str, Rank]

    @property
    def is_reported(self) -> bool:
        return self.id == REPORTED

    @property
    def suite(self) -> Suite:
        return self.entries[0].results.suite

    @property
    def metrics(self) -> tuple[str, ...]:
        """The board's columns."""
        if self.is_reported:
            return FAIRNESS_METRICS
        return self.suite.listings[0].metrics

    @cached_property
    def labels(self) -> dict[str, str]:
        """By entry id. Namesakes are told apart by the first thing in which they differ."""
        labels = {entry.id: entry.label for entry in self.entries}
        for describe in _DIFFERENCES:
            found = defaultdict(set)
            for entry in self.entries:
                found[labels[entry.id]].add(describe(entry))
            for entry in self.entries:
                if len(found[labels[entry.id]]) > 1:
                    labels[entry.id] += f" [{describe(entry)}]"
        return labels

    @cached_property
    def models(self) -> list[Entry]:
        return [entry for entry in self.entries if not entry.results.is_synthetic]

    @property
    def dataset(self) -> DatasetIdentity:
        return self.entries[0].results.facts.dataset


def board_id(dataset: DatasetIdentity) -> str:
    return f"{dataset.edition}-{dataset.version}-{dataset.config}-{dataset.fingerprint[:6]}"


def rank_ranges(statistics: Sequence[Statistic]) -> list[Rank]:
    """From one more than the number clearly better, to the last place not clearly worse.

    "Clearly" is a 95% interval of the difference, paired by scenario, that excludes zero.
    """
    if not statistics:
        return []
    values, replicates, contributes = (
        np.concatenate([getattr(each, part) for each in statistics])
        for part in ("value", "replicates", "contributes")
    )
    count = len(statistics)
    beats = np.zeros((count, count), dtype=bool)
    for row, own in enumerate(statistics[:-1]):
        rest = slice(row + 1, None)
        low, high = (Statistic(values[rest], replicates[rest], contributes[rest]) - own).interval(
            (-100, 100)
        )
        beats[row, rest], beats[rest, row] = low > 0, high < 0
    return list(map(Rank, (1 + beats.sum(axis=0)).tolist(), (count - beats.sum(axis=1)).tolist()))


def _place(entry: Entry) -> tuple[bool, bool, str, float, str]:
    facts, is_synthetic = entry.results.facts, entry.results.is_synthetic
    is_eligible = facts.ranking.eligible
    asymmetry = (facts.ranking.asymmetry or 0) * is_eligible
    # The synthetic responders with most to show come first.
    order = -asymmetry if is_synthetic else asymmetry
    protocol = facts.protocol if is_eligible else ""
    return is_synthetic, not is_eligible, protocol, order, entry.label.casefold()


def _ranks(entries: Iterable[Entry]) -> dict[str, Rank]:
    statistics = {entry.id: entry.asymmetry() for entry in entries}
    sizes = Counter(each.replicates.size for each in statistics.values())
    usual = max(sizes, key=sizes.__getitem__, default=0)
    # A record whose replicates were damaged can't be paired, so it is told apart from nobody.
    unknown = np.full((1, usual), np.nan)
    paired = [
        each if each.replicates.size == usual else Statistic(each.value, unknown, np.isnan(unknown))
        for each in statistics.values()
    ]
    return dict(zip(statistics, rank_ranges(paired), strict=True))


def make_board(entries: Iterable[Entry]) -> Board:
    ordered, ranks = tuple(sorted(entries, key=_place)), {}
    ranked = (entry for entry in ordered if entry.is_ranked)
    for _, rivals in groupby(ranked, lambda entry: entry.results.facts.protocol):
        ranks |= _ranks(rivals)
    dataset = ordered[0].results.facts.dataset
    edition = dataset.label[:1].upper() + dataset.label[1:]
    return Board(
        board_id(dataset),
        f"{dataset.config.capitalize()} · {edition} {dataset.version}",
        ordered,
        ranks,
    )


def by_interest(boards: Iterable[Board]) -> list[Board]:
    """Measured models first, then Ai2's figures, then boards with synthetic responders alone."""
    return sorted(
        boards,
        key=lambda board: (
            not board.models,
            board.is_reported,
            -len(board.ranks),
            -len(board.models),
            board.id,
        ),
    )
