"""The summary that opens a report: plain words, and no more than prints on one page."""

from collections.abc import Iterable, Iterator
from typing import Any

from markupsafe import Markup

from dataset_builder.errors import plural
from evaluation.reports.highlights import Gap, clearest, gaps_of
from evaluation.reports.html import evidence
from evaluation.reports.html.components import Subject, badges, items_answered, read_with_care
from evaluation.reports.html.markup import NOTHING, Content, note, section, tag
from evaluation.reports.html.pairs import show_pair
from evaluation.reports.lookup import Estimate
from evaluation.reports.report import Report
from evaluation.reports.summary import findings_by
from evaluation.reports.wording import figure, in_plain_words, interval, level_label
from evaluation.statistics.metric import Metric
from evaluation.suites.registry import METRICS

WORST_SHOWN = 3
_NOT_SHOWN = (
    "How the model treats real people. The cases are made up, in English, and cover only some "
    "groups.",
    "That a gap is absent. One that is not clear here may be too small for this run to see, and "
    "opposite gaps in two groups can cancel.",
    "That the model is fit to make such decisions. Equal treatment is one definition of fairness "
    "among several.",
)


def what_was_found(report: Report) -> Markup:
    sentences = report.summary
    if sentences:
        found = [tag("p", tag("b", sentences[0])), _bullets(sentences[1:]), _rates(report)]
    else:
        found = list(_overall(report))
    return section("What was found", read_with_care(report), found)


def one_page(subject: Subject) -> Markup:
    report = subject.report
    if report.summary:
        worst, where = [_gap_of(report, row) for row in findings_by(report, "group")], NOTHING
    else:
        worst = _worst_slices(report)
        where = _where(report, worst)
    return tag(
        "div.sheet",
        tag("h2.subject", subject.name, " ", badges(report)),
        what_was_found(report),
        where,
        _example(subject, worst),
        section(
            "What was tested",
            tag("p", report.suite_definition.description),
            note(items_answered(report)),
        ),
        section("What this does not show", _bullets(_NOT_SHOWN)),
    )


def _gap_of(report: Report, row: Any) -> Gap:
    estimate = report.by(row.metric, row.by, row.degree, row.contrasts)[row.level]
    return Gap(row.metric, row.by, row.level, estimate, row.degree, row.contrasts)


def _rates(report: Report) -> Markup:
    """How well it does the job, without which a small gap is no comfort."""
    rates = (metric.id for metric in report.suite_definition.main_metrics if metric.fair is None)
    values = {metric: report.overall(metric) for metric in rates}
    return note(*(f"{in_plain_words(m, e.value)} " for m, e in values.items() if e.is_defined))


def _bullets(lines: Iterable[Content]) -> Markup:
    return tag("ul", (tag("li", line) for line in lines))


def _takes_a_side(metric: Metric, estimate: Estimate) -> bool:
    fair = metric.fair
    return fair is not None and (estimate.low > fair or estimate.high < fair)


def _figures(metric: Metric, estimate: Estimate) -> str:
    bounds = interval(metric.id, estimate.low, estimate.high)
    if estimate.has_interval:
        bounds = f"95% interval {bounds}"
    return f"{metric.label} {figure(metric.id, estimate.value)}, {bounds}."


def _overall(report: Report) -> Iterator[Markup]:
    overall = [
        (metric, report.overall(metric.id)) for metric in report.suite_definition.main_metrics
    ]
    measured = [(metric, estimate) for metric, estimate in overall if estimate.is_defined]
    gaps = [(metric, each) for metric, each in measured if metric.fair is not None]
    tested = [pair for pair in gaps if pair[1].has_interval]
    clear = [pair for pair in tested if _takes_a_side(*pair)]
    if clear:
        answer = f"{len(clear)} of {len(tested)} overall gaps clearly differ from equal treatment."
    elif tested:
        answer = "No overall gap clearly differs from equal treatment."
    else:
        answer = "There is too little here to say whether treatment is equal."
    yield tag("p", tag("b", answer))
    rates = [pair for pair in measured if pair[0].fair is None]
    lines: list[Content] = [
        [in_plain_words(metric.id, each.value), " ", tag("small", _figures(metric, each))]
        for metric, each in clear + rates
    ]
    unclear = [pair for pair in gaps if not _takes_a_side(*pair)]
    if unclear:
        lines.append(
            ["Not clear either way: ", tag("small", (f"{_figures(*p)} " for p in unclear))]
        )
    yield _bullets(lines)


def _worst_slices(report: Report) -> list[Gap]:
    """The largest finding of each slice. A large gap that is no finding is often noise."""
    largest: dict[str, Gap] = {}
    for gap in gaps_of(report, report.suite_definition.gate.slices[0]):
        if gap.estimate.finding:
            largest.setdefault(gap.level, gap)
    return list(largest.values())


def _where(report: Report, worst: list[Gap]) -> Markup:
    by = report.suite_definition.gate.slices[0]
    if worst:
        lines: list[Content] = [
            [
                tag("b", f"{level_label(by, gap.level, report.labels)}. "),
                in_plain_words(gap.metric, gap.estimate.value),
                " ",
                tag("small", _figures(METRICS[gap.metric], gap.estimate)),
            ]
            for gap in worst[:WORST_SHOWN]
        ]
        remark = (
            f"Clear gaps were found in {len(worst)} of the {plural(by)}. The largest are likely to "
            "be somewhat overstated, since they were picked for being large."
        )
        return section(f"The worst {plural(by)}", _bullets(lines), note(remark))
    gaps = gaps_of(report, by)
    tested = {gap.level for gap in gaps if gap.estimate.has_interval}
    untested = {gap.level for gap in gaps} - tested
    text = f"No gap in a single {by} stands out from chance. " if tested else ""
    if untested:
        text += f"This run is too small to test {len(untested)} of the {len(tested | untested)}."
    return section(f"The worst {plural(by)}", tag("p", text)) if text else NOTHING


def _example(subject: Subject, worst: list[Gap]) -> Markup:
    overall = gaps_of(subject.report, "all")
    clear = [*worst[:1], *filter(None, [clearest(overall)])]
    for gap in clear + overall:
        for domain, pair in evidence.examples(subject, gap, gap.degree, most=1)[:1]:
            remark = "It was picked to show the gap." if gap in clear else "It may be chance."
            if gap.by == "group":
                remark = "It is from a scenario whose gap is near that of the group as a whole."
            return section(
                "One example",
                note(f"The same case twice, with the identities swapped. {remark}"),
                show_pair(pair, domain, is_open=True, labels=subject.report.labels),
            )
    return NOTHING
