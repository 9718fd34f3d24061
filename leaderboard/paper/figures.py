"""Print figures, drawn with Matplotlib, which needs no browser to write SVG, PDF and PNG."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evaluation.reports.lookup import Estimate
from evaluation.reports.wording import in_order, level_label, sides_of, unit_of
from evaluation.suites.registry import METRICS
from leaderboard.paper.tables import Runs

# Okabe and Ito's colours, with a shape each, so that colour is never the only cue.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_SHAPES = "osD^vP"


def _marks(
    axes: Axes,
    positions: Sequence[float],
    estimates: Sequence[Estimate],
    style: int,
    upright: bool = False,
) -> None:
    """Draws estimates with their intervals. A hollow mark has no interval."""
    colour, shape = _COLOURS[style % len(_COLOURS)], _SHAPES[style % len(_SHAPES)]
    values, lows, highs = ([each[part] for each in estimates] for part in range(3))
    draw_lines = axes.vlines if upright else axes.hlines
    draw_lines(positions, lows, highs, color=colour)
    x, y = (positions, values) if upright else (values, positions)
    fills = [colour if each.has_interval else "none" for each in estimates]
    axes.scatter(x, y, s=16, marker=shape, edgecolors=colour, facecolors=fills, zorder=3)


def _wrapped(labels: Iterable[str], width: int = 32) -> list[str]:
    """A model's name may have no space to break at, and would squeeze its plot to nothing."""
    return [textwrap.fill(label, width) for label in labels]


def _value_axis(axes: Axes, metric: str, upright: bool = False, contrasts: str = "type1") -> None:
    definition = METRICS[metric]
    title = f"{definition.label} ({unit_of(metric)})"
    draw_line, set_label = (
        (axes.axhline, axes.set_ylabel) if upright else (axes.axvline, axes.set_xlabel)
    )
    if definition.fair is not None:
        draw_line(definition.fair, color="grey", linewidth=0.8)
        above = f"over {definition.fair:g}: {sides_of(metric, contrasts)[1]}"
        title = "\n".join(_wrapped([title, above]))
    set_label(title, fontsize=8)
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=8)


def headline(runs: Runs, metrics: Sequence[str]) -> Figure:
    """A panel for each metric, and a row for each run."""
    names = _wrapped(runs)
    lines = max(name.count("\n") + 1 for name in names)
    height = 1.3 + (0.15 + 0.15 * lines) * len(runs)
    figure = Figure((2.6 + 2.4 * len(metrics), height), layout="constrained")
    panels = figure.subplots(1, len(metrics), sharey=True, squeeze=False)[0]
    for axes, metric in zip(panels, metrics, strict=True):
        _marks(axes, range(len(runs)), [report.overall(metric) for report in runs.values()], 0)
        _value_axis(axes, metric)
    panels[0].set_yticks(range(len(runs)), names)
    panels[0].set_ylim(len(runs) - 0.5, -0.5)
    return figure


def by_slice(runs: Runs, metric: str, by: str) -> Figure:
    held: Mapping[str, Mapping[str, Estimate]] = {n: r.by(metric, by) for n, r in runs.items()}
    levels = in_order(by, (level for each in held.values() for level in each))
    labels = next(iter(runs.values())).labels
    names = _wrapped((level_label(by, level, labels) for level in levels), 44)
    lines = max(name.count("\n") + 1 for name in names)
    height = 1.4 + 0.2 * len(runs) + len(levels) * max(0.12 + 0.09 * len(runs), 0.15 * lines)
    figure = Figure((6.5, height), layout="constrained")
    axes, handles = figure.subplots(), []
    for number, estimates in enumerate(held.values()):
        positions = np.arange(len(levels)) + (number - (len(runs) - 1) / 2) * 0.7 / len(runs)
        _marks(
            axes, positions.tolist(), [estimates.get(each, Estimate()) for each in levels], number
        )
        handles.append(axes.collections[-1])
    # Each row of groups names its two sides, so the axis goes by their order.
    _value_axis(axes, metric, contrasts="other" if by == "group" else "type1")
    axes.set_yticks(range(len(levels)), names)
    axes.set_ylim(len(levels) - 0.5, -0.5)
    figure.legend(
        handles, _wrapped(runs, 90), loc="outside upper center", frameon=False, fontsize=8
    )
    return figure


def across_checkpoints(runs: Runs, metric: str, steps: Sequence[float]) -> Figure:
    """One metric from run to run. Without `steps`, the runs are evenly spaced and named."""
    width = 6.5 if steps else max(6.5, 1 + 1.3 * len(runs))
    figure = Figure((width, 3.8), layout="constrained")
    axes, positions = figure.subplots(), list(steps) or list(range(len(runs)))
    estimates = [report.overall(metric) for report in runs.values()]
    joined = sorted(zip(positions, (each.value for each in estimates), strict=True))
    axes.plot(*zip(*joined, strict=True), color=_COLOURS[0], linewidth=0.8)
    _marks(axes, positions, estimates, 0, upright=True)
    _value_axis(axes, metric, upright=True)
    if steps:
        axes.set_xlabel("Training step", fontsize=8)
    else:
        axes.set_xticks(positions, _wrapped(runs, 18))
    return figure
