"""Estimates by slice, with their intervals."""

from collections.abc import Sequence
from typing import NamedTuple

from leaderboard.render.figures.parts import (
    BAND,
    Axis,
    Figure,
    Series,
    annotation,
    figure_of,
    hover_text,
    label_text,
    marks,
    plain_axis,
    rule,
    value_axis,
)
from leaderboard.store.results import Estimate

TALL_ROWS = 15


class Row(NamedTuple):
    level: str
    label: str
    is_heading: bool = False


def forest(
    rows: Sequence[Row],
    series: Sequence[Series],
    axis: Axis,
    *,
    is_difference: bool = False,
    scale_of: Sequence[Estimate] = (),
) -> Figure:
    """One line per row, with a mark and its 95% interval for each series.

    A difference is grey, and as tall as the plot of its two series, so that their rows line up.
    Plots that are given the same `scale_of` share an axis.
    """
    data, drawn = [], list(scale_of)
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
            marks(None if is_difference else number, estimates, "x")
            | {
                "name": label_text(each.label),
                "y": [place + offset for place, *_ in held],
                "hovertext": [hover_text(each.label, row.label, axis, e) for _, row, e in held],
                "customdata": [each.links.get(row.level) for _, row, _ in held],
            }
        )
    labels = [label_text(row.label, 26) for row in rows]
    row_height = max(
        14
        + (5 if len(rows) > TALL_ROWS or scale_of else 9) * (2 if is_difference else len(series)),
        5 + 14 * max((t.count("<br>") + 1 for t in labels), default=1),
    )
    band = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "layer": "below"}
    shapes = [
        band | {"y0": place - 0.5, "y1": place + 0.5, "fillcolor": BAND, "line": {"width": 0}}
        for place, row in enumerate(rows)
        if row.is_heading
    ]
    values, words = value_axis(axis, drawn), []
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
        data.append(
            {"type": "scatter", "x": [None], "y": [None], "xaxis": "x2", "showlegend": False}
        )
    if axis.centre is not None:
        shapes.append(rule("x", axis.centre))
        above = {
            "x": axis.centre,
            "y": 1,
            "yref": "paper",
            "yanchor": "bottom",
            "yshift": 18 * is_tall,
        }
        words = [
            annotation(f"← {axis.words[0]}", xanchor="right", align="right", xshift=-3, **above),
            annotation(
                axis.words[1].replace("<br>", " →<br>"),
                xanchor="left",
                align="left",
                xshift=3,
                **above,
            ),
        ]
    levels = plain_axis("") | {
        "range": [len(rows) - 0.5, -0.5],
        "showgrid": len(series) > 1,
        "gridcolor": BAND,
        "tickvals": list(range(len(rows))),
        "ticklabelstandoff": 6,
        "ticktext": [
            f"<b>{label}</b>" if row.is_heading else label
            for row, label in zip(rows, labels, strict=True)
        ],
    }
    return figure_of(
        data,
        height=84 + 18 * is_tall + row_height * len(rows),
        top=38 + 18 * is_tall,
        **scales,
        yaxis=levels,
        shapes=shapes,
        annotations=words,
    )
