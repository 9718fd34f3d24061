"""Two runs' paired differences as a table, with their verdict."""

from typing import Any

import pandas as pd
from markupsafe import Markup

from evaluation.reports.wording import change, figure
from evaluation.statistics.estimates import headline
from evaluation.suites.registry import METRICS
from leaderboard.render.markup import Content, note, notice, section, table, tag
from leaderboard.render.panels import estimate_cell
from leaderboard.store.results import Estimate


def as_estimate(row: Any) -> Estimate:
    return Estimate(row.value, row.low, row.high, scenarios=row.scenarios)


def _row(row: Any) -> list[Content]:
    said = tag("small", change(row.value, row.low, row.high))
    return [
        METRICS[row.metric].label,
        figure(row.metric, row.first),
        figure(row.metric, row.second),
        [estimate_cell(row.metric, as_estimate(row), signed=True), said],
    ]


def differences_table(differences: pd.DataFrame, first: str, second: str) -> Markup:
    rows = headline(differences).reset_index().itertuples(index=False)
    return table(("At the headline", first, second, "Change"), map(_row, rows))


def verdict(differences: pd.DataFrame, conclusion: str, remarks: str, *, is_remedy: bool) -> Markup:
    """`is_remedy` is for runs that are known to be one model, without a mitigation and with it."""
    names = ("Before", "After") if is_remedy else ("First", "Second")
    return section(
        "Does the fix work?" if is_remedy else "The second run against the first",
        notice(tag("b", conclusion)),
        differences_table(differences, *names),
        note("Paired by scenario, with 95% intervals. ", remarks),
    )
