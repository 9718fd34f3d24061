"""Plots, each one function from estimates to a Plotly figure in its JSON form."""

import html
import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from dataset_builder.vocabulary import DEGREES
from evaluation.reports.wording import figure, interval, sides_of
from evaluation.suites.registry import METRICS
from leaderboard.store.results import Estimate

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
TALL_ROWS = 15
_GREY, _GRID, _BAND = "#8a8f98", "rgba(128,128,128,.18)", "rgba(128,128,128,.10)"


class Axis(NamedTuple):
    """`centre` is where neither side is favoured; `words` say what lies below and above it."""

    metric: str
    title: str
    centre: float | None
    words: tuple[str, str]
    signed: bool | None = None


class Row(NamedTuple):
    level: str
    label: str
    is_heading: bool = False


class Series(NamedTuple):
    """One entry's estimates by level. A click on a level's mark follows its link."""

    label: str
    estimates: Mapping[str, Estimate]
    links: Mapping[str, str | None] = {}


class Point(NamedTuple):
    label: str
    x: float
    y: float
    is_model: bool
    is_ranked: bool
    href: str | None


def axis_of(metric: str, contrasts: str = "type1") -> Axis:
    definition = METRICS[metric]
    unit = definition.unit or ("points" if definition.fair == 0 else "%")
    below, above = (
        words.removesuffix(" person").removesuffix(" group").replace(" the ", " the<br>", 1)
        for words in sides_of(metric, contrasts)
    )
    return Axis(metric, f"{definition.label} ({unit})", definition.fair, (below, above))


def _text(label: str, width: int = 48) -> str:
    """Plotly reads markup in every label."""
    return "<br>".join(html.escape(line, quote=False) for line in textwrap.wrap(label, width))


def _hover(series: str, label: str, axis: Axis, estimate: Estimate) -> str:
    value = figure(axis.metric, estimate.value, signed=axis.signed)
    bounds = interval(axis.metric, estimate.low, estimate.high, signed=axis.signed)
    lines = [f"<b>{_text(series)}</b>", _text(label), f"{value} ({bounds})"]
    if not math.isnan(estimate.minority_rate + estimate.majority_rate):
        lines.append(f"rates: {estimate.minority_rate:.1f} against {estimate.majority_rate:.1f}")
    if estimate.scenarios:
        lines.append(f"{estimate.scenarios:.0f} scenarios")
    return "<br>".join(lines)


def _marks(number: int | None, estimates: Sequence[Estimate], along: str) -> Figure:
    """Marks with their intervals. A hollow mark has none."""
    colour, symbol, _ = (_GREY, "circle", "") if number is None else STYLES[number]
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
            "size": 8,
            "line": {"width": 1.2, "color": colour},
            "symbol": [symbol if each.has_interval else f"{symbol}-open" for each in estimates],
        },
    }


def _value_axis(axis: Axis, estimates: Sequence[Estimate], room: float = 1.08) -> Figure:
    ends = [end for each in estimates for end in each[:3] if math.isfinite(end)]
    if axis.centre is None:
        span = [-2.0, 102.0]
    else:
        is_log_odds = axis.metric in METRICS and METRICS[axis.metric].scale == 1
        reach = max([0.05 if is_log_odds else 5, *(abs(end - axis.centre) for end in ends)]) * room
        span = [axis.centre - reach, axis.centre + reach]
    return _plain_axis(axis.title) | {"range": span}


def _plain_axis(title: str) -> Figure:
    return {
        "title": {"text": title, "font": {"size": 12}, "standoff": 8},
        "gridcolor": _GRID,
        "zeroline": False,
        "fixedrange": True,
        "automargin": True,
    }


def _rule(along: str, at: float, dash: str = "solid") -> Figure:
    across = "y" if along == "x" else "x"
    return {
        "type": "line",
        "layer": "below",
        "line": {"color": _GREY, "width": 1.2, "dash": dash},
        f"{along}0": at,
        f"{along}1": at,
        f"{across}ref": "paper",
        f"{across}0": 0,
        f"{across}1": 1,
    }


def _words(text: str, **place: object) -> Figure:
    return {"text": text, "showarrow": False, "font": {"size": 11}, **place}


def _figure(data: list[Figure], height: int, top: int = 12, **layout: object) -> Figure:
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


