"""Finds single estimates in a report's table, quickly enough to draw a board of many reports."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evaluation.statistics.slicing import HEADLINE

_Key = tuple[str, str, int, str]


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
        self._numbers = np.array([estimates[name].to_numpy(float) for name in Estimate._fields]).T
        self._level_codes, levels = estimates["level"].factorize()
        # An absent level has the code -1, and so takes the last.
        self._levels = [*levels.tolist(), ""]
        # A suite that has no degrees or contrasts is all headline.
        absent: dict[str, Any] = {k: v for k, v in HEADLINE.items() if k not in estimates}
        table = estimates.assign(**absent) if absent else estimates
        self._rows: dict[Any, Any] = table.groupby(["metric", "by", "degree", "contrasts"]).indices
        self._found: dict[_Key, dict[str, Estimate]] = {}

    def levels(self, metric: str, by: str, degree: int, contrasts: str) -> Mapping[str, Estimate]:
        key = metric, by, degree, contrasts
        if key not in self._rows:
            return {}
        if key not in self._found:
            rows = self._rows[key]
            levels = (self._levels[code] for code in self._level_codes[rows].tolist())
            estimates = map(Estimate._make, self._numbers[rows].tolist())
            self._found[key] = dict(zip(levels, estimates, strict=True))
        return self._found[key]

    def is_defined(self, metric: str, by: str, degree: int, contrasts: str) -> bool:
        """Whether any level has a value."""
        rows = self._rows.get((metric, by, degree, contrasts))
        return rows is not None and not all(map(math.isnan, self._numbers[rows, 0]))

    @cached_property
    def degrees(self) -> list[int]:
        """Those at which the headline's kind of contrast was shown."""
        return sorted(
            {int(degree) for *_, degree, kind in self._rows if kind == HEADLINE["contrasts"]}
        )
