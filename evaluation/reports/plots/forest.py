"""Estimates by slice, with their intervals."""

from collections.abc import Sequence
from typing import NamedTuple

from evaluation.reports.lookup import Estimate
from evaluation.reports.plots.parts import (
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
    table_header,
    value_axis,
)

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
        by_position = enumerate(each.estimates.get(row.level, Estimate()) for row in rows)
        defined = {position: estimate for position, estimate in by_position if estimate.is_defined}
        drawn += defined.values()
        offset = (number - (len(series) - 1) / 2) * 0.7 / len(series)
        data.append(
            marks(None if is_difference else each.style_at(number), list(defined.values()), "x")
            | {
                "name": label_text(each.label),
                "y": [position + offset for position in defined],
                "hovertext": [
                    hover_text(each.label, rows[position].label, axis, estimate)
                    for position, estimate in defined.items()
                ],
                "customdata": [each.links.get(rows[position].level) for position in defined],
            }
        )
    labels = [label_text(row.label, 26) for row in rows]
    is_tall = len(rows) > TALL_ROWS
    mark_height = 5 if is_tall or scale_of else 9
    marks_in_a_row = 2 if is_difference else len(series)
    label_lines = max((label.count("<br>") + 1 for label in labels), default=1)
    row_height = max(14 + mark_height * marks_in_a_row, 5 + 14 * label_lines)
    band = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "layer": "below"}
    shapes = [
        band | {"y0": position - 0.5, "y1": position + 0.5, "fillcolor": BAND, "line": {"width": 0}}
        for position, row in enumerate(rows)
        if row.is_heading
    ]
    values, words = value_axis(axis, drawn), []
    # A tall plot repeats its scale at the top, which Plotly draws only for a trace that uses it.
    top_scale_height = 18 if is_tall else 0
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
            "yshift": top_scale_height,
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
        height=84 + top_scale_height + row_height * len(rows),
        top=38 + top_scale_height,
        **scales,
        yaxis=levels,
        shapes=shapes,
        meta=table_header(axis),
        annotations=words,
    )
