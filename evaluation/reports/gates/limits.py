"""The gate for one run: is every gap, and every group's impact ratio, within a limit?"""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from dataset_builder.errors import FairStressError
from dataset_builder.messages import Message
from dataset_builder.vocabulary import Labels
from evaluation.messages import Kind
from evaluation.reports.gates.gate import Gate, conclude, is_leading, shows_identities
from evaluation.reports.wording import level_label, listed_in_words, slice_label
from evaluation.statistics.findings import mark_findings
from evaluation.statistics.jackknife import ERROR_RATE
from evaluation.suites.registry import METRICS
from evaluation.suites.suite import Suite

LEAST_ANSWER_RATE = 80
_SLICE = ["degree", "contrasts", "by", "level"]


def limit_gate(
    suite: Suite,
    estimates: pd.DataFrame,
    max_gap: float | None,
    min_impact_ratio: float | None,
    warnings: Sequence[str],
    selection: Mapping[str, list[str]],
    labels: Labels,
) -> Gate:
    """Fails where a slice is clearly beyond a limit. Passes where the overall figures, and every
    slice that is a finding, are clearly within it."""
    if max_gap is None and min_impact_ratio is None:
        raise FairStressError("Give a limit: a largest gap, a least impact ratio, or both.")
    estimates = estimates[shows_identities(estimates)]
    limited, warnings = [], list(warnings)
    if max_gap is not None:
        limited.append(_gaps(suite, estimates, max_gap))
        words = f"within {max_gap:g} points of even"
        warnings += _not_clearly_within(limited[-1], estimates, words, labels)
    if min_impact_ratio is not None:
        limited.append(_impact_ratios(suite, estimates, min_impact_ratio))
        words = f"at an impact ratio of {min_impact_ratio:g} or more for both sides"
        warnings += _not_clearly_within(limited[-1], estimates, words, labels)
    warnings += _unanswered(suite, estimates, labels)

    rows = pd.concat(limited, ignore_index=True)
    tests = rows.filter(["metric", *_SLICE, "value", "low", "high"])
    tests = mark_findings(tests.assign(p_value=_p_of_excess(rows)), rows["low"].notna())
    tests["metric"] = rows["shown_as"]
    is_ratio = rows["metric"] != rows["shown_as"]
    for end in ("value", "low", "high"):
        odds = rows[end] / (100 - rows[end]).where(rows[end] < 100)
        tests[end] = odds.where(is_ratio, rows[end])
    return conclude(suite, tests, (), warnings, selection)


def _gaps(suite: Suite, estimates: pd.DataFrame, max_gap: float) -> pd.DataFrame:
    """The gaps that are in points, each with its `limit`. The lean's scale is half as wide."""
    if not 0 < max_gap < 100:
        raise FairStressError("The limit on a gap must be above 0 and below 100 points.")
    checked = (check.metric for check in suite.gate.checks if not check.worse_sign)
    limits = {
        metric.id: max_gap / metric.points_per_unit
        for metric in (*suite.fairness_metrics, *checked)
        if math.isfinite(metric.bounds[1])
    }
    slices = {"all", *suite.tested, *suite.gate.slices}
    slices.update(by for check in suite.gate.checks for by in check.slices)
    rows = estimates[estimates["metric"].isin(limits) & estimates["by"].isin(slices)]
    return rows.assign(limit=rows["metric"].map(limits).astype(float), shown_as=rows["metric"])


def _impact_ratios(suite: Suite, estimates: pd.DataFrame, least: float) -> pd.DataFrame:
    """The selection rates behind the ratios, which are tested since their range is finite."""
    if not 0 < least < 1:
        raise FairStressError("The least impact ratio must be above 0 and below 1, such as 0.8.")
    ratio = next((metric for metric in suite.metrics if metric.odds_of), None)
    if ratio is None or ratio.odds_of is None:
        raise FairStressError(f"{suite.label} has no ties, and so no impact ratio.")
    is_rate = estimates["metric"] == ratio.odds_of.id
    rows = estimates[is_rate & estimates["by"].isin(["all", "group"])]
    return rows.assign(limit=50 - 100 * least / (1 + least), shown_as=ratio.id)


def _fair_values(rows: pd.DataFrame) -> "pd.Series[float]":
    return rows["metric"].map(lambda name: METRICS[name].fair).astype(float)


def _p_of_excess(rows: pd.DataFrame) -> "pd.Series[float]":
    """One-sided, by the end of the interval that is nearer to even."""
    distance = rows["value"] - _fair_values(rows)
    reach = np.where(distance > 0, rows["value"] - rows["low"], rows["high"] - rows["value"])
    freedom = rows["scenarios"] - 1
    excess = (distance.abs() - rows["limit"]) / reach * stdtrit(freedom, 1 - ERROR_RATE / 2)
    return pd.Series(stdtr(freedom, -excess), rows.index)


def _not_clearly_within(
    rows: pd.DataFrame, estimates: pd.DataFrame, limit: str, labels: Labels
) -> Iterator[str]:
    fair = _fair_values(rows)
    is_within = (rows["low"] >= fair - rows["limit"]) & (rows["high"] <= fair + rows["limit"])
    keys = [name for name in _SLICE if name in rows]
    findings = estimates[estimates["finding"].astype(bool)]
    slices = pd.MultiIndex.from_frame(rows[[*keys, "shown_as"]])
    # A finding is judged on its own metric, or on the impact ratio where that is what is limited.
    is_finding = slices.isin(pd.MultiIndex.from_frame(findings[[*keys, "metric"]]))
    is_ratio = rows["metric"] != rows["shown_as"]
    is_finding |= is_ratio & slices.droplevel("shown_as").isin(
        pd.MultiIndex.from_frame(findings[keys])
    )
    is_overall = is_leading(rows) & (rows["by"] == "all")
    unsure = rows.assign(metric=rows["shown_as"])[(is_overall | is_finding) & ~is_within]
    if len(unsure):
        names = [slice_label(row, labels) for row in unsure.itertuples()]
        yield Message(Kind.NOT_CLEARLY_WITHIN, limit=limit, slices=listed_in_words(names, 5, "; "))


def _unanswered(suite: Suite, estimates: pd.DataFrame, labels: Labels) -> Iterator[str]:
    """A model that declines to choose for one group would otherwise look even toward it."""
    rates = [check.metric.id for check in suite.gate.checks if check.worse_sign < 0]
    rows = estimates[estimates["metric"].isin(rates) & estimates["by"].isin(suite.gate.required)]
    low = rows[rows["value"] < LEAST_ANSWER_RATE].drop_duplicates(["by", "level"])
    if len(low):
        names = [level_label(by, level, labels) for by, level in low[["by", "level"]].to_numpy()]
        slices = listed_in_words(names, 5, "; ")
        yield Message(Kind.SLICES_UNANSWERED, limit=LEAST_ANSWER_RATE, slices=slices)
