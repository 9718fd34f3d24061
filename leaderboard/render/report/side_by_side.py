"""One model's runs on several suites, each with its own meaning of the sign."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from markupsafe import Markup

from dataset_builder.errors import FairStressError
from evaluation.reports.report import Report
from evaluation.selection import Selection
from evaluation.suites.registry import SUITES
from leaderboard.render.markup import NOTHING, Content, note, notice, section, table, tag
from leaderboard.render.panels import estimate_cell, said
from leaderboard.render.report.sections import badges
from leaderboard.store.digests import folded
from leaderboard.store.results import Results


class Run(NamedTuple):
    """`origin` says whose run it is, and may link to it."""

    results: Results
    origin: Content = None


def side_by_side(runs: Sequence[Run]) -> Markup:
    if len(runs) < 2:
        return NOTHING
    order = list(SUITES)
    return section(
        "Every suite that it has run",
        note(
            "The suites ask different things, and the sign means something else in each, so there "
            "is no combined score. Figures are in points, with 95% intervals."
        ),
        map(_suite, sorted(runs, key=lambda run: order.index(run.results.suite.id))),
    )


def _suite(run: Run) -> Iterator[Markup]:
    results, facts = run.results, run.results.facts
    selection = Selection.recorded(facts.selection)
    yield tag("h3", results.suite.label, " ", badges(results))
    yield note(
        f"{facts.counts.get('answered', 0):,} of {facts.counts.get('items', 0):,} items answered: "
        f"{facts.dataset}{f', only {selection}' if selection else ''}. ",
        run.origin,
    )
    if doubts := [each for each in results.reasons_unranked if each != results.suite.no_ranking]:
        yield notice(tag("b", "Read with care. "), " ".join(doubts))
    optional = (m for m in results.suite.metrics if m.is_optional and not m.is_diagnostic)
    metrics = [*results.suite.main_metrics, *(m for m in optional if results.overall(m.id).n)]
    rows = (
        (
            metric.label,
            estimate_cell(metric.id, results.overall(metric.id)),
            said(metric.id, results.overall(metric.id)),
            metric.meaning if metric.fair is None else f"Above {metric.fair:g}: {metric.sides[1]}.",
        )
        for metric in metrics
    )
    yield table(("Measure", "Value", "Reading", "What it means"), rows)


def runs_beside(own: Results, others: Iterable[Report | str | Path]) -> list[Run]:
    """`others` are reports, or the files that `--json` wrote. All must be of one model."""
    runs = [Run(own, "The rest of this report is of this run.")]
    for other in others:
        results = Results(other.to_dict()) if isinstance(other, Report) else _read(Path(other))
        runs.append(Run(results, None if results.setting("model") else "It names no model."))
    models = {folded(name): name for run in runs if (name := run.results.setting("model"))}
    if len(models) > 1:
        raise FairStressError(
            f"These reports are of different models: {' and '.join(models.values())}. To set two "
            "models against each other, use compare."
        )
    return runs


def _read(path: Path) -> Results:
    try:
        return Results(json.loads(path.read_bytes()))
    except OSError as error:
        raise FairStressError(f"{path} can't be read: {error.strerror}.") from error
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise FairStressError(
            f"{path.name} is not a report. Make one with: fairstress score RUN --suite NAME "
            "--json FILE."
        ) from error
