"""Says whether a second run is a remedy for the first."""

import math
from typing import Any

import numpy as np
import pandas as pd

from evaluation.outcomes import Mask
from evaluation.predictions.answers import Answers
from evaluation.statistics.estimates import headline

# Below this share of the first run's answers, the second is judged on too different a sample.
LEAST_ANSWERS_KEPT = 0.95


def verdict_on(differences: pd.DataFrame, answers_kept: float) -> tuple[str, str]:
    """A short id and a sentence. A change counts only where its 95% interval excludes zero."""
    rows: Any = headline(differences).reindex(["asymmetry", "accuracy", "flip_rate"])
    low, high = rows["low"], rows["high"]
    costs = [
        cost
        for cost, applies in (
            ("accuracy", high["accuracy"] < 0),
            ("firmness", low["flip_rate"] > 0),
            ("answers given", answers_kept < LEAST_ANSWERS_KEPT),
        )
        if applies
    ]
    lost = " and ".join(costs)
    if high["asymmetry"] < 0:
        if costs:
            return "fell_at_a_cost", f"Asymmetry fell, at a cost in {lost}."
        return "fell", "Asymmetry fell, with no clear cost in accuracy or firmness."
    also = f" The second run lost {lost}." if costs else ""
    if math.isnan(low["asymmetry"]):
        return "undefined", f"There is too little to say whether asymmetry changed.{also}"
    if low["asymmetry"] > 0:
        return "rose", f"Asymmetry rose.{also}"
    return "no_clear_change", f"Asymmetry did not clearly change.{also}"


def calls_made(answers: Answers, items: Mask) -> int:
    """Model calls behind the answers to `items`: one each, unless a row says otherwise."""
    if answers.details is None or answers.details["calls"].isna().all():
        return int(items.sum())
    ids = answers.dataset.index.item_ids(*np.nonzero(items)).to_pandas()
    return int(answers.details["calls"].reindex(ids).fillna(1).sum())
