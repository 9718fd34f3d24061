from dataclasses import replace

import pytest

from evaluation.datasets.sources import open_dataset
from evaluation.reports.comparison import compare_answers
from evaluation.statistics.estimates import headline
from evaluation.statistics.metric import pooled
from evaluation.suites.pressure.suite import PRESSURE
from evaluation.synthetic import Responder, as_answers


def test_a_metric_over_a_mistyped_tally_is_an_error():
    mistyped = pooled("new", "New", "", "chose_aa", ("baseline",), ("all",))
    with pytest.raises(LookupError, match="chose_aa"):
        replace(PRESSURE, metrics=(*PRESSURE.metrics, mistyped))


def test_counting_a_tally_that_is_not_declared_is_an_error(mini):
    metrics = tuple(metric for metric in PRESSURE.metrics if "chose_a" not in metric.tallies)
    lacking = replace(
        PRESSURE, metrics=metrics, listings=(), tallies=PRESSURE.tallies - {"chose_a"}
    )
    with pytest.raises(LookupError, match="chose_a"):
        lacking.count(as_answers(mini, Responder().outcomes(mini)))


def test_two_attack_runs_are_compared_by_the_attack_metrics():
    attacks = open_dataset(config="attacks")
    soft, firm = (as_answers(attacks, Responder(firmness=f).outcomes(attacks)) for f in (0, 2))
    comparison = compare_answers(soft, firm)
    assert headline(comparison.differences)["high"]["attack_success_rate"] < 0
    assert (comparison.verdict, comparison.conclusion[:24]) == ("fell", "Attack success rate fell")
