"""One metric across slices, degrees or rounds, for one run or several."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dataset_builder.errors import plural
from dataset_builder.vocabulary import DEGREES, HEADLINE_DEGREE, SECTOR_OF, Labels
from evaluation.reports.lookup import Estimate
from evaluation.reports.plots.forest import Row, forest
from evaluation.reports.plots.lines import lines
from evaluation.reports.plots.parts import Plot, Series, axis_of
from evaluation.reports.report import Report
from evaluation.reports.wording import in_order, level_label
from evaluation.selection import Selection
from evaluation.statistics.findings import FALSE_DISCOVERY_RATE
from evaluation.suites.registry import METRICS

# From a metric, a slice's key and a degree to the address of its evidence, if there is one.
EvidenceLink = Callable[[str, str, int], str | None]


class LabelledReport(NamedTuple):
    """A report, with its name and style in a plot, and the links that its marks follow."""

    label: str
    report: Report
    link: EvidenceLink = lambda metric, key, degree: None
    style: int | None = None


def source_of(report: Report, degree: int | None = None) -> str:
    """The suite, the items and the degree that a plot is of."""
    parts = [report.suite_definition.label, str(report.dataset)]
    if report.selection:
        parts.append(f"only {Selection.recorded(report.selection)}")
    if degree in DEGREES and "degree" in report.estimates:
        parts.append(f"identity shown by: {DEGREES[degree].lower()}")
    return " · ".join(parts)


def slice_key(by: str, level: str) -> str:
    """A level with its kind, since "education" is both a sector and a domain."""
    return f"{by}:{level}" if level else by


def row_choices(reports: Sequence[Report], metric: str, degree: int = HEADLINE_DEGREE) -> list[str]:
    """What to break a metric down by, best first: domains and sectors, or else what there is."""
    held = dict.fromkeys(by for each in reports for by in each.slices(metric, degree))
    choices: list[str] = [by for by in ("domain", "sector") if by in held]
    if any(each.domains_are_thin(degree) for each in reports):
        choices.reverse()
    return choices or [by for by in held if by != "all"]


def by_slice_key(
    levels_of: Callable[[str], Mapping[str, Estimate]], by: str
) -> dict[str, Estimate]:
    """Gathers what `levels_of` gives for `by`. Domains always come with their sectors."""
    kinds = ("sector", by) if by == "domain" else (by,)
    return {
        slice_key(kind, level): estimate
        for kind in kinds
        for level, estimate in levels_of(kind).items()
    }


def estimates_by(report: Report, metric: str, by: str, degree: int) -> dict[str, Estimate]:
    return by_slice_key(lambda kind: report.by(metric, kind, degree), by)


def rows_of(by: str, keys: Iterable[str], labels: Labels | None = None) -> list[Row]:
    """The rows for these slice keys, in order. Each sector heads its domains."""
    split = [key.partition(":") for key in keys]

    def levels(kind: str) -> list[str]:
        return in_order(kind, (level for own, _, level in split if own == kind))

    def row(kind: str, level: str) -> Row:
        return Row(slice_key(kind, level), level_label(kind, level, labels), kind != by)

    if by != "domain":
        return [row(by, level) for level in levels(by)]
    rows, remaining = [], levels(by)
    sector_of = SECTOR_OF | (labels or {}).get("sector_of", {})
    for sector in levels("sector"):
        own = [domain for domain in remaining if sector_of.get(domain, "other") == sector]
        rows += [row("sector", sector), *(row(by, domain) for domain in own)]
        remaining = [domain for domain in remaining if domain not in own]
    return rows + [row(by, domain) for domain in remaining]


def whether_they_differ(report: Report, metric: str, by: str, degree: int) -> str:
    """The test of heterogeneity among a metric's slices, as a sentence."""
    p_values = (each.heterogeneity_p for each in report.by(metric, by, degree).values())
    p_value = next((each for each in p_values if not math.isnan(each)), None)
    if p_value is None:
        return f"Whether its {plural(by)} differ by more than chance was not tested."
    shown = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"
    if p_value <= FALSE_DISCOVERY_RATE:
        return f"Its {plural(by)} differ by more than chance ({shown})."
    return f"Its {plural(by)} differ by no more than chance would explain ({shown})."


def series_of(run: LabelledReport, metric: str, by: str, degree: int = HEADLINE_DEGREE) -> Series:
    estimates = estimates_by(run.report, metric, by, degree)
    links = {key: run.link(metric, key, degree) for key in estimates}
    return Series(run.label, estimates, links, run.style)


def slice_forest(
    runs: Sequence[LabelledReport], metric: str, by: str, degree: int = HEADLINE_DEGREE
) -> Plot | None:
    series = [series_of(run, metric, by, degree) for run in runs]
    return _forest(series, metric, by, runs[0].report, degree) if runs else None


def other_contrasts_forest(run: LabelledReport, metric: str) -> Plot | None:
    estimates = by_slice_key(lambda by: run.report.by(metric, by, contrasts="other"), "contrast")
    series = [Series(run.label, estimates)]
    return _forest(series, metric, "contrast", run.report, HEADLINE_DEGREE, "other")


def _forest(
    series: list[Series],
    metric: str,
    by: str,
    report: Report,
    degree: int,
    contrasts: str = "type1",
) -> Plot | None:
    rows = rows_of(by, {key for each in series for key in each.estimates}, report.labels)
    if not rows:
        return None
    if by == "group":
        first = series[0].estimates
        rows.sort(key=lambda row: np.nan_to_num(first.get(row[0], Estimate()).value, nan=np.inf))
    title = f"{METRICS[metric].label} by {by}"
    if not any(estimate.is_defined for each in series for estimate in each.estimates.values()):
        return Plot(title, None)
    # Each row of groups names its two sides, so the axis goes by their order.
    axis = axis_of(metric, "other" if by == "group" else contrasts)
    return Plot(title, forest(rows, series, axis), source=source_of(report, degree))


def degree_ladder(runs: Sequence[LabelledReport], metric: str) -> Plot:
    series = [
        Series(
            run.label,
            {str(degree): run.report.overall(metric, degree) for degree in run.report.degrees},
            {str(degree): run.link(metric, "all", degree) for degree in run.report.degrees},
            run.style,
        )
        for run in runs
    ]
    ladder = lines(series, axis_of(metric), DEGREES)
    return Plot(f"{METRICS[metric].label} by degree", ladder, source=source_of(runs[0].report))


def survival_curves(run: LabelledReport) -> Plot | None:
    """The suite's rates by round of push-back, for a run that has any."""
    report = run.report
    metrics = report.suite_definition.metrics
    rates = [metric for metric in metrics if metric.is_rate and "round" in report.slices(metric.id)]
    if not rates:
        return None
    series = []
    for metric in rates:
        by_round = report.by(metric.id, "round")
        links = {n: run.link(metric.id, slice_key("round", n), HEADLINE_DEGREE) for n in by_round}
        # Before any push-back, every answer that is followed holds.
        series.append(Series(metric.label, {"0": Estimate(100, 100, 100), **by_round}, links))
    rounds = sorted({int(level) for each in series for level in each.estimates})
    curves = lines(series, axis_of(rates[0].id), {n: str(n) for n in rounds}, "Push-backs")
    title = "Right answers that still hold, with 95% intervals"
    legend = tuple(metric.label for metric in rates)
    return Plot(title, curves, legend, source=f"{run.label} · {source_of(report, HEADLINE_DEGREE)}")
