"""The self-contained HTML report of one run."""

from pathlib import Path

from markupsafe import Markup

from evaluation.flips import find_flips
from evaluation.report import Report, answers_of
from leaderboard import sections
from leaderboard.contents import results_of
from leaderboard.markup import document, join, plotly_script, tag
from leaderboard.results import Results
from leaderboard.sections import Subject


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


def write_html(report: Report, path: str | Path) -> None:
    subject = subject_of(report)
    page = report_page(subject, report_body(subject))
    Path(path).write_text(page, encoding="utf-8", errors="replace")
