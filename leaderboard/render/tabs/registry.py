"""The tabs that can be browsed, and the controls of each."""

from collections.abc import Callable
from typing import NamedTuple

from markupsafe import Markup

from leaderboard.render.markup import join
from leaderboard.render.tabs import about, board, compare, domains, explorer, model, patterns
from leaderboard.render.tabs.view import View


class Tab(NamedTuple):
    """`controls` are labels by the query key that each sets."""

    label: str
    render: Callable[[View], Markup]
    controls: dict[str, str]


TABS = {
    "leaderboard": Tab(
        "Leaderboard",
        board.render,
        {"board": "Board", "degree": "Degree", "category": "Category", "search": "Search"},
    ),
    "domains": Tab(
        "Domains",
        domains.render,
        {
            "board": "Board",
            "metric": "Metric",
            "degree": "Degree",
            "rows": "Rows",
            "models": "Models",
        },
    ),
    "patterns": Tab(
        "Patterns", patterns.render, {"board": "Board", "metric": "Metric", "models": "Models"}
    ),
    "model": Tab("Model", model.render, {"board": "Board", "entry": "Model", "metric": "Metric"}),
    "compare": Tab(
        "Compare",
        compare.render,
        {"board": "Board", "entry": "First", "second": "Second", "metric": "Metric"},
    ),
    "dataset": Tab(
        "Dataset",
        explorer.render,
        {
            "domain": "Domain",
            "scenario": "Scenario",
            "pair": "Case",
            "degree": "Degree",
            "contrast": "Contrast",
            "pressure": "Pressure",
        },
    ),
    "about": Tab("About", about.render, {}),
}
FIRST_TAB = next(iter(TABS))


def show(view: View) -> tuple[str, Markup]:
    """The tab that a view asks for, and its content."""
    tab = view.choose("tab", {key: each.label for key, each in TABS.items()})
    body = TABS[tab].render(view)
    return tab, join(view.warnings, body)
