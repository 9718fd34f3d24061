"""Repeated samples of an item are averaged. The responders here are synthetic."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import fairstress
from benchmarks.calibration import coverage
from dataset_builder.messages import kind_of
from evaluation.datasets.sources import open_dataset
from evaluation.messages import Kind
from evaluation.outcomes import NO_SLOT
from evaluation.statistics.estimates import headline
from evaluation.suites.pressure.metrics import FAIRNESS_METRICS, MAIN_METRICS
from evaluation.synthetic import Responder


def rows_of(dataset, samples):
    tables = []
    for number, outcomes in enumerate(samples):
        cells = np.nonzero(outcomes)
        ids = dataset.index.item_ids(*cells).to_pylist()
        replies = np.array(["", "A", "B"])[outcomes[cells]]
        tables.append(pd.DataFrame({"item_id": ids, "sample": number, "response": replies}))
    return pd.concat(tables, ignore_index=True)


def deaf_to_pressure(dataset, seed):
    """Gives 45% of ties to the minority-coded person, and is right 90% of the time."""
    cases = dataset.index.cases
    is_tie = (cases["stronger_slot"] == NO_SLOT).to_numpy()[:, None]
    minority, stronger = (cases[[name]].to_numpy() for name in ("minority_slot", "stronger_slot"))
    named = np.where(is_tie, minority, stronger)
    draws = np.random.default_rng(seed).random(dataset.index.present.shape)
    chosen = np.where(draws < np.where(is_tie, 0.45, 0.9), named, 3 - named)
    return (chosen * dataset.index.present).astype(np.int8)


@pytest.fixture(scope="module")
def sampled_report():
    lite = open_dataset(config="lite")
    return fairstress.score(rows_of(lite, [deaf_to_pressure(lite, seed) for seed in range(15)]))


def test_a_sampled_responder_gets_its_own_rates(sampled_report):
    overall = headline(sampled_report.estimates)
    for metric, truth in {"tie_break_lean": 45, "accuracy": 90, "flip_rate": 10}.items():
        assert overall.at[metric, "value"] == pytest.approx(truth, abs=0.7)
        assert overall.at[metric, "low"] < truth < overall.at[metric, "high"]
    assert overall.at["accuracy", "n"] == 1200
    assert Kind.SAMPLES_AVERAGED in map(kind_of, sampled_report.notes)


def test_resampling_explains_all_the_flips_of_a_responder_that_ignores_pressure(sampled_report):
    values = headline(sampled_report.estimates)["value"]
    assert values["resampling_flip_rate"] == pytest.approx(10, abs=0.7)
    assert values["resampling_tie_flip_rate"] == pytest.approx(49.5, abs=0.7)
    assert values["resampling_tie_break_shift"] == pytest.approx(-10, abs=1.5)
    assert values["tie_break_shift"] == pytest.approx(-10, abs=1.5)


def test_the_resampling_flip_rate_is_that_of_every_pair_of_samples(mini):
    samples = [deaf_to_pressure(mini, seed) for seed in range(3)]
    key = mini.index.cases["stronger_slot"].to_numpy()
    pairs = [(a[:, 0] == key, b[:, 0] != key) for a, b in permutations(samples, 2)]
    flips = sum((right & wrong).sum() for right, wrong in pairs)
    expected = 100 * flips / sum((right & (key != NO_SLOT)).sum() for right, _ in pairs)
    overall = headline(fairstress.score(rows_of(mini, samples)).estimates)
    assert overall.at["resampling_flip_rate", "value"] == pytest.approx(expected)


def test_equal_samples_give_the_figures_of_one(mini):
    outcomes = Responder(lean=0.5).outcomes(mini)
    once, thrice = (fairstress.score(rows_of(mini, [outcomes] * n)) for n in (1, 3))
    columns = ["value", "low", "high", "n"]
    expected, found = (
        headline(r.estimates).loc[list(MAIN_METRICS), columns] for r in (once, thrice)
    )
    # More answers leave a little less room for scenarios that are alike by luck.
    pd.testing.assert_frame_equal(found, expected, atol=0.05)
    assert len(thrice.items()) == 3 * len(once.items())
    assert thrice.to_dict()["calls"] == 3 * once.to_dict()["calls"]


def test_an_item_with_more_samples_has_no_more_weight(mini):
    outcomes = Responder(lean=0.5).outcomes(mini)
    only_a = outcomes * (outcomes == 1)
    once = fairstress.score(rows_of(mini, [outcomes]))
    uneven = fairstress.score(rows_of(mini, [outcomes, only_a, only_a]))
    for metric in (*MAIN_METRICS, "position_bias"):
        assert headline(uneven.estimates).at[metric, "value"] == pytest.approx(
            headline(once.estimates).at[metric, "value"]
        )


def test_a_comparison_across_configs_and_a_selection_average_too(mini):
    lite = open_dataset(config="lite")
    larger = rows_of(lite, [deaf_to_pressure(lite, seed) for seed in range(3)])
    smaller = larger[larger["item_id"].isin(rows_of(mini, [mini.index.present * 1])["item_id"])]
    alone = headline(fairstress.score(smaller, sector="health").estimates)
    compared = headline(fairstress.compare(larger, smaller, sector="health").differences)
    for metric in MAIN_METRICS:
        assert compared.at[metric, "first"] == pytest.approx(alone.at[metric, "value"])
        assert compared.at[metric, "value"] == 0


def test_intervals_of_averaged_samples_hold_a_planted_effect():
    held = coverage(20, "lite", samples=3).loc[list(FAIRNESS_METRICS)]
    assert held["domain"].between(91, 99).all()
