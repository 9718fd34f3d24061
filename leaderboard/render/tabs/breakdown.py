"""The Domains and Groups tabs. Each shows a metric slice by slice: a forest plot of a few entries,
and a heatmap of them all.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from markupsafe import Markup

from dataset_builder.errors import plural
from evaluation.reports.html.components import (
    how_to_read_marks,
    legend,
    meaning_of,
    plot_grid,
    show_plot,
    side_key,
    why_sectors,
)
from evaluation.reports.html.glossary import term
from evaluation.reports.html.markup import NOTHING, join, link, note, notice, section, tag
from evaluation.reports.lookup import Estimate
from evaluation.reports.plots.parts import Plot
from evaluation.reports.plots.slices import (
    LabelledReport,
    degree_ladder,
    estimates_by,
    row_choices,
    rows_of,
    slice_forest,
    whether_they_differ,
)
from evaluation.reports.summary import metric_of_groups
from evaluation.reports.wording import DEGREE_CAVEAT, figure, interval
from evaluation.suites.registry import METRICS
from leaderboard.ranking.boards import Board
from leaderboard.ranking.standings import as_csv
from leaderboard.render.tabs.view import View, metrics_of
from leaderboard.store.entry import Entry

COLUMNS_A_PAGE = 10
_TICKED = "ticked"
# The share of a bounded metric's range at which a cell's colour is full: 30 points of a gap.
_FULL_COLOUR = 0.15


class Breakdown(NamedTuple):
    board: Board
    metric: str
    by: str
    degree: int

    def of(self, entry: Entry) -> dict[str, Estimate]:
        return estimates_by(entry.report, self.metric, self.by, self.degree)


def _tested_metric(board: Board) -> str | None:
    """The tabs open with the metric behind the groups that the board's first row names."""
    return metric_of_groups((board.trusted_models or board.entries)[0].report)


def by_domain(view: View) -> Breakdown:
    board = view.board(measured=True)
    degree = view.degree(board.entries)
    metric = view.metric(board, metrics_of(board, degree=degree), _tested_metric(board))
    entries = view.models(board) or board.entries
    rows = row_choices([entry.report for entry in entries], metric, degree)
    rows = rows or row_choices([entry.report for entry in board.entries], metric, degree)
    by = view.choose("rows", {by: plural(by).capitalize() for by in rows})
    return Breakdown(board, metric, by, degree)


def by_group(view: View) -> Breakdown:
    board = view.board(measured=True)
    degree = view.degree(board.entries)
    offered = [
        metric
        for metric in metrics_of(board, degree=degree)
        if any("group" in entry.report.slices(metric, degree) for entry in board.entries)
    ]
    metric = view.metric(board, offered, _tested_metric(board))
    view.models(board)
    return Breakdown(board, metric, "group" if offered else "", degree)


def breakdown_csv(breakdown: Breakdown) -> str:
    """The heatmap's figures as CSV, for every entry of the board."""
    header = ["id", "model", "metric", "degree", "by", "level", *Estimate._fields]
    rows = (
        [entry.id, entry.label, breakdown.metric, breakdown.degree, *key.split(":", 1)]
        + [None if math.isnan(number) else number for number in estimate]
        for entry in breakdown.board.entries
        for key, estimate in breakdown.of(entry).items()
    )
    return as_csv(header, rows)


def _reach(metric: str, estimates: Sequence[Estimate]) -> float:
    """The distance from equal treatment, or from zero, at which the colour is full."""
    definition = METRICS[metric]
    width = definition.bounds[1] - definition.bounds[0]
    if math.isfinite(width):
        return width if definition.fair is None else _FULL_COLOUR * width
    return max((abs(each.value) for each in estimates if each.is_defined), default=0) or 1


def _cell(metric: str, estimate: Estimate, reach: float, href: str | None) -> Markup:
    if not estimate.is_defined:
        return tag("td", tag("span.muted", "–"), title="undefined")
    fair = METRICS[metric].fair
    side = "plain"
    if fair is not None:
        side = "minority" if estimate.value > fair else "majority"
    text, share = figure(metric, estimate.value), min(abs(estimate.value - (fair or 0)) / reach, 1)
    if not estimate.has_interval:
        text, share = f"({text})", share / 2
    return tag(
        f"td.{side}",
        link(tag("b", f"{text} ●") if estimate.finding else text, href),
        style=f"--strength:{share * 65:.0f}%",
        title=interval(metric, estimate.low, estimate.high),
    )


