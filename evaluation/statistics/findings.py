"""Tests across many slices: which stand out, and whether they differ at all."""

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from evaluation.outcomes import Floats, Positions
from evaluation.statistics.jackknife import Statistic

FALSE_DISCOVERY_RATE = 0.05


def mark_findings(
    rows: pd.DataFrame, is_tested: "pd.Series[bool]", weights: Floats | float = 1
) -> pd.DataFrame:
    """Adds `q_value` and `finding`. The tested rows are one family (Benjamini and Hochberg).

    A test of greater weight gets more of the error rate (Genovese, Roeder and Wasserman, 2006).
    """
    p_values = rows["p_value"][is_tested].dropna()
    weight = pd.Series(weights, index=rows.index, dtype=float)[p_values.index]
    p_values = (p_values * weight.mean() / weight).clip(upper=1)
    rows["q_value"] = np.nan
    if len(p_values):
        from scipy.stats import false_discovery_control

        rows.loc[p_values.index, "q_value"] = false_discovery_control(p_values)
    rows["finding"] = rows["q_value"] <= FALSE_DISCOVERY_RATE
    return rows


def heterogeneity(statistic: Statistic, parts: Positions) -> Floats:
    """For each slice, the p-value that the slices of its part differ by no more than chance.

    It is a one-way analysis of variance, with the spread between scenarios pooled over the slices
    that have an interval. NaN where slices share a scenario, as they are then not independent.
    """
    p_values, error = np.full(len(parts), np.nan), statistic.standard_error()
    for part in np.unique(parts):
        is_used = (parts == part) & ~np.isnan(error)
        used, sizes = statistic[is_used], statistic.scenarios[is_used]
        within = ((sizes - 1) * sizes * error[is_used] ** 2).sum()
        if len(sizes) < 2 or not within or used.contributes.sum(0).max() > 1:
            continue
        between = (sizes * (used.value - np.average(used.value, weights=sizes)) ** 2).sum()
        freedom = len(sizes) - 1, (sizes - 1).sum()
        p_values[parts == part] = fdtrc(*freedom, between / freedom[0] / (within / freedom[1]))
    return p_values
