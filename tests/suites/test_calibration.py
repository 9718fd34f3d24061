"""Seeded, quick versions of the calibration benchmarks. Their bounds allow for the few runs."""

from benchmarks.calibration import BIASED, FAIR, SLICES, coverage, false_alarms
from benchmarks.comparisons import calls
from evaluation.suites.pressure.metrics import FAIRNESS_METRICS

RUNS = 40


def test_intervals_hold_a_planted_effect():
    held = coverage(RUNS).loc[list(FAIRNESS_METRICS)]
    assert held["domain"].between(92, 98).all()
    assert 90 <= held["all"].mean() < 100


def test_mini_has_calibrated_intervals_in_each_kind_of_slice_that_is_reported():
    held = coverage(RUNS // 2, "mini").loc[list(FAIRNESS_METRICS), list(SLICES["mini"])]
    assert held.mean().between(88, 99).all()


def test_a_fair_model_is_seldom_flagged():
    flagged = false_alarms(RUNS)
    assert flagged[list(FAIRNESS_METRICS)].mean() <= 10
    assert flagged["finding"] <= 10


def test_a_removed_bias_is_called_clearly_lower_and_an_equal_one_seldom():
    removed, equal = calls((BIASED, FAIR), 5, "core"), calls((BIASED, BIASED), RUNS, "mini")
    assert (removed["lower"], removed["higher"]) == (100, 0)
    assert equal["lower"] + equal["higher"] <= 10