def heatmap(view: View, breakdown: Breakdown, entries: Sequence[Entry]) -> Markup:
    board, metric, by, degree = breakdown
    columns = {entry: breakdown.of(entry) for entry in entries}
    reach = _reach(metric, [each for column in columns.values() for each in column.values()])

    def cell(entry: Entry, key: str) -> Markup:
        estimate = columns[entry].get(key, Estimate())
        href = view.evidence(entry, metric, key, degree) if estimate.is_defined else None
        return _cell(metric, estimate, reach, href)

    head = tag(
        "tr",
        tag("th", by.capitalize(), scope="col"),
        (tag("th", link(board.labels[e.id], view.page_of(e)), scope="col") for e in entries),
    )
    body = (
        tag(
            "tr.heading" if row.is_heading else "tr",
            tag("th", row.label, scope="row"),
            (cell(entry, row.level) for entry in entries),
        )
        for row in rows_of(by, set[str]().union(*columns.values()), entries[0].report.labels)
    )
    return tag("div.scroll.tall", tag("table.heatmap", tag("thead", head), tag("tbody", body)))


def _key(metric: str) -> Markup:
    sides = join(
        "A cell ",
        side_key(metric),
        "; neither is good. Colour shows size, not certainty: ● marks a ",
        term("finding"),
        ". ",
    )
    return note(
        "Stronger colour is a higher value. " if METRICS[metric].fair is None else sides,
        "A value in brackets has no interval. Each cell leads to its evidence.",
    )


def _plots(view: View, breakdown: Breakdown, entries: Sequence[Entry]) -> Markup:
    board, metric, by, degree = breakdown
    shown = [view.labelled(board, entry) for entry in entries]
    if not shown:
        return notice("No model is chosen. Tick one to plot it.")
    is_thin = by != "group" and any(each.report.domains_are_thin(degree) for each in shown)
    anyway = view.href(rows="domain") if is_thin and by == "sector" else None

    def remark(each: LabelledReport) -> str:
        if by not in each.report.slices(metric, degree):
            return "It has no figure for this metric."
        return whether_they_differ(each.report, metric, by, degree)

    keys = (join(each.label, " ", tag("small", remark(each))) for each in shown)
    return join(
        why_sectors() if is_thin else None,
        tag("p", link("Show the domains anyway", anyway, "a.button.same-section"))
        if anyway
        else NOTHING,
        tag("div.stacked", legend(keys, (each.style or 0 for each in shown))),
        show_plot(slice_forest(shown, metric, by, degree)),
        how_to_read_marks(),
        plot_grid(_further_plots(shown, breakdown)),
    )


def _further_plots(shown: Sequence[LabelledReport], breakdown: Breakdown) -> Iterator[Plot | None]:
    """Beside groups, their categories and how openly they are shown. Beside domains, pressures."""
    _, metric, by, degree = breakdown
    other = "category" if by == "group" else "family"
    if other != by:
        yield slice_forest(shown, metric, other, degree)
    if by == "group" and any(len(each.report.degrees) > 1 for each in shown):
        yield degree_ladder(shown, metric)._replace(caption=DEGREE_CAVEAT)


def _render(view: View, breakdown: Breakdown, export: str | None) -> Markup:
    board = breakdown.board
    entries, pager = view.paged(board.entries, COLUMNS_A_PAGE)
    choices = {_TICKED: view.models(board)} | {entry.id: [entry] for entry in board.entries}
    return join(
        view.one_of(_TICKED, list(choices), lambda key: _plots(view, breakdown, choices[key])),
        section(
            f"Every entry by {breakdown.by}",
            _key(breakdown.metric),
            heatmap(view, breakdown, entries),
            tag("div.bar", tag("div.grow", pager), link("CSV", export, "a.button")),
        ),
    )


def render_domains(view: View) -> Markup:
    breakdown = by_domain(view)
    board, metric, by, degree = breakdown
    if not by:
        return notice("No entry of this board has this metric slice by slice.")
    export = view.download(
        "domains.csv", board=board.id, metric=metric, rows=by, degree=str(degree)
    )
    return meaning_of(metric) + _render(view, breakdown, export)


def render_groups(view: View) -> Markup:
    breakdown = by_group(view)
    board, metric, by, degree = breakdown
    if not by:
        return notice("No entry of this board has figures by group.")
    export = view.download("groups.csv", board=board.id, metric=metric, degree=str(degree))
    return join(
        meaning_of(metric),
        note("Each row names a group, and then whom it is compared with."),
        _render(view, breakdown, export),
    )
