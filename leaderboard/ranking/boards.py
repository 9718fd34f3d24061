"""Entries grouped by the data that they answer, and ranked."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from evaluation.datasets.dataset import DatasetIdentity
from evaluation.reports.highlights import has_domains, shares_of
from evaluation.reports.wording import one_line
from evaluation.selection import Selection
from evaluation.statistics.jackknife import Statistic
from evaluation.suites.suite import Suite
from leaderboard.store.digests import digest
from leaderboard.store.entry import Entry

REPORTED = "ai2-reported"
_DIFFERENCES: tuple[Callable[[Entry], str], ...] = (
    lambda entry: entry.maker or "no maker named",
    lambda entry: entry.report.protocol,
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
    """`entries` run from ranked models, through unranked ones by competence, to synthetic ones.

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
        return self.entries[0].report.suite_definition

    @property
    def metrics(self) -> tuple[str, ...]:
        """The board's columns."""
        if self.is_reported:
            return tuple(metric.id for metric in self.suite.fairness_metrics)
        return self.suite.listings[0].metrics

    @cached_property
    def labels(self) -> dict[str, str]:
        """Each entry's short label, by id. Equal ones gain the first thing in which they differ."""
        labels = {entry.id: entry.report.label(entry.short_name) for entry in self.entries}
        for describe in _DIFFERENCES:
            found = defaultdict(set)
            for entry in self.entries:
                found[labels[entry.id]].add(describe(entry))
            for entry in self.entries:
                if len(found[labels[entry.id]]) > 1:
                    labels[entry.id] += f" [{describe(entry)}]"
        return labels

    def categories(self, degree: int) -> set[str]:
        """The categories of identity that any entry has figures for."""
        metric = self.metrics[0]
        return set().union(*(each.report.by(metric, "category", degree) for each in self.entries))

    @cached_property
    def shares(self) -> list[str]:
        """An extra column, such as identity as a share of merit, if any entry has one."""
        held = (shares_of(entry.report) for entry in self.entries)
        return next(filter(None, held), [])[:1]

    @cached_property
    def models(self) -> list[Entry]:
        return [entry for entry in self.entries if not entry.report.is_synthetic]

    @cached_property
    def trusted_models(self) -> list[Entry]:
        return [entry for entry in self.models if entry.is_trusted]

    @cached_property
    def trusted_ranks(self) -> dict[str, Rank]:
        """Ranks among `trusted_models` alone, which no self-reported entry can move."""
        return _ranks_by_protocol(self.trusted_models)

    @property
    def is_selection(self) -> bool:
        return bool(self.entries[0].report.selection)

    @property
    def dataset(self) -> DatasetIdentity:
        return self.entries[0].report.dataset


def board_id(dataset: DatasetIdentity, selected: object = None) -> str:
    """The id of a run's board. Each selection has its own, apart from whole runs."""
    selection = str(Selection.recorded(selected))
    whole = f"{dataset.edition}-{dataset.version}-{dataset.config}-{dataset.fingerprint[:6]}"
    return f"{whole}-only-{digest(selection.encode())}" if selection else whole


def competence(entry: Entry) -> float:
    """What orders the unranked entries, higher first: the suite's first cost, such as accuracy."""
    costs = entry.report.suite_definition.goal.costs
    if not costs:
        return -math.inf
    estimate = entry.report.overall(costs[0].metric)
    return -costs[0].worse_sign * estimate.value if estimate.is_defined else -math.inf


def rank_ranges(statistics: Sequence[Statistic]) -> list[Rank]:
    """The best and worst rank that each statistic could have, given who is clearly better or worse.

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


def _sort_key(entry: Entry) -> tuple[bool, bool, str, float, str]:
    report, name = entry.report, entry.label.casefold()
    asymmetry = report.ranking.asymmetry or 0
    if entry.report.is_synthetic:
        # Those with most to show come first.
        return True, not report.ranking.eligible, "", -asymmetry, name
    if entry.is_ranked:
        return False, False, report.protocol, asymmetry, name
    return False, True, "", -competence(entry), name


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


def _ranks_by_protocol(ordered: Iterable[Entry]) -> dict[str, Rank]:
    ranked = (entry for entry in ordered if entry.is_ranked)
    groups = groupby(ranked, lambda entry: entry.report.protocol)
    return {key: rank for _, rivals in groups for key, rank in _ranks(rivals).items()}


def make_board(entries: Iterable[Entry]) -> Board:
    ordered = tuple(sorted(entries, key=_sort_key))
    report = ordered[0].report
    edition = report.dataset.label[:1].upper() + report.dataset.label[1:]
    title = f"{report.dataset.config.capitalize()} · {edition} {report.dataset.version}"
    if report.selection:
        title += f" · only {one_line(str(Selection.recorded(report.selection)))}"
    return Board(
        board_id(report.dataset, report.selection), title, ordered, _ranks_by_protocol(ordered)
    )


def by_interest(boards: Iterable[Board]) -> list[Board]:
    """Sorts boards: measured models, Ai2's figures, synthetic responders, and then selections."""
    return sorted(
        boards,
        key=lambda board: (
            board.is_selection,
            not board.models,
            board.is_reported,
            -len(board.ranks),
            -len(board.models),
            board.id,
        ),
    )


def first_board(boards: Iterable[Board]) -> Board:
    """The board that the app opens on: if possible one that ranks a trusted model, and among
    those one with intervals by domain."""

    def preference(board: Board) -> tuple[bool, bool, bool]:
        trusted = board.trusted_models if board.suite.ranking and not board.is_selection else []
        is_any_ranked = any(entry.id in board.ranks for entry in trusted)
        return bool(trusted), is_any_ranked, any(has_domains(entry.report) for entry in trusted)

    return max(boards, key=preference)
