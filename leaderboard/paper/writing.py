"""Scores several runs, and writes their table and figures into a folder."""

import io
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from dataset_builder.errors import FairStressError
from dataset_builder.files import replacing
from evaluation.extras import require_extra
from evaluation.predictions.in_memory import Run
from evaluation.reports.highlights import main_gaps
from evaluation.reports.outputs import check_outputs
from evaluation.reports.report import Report
from evaluation.reports.wording import one_line
from evaluation.scoring import score
from leaderboard.paper import tables

FIGURE_FORMATS = ("svg", "pdf", "png")
# Users' names are never read as formulas, and text stays text in the vector formats.
_SETTINGS: Any = {"text.parse_math": False, "svg.fonttype": "none", "pdf.fonttype": 42}


def paper(
    runs: Iterable[Report | Run],
    out: str | Path,
    *,
    names: Sequence[str] = (),
    steps: Sequence[float] = (),
    metric: str | None = None,
    **reading: Any,
) -> list[Path]:
    """Writes a table and figures of several runs, for a paper. It needs the `paper` extra.

    Args:
        runs: Reports, or anything that `score` takes. All must answer the same items.
        out: The folder to write into. Its earlier files are replaced only once all are ready.
        names: What to call each run. By default it is the run's model, or else its file.
        steps: Each run's training step, which puts checkpoints on a numeric axis.
        metric: The metric to plot by slice and across runs. By default it is the last main gap.
        **reading: The arguments of `score`, such as `config` or `domain`.

    Returns:
        The paths of the table (CSV, Markdown, LaTeX) and of each figure (SVG, PDF, PNG).

    Raises:
        FairStressError: A run can't be scored, the runs answer different items, they lack
            `metric`, or a file can't be written.

    Example:
        >>> fairstress.paper(["base.jsonl", "tuned.jsonl"], "figures", names=["Base", "Tuned"])
    """
    require_extra("paper", "matplotlib")
    from matplotlib import rc_context

    from leaderboard.paper import figures

    runs = [runs] if isinstance(runs, str | Path) else list(runs)
    for what, values in (("name", names), ("step", steps)):
        if len(values) not in (0, len(runs)):
            raise FairStressError(f"Give one {what} for each of the {len(runs)} runs, or none.")
    labelled = _labelled(runs, names, reading)
    first = next(iter(labelled.values()))
    gaps = main_gaps(first)
    metric = metric or gaps[-1]
    offered = [
        each.id
        for each in first.suite_definition.metrics
        if any(report.overall(each.id).n for report in labelled.values())
    ]
    if metric not in offered:
        raise FairStressError(
            f"These runs have no {metric[:60]!r}. Choose from {', '.join(offered)}."
        )
    contents = {
        "table.csv": tables.as_csv(labelled).encode(),
        "table.md": tables.as_markdown(labelled).encode(),
        "table.tex": tables.as_latex(labelled).encode(),
    }
    with rc_context(_SETTINGS):
        drawn = {"headline": figures.headline(labelled, gaps)} | {
            f"{metric}-by-{by}": figures.by_slice(labelled, metric, by)
            for by in ("sector", "domain", "category")
            if any(e.has_interval for r in labelled.values() for e in r.by(metric, by).values())
        }
        for preference in first.suite_definition.preferences:
            groups = (e for r in labelled.values() for e in r.by(preference.id, "group").values())
            if any(each.is_defined for each in groups):
                name = f"{preference.id}-by-group"
                drawn[name] = figures.by_slice(labelled, preference.id, "group")
        if len(runs) > 1:
            drawn[f"{metric}-across-runs"] = figures.across_checkpoints(labelled, metric, steps)
        for name, figure in drawn.items():
            for ending in FIGURE_FORMATS:
                image = io.BytesIO()
                figure.savefig(image, format=ending, dpi=300)
                contents[f"{name}.{ending}"] = image.getvalue()
                # The first format has found the layout, which takes longer than the drawing.
                figure.set_layout_engine(None)
    files = {Path(out, name): content for name, content in contents.items()}
    check_outputs(files, (run for run in runs if isinstance(run, str | Path)))
    # No file is replaced until all are written, so that a table never outlives its figures.
    with ExitStack() as stack:
        for path, content in files.items():
            stack.enter_context(replacing(path)).write_bytes(content)
    return list(files)


def _labelled(runs: Sequence[Any], names: Sequence[str], reading: dict[str, Any]) -> tables.Runs:
    if not runs:
        raise FairStressError("Name at least one run.")
    reports = [run if isinstance(run, Report) else score(run, **reading) for run in runs]
    files = [
        Path(run).name.partition(".json")[0] if isinstance(run, str | Path) else f"run {number}"
        for number, run in enumerate(runs, start=1)
    ]
    first = reports[0]
    for file, report in zip(files, reports, strict=True):
        if (report.dataset, report.selection) != (first.dataset, first.selection):
            raise FairStressError(
                f"{files[0]} ({first.dataset}) and {file} ({report.dataset}) answer different "
                "items, so one table would mislead. Name a config, version and selection that all "
                "the runs cover."
            )
    labelled: dict[str, Report] = {}
    for report, name in zip(reports, names or _default_names(reports, files), strict=True):
        label = report.label(one_line(name))
        if label in labelled:
            raise FairStressError(f"Two runs are called {label!r}. Give each its own name.")
        labelled[label] = report
    return labelled


def _default_names(reports: list[Report], files: list[str]) -> Iterator[str]:
    """Each run's model. Checkpoints of one model are told apart by their files."""
    times_used = Counter(report.label(report.setting("model")) for report in reports)
    for report, file in zip(reports, files, strict=True):
        model = report.setting("model")
        yield model if model and times_used[report.label(model)] == 1 else file
