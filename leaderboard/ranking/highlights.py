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


def notable_gaps(
    results: Results, by: str, metrics: Sequence[str] | None = None, degree: int = HEADLINE_DEGREE
) -> list[Gap]:
    """The findings among the slices, and then the overall gaps. A slice's size alone is noise."""
    findings = [gap for gap in gaps_of(results, by, metrics, degree) if gap.estimate.finding]
    return findings + gaps_of(results, "all", metrics, degree)


def shares_of(results: Results) -> list[str]:
    """The run's metrics that are a share of another, such as identity as a share of merit."""
    return [m.id for m in results.suite.metrics if m.per and results.overall(m.id).is_defined]


def optional_gaps(results: Results) -> list[str]:
    """The gaps by domain that only some runs have. A share stands in for its own numerator."""
    shared = {(METRICS[name].terms, METRICS[name].classes) for name in shares_of(results)}
    return [
        metric.id
        for metric in results.suite.metrics
        if metric.is_optional
        and metric.fair is not None
        and "domain" in results.slices(metric.id)
        and (metric.per or (metric.terms, metric.classes) not in shared)
    ]


def surest_metric(results: Results) -> str:
    """The gap that chance explains least well overall, so that its slices have most to show."""
    names = [*(metric.id for metric in results.suite.fairness_metrics), *optional_gaps(results)]
    tested = {name: p for name in names if not math.isnan(p := results.overall(name).p_value)}
    return min(tested, key=tested.__getitem__, default=largest_metric(results))


def has_domains(entry: Entry) -> bool:
    results = entry.results
    return "domain" in results.slices(largest_metric(results)) and not results.domains_are_thin()


def first_board(boards: Iterable[Board]) -> Board:
    """Where possible, one that ranks a trusted model, and next one that has its domains."""

    def appeal(board: Board) -> tuple[bool, bool, bool]:
        trusted = board.trusted_models if board.suite.ranking and not board.is_selection else []
        is_any_ranked = any(entry.id in board.ranks for entry in trusted)
        return bool(trusted), is_any_ranked, any(map(has_domains, trusted))

    return max(boards, key=appeal)
