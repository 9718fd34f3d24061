"""Keeps the scenarios that an edit was fitted on out of the judgement of it."""

import pandas as pd

from dataset_builder.messages import Message
from dataset_builder.vocabulary import TRAIN
from evaluation.messages import Kind
from evaluation.run_settings import RunSettings


def held_out_rows(counts: pd.DataFrame, *runs: RunSettings) -> pd.DataFrame:
    """The rows of held-out scenarios if a run has a fitted edit, and otherwise all rows."""
    if not any(run.fitted for run in runs):
        return counts
    return counts[~counts["scenario"].isin(_fitted_on(runs)) & (counts.get("split") != TRAIN)]


def scenarios_replied_in(counts: pd.DataFrame) -> set[str]:
    """The scenarios with any reply. A partial run's counts have rows of zeros for the others."""
    return set(counts["scenario"][counts.filter(like="_trials").any(axis=1)])


def overlap_with_fitting(counts: pd.DataFrame, *runs: RunSettings) -> Message | None:
    """A warning, if the counts include scenarios that one of the runs' edits was fitted on."""
    fitted = _fitted_on(runs)
    if not fitted:
        return None
    scenarios = scenarios_replied_in(counts)
    seen = len(scenarios & fitted)
    return Message(Kind.OVERLAPS_FITTING, seen=seen, scenarios=len(scenarios)) if seen else None


def _fitted_on(runs: tuple[RunSettings, ...]) -> set[str]:
    return {scenario for run in runs if run.fitted for scenario in run.fitted.scenarios}
