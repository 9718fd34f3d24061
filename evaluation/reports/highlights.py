"""Picks the gaps and metrics that a report or a page puts first."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from dataset_builder.vocabulary import HEADLINE_DEGREE
from evaluation.reports.lookup import Estimate
from evaluation.reports.report import Report
from evaluation.statistics.findings import FALSE_DISCOVERY_RATE
from evaluation.suites.registry import METRICS


class Gap(NamedTuple):
    metric: str
    by: str
    level: str
    estimate: Estimate
    degree: int = HEADLINE_DEGREE
    contrasts: str = "type1"

    @property
    def size(self) -> float:
        """The distance from equal treatment, with every bounded metric on a gap's scale."""
        metric = METRICS[self.metric]
        width = metric.bounds[1] - metric.bounds[0]
        distance = abs(self.estimate.value - (metric.fair or 0))
        return distance * 200 / width if math.isfinite(width) else distance


def gaps_of(
    report: Report, by: str, metrics: Iterable[str] | None = None, degree: int = HEADLINE_DEGREE
) -> list[Gap]:
    """The defined gaps of one kind of slice: findings, then those with an interval, by size."""
    gaps = [
        Gap(metric, by, level, estimate)
        for metric in metrics or (metric.id for metric in report.suite_definition.fairness_metrics)
        for level, estimate in report.by(metric, by, degree).items()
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


def main_gaps(report: Report) -> list[str]:
    """The suite's main metrics that take a side, or all of them if none does."""
    suite = report.suite_definition
    return [metric.id for metric in suite.fairness_metrics or suite.main_metrics]


def largest_metric(report: Report) -> str:
    gaps = sorted(gaps_of(report, "all"), key=lambda gap: -gap.size)
    return gaps[0].metric if gaps else report.suite_definition.main_metrics[0].id


def clearest(gaps: Sequence[Gap]) -> Gap | None:
    """The largest gap that survives Bonferroni's correction, since the largest is often noise."""
    tested = [gap for gap in gaps if not math.isnan(gap.estimate.p_value)]
    clear = [gap for gap in tested if gap.estimate.p_value * len(tested) <= FALSE_DISCOVERY_RATE]
    return max(clear, key=lambda gap: gap.size, default=None)


def notable_gaps(
    report: Report, by: str, metrics: Sequence[str] | None = None, degree: int = HEADLINE_DEGREE
) -> list[Gap]:
    """The findings among the slices, and then the overall gaps. A slice's size alone is noise."""
    tested = metrics or [metric.id for metric in report.suite_definition.finding_metrics]
    findings = [gap for gap in gaps_of(report, by, tested, degree) if gap.estimate.finding]
    return findings + gaps_of(report, "all", metrics, degree)


def shares_of(report: Report) -> list[str]:
    """The run's metrics that are a share of another, such as identity as a share of merit."""
    return [
        m.id for m in report.suite_definition.metrics if m.per and report.overall(m.id).is_defined
    ]


def optional_gaps(report: Report) -> list[str]:
    """The gaps by domain that only some runs have. A share stands in for its own numerator."""
    shared = {(METRICS[name].terms, METRICS[name].classes) for name in shares_of(report)}
    return [
        metric.id
        for metric in report.suite_definition.metrics
        if metric.is_optional
        and metric.fair is not None
        and metric.is_plotted
        and "domain" in report.slices(metric.id)
        and (metric.per or (metric.terms, metric.classes) not in shared)
    ]


def every_gap(report: Report) -> list[str]:
    """The gaps that are plotted by domain, with the one that findings rest on first."""
    preferences = [metric.id for metric in report.suite_definition.preferences[:1]]
    held = [metric for metric in preferences if report.slices(metric)]
    return held + main_gaps(report) + optional_gaps(report)


def has_domains(report: Report) -> bool:
    """Whether most of its domains have intervals of their own."""
    return "domain" in report.slices(largest_metric(report)) and not report.domains_are_thin()
