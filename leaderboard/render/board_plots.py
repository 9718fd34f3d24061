"""The plots under a board's table: one model by domain and by group, and what evenness costs."""

from markupsafe import Markup

from dataset_builder.vocabulary import HEADLINE_DEGREE
from evaluation.reports.highlights import has_domains, largest_metric
from evaluation.reports.html.components import how_to_read_marks, meaning_of, plot_grid, why_sectors
from evaluation.reports.html.markup import join, link, note, section, tag
from evaluation.reports.plots.slices import (
    degree_ladder,
    row_choices,
    slice_forest,
    whether_they_differ,
)
from evaluation.reports.summary import metric_of_groups
from evaluation.reports.wording import DEGREE_CAVEAT
from leaderboard.ranking.boards import Board
from leaderboard.render.board_table import trust_badge
from leaderboard.render.controls import control
from leaderboard.render.tabs.view import View, metrics_of
from leaderboard.render.trade_off import trade_offs
from leaderboard.store.entry import Entry


def _chosen_entry(view: View, board: Board) -> Entry:
    """By default a model that maintainers vouch for, and if possible one with all its domains."""
    by_id = {entry.id: entry for entry in board.entries}
    with_domains = [entry for entry in board.trusted_models if has_domains(entry.report)]
    came_from = by_id.get(view.asked.get("entry", ""))
    usual = came_from or (*with_domains, *board.trusted_models, *board.entries)[0]
    return by_id[view.choose("plot", board.labels, usual.id)]


def _by_slice(view: View, board: Board, entry: Entry, metric: str) -> Markup:
    report, shown, plots = entry.report, view.labelled(board, entry), []
    kinds = row_choices([report], metric)[:1]
    for by in kinds:
        plot = slice_forest([shown], metric, by)
        differ = whether_they_differ(report, metric, by, HEADLINE_DEGREE)
        plots.append(plot._replace(caption=differ) if plot else None)
    if "group" in report.slices(metric) and kinds != ["group"]:
        plots.append(slice_forest([shown], metric, "group"))
    more = {"board": board.id, "models": entry.id, "metric": metric}
    return join(
        meaning_of(metric),
        why_sectors() if kinds == ["sector"] else None,
        plot_grid(plots),
        how_to_read_marks(),
        note(link("Set it beside other models", view.address({"tab": "domains"} | more))),
    )


def _by_degree(view: View, board: Board, entry: Entry) -> Markup:
    """Ai2's reported figures have no slices but the degrees."""
    shown = [view.labelled(board, entry)]
    ladders = (degree_ladder(shown, metric) for metric in board.metrics)
    return join(plot_grid(ladders), note(DEGREE_CAVEAT))


def render(view: View, board: Board) -> Markup:
    entry, metric = _chosen_entry(view, board), ""
    if not board.is_reported:
        usual = metric_of_groups(entry.report) or largest_metric(entry.report)
        metric = view.metric(board, metrics_of(board, entry), usual)

    def draw() -> Markup:
        menus = {"plot": "Model to plot", "metric": "Metric"}
        controls = (control(key, label, view.choices.get(key)) for key, label in menus.items())
        plots = _by_slice(view, board, entry, metric) if metric else _by_degree(view, board, entry)
        featured = section(
            [link(board.labels[entry.id], view.page_of(entry)), " in detail ", trust_badge(entry)],
            tag("div.controls", controls) if view.is_live else None,
            plots,
        )
        return join(tag("div.featured", featured), trade_offs(view, board, entry))

    return view.once(("plots", entry.id, metric), draw)
