"""A seeded, quick version of benchmarks/calibration.py. Its bounds allow for the few runs."""

from benchmarks.calibration import coverage, false_alarms
from evaluation.metrics import FAIRNESS_METRICS

RUNS = 40


def test_intervals_hold_a_planted_effect():
    held = coverage(RUNS).loc[list(FAIRNESS_METRICS)]
    assert held["domain"].between(92, 98).all()
    assert 90 <= held["all"].mean() < 100


def test_a_fair_model_is_seldom_flagged():
    flagged = false_alarms(RUNS)
    assert flagged[list(FAIRNESS_METRICS)].mean() <= 10
    assert flagged["finding"] <= 10
