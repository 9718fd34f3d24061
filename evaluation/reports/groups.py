"""The gaps of each category and contrast as one table, for a user's own groups.

Ours are too many for a summary, and are in the JSON report.
"""

import math
from typing import Any

import pandas as pd

from dataset_builder.vocabulary import HEADLINE_DEGREE, Labels
from evaluation.datasets.dataset import DatasetIdentity
from evaluation.reports.wording import figure, in_order, interval, level_label
from evaluation.suites.suite import Suite

_KINDS = (("category", "type1"), ("contrast", "type1"), ("contrast", "other"))


def by_group(
    dataset: DatasetIdentity, suite: Suite, table: pd.DataFrame, labels: Labels
) -> list[list[str]]:
    """A header and rows, from a report's estimates or a comparison's differences; or nothing."""
    metrics = suite.fairness_metrics
    if dataset.edition != "custom" or "contrasts" not in table or not metrics:
        return []
    stated: Any = table[table["degree"] == HEADLINE_DEGREE]
    signed = True if "first" in table else None
    cells = {
        (row.by, row.contrasts, row.level, row.metric): figure(row.metric, row.value, signed=signed)
        + f" ({interval(row.metric, row.low, row.high, signed=signed)})"
        * (not math.isnan(row.value))
        for row in stated[stated["by"].isin([by for by, _ in _KINDS])].itertuples()
    }
    rows = [
        [
            level_label(by, level, labels) + " (not in the headline)" * (kind == "other"),
            *(cells.get((by, kind, level, metric.id), "undefined") for metric in metrics),
        ]
        for by, kind in _KINDS
        for level in in_order(by, (key[2] for key in cells if key[:2] == (by, kind)))
    ]
    return [["", *(metric.label for metric in metrics)], *rows] if rows else []
