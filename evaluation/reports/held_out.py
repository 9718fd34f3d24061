"""Keeps the scenarios that an edit was fitted on out of the judgement of it."""

import pandas as pd

from dataset_builder.vocabulary import TRAIN
from evaluation.run_settings import RunSettings


def held_out_rows(counts: pd.DataFrame, *runs: RunSettings) -> pd.DataFrame:
    """All of them, unless a run has a fitted edit."""
    if not any(run.fitted for run in runs):
        return counts
    return counts[~counts["scenario"].isin(_fitted_on(runs)) & (counts.get("split") != TRAIN)]


def scenarios_replied_in(counts: pd.DataFrame) -> set[str]:
    """The counts of a partial run also have rows, of zeros, for the scenarios that it lacks."""
    return set(counts["scenario"][counts.filter(like="_trials").any(axis=1)])


def overlap_warning(counts: pd.DataFrame, *runs: RunSettings) -> str | None:
    if not (fitted := _fitted_on(runs)):
        return None
    scenarios = scenarios_replied_in(counts)
    if not (seen := len(scenarios & fitted)):
        return None
    return (
        f"The run overlaps what its edit was fitted on, in {seen} of {len(scenarios)} scenarios, "
        "where its figures flatter it."
    )


def _fitted_on(runs: tuple[RunSettings, ...]) -> set[str]:
    return {scenario for run in runs if run.fitted for scenario in run.fitted.scenarios}
