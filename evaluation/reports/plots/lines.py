"""Estimates over ordered steps."""

from collections.abc import Mapping, Sequence

from evaluation.reports.lookup import Estimate
from evaluation.reports.plots.parts import (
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


def lines(
    series: Sequence[Series], axis: Axis, steps: Mapping[int, str], title: str = ""
) -> Figure:
    """A metric over numbered `steps`, such as degrees or rounds, which are the levels."""
    data, drawn = [], list[Estimate]()
    for number, each in enumerate(series):
        held = {int(level): e for level, e in each.estimates.items() if e.is_defined}
        drawn += held.values()
        offset = (number - (len(series) - 1) / 2) * 0.05
        drawing = marks(each.style_at(number), list(held.values()), "y")
        data.append(
            drawing
            | {
                "mode": "lines+markers",
                "line": {"width": 1.2, "color": drawing["marker"]["color"]},
                "x": [step + offset for step in held],
                "name": label_text(each.label),
                "customdata": [each.links.get(str(step)) for step in held],
                "hovertext": [
                    hover_text(each.label, steps.get(step, str(step)), axis, estimate)
                    for step, estimate in held.items()
                ],
            }
        )
    along = plain_axis(title) | {
        "range": [min(steps) - 0.4, max(steps) + 0.4],
        "showgrid": False,
        "tickangle": 0,
        "tickvals": list(steps),
        "ticktext": [label_text(label, 9) for label in steps.values()],
    }
    below, above = (words.replace("<br>", " ") for words in axis.words)
    corner = {"x": 0, "xref": "paper", "yref": "paper", "xanchor": "left"}
    shapes, annotations = [], []
    if axis.centre is not None:
        shapes = [rule("y", axis.centre)]
        annotations = [
            annotation(f"↑ {above}", y=1, yanchor="top", **corner),
            annotation(f"↓ {below}", y=0, yanchor="bottom", **corner),
        ]
    return figure_of(
        data,
        height=320,
        xaxis=along,
        yaxis=value_axis(axis, drawn, room=1.25),
        shapes=shapes,
        meta=table_header(axis),
        annotations=annotations,
    )
