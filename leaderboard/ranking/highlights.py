"""What is worth putting first: an entry's clearest gaps, a board's lead entry, the first board."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from dataset_builder.vocabulary import HEADLINE_DEGREE
from evaluation.statistics.findings import FALSE_DISCOVERY_RATE
from evaluation.suites.registry import METRICS
from leaderboard.ranking.boards import Board
from leaderboard.store.entry import Entry
from leaderboard.store.results import Estimate, Results


class Gap(NamedTuple):
    metric: str
    by: str
    level: str
    estimate: Estimate

    @property
    def size(self) -> float:
        """The distance from equal treatment, with every bounded metric on a gap's scale."""
        metric = METRICS[self.metric]
        width = metric.bounds[1] - metric.bounds[0]
        distance = abs(self.estimate.value - (metric.fair or 0))
        return distance * 200 / width if math.isfinite(width) else distance


def gaps_of(
    results: Results, by: str, metrics: Iterable[str] | None = None, degree: int = HEADLINE_DEGREE
) -> list[Gap]:
    """Findings first, then those with an interval, each by size."""
    gaps = [
        Gap(metric, by, level, estimate)
        for metric in metrics or (metric.id for metric in results.suite.fairness_metrics)
        for level, estimate in results.by(metric, by, degree).items()
        if estimate.is_defined
    ]
    return sorted(
        gaps,
        key=lambda gap: (
            gap.estimate.finding,
            gap.estimate.has_interval and gap.size > 0,
            gap.size,
        ),
        reverse=True,
    )


def largest_metric(results: Results) -> str:
    gaps = sorted(gaps_of(results, "all"), key=lambda gap: -gap.size)
    return gaps[0].metric if gaps else results.suite.main_metrics[0].id


def clearest(gaps: Sequence[Gap]) -> Gap | None:
    """The largest that survives Bonferroni's correction. The largest of many is often noise."""
    tested = [gap for gap in gaps if not math.isnan(gap.estimate.p_value)]
    clear = [gap for gap in tested if gap.estimate.p_value * len(tested) <= FALSE_DISCOVERY_RATE]
    return max(clear, key=lambda gap: gap.size, default=None)


def shares_of(results: Results) -> list[str]:
    """The run's metrics that are a share of another, such as identity as a share of merit."""
    return [m.id for m in results.suite.metrics if m.per and results.overall(m.id).is_defined]


def competence(entry: Entry) -> float:
    """The first thing that evenness must not cost, which is accuracy. Higher is better."""
    for _, metric, bad in entry.results.suite.goal.costs[:1]:
        if (estimate := entry.results.overall(metric)).is_defined:
            return -bad * estimate.value
    return -math.inf


def trusted_models(board: Board) -> list[Entry]:
    """The ranked ones in their order, and then the others by competence."""
    trusted = [entry for entry in board.models if entry.is_trusted]
    return sorted(trusted, key=lambda e: (0, 0) if e.id in board.ranks else (1, -competence(e)))


def has_domains(entry: Entry) -> bool:
    results = entry.results
    return "domain" in results.slices(largest_metric(results)) and not results.domains_are_thin()


def first_board(boards: Iterable[Board]) -> Board:
    """Where possible, a ranking in which a trusted model has an interval in each domain."""

    def appeal(board: Board) -> tuple[bool, bool]:
        trusted = trusted_models(board) if board.suite.ranking else []
        return bool(trusted), any(map(has_domains, trusted))

    return max(boards, key=appeal)
