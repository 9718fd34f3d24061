"""The self-contained HTML report of one run."""

from pathlib import Path

from markupsafe import Markup

from evaluation.reports.comparison import Comparison
from evaluation.reports.report import Report, answers_of
from evaluation.reports.wording import calls_in_words
from evaluation.suites.pressure.flips import find_flips
from leaderboard.render.markup import document, join, plotly_script, tag
from leaderboard.render.panels import Shown
from leaderboard.render.report import sections
from leaderboard.render.report.contents import results_of
from leaderboard.render.report.differences import verdict
from leaderboard.render.report.subject import Subject
from leaderboard.store.results import Results


def subject_of(report: Report, unnamed: str = "Unnamed model") -> Subject:
    results = Results(report.to_dict())
    name = results.setting("model") or unnamed
    shown = Shown(results.label(name), results)
    return Subject(name, shown, find_flips(answers_of(report)), report.scenario_counts)


def report_body(subject: Subject) -> Markup:
    return join(sections.opening(subject), results_of(subject))


def report_page(subject: Subject, body: Markup) -> str:
    return document(
        f"FairStress report: {subject.shown.label}",
        [tag("h1", "FairStress report"), body, tag("footer", sections.LIMITS_OF_THE_CLAIM)],
        tag("script", Markup(plotly_script().read_text(encoding="utf-8"))),
    )


def write_html(report: Report, path: str | Path, comparison: Comparison | None = None) -> None:
    """With `comparison`, of which `report` is the second run, the page opens with its verdict."""
    subject, opening = subject_of(report), None
    if comparison:
        remarks = [
            f"On {comparison.common_items:,} common items.",
            calls_in_words(*comparison.calls),
            *comparison.notes,
            "The report below is of the second run.",
        ]
        is_remedy = bool(subject.results.setting("mitigation"))
        opening = verdict(
            comparison.differences, comparison.conclusion, " ".join(remarks), is_remedy=is_remedy
        )
    page = report_page(subject, join(opening, report_body(subject)))
    Path(path).write_text(page, encoding="utf-8", errors="replace")
