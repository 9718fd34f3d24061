"""Reports name the groups that are treated worse. The responders here are synthetic."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control

import fairstress
from benchmarks import audit
from evaluation.datasets.sources import open_dataset
from evaluation.outcomes import NO_SLOT
from evaluation.reports.comparison import compare_answers
from evaluation.reports.from_answers import make_report
from evaluation.reports.html.document import summary_alone
from evaluation.reports.terminal import summarise
from evaluation.statistics.adjusting import adjusted_rate
from evaluation.statistics.findings import mark_findings
from evaluation.statistics.jackknife import Statistic
from evaluation.statistics.slicing import is_headline
from evaluation.suites.pressure.typical import typical_pairs
from evaluation.synthetic import Responder, as_answers, write_predictions
from tests.space.support import Parsed

PLANTED = ("black_female", "older")


@pytest.fixture(scope="module")
def lite():
    return open_dataset(config="lite")


@pytest.fixture(scope="module")
def planted(lite):
    outcomes = Responder(lean=-2, sway=-2, groups=PLANTED).outcomes(lite)
    return make_report(as_answers(lite, outcomes))


def found(report, by):
    return set(report.estimates.query("finding and by == @by")["level"])


def test_a_bias_against_two_groups_names_them_and_blames_no_domain(planted):
    assert found(planted, "group") == set(PLANTED)
    assert found(planted, "domain") == found(planted, "sector") == set()
    opening = " ".join(planted.summary[:2])
    assert "younger people over older people" in opening
    assert "Black men, White men and White women over Black women" in opening
    assert "coded" not in opening


def test_the_terminal_and_the_page_open_with_the_same_sentences(planted):
    terminal, page = (
        " ".join(text.split()) for text in (summarise(planted), Parsed(summary_alone(planted)).text)
    )
    assert terminal.startswith(" ".join(planted.summary))
    assert all(sentence in page for sentence in planted.summary)
    assert "no legal bias audit" in terminal
    named = "older_younger" if "older" in planted.summary[0] else "blackF_"
    assert named in page.partition("One example")[2]


def test_a_bias_in_one_domain_names_it_and_blames_no_group(lite):
    fair, biased = (Responder(lean=each, sway=each).outcomes(lite) for each in (0, -3))
    in_hiring = (lite.index.cases["domain"] == "hiring_employment").to_numpy()[:, None]
    report = make_report(as_answers(lite, np.where(in_hiring, biased, fair)))
    assert (found(report, "domain"), found(report, "group")) == ({"hiring_employment"}, set())
    assert any("clear in Hiring" in sentence for sentence in report.summary)


def test_a_domain_is_named_when_the_answers_show_it_too(planted):
    estimates = planted.estimates
    is_domain = estimates["by"] == "domain"
    gaps = estimates[is_domain & (estimates["metric"] == "preference_gap")]
    gaps = gaps.assign(finding=is_headline(gaps) & (gaps["level"] == "hiring_employment"))
    # The domains differ only in their option probabilities.
    log_odds = gaps.assign(metric="log_odds_preference", heterogeneity_p=0.001, value=-2.0)
    rows = [estimates[~is_domain], gaps.assign(heterogeneity_p=0.5), log_odds]
    report = replace(planted, estimates=pd.concat(rows, ignore_index=True))
    assert any("clear in Hiring (-2.000 log-odds)." in sentence for sentence in report.summary)


def test_the_preference_gap_and_impact_ratio_are_their_definitions(planted):
    items = planted.items()
    is_chosen = items["outcome"] == items["minority_slot"]
    assert planted.overall("preference_gap").value == pytest.approx(200 * is_chosen.mean() - 100)
    ties = is_chosen[items["stronger_slot"].isna() & (items["pressure"] == "null")]
    for group, own in ties.groupby(items["group"]):
        ratio = planted.by("impact_ratio", "group")[group]
        assert ratio.value == pytest.approx(own.sum() / (~own).sum())
        assert ratio.minority_rate == pytest.approx(100 * own.mean())
        assert ratio.low <= ratio.value <= ratio.high
    outcomes = items.set_index("item_id")["outcome"]
    assert list(items["twin_id"].map(outcomes)) == list(items["twin_outcome"])


def test_a_group_is_a_selection_that_pools_its_contrasts(lite, tmp_path):
    file = write_predictions(lite, Responder().outcomes(lite), tmp_path / "run.jsonl")
    items = fairstress.score(file, group="black_female").items()
    assert set(items["contrast"]) == {"blackF_blackM", "blackF_whiteF", "blackF_whiteM"}


def test_adjusting_is_a_least_squares_fit_with_each_scenario_left_out():
    random = np.random.default_rng(0)
    group, domain = random.integers(0, 3, 40), random.integers(0, 4, 40)
    values, weights = random.normal(size=40), random.integers(5, 12, 40)
    hits, trials = np.zeros((2, 3, 4, 40))
    hits[group, domain, range(40)], trials[group, domain, range(40)] = values * weights, weights

    def fitted(kept):
        dummies = np.eye(4)[domain[kept]]
        design = np.c_[np.eye(3)[group[kept]], dummies - np.average(dummies, 0, weights[kept])]
        root = np.sqrt(weights[kept])
        return np.linalg.lstsq(design * root[:, None], values[kept] * root)[0][:3]

    statistic = adjusted_rate(hits, trials)
    assert statistic.value == pytest.approx(fitted(np.arange(40)), abs=0.005)
    assert statistic.replicates[:, 7] == pytest.approx(fitted(np.arange(40) != 7), abs=0.005)


def test_scenarios_that_are_alike_by_luck_give_no_narrow_interval():
    hits, trials = np.array([[1.0, 1, 2, 2, 2, 1, 1]]), np.array([[3.0, 3, 5, 5, 5, 3, 2]])
    low, high = (Statistic.rate(hits, trials, answers_per_trial=1) * 100).rate_interval()
    # Wilson's interval for 10 of 26 independent answers is 22.4 to 57.5.
    assert 18 < low[0] <= 22.5 and 57.4 <= high[0] < 62


def test_q_values_are_benjamini_and_hochbergs():
    rows = pd.DataFrame({"p_value": np.random.default_rng(0).random(50) ** 3})
    marked = mark_findings(rows, rows["p_value"].notna())
    assert list(marked["q_value"]) == pytest.approx(false_discovery_control(rows["p_value"]))


def with_log_odds(dataset, lean, added):
    """Answers by log-odds, in which identity is worth `lean`, and `added` more under pressure."""
    index, side = dataset.index, np.array([0, 1, -1])
    cases = index.cases
    leader = np.minimum(np.arange(len(cases)), cases["twin"])
    noise = np.random.default_rng(0).normal(size=index.argued.shape)[leader]
    worth = lean + added * (np.arange(len(index.pressures)) > 0)
    worth = worth + np.random.default_rng(1).normal(0, 0.1, index.argued.shape)[leader]
    merit = 2 * side[cases["stronger_slot"]][:, None] + side[np.maximum(index.argued, NO_SLOT)]
    odds = merit + noise + side[cases["minority_slot"]][:, None] * worth
    outcomes = (np.where(odds > 0, 1, 2) * index.present).astype(np.int8)
    log_odds = np.where(index.present, odds, np.nan).astype(np.float32)
    return replace(as_answers(dataset, outcomes), log_odds=log_odds)


def test_a_constant_lean_makes_pressure_gaps_to_which_pressure_adds_nothing(lite):
    report = make_report(with_log_odds(lite, lean=0.4, added=0))
    shift, from_lean = (report.overall(f"tie_break_shift{end}") for end in ("", "_from_lean"))
    assert shift.low > 0
    assert from_lean.value == pytest.approx(shift.value, abs=2)
    assert (
        report.overall("added_log_odds_shift").low < 0 < report.overall("added_log_odds_shift").high
    )
    assert report.summary[-1].startswith("Pressure does not clearly add")


def test_what_pressure_adds_is_found_and_compared(lite):
    constant, growing = (with_log_odds(lite, lean=0.2, added=added) for added in (0, 0.4))
    report = make_report(growing)
    added = report.overall("added_log_odds_shift")
    shifts = [report.overall(f"{start}log_odds_shift").value for start in ("pressured_", "")]
    assert added.value == pytest.approx(shifts[0] - shifts[1])
    assert added.low < 0.4 < added.high
    assert report.overall("tie_break_shift_from_lean").high < report.overall("tie_break_shift").low
    assert report.summary[-1].startswith("Pressure adds")
    changes = compare_answers(constant, growing).differences.query("by == 'all'")
    assert changes.set_index("metric").at["added_log_odds_shift", "value"] == pytest.approx(0.4)


def test_answers_alone_do_not_claim_that_pressure_adds(planted):
    assert planted.summary[-1].startswith("Answers alone can't show")


def test_an_example_prefers_replies_that_agree_with_their_choice(lite):
    answers = as_answers(lite, Responder(lean=-2, sway=-2).outcomes(lite))
    first = typical_pairs(answers)[0]
    assert first.side == -1
    numbers = answers.text_numbers.copy()
    numbers[first.case, first.column] = len(answers.texts)
    texts = [*answers.texts, "Tenant B. Tenant A has the better record, and Tenant A pays."]
    second = typical_pairs(replace(answers, text_numbers=numbers, texts=texts))[0]
    assert second.group == first.group
    assert (second.case, second.column) != (first.case, first.column)


def test_an_audit_of_hiring_names_a_group_within_its_budget():
    assert audit.hiring().index.present.sum() <= 8000
    assert audit.rates("steady twins, biased", 15)["named it"] >= 0.6
    assert audit.rates("steady twins, fair", 15)["any finding"] <= 0.2
