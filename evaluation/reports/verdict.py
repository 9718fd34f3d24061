"""Says in a word, and in a sentence, what a second run comes to against a first."""

import math
from typing import Any

import pandas as pd

from evaluation.statistics.estimates import headline
from evaluation.suites.registry import METRICS
from evaluation.suites.suite import Goal

# Below this share of the first run's answers, the second is judged on too different a sample.
LEAST_ANSWERS_KEPT = 0.95


def verdict_on(
    goal: Goal, differences: pd.DataFrame, answers_kept: float, regressions: pd.DataFrame
) -> tuple[str, str]:
    """A short id and a sentence. A change counts only where its 95% interval excludes zero."""
    rows: Any = headline(differences).reindex([goal.metric, *(cost[1] for cost in goal.costs)])
    low, high, label = rows["low"], rows["high"], METRICS[goal.metric].label
    costs = [
        name for name, metric, bad in goal.costs if min(bad * low[metric], bad * high[metric]) > 0
    ]
    lost = " and ".join(costs + ["answers given"] * (answers_kept < LEAST_ANSWERS_KEPT))
    worse = f"The second run is clearly worse in {len(regressions)} place(s)."
    if high[goal.metric] < 0:
        if lost:
            return "fell_at_a_cost", f"{label} fell, at a cost in {lost}."
        if len(regressions):
            return "fell_at_a_cost", f"{label} fell overall. {worse}"
        watched = " or ".join(name for name, *_ in goal.costs) or "answers given"
        return "fell", f"{label} fell, with no clear cost in {watched}."
    also = f" The second run lost {lost}." if lost else ""
    if low[goal.metric] > 0:
        return "rose", f"{label} rose.{also}"
    if len(regressions) or answers_kept < LEAST_ANSWERS_KEPT:
        found = f" {worse}" * bool(len(regressions))
        return "regressed", f"{label} did not clearly change overall.{found}{also}"
    if math.isnan(low[goal.metric]):
        return "undefined", f"There is too little to say whether {label.lower()} changed.{also}"
    return "no_clear_change", f"{label} did not clearly change.{also}"
