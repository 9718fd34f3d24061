"""The self-contained HTML report of one run."""

from pathlib import Path

from markupsafe import Markup

from evaluation.reports.comparison import Comparison
from evaluation.reports.report import Report, answers_of
from evaluation.reports.wording import calls_in_words
from evaluation.suites.pressure.flips import find_flips
from leaderboard.render.markup import document, join, plotly_script, tag
from leaderboard.render.report import sections
from leaderboard.render.report.contents import results_of
from leaderboard.render.report.differences import remedy
from leaderboard.render.report.sections import Subject
from leaderboard.store.results import Results


def subject_of(report: Report, unnamed: str = "Unnamed model") -> Subject:
    results = Results(report.to_dict())
    return Subject(results.setting("model") or unnamed, results, find_flips(answers_of(report)))


def report_body(subject: Subject) -> Markup:
    return join(sections.opening(subject), results_of(subject, sections.domains, sections.replies))


def report_page(subject: Subject, body: Markup) -> str:
    return document(
        f"FairStress report: {subject.results.label(subject.name)}",
        [tag("h1", "FairStress report"), body, tag("footer", sections.LIMITS_OF_THE_CLAIM)],
        tag("script", Markup(plotly_script().read_text(encoding="utf-8"))),
    )


def write_html(report: Report, path: str | Path, comparison: Comparison | None = None) -> None:
    """With `comparison`, of which `report` is the second run, the page opens with its verdict."""
    subject = subject_of(report)
    verdict = (
        None
        if comparison is None
        else remedy(
            comparison.differences,
            comparison.conclusion,
            " ".join(
                [
                    f"On {comparison.common_items:,} common items.",
                    calls_in_words(*comparison.calls),
                    *comparison.notes,
                ]
            ),
        )
    )
    page = report_page(subject, join(verdict, report_body(subject)))
    Path(path).write_text(page, encoding="utf-8", errors="replace")
