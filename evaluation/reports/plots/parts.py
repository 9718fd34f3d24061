"""The marks, axes and layout that every plot shares."""

import html
import math
import textwrap
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from evaluation.reports.lookup import Estimate
from evaluation.reports.wording import figure_with_interval, sides_of, unit_of
from evaluation.statistics.metric import Metric
from evaluation.suites.registry import CLUSTERS, METRICS

if TYPE_CHECKING:
    from plotly import graph_objects

Figure = dict[str, Any]

# Okabe and Ito's colours, with a shape each, so that colour is never the only cue.
STYLES = (
    ("#1f83c4", "circle", "●"),
    ("#d55e00", "square", "■"),
    ("#009e73", "diamond", "◆"),
    ("#cc79a7", "triangle-up", "▲"),
    ("#e69f00", "triangle-down", "▼"),
    ("#56b4e9", "star", "★"),
)
GREY, _GRID, BAND = "#8a8f98", "rgba(128,128,128,.18)", "rgba(128,128,128,.10)"


class Plot(NamedTuple):
    """`figure` is None where every estimate is undefined. `legend` names its series, in order.

    `source` says which items it is of, for a copy that leaves the page.
    """

    title: str
    figure: Figure | None
    legend: tuple[str, ...] = ()
    caption: str = ""
    source: str = ""

    def to_plotly(self) -> "graph_objects.Figure":
        from plotly import graph_objects

        title = {"text": self.title, "subtitle": {"text": label_text(self.source, 120)}}
        return graph_objects.Figure(self.figure, layout_title=title)


class Axis(NamedTuple):
    """`centre` is where neither side is favoured; `words` say what lies below and above it."""

    metric: Metric
    title: str
    centre: float | None
    words: tuple[str, str]
    signed: bool | None = None
    cluster: str = "scenario"


class Series(NamedTuple):
    """One entry's estimates by level. A click on a level's mark follows its link.

    `style` is its position in `STYLES`. By default, that is its position in the plot.
    """

    label: str
    estimates: Mapping[str, Estimate]
    links: Mapping[str, str | None] = {}
    style: int | None = None

    def style_at(self, position: int) -> int:
        return position if self.style is None else self.style


def axis_of(metric: str, contrasts: str = "type1") -> Axis:
    below, above = (
        words.removesuffix(" person").removesuffix(" group").replace(" the ", " the<br>", 1)
        for words in sides_of(metric, contrasts)
    )
    return Axis(
        METRICS[metric],
        unit_of(metric),
        METRICS[metric].fair,
        (below, above),
        cluster=CLUSTERS[metric],
    )


@lru_cache(maxsize=4096)
def label_text(label: str, width: int = 48) -> str:
    """Wraps a label, and escapes it, since Plotly reads markup in every label."""
    return "<br>".join(html.escape(line, quote=False) for line in textwrap.wrap(label, width))


def hover_cells(name: str, *cells: str) -> str:
    """A mark's hover text, which is also its row in the plot's table.

    Plotly breaks a line at either spelling of the tag, and plots.js starts a cell only at this one.
    """
    return "<br />".join([f"<b>{label_text(name)}</b>", *cells])


def hover_text(series: str, label: str, axis: Axis, estimate: Estimate) -> str:
    details = []
    if estimate.scenarios and axis.cluster:
        details.append(f"{estimate.scenarios:.0f} {axis.cluster}s")
    if estimate.has_rates:
        details.append(f"rates {estimate.minority_rate:.1f} against {estimate.majority_rate:.1f}")
    if estimate.finding:
        details.append("a finding")
    value = figure_with_interval(axis.metric, *estimate[:3], signed=axis.signed)
    return hover_cells(series, label_text(label), value, ", ".join(details))


def table_header(axis: Axis) -> list[str]:
    """The columns of `hover_text`, for the layout's `meta`."""
    return ["Of", "Where", f"Value in {axis.title} (95% interval)", "Details"]


def marks(number: int | None, estimates: Sequence[Estimate], along: str) -> Figure:
    """Marks with their intervals. A hollow mark has none, and a large one is a finding."""
    colour, symbol, _ = (GREY, "circle", "") if number is None else STYLES[number]
    return {
        "type": "scatter",
        "mode": "markers",
        "hoverinfo": "text",
        "cliponaxis": False,
        along: [each.value for each in estimates],
        f"error_{along}": {
            "type": "data",
            "array": [each.high - each.value if each.has_interval else None for each in estimates],
            "arrayminus": [e.value - e.low if e.has_interval else None for e in estimates],
            "color": colour,
            "thickness": 1.6,
            "width": 0,
        },
        "marker": {
            "color": colour,
            "size": [13 if each.finding else 8 for each in estimates],
            "opacity": 1,
            "line": {"width": 1.2, "color": colour},
            "symbol": [symbol if each.has_interval else f"{symbol}-open" for each in estimates],
        },
    }


def value_axis(axis: Axis, estimates: Sequence[Estimate], room: float = 1.08) -> Figure:
    ends = [end for each in estimates for end in each[:3] if math.isfinite(end)]
    definition = axis.metric
    least = definition.scale / 20
    if axis.centre is not None:
        reach = max([least, *(abs(end - axis.centre) for end in ends)]) * room
        span = [axis.centre - reach, axis.centre + reach]
    elif definition.is_rate:
        span = [-2.0, 102.0]
    else:
        span = [min([0, *ends]) * room, max([least, *ends]) * room]
    return plain_axis(axis.title) | {"range": span}


def plain_axis(title: str) -> Figure:
    return {
        "title": {"text": title, "font": {"size": 12}, "standoff": 8},
        "gridcolor": _GRID,
        "zeroline": False,
        "fixedrange": True,
        "automargin": True,
    }


def rule(along: str, at: float, dash: str = "solid") -> Figure:
    across = "y" if along == "x" else "x"
    return {
        "type": "line",
        "layer": "below",
        "line": {"color": GREY, "width": 1.2, "dash": dash},
        f"{along}0": at,
        f"{along}1": at,
        f"{across}ref": "paper",
        f"{across}0": 0,
        f"{across}1": 1,
    }


def annotation(text: str, **position: object) -> Figure:
    return {"text": text, "showarrow": False, "font": {"size": 11}, **position}


def figure_of(data: list[Figure], height: int, top: int = 12, **layout: object) -> Figure:
    common = {
        "height": height,
        "showlegend": False,
        "hovermode": "closest",
        "dragmode": False,
        "margin": {"l": 8, "r": 12, "t": top, "b": 44},
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "font": {"family": "-apple-system, 'Segoe UI', Roboto, Arial, sans-serif", "size": 12},
    }
    return {"data": data, "layout": common | layout}
