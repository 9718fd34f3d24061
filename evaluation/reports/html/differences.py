"""Two runs' paired differences as a table, with their verdict."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from markupsafe import Markup

from evaluation.reports.comparison import Comparison
from evaluation.reports.html.components import estimate_cell
from evaluation.reports.html.markup import NOTHING, Content, join, note, notice, section, table, tag
from evaluation.reports.lookup import Estimate
from evaluation.reports.wording import figure, movement, slice_label, table_by_group, worsening
from evaluation.statistics.estimates import headline
from evaluation.suites.registry import METRICS, SUITES


def as_estimate(row: Any) -> Estimate:
    return Estimate(row.value, row.low, row.high, scenarios=row.scenarios)


def _row(row: Any, with_reading: bool) -> list[Content]:
    reading = tag("small", movement(row)) if with_reading else None
    return [
        METRICS[row.metric].label,
        figure(row.metric, row.first),
        figure(row.metric, row.second),
        [estimate_cell(row.metric, as_estimate(row), signed=True), reading],
    ]


def differences_table(
    differences: pd.DataFrame, first: str, second: str, *, with_readings: bool = True
) -> Markup:
    rows = headline(differences).reset_index().itertuples(index=False)
    return table(
        ("At the headline", first, second, "Change"), (_row(r, with_readings) for r in rows)
    )


def regressions(comparison: Comparison, columns: Sequence[str]) -> Markup:
    """Where the release gate finds the second run clearly worse."""
    failures: Any = comparison.gate.failures
    rows = [
        (
            slice_label(row, comparison.labels),
            figure(row.metric, row.first),
            figure(row.metric, row.second),
            worsening(row, comparison.labels),
        )
        for row in failures.itertuples(index=False)
    ]
    if not rows:
        return NOTHING
    return join(
        tag("p", "The second is clearly worse here, after allowing for the number of tests:"),
        table(("Where", *columns, "What the second does"), rows),
    )


def _groups(comparison: Comparison) -> Markup:
    suite = SUITES[comparison.suite]
    rows = table_by_group(comparison.dataset, suite, comparison.differences, comparison.labels)
    return table(("The change by group", *rows[0][1:]), rows[1:]) if rows else NOTHING


def verdict(comparison: Comparison, remarks: str) -> Markup:
    first, second = comparison.names
    title, roles = f"{second} against {first}", ("First", "Second")
    if comparison.is_remedy:
        title, roles = "Does the fix work?", ("Before", "After")
    columns = [f"{role}: {name}" for role, name in zip(roles, comparison.names, strict=True)]
    change = f"From {first} to {second}: "
    return section(
        title,
        notice(change, tag("b", comparison.conclusion)),
        differences_table(comparison.differences, *columns),
        _groups(comparison),
        regressions(comparison, columns),
        note(
            f"Paired by {SUITES[comparison.suite].cluster}, with 95% intervals. ",
            " ".join([remarks, *comparison.gate.reasons]),
        ),
    )
