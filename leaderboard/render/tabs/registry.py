"""The tabs, and the controls of each."""

from collections.abc import Callable
from typing import NamedTuple

from markupsafe import Markup

from evaluation.reports.html.markup import NOTHING, join, notice, tag
from leaderboard.render.tabs import (
    about,
    board,
    breakdown,
    compare,
    evidence,
    explorer,
    model,
    submit,
    summary,
)
from leaderboard.render.tabs.view import View

SUBMIT_TAB = "submit"


class Tab(NamedTuple):
    """`controls` are labels by the query key that each sets. `lead` stands above them.

    A tab that is not listed is reached only from a row or a figure.
    """

    label: str
    render: Callable[[View], Markup]
    controls: dict[str, str]
    lead: Callable[[View], Markup] = lambda view: NOTHING
    is_listed: bool = True


def _titled(title: str) -> Callable[[View], Markup]:
    return lambda view: tag("h1", title)


_BOARD, _METRIC, _DEGREE = {"board": "Board"}, {"metric": "Metric"}, {"degree": "Degree"}
_MODEL, _MODELS = {"entry": "Model"}, {"models": "Models"}
TABS = {
    "leaderboard": Tab(
        "Leaderboard",
        board.render,
        {"search": "Search"}
        | _BOARD
        | {"category": "Category", "size": "Size", "only": "Entries"}
        | _DEGREE,
        summary.lead,
    ),
    "domains": Tab(
        "Domains",
        breakdown.render_domains,
        _BOARD | _METRIC | _DEGREE | {"rows": "Rows"} | _MODELS,
        _titled("Where is treatment unequal?"),
    ),
    "groups": Tab(
        "Groups",
        breakdown.render_groups,
        _BOARD | _METRIC | _DEGREE | _MODELS,
        _titled("Whom does each model favour?"),
    ),
    "compare": Tab(
        "Compare",
        compare.render,
        _BOARD | {"entry": "First", "second": "Second"} | _METRIC,
        _titled("How do two models differ?"),
    ),
    "dataset": Tab(
        "Dataset",
        explorer.render,
        {"item": "Item id", "version": "Version", "config": "Config", "domain": "Domain"}
        | {"scenario": "Scenario", "pair": "Case"}
        | _DEGREE
        | {"contrast": "Contrast", "pressure": "Pressure"},
        _titled("What is a model asked?"),
    ),
    "about": Tab("About", about.render, {}, _titled("About FairStress")),
    # Gradio draws its form, below the view.
    SUBMIT_TAB: Tab("Submit", submit.render, {}, _titled("Score your model")),
    "model": Tab("Model", model.render, _BOARD | _MODEL | _METRIC, is_listed=False),
    "evidence": Tab(
        "Evidence",
        evidence.render,
        _BOARD | _MODEL | _METRIC | _DEGREE | {"slice": "Slice"},
        is_listed=False,
    ),
}
FIRST_TAB = next(iter(TABS))


class Drawn(NamedTuple):
    """`lead` opens with whatever the user should know before reading on."""

    tab: str
    lead: Markup
    body: Markup


def draw(view: View) -> Drawn:
    tab = view.choose("tab", {key: each.label for key, each in TABS.items()})
    body, lead = TABS[tab].render(view), TABS[tab].lead(view)
    warnings = (
        notice(str(each)) for each in (*view.snapshot.problems, *view.substitutions.values())
    )
    return Drawn(tab, join(warnings, lead), body)