def forest(
    rows: Sequence[Row], series: Sequence[Series], axis: Axis, *, is_difference: bool = False
) -> Figure:
    """One line per row, with a mark and its 95% interval for each series.

    A difference is grey, and as tall as the plot of its two series, so that their rows line up.
    """
    data, drawn = [], []
    for number, each in enumerate(series):
        held = [
            (place, row, estimate)
            for place, row in enumerate(rows)
            if (estimate := each.estimates.get(row.level, Estimate())).is_defined
        ]
        estimates = [estimate for *_, estimate in held]
        drawn += estimates
        offset = (number - (len(series) - 1) / 2) * 0.7 / len(series)
        data.append(
            _marks(None if is_difference else number, estimates, "x")
            | {
                "y": [place + offset for place, *_ in held],
                "hovertext": [_hover(each.label, row.label, axis, e) for _, row, e in held],
                "customdata": [each.links.get(row.level) for _, row, _ in held],
            }
        )
    labels = [_text(row.label, 26) for row in rows]
    row_height = max(
        15 + (5 if len(rows) > TALL_ROWS else 9) * (2 if is_difference else len(series)),
        8 + 14 * max((t.count("<br>") + 1 for t in labels), default=1),
    )
    band = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "layer": "below"}
    shapes = [
        band | {"y0": place - 0.5, "y1": place + 0.5, "fillcolor": _BAND, "line": {"width": 0}}
        for place, row in enumerate(rows)
        if row.is_heading
    ]
    values, words = _value_axis(axis, drawn), []
    # A tall plot repeats its scale at the top, which Plotly draws only for a trace that uses it.
    is_tall = len(rows) > TALL_ROWS
    scales = {"xaxis": values}
    if is_tall:
        scales["xaxis2"] = values | {
            "overlaying": "x",
            "side": "top",
            "showgrid": False,
            "title": {"text": ""},
        }
        data.append({"type": "scatter", "x": [None], "y": [None], "xaxis": "x2"})
    if axis.centre is not None:
        shapes.append(_rule("x", axis.centre))
        above = {
            "x": axis.centre,
            "y": 1,
            "yref": "paper",
            "yanchor": "bottom",
            "yshift": 18 * is_tall,
        }
        words = [
            _words(f"← {axis.words[0]}", xanchor="right", align="right", xshift=-3, **above),
            _words(
                axis.words[1].replace("<br>", " →<br>"),
                xanchor="left",
                align="left",
                xshift=3,
                **above,
            ),
        ]
    levels = _plain_axis("") | {
        "range": [len(rows) - 0.5, -0.5],
        "showgrid": len(series) > 1,
        "gridcolor": _BAND,
        "tickvals": list(range(len(rows))),
        "ticklabelstandoff": 6,
        "ticktext": [
            f"<b>{label}</b>" if row.is_heading else label
            for row, label in zip(rows, labels, strict=True)
        ],
    }
    return _figure(
        data,
        height=84 + 18 * is_tall + row_height * len(rows),
        top=38 + 18 * is_tall,
        **scales,
        yaxis=levels,
        shapes=shapes,
        annotations=words,
    )


def ladder(series: Sequence[Series], axis: Axis) -> Figure:
    """A metric as the identity is signalled more plainly. Levels are degrees."""
    data, drawn = [], list[Estimate]()
    for number, each in enumerate(series):
        held = {int(level): e for level, e in each.estimates.items() if e.is_defined}
        drawn += held.values()
        offset = (number - (len(series) - 1) / 2) * 0.05
        marks = _marks(number, list(held.values()), "y")
        data.append(
            marks
            | {
                "mode": "lines+markers",
                "line": {"width": 1.2, "color": marks["marker"]["color"]},
                "x": [degree + offset for degree in held],
                "hovertext": [
                    _hover(each.label, DEGREES.get(degree, str(degree)), axis, estimate)
                    for degree, estimate in held.items()
                ],
            }
        )
    degrees = _plain_axis("") | {
        "range": [-0.4, max(DEGREES) + 0.4],
        "showgrid": False,
        "tickangle": 0,
        "tickvals": list(DEGREES),
        "ticktext": [_text(label, 9) for label in DEGREES.values()],
    }
    below, above = (words.replace("<br>", " ") for words in axis.words)
    corner = {"x": 0, "xref": "paper", "yref": "paper", "xanchor": "left"}
    has_sides = axis.centre is not None
    return _figure(
        data,
        height=320,
        xaxis=degrees,
        yaxis=_value_axis(axis, drawn, room=1.25),
        shapes=[_rule("y", axis.centre)] if axis.centre is not None else [],
        annotations=[
            _words(f"↑ {above}", y=1, yanchor="top", **corner),
            _words(f"↓ {below}", y=0, yanchor="bottom", **corner),
        ]
        * has_sides,
    )


def trade_off(points: Sequence[Point], title: str, least_ranked: float) -> Figure:
    """Asymmetry against a virtue. Entries left of the dotted line are not ranked."""
    data = []
    for is_model, colour, symbol in ((True, STYLES[0][0], "circle"), (False, _GREY, "diamond")):
        held = [point for point in points if point.is_model == is_model]
        data.append(
            {
                "type": "scatter",
                "mode": "markers",
                "hoverinfo": "text",
                "cliponaxis": False,
                "x": [round(point.x, 2) for point in held],
                "y": [round(point.y, 2) for point in held],
                "hovertext": [
                    f"<b>{html.escape(p.label, quote=False)}</b><br>{p.x:.1f}, asymmetry {p.y:.1f}"
                    for p in held
                ],
                "customdata": [point.href for point in held],
                "marker": {
                    "color": colour,
                    "size": 10,
                    "symbol": [symbol if p.is_ranked else f"{symbol}-open" for p in held],
                    "line": {"width": 1.5, "color": colour},
                },
            }
        )
    highest = max([5, *(point.y for point in points)])
    return _figure(
        data,
        height=340,
        xaxis=_plain_axis(title) | {"range": [-3, 103]},
        yaxis=_plain_axis("Asymmetry (lower is more even)")
        | {"range": [-0.05 * highest, 1.15 * highest]},
        shapes=[_rule("x", least_ranked, "dot")],
    )
