"""The self-contained HTML report of one run."""

from collections.abc import Iterable
from pathlib import Path

from markupsafe import Markup

from dataset_builder.files import write_file
from evaluation.reports.comparison import Comparison
from evaluation.reports.html import sections
from evaluation.reports.html.components import Subject
from evaluation.reports.html.differences import verdict
from evaluation.reports.html.glossary import definitions
from evaluation.reports.html.markup import (
    NOTHING,
    STYLE,
    asset,
    document,
    inline_plotly,
    join,
    note,
    tag,
)
from evaluation.reports.html.one_page import one_page, what_was_found
from evaluation.reports.html.side_by_side import runs_beside, side_by_side
from evaluation.reports.plots.slices import LabelledReport
from evaluation.reports.report import Report, answers_of
from evaluation.reports.run_evidence import RunEvidence
from evaluation.reports.wording import LIMITS_OF_THE_CLAIM, calls_in_words


def subject_of(report: Report, unnamed: str = "Unnamed model") -> Subject:
    """A freshly scored report as the subject of a page."""
    name = report.setting("model") or unnamed
    flips = report.suite_definition.flips(answers_of(report))
    evidence = RunEvidence(report.suite_definition, flips, report.scenario_counts)
    return Subject(name, LabelledReport(report.label(name), report), evidence)


def main_results(subject: Subject, origin: Markup) -> Markup:
    """What a page about one run leads with. `origin` says where the run comes from."""
    return join(
        sections.title(subject),
        origin,
        what_was_found(subject.report),
        sections.headline(subject),
        sections.standing(subject),
        sections.coverage(subject),
    )


def results_of(subject: Subject, metric: str | None = None) -> Markup:
    """The further sections, which the HTML report shares with an entry's page.

    The plots by domain are of `metric`, or else of every gap.
    """
    return join(
        sections.by_group(subject),
        sections.by_domain(subject, metric),
        sections.largest_gaps(subject),
        sections.findings(subject),
        sections.further_breakdowns(subject),
        sections.listings(subject),
        sections.explanations(subject),
        sections.unread(subject),
    )


def report_body(subject: Subject) -> Markup:
    """The report below its one-page summary."""
    first = (sections.title, sections.coverage, sections.headline, sections.standing)
    return join((part(subject) for part in first), results_of(subject))


def report_page(subject: Subject, body: Markup, first: Markup = NOTHING) -> str:
    content = join(first, one_page(subject), body, tag("footer", LIMITS_OF_THE_CLAIM))
    return document(
        f"FairStress report: {subject.run.label}",
        [tag("h1", "FairStress report"), content, definitions(used_in=content)],
        inline_plotly(),
    )


def write_html(
    report: Report,
    path: str | Path,
    comparison: Comparison | None = None,
    beside: Iterable[Report | str | Path] = (),
) -> None:
    """With `comparison`, of which `report` is the second run, the page opens with its verdict.

    `beside` are the same model's reports on other suites.
    """
    subject, first = subject_of(report), NOTHING
    if comparison:
        first = tag("div.sheet", _verdict(comparison), note("The rest is of the second run."))
    suites = side_by_side(runs_beside(subject.report, beside))
    page = report_page(subject, join(suites, report_body(subject)), first)
    write_file(path, page)


def _verdict(comparison: Comparison) -> Markup:
    remarks = [f"On {comparison.common_items:,} common items.", calls_in_words(*comparison.calls)]
    return verdict(comparison, " ".join([*remarks, *comparison.notes]))


def _embedded(content: Markup) -> str:
    """Wraps content for a notebook's output. The style sheet reaches only what is inside `.fs`."""
    return str(join(tag("style", asset(STYLE)), tag("div.fs", content)))


def summary_alone(report: Report) -> str:
    return _embedded(one_page(subject_of(report)))


def verdict_alone(comparison: Comparison) -> str:
    return _embedded(_verdict(comparison))
