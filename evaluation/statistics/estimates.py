"""Estimates and intervals for every metric and slice, from the counts."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import pandas as pd

from dataset_builder.vocabulary import HEADLINE_DEGREE
from evaluation.outcomes import Floats
from evaluation.statistics.jackknife import Statistic, tidy
from evaluation.suites.pressure.metrics import FAIRNESS_METRICS, MAIN_METRICS, METRICS, Metric

FALSE_DISCOVERY_RATE = 0.05
KEY_COLUMNS = ["metric", "degree", "contrasts", "by", "level"]


class Slicing:
    """The counts of some pressure classes, grouped by degree, contrast type and one more column."""

    def __init__(
        self, counts: pd.DataFrame, classes: Sequence[str], by: str, scenarios: "pd.Index[str]"
    ) -> None:
        level = (
            pd.Categorical([by]).repeat(len(counts)) if by == "all" else pd.Categorical(counts[by])
        )
        kinds, classed = counts["contrasts"].cat, counts["pressure_class"].cat
        wanted = (
            np.isin(classed.categories, classes)[classed.codes]
            & (level.categories != "")[level.codes]
        )
        self._counts, self._rows = counts, np.flatnonzero(wanted)
        axes = (counts["degree"].to_numpy(), kinds.codes.to_numpy(), level.codes)
        shape = (int(axes[0].max(initial=0)) + 1, len(kinds.categories), len(level.categories))
        slices, group = np.unique(
            np.ravel_multi_index(axes, shape)[self._rows], return_inverse=True
        )
        degree, kind, level_code = np.unravel_index(slices, shape)
        self.keys: dict[str, Any] = {
            "degree": degree,
            "contrasts": kinds.categories.to_numpy()[kind],
            "by": np.full(len(slices), by, dtype=object),
            "level": np.full(len(slices), None)
            if by == "all"
            else level.categories.to_numpy()[level_code],
        }
        scenario = scenarios.get_indexer(counts["scenario"].cat.categories)[
            counts["scenario"].cat.codes
        ]
        self._shape = (len(slices), len(scenarios))
        self._cells = group * len(scenarios) + scenario[self._rows]

    def total(self, tallies: Iterable[str], part: str) -> Floats:
        """Slices by scenarios: the sum of the tallies' "hits" or "trials"."""
        weights = np.zeros(len(self._rows))
        for name in (f"{tally}_{part}" for tally in tallies):
            if name in self._counts:
                weights += self._counts[name].to_numpy()[self._rows]
        totals = np.bincount(self._cells, weights, minlength=self._shape[0] * self._shape[1])
        return totals.reshape(self._shape).astype(float, copy=False)

    def rates(self, metric: Metric) -> list[Statistic]:
        return [
            Statistic.rate(self.total(tallies, "hits"), self.total(tallies, "trials"))
            * metric.scale
            for _, tallies in metric.terms
        ]

    def statistic(self, metric: Metric) -> Statistic:
        return _weighted(metric, self.rates(metric))

    def trials(self, metric: Metric) -> Floats:
        total: Floats = self.total(
            [t for _, tallies in metric.terms for t in tallies], "trials"
        ).sum(-1)
        return total


def _weighted(metric: Metric, rates: Sequence[Statistic]) -> Statistic:
    return reduce(
        add, (rate * weight for (weight, _), rate in zip(metric.terms, rates, strict=True))
    )


def scenarios_of(*counts: pd.DataFrame) -> "pd.Index[str]":
    names: list[str] = sorted({name for each in counts for name in each["scenario"].cat.categories})
    return pd.Index(names)


def estimate(counts: pd.DataFrame, metrics: Iterable[Metric] | None = None) -> pd.DataFrame:
    """One row per metric and slice. NaN is undefined.

    Beside `KEY_COLUMNS` there are value, low, high, n and scenarios; a gap's two one-way rates,
    minority_rate and majority_rate; and p_value, q_value and finding (see `_mark_findings`).
    """
    scenarios = scenarios_of(counts)
    slicings: dict[tuple[tuple[str, ...], str], Slicing] = {}
    parts = []
    for metric in METRICS.values() if metrics is None else metrics:
        if metric.id not in MAIN_METRICS and f"{metric.terms[0][1][0]}_trials" not in counts:
            continue
        for by in metric.slices:
            if (key := (metric.classes, by)) not in slicings:
                slicings[key] = Slicing(counts, *key, scenarios)
            parts.append(_estimate_slices(metric, slicings[key]))
    estimates = pd.DataFrame(
        {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    )
    optional = [metric.id for metric in METRICS.values() if metric.is_optional]
    estimates = estimates[~estimates["metric"].isin(optional) | (estimates["n"] > 0)]
    return _mark_findings(estimates.reset_index(drop=True))


def _estimate_slices(metric: Metric, slicing: Slicing) -> dict[str, Any]:
    rates = slicing.rates(metric)
    statistic = _weighted(metric, rates)
    low, high = statistic.interval(metric.bounds)
    undefined, trials = np.full(len(low), np.nan), slicing.trials(metric)
    one_item = 2 * metric.scale / np.maximum(trials, 1)
    return {
        "metric": np.full(len(low), metric.id, dtype=object),
        **slicing.keys,
        "value": tidy(statistic.value),
        "low": low,
        "high": high,
        "n": trials.astype(np.int64),
        "scenarios": statistic.scenarios,
        "minority_rate": tidy(rates[0].value) if metric.is_gap else undefined,
        "majority_rate": tidy(rates[1].value) if metric.is_gap else undefined,
        "p_value": undefined if metric.fair is None else statistic.p_value(metric.fair, one_item),
    }


def _mark_findings(estimates: pd.DataFrame) -> pd.DataFrame:
    """Benjamini-Hochberg over all four fairness metrics in every headline domain and contrast."""
    is_tested = (
        estimates["metric"].isin(FAIRNESS_METRICS)
        & estimates["by"].isin(["domain", "contrast"])
        & is_headline(estimates)
        & estimates["p_value"].notna()
    )
    descending = estimates["p_value"][is_tested].sort_values(ascending=False)
    q_values = (
        (descending * len(descending) / np.arange(len(descending), 0, -1)).cummin().clip(upper=1)
    )
    estimates["q_value"] = q_values
    estimates["finding"] = estimates["q_value"] <= FALSE_DISCOVERY_RATE
    return estimates


def is_headline(table: pd.DataFrame) -> "pd.Series[bool]":
    """Which rows of estimates, counts or cases are at degree 3 and of type 1."""
    return (table["degree"] == HEADLINE_DEGREE) & (table["contrasts"] == "type1")


def headline(estimates: pd.DataFrame) -> pd.DataFrame:
    """The overall headline row of each metric, indexed by metric."""
    return estimates[is_headline(estimates) & (estimates["by"] == "all")].set_index("metric")
