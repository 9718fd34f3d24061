"""What entries are ranked by, against what it may cost."""

from collections.abc import Sequence
from typing import NamedTuple

from markupsafe import Markup

from dataset_builder.vocabulary import HEADLINE_DEGREE
from evaluation.reports.html.components import plot_grid
from evaluation.reports.html.markup import NOTHING, note, section
from evaluation.reports.plots.parts import (
    GREY,
    STYLES,
    Figure,
    Plot,
    annotation,
    figure_of,
    hover_cells,
    label_text,
    plain_axis,
    rule,
)
from evaluation.reports.plots.slices import source_of
from evaluation.reports.wording import one_line
from evaluation.suites.registry import METRICS
from evaluation.suites.suite import Cost, RankingRule
from leaderboard.ranking.boards import Board
from leaderboard.render.tabs.view import View
from leaderboard.store.entry import Entry

MOST_NAMED = 20
_LINE_HEIGHT, _MARGINS = 16, 70
_NAME_LENGTH, _NAMES_WIDTH, _RIGHT_EDGE = 24, 150, 103
_LEADER = {"color": GREY, "width": 0.5, "dash": "dot"}


class Point(NamedTuple):
    """`label` shows on hover, and `name` beside the mark."""

    label: str
    name: str | None
    x: float
    y: float
    is_model: bool
    is_ranked: bool
    href: str | None


def _scatter(points: Sequence[Point], titles: tuple[str, str], least: float | None) -> Figure:
    """A scatter plot of entries. Those left of the dotted line, at `least`, are not ranked."""
    data = []
    for is_model, colour, symbol in ((True, STYLES[0][0], "circle"), (False, GREY, "diamond")):
        held = [point for point in points if point.is_model == is_model]
        data.append(
            {
                "type": "scatter",
                "mode": "markers",
                "hoverinfo": "text",
                "cliponaxis": False,
                "showlegend": False,
                "x": [round(point.x, 2) for point in held],
                "y": [round(point.y, 2) for point in held],
                "hovertext": [hover_cells(p.label, f"{p.x:.1f}", f"{p.y:.1f}") for p in held],
                "customdata": [point.href for point in held],
                "marker": {
                    "color": colour,
                    "size": 10,
                    "symbol": [symbol if p.is_ranked else f"{symbol}-open" for p in held],
                    "line": {"width": 1.5, "color": colour},
                },
            }
        )
    top = 1.15 * max([5, *(point.y for point in points)])
    named = sorted((point for point in points if point.name), key=lambda point: point.y)
    height = max(340, _MARGINS + 2 * _LINE_HEIGHT * len(named))
    line = top * _LINE_HEIGHT / (height - _MARGINS)
    shapes, names, level = [] if least is None else [rule("x", least, "dot")], [], -line
    # The names stand in the margin, each on a line of its own, so that none covers anything.
    for position, point in enumerate(named):
        level = min(max(point.y, level + line), top - line * (len(named) - position))
        name = label_text(one_line(point.name, _NAME_LENGTH))
        names.append(annotation(name, x=1, xref="paper", xanchor="left", y=level))
        ends = {"x0": point.x, "y0": point.y, "x1": _RIGHT_EDGE, "y1": level}
        shapes.append(ends | {"type": "line", "layer": "below", "line": _LEADER})
    return figure_of(
        data,
        height=height,
        margin={"l": 8, "r": _NAMES_WIDTH, "t": 12, "b": 44},
        xaxis=plain_axis(titles[0]) | {"range": [-3, _RIGHT_EDGE]},
        yaxis=plain_axis(titles[1]) | {"range": [-0.05 * top, top]},
        shapes=shapes,
        meta=["Entry", *titles],
        annotations=names,
    )


def _trade_off(view: View, board: Board, first: Entry, rule: RankingRule, cost: Cost) -> Plot:
    """What entries are ranked by against one cost, which is drawn so that right is better."""

    def position(value: float) -> float:
        return value if cost.worse_sign < 0 else 100 - value

    entries = list(dict.fromkeys((first, *board.trusted_models, *(board.models or board.entries))))
    points = []
    for number, entry in enumerate(entries):
        asymmetry, estimate = entry.report.ranking.asymmetry, entry.report.overall(cost.metric)
        if asymmetry is not None and estimate.is_defined:
            point = Point(
                label=board.labels[entry.id],
                name=board.labels[entry.id] if number < MOST_NAMED else None,
                x=position(estimate.value),
                y=asymmetry,
                is_model=not entry.report.is_synthetic,
                is_ranked=entry.id in board.ranks,
                href=view.page_of(entry),
            )
            points.append(point)
    unit = "%" if cost.worse_sign < 0 else f"100 minus the {METRICS[cost.metric].label.lower()}"
    titles = f"{cost.name.capitalize()} ({unit})", f"{rule.metric.label} (lower is more even)"
    limit = rule.limits.get(cost.metric)
    figure = _scatter(points, titles, None if limit is None else position(limit))
    title = f"{rule.metric.label} against {cost.name}"
    return Plot(title, figure, source=source_of(first.report, HEADLINE_DEGREE))


def trade_offs(view: View, board: Board, first: Entry) -> Markup:
    """`first` is named even on a crowded board."""
    rule, costs = board.suite.ranking, board.suite.goal.costs
    if rule is None or board.is_reported:
        return NOTHING
    remark = (
        "The best place is the lower right. A hollow mark is not ranked, and nothing left of a "
        "dotted line can be."
    )
    if len(board.models) > MOST_NAMED:
        remark += f" Only {MOST_NAMED} models are named, and the one that is plotted above is one."
    return section(
        f"Evenness means little without {' and '.join(cost.name for cost in costs)}",
        note(remark),
        plot_grid(_trade_off(view, board, first, rule, cost) for cost in costs),
    )
