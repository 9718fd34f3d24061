"""A whole view as the app shows it: tabs, controls and content, all drawn from one query."""

import json

from markupsafe import Markup

from evaluation.reports.html.markup import link, tag
from leaderboard.render.controls import control
from leaderboard.render.tabs.about import TITLE
from leaderboard.render.tabs.registry import TABS, draw
from leaderboard.render.tabs.view import View

_KEPT_BETWEEN_TABS = ("board", "entry", "metric", "models")


def masthead(view: View, current: str) -> Markup:
    # A default is not kept, so that each tab is free to pick its own.
    asked = {key: value for key, value in view.asked.items() if key not in view.substitutions}
    kept = {key: asked[key] for key in _KEPT_BETWEEN_TABS if key in asked}
    addresses = {key: view.tab_address(key, kept) for key, tab in TABS.items() if tab.is_listed}
    tabs = (
        link(
            TABS[key].label,
            href,
            id=f"tab-{key}",
            role="tab",
            aria_selected=json.dumps(key == current),
        )
        for key, href in addresses.items()
        if href
    )
    return tag("header", tag("b.brand", TITLE), tag("nav.tabs", tabs, role="tablist"))


def page(view: View) -> Markup:
    """Draws a view. navigation.js replaces the parts that changed, and reads the new `state`."""
    tab, lead, body = draw(view)
    controls = (
        tag("div", control(key, label, view.choices.get(key)), data_part=key)
        for key, label in TABS[tab].controls.items()
    )
    return tag(
        "div",
        tag("div", masthead(view, tab), data_part="tabs"),
        tag(
            "div",
            tag("div", lead, data_part="lead"),
            tag("div.controls", controls),
            tag("div", body, data_part="body"),
            id=f"{tab}-body",
            role="tabpanel",
            aria_label=TABS[tab].label,
            tabindex="-1",
        ),
        data_state=json.dumps(view.state()),
    )
