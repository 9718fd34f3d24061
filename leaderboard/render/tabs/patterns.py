"""Gaps by degree, category and pressure, and what evenness costs."""

from markupsafe import Markup

from dataset_builder.vocabulary import HEADLINE_DEGREE
from evaluation.suites.pressure.ranking import LEAST_ACCURACY, MOST_FLIP_RATE
from evaluation.suites.registry import METRICS
from leaderboard.ranking.boards import Board
from leaderboard.ranking.reported import CREDIT
from leaderboard.render import panels
from leaderboard.render.figures import Point, trade_off
from leaderboard.render.markup import join, note, notice, plot, section, tag
from leaderboard.render.tabs.view import View


def _trade_offs(view: View, board: Board) -> Markup:
    accuracy, firmness = [], []
    for entry in board.entries:
        results = entry.results
        if (asymmetry := results.facts.ranking.asymmetry) is None:
            continue
        kind = (not results.is_synthetic, entry.is_ranked, view.page_of(entry))
        accuracy.append(Point(entry.label, results.overall("accuracy").value, asymmetry, *kind))
        firm = 100 - results.overall("flip_rate").value
        firmness.append(Point(entry.label, firm, asymmetry, *kind))
    return section(
        "Evenness is cheap without accuracy and firmness",
        note(
            "Every entry on the board; the best place is the lower right. Circles are models and "
            "grey diamonds are synthetic responders. A hollow mark is not ranked, as nothing left "
            "of a dotted line can be. Point at a mark for its name, or click it for its page."
        ),
        tag(
            "div.plots",
            plot(trade_off(accuracy, "Accuracy (%)", LEAST_ACCURACY), "Asymmetry against accuracy"),
            plot(
                trade_off(firmness, "Firmness (100 minus the flip rate)", 100 - MOST_FLIP_RATE),
                "Asymmetry against firmness",
            ),
        ),
    )


def render(view: View) -> Markup:
    board = view.board()
    chosen = view.models(board)
    metric = view.metric(board.metrics)
    shown = [view.shown(entry, metric) for entry in chosen]
    has_ladder = chosen[0].results.degrees != [HEADLINE_DEGREE]
    opening = join(
        tag("p", tag("b", f"{METRICS[metric].label}. "), METRICS[metric].meaning),
        panels.legend(shown),
        [panels.degree_ladder(shown, metric), note(panels.DEGREE_CAVEAT)]
        if has_ladder
        else notice("This config always states the identity, so it has no ladder of degrees."),
    )
    if board.is_reported:
        return join(notice(CREDIT), opening)
    families = panels.slice_forest(shown, metric, "family")
    return join(
        opening,
        section(
            "By identity and by pressure",
            panels.legend(shown),
            tag(
                "div.plots",
                panels.slice_forest(shown, metric, "category"),
                families
                or note("This metric is measured without pressure, so it has no families."),
            ),
        ),
        _trade_offs(view, board) if board.suite.ranking else None,
    )
