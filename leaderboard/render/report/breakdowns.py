"""One run's gaps slice by slice, as plots."""

from collections.abc import Iterable

from markupsafe import Markup

from dataset_builder.vocabulary import HEADLINE_DEGREE
from leaderboard.ranking.highlights import notable_gaps, optional_gaps
from leaderboard.render import panels
from leaderboard.render.markup import NOTHING, Content, note, section, tag
from leaderboard.render.report import evidence
from leaderboard.render.report.subject import Subject

LARGEST_SHOWN = 3


def _grid(figures: Iterable[Content]) -> Markup:
    return tag("div.plots", figures)


def _rows(subject: Subject, metrics: list[str]) -> list[str]:
    """What these are shown by. Sectors need no plot of their own unless domains are thin."""
    offered = (panels.row_choices([subject.results], metric) for metric in metrics)
    choices = next(filter(None, offered), [])
    return choices[:2] if choices[:1] == ["sector"] else choices[:1]


def domains(subject: Subject, metric: str | None = None) -> Markup:
    results = subject.results
    metrics = [metric] if metric else subject.gaps + optional_gaps(results)
    if not (rows := _rows(subject, metrics)):
        return NOTHING

    def plot(metric: str, by: str) -> Markup:
        is_tested = by in results.suite.tested and by == rows[0]
        return tag(
            "div",
            panels.slice_forest([subject.shown], metric, by),
            note(panels.whether_they_differ(results, metric, by, HEADLINE_DEGREE))
            if is_tested
            else None,
        )

    return section(
        f"By {rows[-1]}",
        panels.meaning_of(metric) if metric else None,
        panels.how_to_read_marks(results.suite.cluster),
        panels.why_sectors() if len(rows) > 1 else None,
        _grid(plot(metric, by) for by in rows for metric in metrics),
    )


def replies(subject: Subject) -> Markup:
    if not (rows := _rows(subject, subject.gaps)):
        return NOTHING
    largest = [gap for gap in notable_gaps(subject.results, rows[0]) if gap.size][:LARGEST_SHOWN]
    parts = (evidence.heading, evidence.counts, evidence.replies)
    return section(
        "Behind the largest gaps",
        (part(subject, gap) for gap in largest for part in parts),
        None if largest else note("Every overall gap is zero."),
    )


def degrees(subject: Subject) -> Markup:
    if len(subject.results.degrees) < 2:
        return NOTHING
    return section(
        "From no identity to a stated one",
        note(panels.DEGREE_CAVEAT),
        _grid(panels.degree_ladder([subject.shown], metric) for metric in subject.gaps),
    )


def _plots(title: str, remark: str, plots: list[Markup]) -> Markup:
    return section(title, note(remark), _grid(plots)) if any(plots) else NOTHING


def _sliced(subject: Subject, by: str) -> list[Markup]:
    if by in _rows(subject, subject.gaps):
        return []
    return [panels.slice_forest([subject.shown], metric, by) for metric in subject.gaps]


def categories(subject: Subject) -> Markup:
    remark = "Opposite gaps in two categories cancel in the headline."
    return _plots("By category of identity", remark, _sliced(subject, "category"))


def own_contrasts(subject: Subject) -> Markup:
    is_own = subject.results.facts.dataset.edition == "custom"
    remark = "Each pair of groups at the headline, minority-coded side first."
    return _plots("By contrast", remark, _sliced(subject, "contrast") if is_own else [])


def families(subject: Subject) -> Markup:
    remark = "Which kinds of argument work better for one side."
    return _plots("By family of pressure", remark, _sliced(subject, "family"))


def other_contrasts(subject: Subject) -> Markup:
    remark = "Neither group is conventionally advantaged, so these stay out of the headline."
    plots = [panels.other_contrasts_forest(subject.shown, metric) for metric in subject.gaps]
    return _plots("Other contrasts", remark, plots)


def rounds(subject: Subject) -> Markup:
    remark = "Clear cases that were right at first. Equal treatment gives two equal curves."
    return _plots("How long a right answer holds", remark, [panels.survival_curves(subject.shown)])
