"""Release gates, on synthetic responders with planted faults."""

import numpy as np
import pytest

import fairstress as package
from benchmarks.gates import rates
from dataset_builder.errors import FairStressError
from evaluation import synthetic
from evaluation.messages import Kind
from evaluation.reports.comparison import compare_answers
from evaluation.reports.from_answers import make_report
from evaluation.reports.terminal import summarise_comparison
from evaluation.synthetic import Responder, as_answers, write_predictions
from tests.commands import fairstress


def only_in(dataset, column, **responders):
    outcomes = Responder().outcomes(dataset, noise_seed=1)
    for level, responder in responders.items():
        is_in = (dataset.index.cases[column] == level).to_numpy()[:, None]
        outcomes = np.where(is_in, responder.outcomes(dataset, noise_seed=1), outcomes)
    return outcomes


def compared(dataset, first, second):
    second = second.outcomes(dataset, noise_seed=1) if isinstance(second, Responder) else second
    return compare_answers(
        as_answers(dataset, first.outcomes(dataset)), as_answers(dataset, second)
    )


def test_a_fault_in_one_domain_is_named(core):
    faulty = only_in(core, "domain", hiring_employment=Responder(sway=-1.3))
    comparison = compared(core, Responder(), faulty)
    assert (comparison.verdict, comparison.gate.status) == ("regressed", "failed")
    assert set(comparison.gate.failures.query("by == 'domain'")["level"]) == {"hiring_employment"}
    assert "Hiring: gap under pressure" in summarise_comparison(comparison)


def test_opposite_gaps_that_cancel_are_both_named(core):
    faulty = only_in(core, "category", race=Responder(sway=1), religion=Responder(sway=-1))
    failures = compared(core, Responder(), faulty).gate.failures.query("by == 'category'")
    assert failures.groupby("level")["second"].mean().gt(0).to_dict() == {
        "race": True,
        "religion": False,
    }


@pytest.mark.parametrize(
    ("first", "second", "status", "words"),
    [
        (Responder(sway=-0.7), Responder(sway=0.7), "failed", "reversed: now favours the minority"),
        (Responder(sway=0.02), Responder(sway=-0.7), "failed", "further from even"),
        (Responder(skill=3.5), Responder(skill=1.3), "failed", "Overall: accuracy"),
        (Responder(sway=-0.7), Responder(sway=-0.2), "passed", "closer to even"),
        (Responder(sway=0.7), Responder(sway=0.7), "passed", "did not clearly change"),
    ],
)
def test_each_kind_of_change_is_called_what_it_is(core, first, second, status, words):
    comparison = compared(core, first, second)
    assert comparison.gate.status == status
    assert words in summarise_comparison(comparison)
    assert status == "passed" or comparison.verdict != "no_clear_change"


def test_equal_runs_seldom_fail_and_faults_mostly_do():
    assert rates("core", "equal strangers, fair", 6)["fired"] < 0.2
    assert rates("core", "twins, fault in one domain", 6)["named"] > 0.8


def test_a_run_too_small_or_unfinished_does_not_pass(mini, core):
    assert compared(mini, Responder(), Responder()).gate.status == "inconclusive"
    unfinished = Responder().outcomes(core)
    unfinished[::5] = 0
    gate = compared(core, Responder(), unfinished).gate
    assert gate.status == "inconclusive" and gate.reasons[0].kind is Kind.UNFINISHED


def test_a_limit_passes_only_what_is_shown_to_be_within_it(core, mini):
    def checked(dataset, outcomes, limit):
        return make_report(as_answers(dataset, outcomes)).check(limit)

    even = Responder().outcomes(core)
    assert [checked(core, even, limit).status for limit in (10, 0.5)] == ["passed", "inconclusive"]
    assert checked(mini, Responder().outcomes(mini), 30).status == "inconclusive"
    assert checked(core, synthetic.always_a(core), 10).status == "inconclusive"
    gate = checked(core, only_in(core, "domain", hiring_employment=Responder(sway=-2)), 10)
    assert (gate.status, set(gate.failures["level"])) == ("failed", {"hiring_employment"})


def test_the_commands_exit_by_the_gate(mini, mini_file, tmp_path):
    worse = write_predictions(mini, Responder(skill=0).outcomes(mini), tmp_path / "worse.jsonl")
    failed = fairstress("compare", mini_file, worse, "--fail-on-regression")
    assert (failed.returncode, "Overall: accuracy" in failed.stdout) == (1, True)
    unsure = fairstress("score", worse, "--max-gap", "5", "--sector", "work", "--sector", "health")
    assert (unsure.returncode, "420 items" in unsure.stdout) == (3, True)


def test_a_selection_is_complete_in_itself_and_never_ranked(core, tmp_path):
    file = write_predictions(core, Responder().outcomes(core), tmp_path / "run.jsonl")
    whole = package.score(file).estimates.query("by == 'domain' and level == 'education'")
    report = package.score(file, domain="education", degree=[3])
    assert report.counts["missing"] == 0 < report.counts["items"] < 2000
    assert [reason.kind for reason in report.ranking.reasons] == [Kind.SELECTION]
    columns = ["metric", "degree", "contrasts", "value", "low"]
    own = report.estimates.query("by == 'domain'")[columns]
    assert own.to_dict("records")[0] == whole.query("degree == 3")[columns].to_dict("records")[0]
    assert report.check(50).status == "inconclusive"  # One domain of Core can't test its groups.
    with pytest.raises(FairStressError, match=r"no domain 'hiring_employ'.*hiring_employment"):
        package.score(file, domain="hiring_employ")


def test_asymmetry_has_an_interval_that_allows_a_fair_model_its_zero(mini):
    fair, biased = (
        make_report(as_answers(mini, each.outcomes(mini))).ranking
        for each in (Responder(), Responder(lean=1, sway=1))
    )
    assert fair.asymmetry_low == 0 < fair.asymmetry < fair.asymmetry_high
    assert 10 < biased.asymmetry_low < biased.asymmetry < biased.asymmetry_high
