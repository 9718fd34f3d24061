"""Small pieces of HTML that a report's sections and the leaderboard's tabs share."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

from markupsafe import Markup

from evaluation.reports.html.glossary import term, with_terms
from evaluation.reports.html.markup import NOTHING, Content, join, note, notice, tag
from evaluation.reports.lookup import Estimate
from evaluation.reports.plots.parts import STYLES, Plot, label_text
from evaluation.reports.plots.slices import LabelledReport
from evaluation.reports.report import Report
from evaluation.reports.run_evidence import RunEvidence
from evaluation.reports.wording import PROTOCOLS, figure, interval
from evaluation.selection import Selection
from evaluation.statistics.jackknife import FEWEST_SCENARIOS
from evaluation.suites.registry import METRICS


@dataclass(frozen=True, eq=False)
class Subject:
    """The run that a page is about, with the evidence behind its figures."""

    name: str
    run: LabelledReport
    evidence: RunEvidence

    @property
    def report(self) -> Report:
        return self.run.report


def _tool(name: str, text: str, label: str) -> Markup:
    return tag(f"button.button.{name}", text, type="button", aria_label=label)


def show_plot(plot: Plot | None) -> Markup:
    """The element in which plots.js draws the figure, with its legend and caption."""
    if plot is None:
        return NOTHING
    title, tools, drawing = plot.title, NOTHING, note("There are no items to judge by.")
    if plot.figure is not None:
        drawing = tag(
            "div.figure",
            data_figure=json.dumps(plot.figure, allow_nan=False, separators=(",", ":")),
            data_source=label_text(plot.source, 120),
            style=f"height:{plot.figure['layout']['height']}px",
            role="img",
            aria_label=title,
        )
        tools = tag(
            "span.tools",
            _tool("tabulate", "Table", f"Show as a table: {title}")
            if "meta" in plot.figure["layout"]
            else None,
            _tool("save", "PNG", f"Save as an image: {title}"),
        )
    shown = tag("figure", tag("figcaption", title), tools, drawing)
    if not (plot.legend or plot.caption):
        return shown
    return tag(
        "div",
        shown,
        legend(plot.legend) if plot.legend else None,
        note(plot.caption) if plot.caption else None,
    )


def plot_grid(plots: Iterable[Plot | None]) -> Markup:
    return tag("div.plots", map(show_plot, plots))


def legend(labels: Iterable[Content], styles: Iterable[int] = range(len(STYLES))) -> Markup:
    keys = []
    for label, style in zip(labels, styles, strict=False):
        colour, _, glyph = STYLES[style]
        keys.append(tag("span", tag("i", glyph, style=f"color:{colour}"), label))
    return tag("p.legend", keys)


def estimate_cell(metric: str, estimate: Estimate, *, signed: bool | None = None) -> Markup:
    """A value above its interval."""
    if not estimate.is_defined:
        return tag("span.muted", "undefined")
    bounds = interval(metric, estimate.low, estimate.high, signed=signed)
    return tag("span.estimate", figure(metric, estimate.value, signed=signed), tag("small", bounds))


def badges(report: Report) -> Markup:
    return join(
        (tag("span.badge.marked", mark) for mark in report.marks),
        tag("span.badge", PROTOCOLS["generated"]) if report.protocol == "generated" else None,
    )


def read_with_care(report: Report) -> Markup:
    if not report.warnings:
        return NOTHING
    return notice(tag("b", "Read with care. "), " ".join(report.warnings))


def items_answered(report: Report) -> str:
    answered, items = report.counts.get("answered", 0), report.counts.get("items", 0)
    selection = Selection.recorded(report.selection)
    scope = f"{report.dataset}, only {selection}" if selection else report.dataset
    return f"It answered {answered:,} of {items:,} items: {scope}."


def meaning_of(metric: str) -> Markup:
    return tag("p", tag("b", f"{METRICS[metric].label}. "), with_terms(METRICS[metric].meaning))


def side_key(metric: str) -> Markup:
    """The key to the two tints, in the metric's own words."""
    below, above = METRICS[metric].sides
    return tag("span", tag("span.key.minority", above), " or ", tag("span.key.majority", below))


def why_sectors() -> Markup:
    return notice(
        f"An interval needs at least {FEWEST_SCENARIOS} scenarios, and most domains have fewer "
        "here. Sectors pool their domains, so read those: a single domain's value is mostly noise. "
        "The lite and core configs have enough scenarios in every domain."
    )


def how_to_read_marks() -> Markup:
    return note(
        "Lines are 95% ",
        term("interval", "intervals"),
        ", so about one in twenty misses by chance. A large mark is a ",
        term("finding"),
        ". A hollow mark has no interval, and a row with no mark has no items to judge by.",
    )
