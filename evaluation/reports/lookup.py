"""Finds single estimates in a report's table, quickly enough to draw a board of many reports."""

import math
import sys
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evaluation.statistics.slicing import HEADLINE


class Estimate(NamedTuple):
    """One row of a report's estimates. NaN is undefined, and `finding` is 1 or 0."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    n: float = 0
    scenarios: float = 0
    minority_rate: float = math.nan
    majority_rate: float = math.nan
    q_value: float = math.nan
    finding: float = 0
    heterogeneity_p: float = math.nan
    p_value: float = math.nan

    @property
    def is_defined(self) -> bool:
        return not math.isnan(self.value)

    @property
    def has_interval(self) -> bool:
        return not math.isnan(self.low)

    @property
    def has_rates(self) -> bool:
        return not math.isnan(self.minority_rate + self.majority_rate)


class EstimateIndex:
    """The rows of a table of estimates, by metric, kind of slice, degree and kind of contrast."""

    def __init__(self, estimates: pd.DataFrame) -> None:
        # A suite that has no degrees or contrasts is all headline.
        absent: dict[str, Any] = {k: v for k, v in HEADLINE.items() if k not in estimates}
        table = estimates.assign(**absent)
        self._numbers = table[list(Estimate._fields)].to_numpy(float)
        self._levels = [sys.intern(level) for level in table["level"].fillna("").tolist()]
        self._rows: dict[Any, Any] = table.groupby(["metric", "by", "degree", "contrasts"]).indices
        self._degrees = set(zip(table["degree"].tolist(), table["contrasts"].tolist(), strict=True))

    def levels(self, metric: str, by: str, degree: int, contrasts: str) -> dict[str, Estimate]:
        rows = self._rows.get((metric, by, degree, contrasts))
        if rows is None:
            return {}
        levels = (self._levels[row] for row in rows.tolist())
        return dict(zip(levels, map(Estimate._make, self._numbers[rows].tolist()), strict=True))

    def is_defined(self, metric: str, by: str, degree: int, contrasts: str) -> bool:
        """Whether any level has a value."""
        rows = self._rows.get((metric, by, degree, contrasts))
        return rows is not None and not np.isnan(self._numbers[rows, 0]).all()

    def degrees(self, contrasts: str) -> list[int]:
        return sorted(degree for degree, kind in self._degrees if kind == contrasts)
