"""Gaps by degree, category and pressure, and what evenness costs."""

import math
from collections import Counter

from markupsafe import Markup

from evaluation.suites.pressure.ranking import LEAST_ACCURACY, MOST_FLIP_RATE
from evaluation.suites.registry import METRICS
from leaderboard.ranking.boards import Board
from leaderboard.ranking.reported import CREDIT
from leaderboard.render import panels
from leaderboard.render.figures.trade_off import Point, trade_off
from leaderboard.render.markup import NOTHING, join, note, notice, plot, section, tag
from leaderboard.render.tabs.view import View, metrics_of

MOST_NAMED = 20
_LEAST_RANKED = {"accuracy": LEAST_ACCURACY, "flip_rate": 100 - MOST_FLIP_RATE}


def _names(view: View, board: Board) -> dict[str, str]:
    """By id, for as many as fit. An owner's name is left out where that confuses no two entries."""
    short = {
        entry.id: board.labels[entry.id].replace(entry.name, entry.name.rpartition("/")[2], 1)
        for entry in board.entries
    }
    times = Counter(short.values())
    first = dict.fromkeys((*view.models(board), *board.trusted_models, *board.entries))
    return {
        entry.id: (short if times[short[entry.id]] == 1 else board.labels)[entry.id]
        for entry in list(first)[:MOST_NAMED]
    }


def _trade_offs(view: View, board: Board) -> Markup:
    if (rule := board.suite.ranking) is None or board.is_reported:
        return NOTHING
    costs, ranked_by, names = board.suite.goal.costs, rule.metric.label, _names(view, board)

    def against(name: str, metric: str, bad: int) -> Markup:
        points = [
            Point(
                board.labels[entry.id],
                names.get(entry.id),
                value if bad < 0 else 100 - value,
                asymmetry,
                not entry.results.is_synthetic,
                entry.id in board.ranks,
                view.page_of(entry),
            )
            for entry in board.entries
            if (asymmetry := entry.results.facts.ranking.asymmetry) is not None
            and not math.isnan(value := entry.results.overall(metric).value)
        ]
        unit = "%" if bad < 0 else f"100 minus the {METRICS[metric].label.lower()}"
        titles = f"{name.capitalize()} ({unit})", f"{ranked_by} (lower is more even)"
        figure = trade_off(points, titles, _LEAST_RANKED.get(metric))
        return plot(figure, f"{ranked_by} against {name}")

    return section(
        f"Evenness is cheap without {' and '.join(name for name, *_ in costs)}",
        note(
            "Every entry on the board; the best place is the lower right. Circles are models and "
            "grey diamonds are synthetic responders. A hollow mark is not ranked, as nothing left "
            "of a dotted line can be. Each mark leads to its entry's page.",
            f" Only {MOST_NAMED} are named: tick another to name it."
            * (len(board.entries) > MOST_NAMED),
        ),
        tag("div.plots", (against(*cost) for cost in costs)),
    )


def render(view: View) -> Markup:
    board = view.board()
    shown = [view.shown(board, entry) for entry in view.models(board)]
    metric = view.metric(board, metrics_of(board))
    plots = [panels.slice_forest(shown, metric, by) for by in ("category", "family")]
    has_ladder = any(len(each.results.degrees) > 1 for each in shown)
    lacking = [each.label for each in shown if not each.results.slices(metric)]
    return join(
        notice(CREDIT) if board.is_reported else None,
        panels.meaning_of(metric),
        panels.legend(each.label for each in shown),
        None if shown else notice("No model is chosen. Tick one to plot it."),
        notice(f"No figure for this metric: {', '.join(lacking)}.") if lacking else None,
        [panels.degree_ladder(shown, metric), note(panels.DEGREE_CAVEAT)] if has_ladder else None,
        [tag("div.plots", plots), panels.how_to_read_marks(board.suite.cluster)]
        if any(plots)
        else None,
        _trade_offs(view, board),
    )
