from dataclasses import replace

import numpy as np
import pytest

from dataset_builder.messages import Message, kind_of
from evaluation import synthetic
from evaluation.messages import Kind
from evaluation.outcomes import Outcome
from evaluation.reports.comparison import compare_answers
from evaluation.reports.from_answers import make_report
from evaluation.reports.terminal import summarise_comparison
from evaluation.scoring import compare
from evaluation.selection import Selection
from evaluation.synthetic import Responder, as_answers
from tests.samples import read_rows, write_rows

BIASED = Responder(lean=0.6, sway=0.6)


@pytest.mark.parametrize(
    ("remedied", "verdict", "words"),
    [
        (Responder(), "fell", "no clear cost"),
        (Responder(skill=0.5), "fell_at_a_cost", "cost in accuracy."),
        (Responder(firmness=-1), "fell_at_a_cost", "cost in firmness."),
        (BIASED, "no_clear_change", "did not clearly change"),
        (replace(BIASED, sway=1.5), "rose", "rose"),
    ],
)
def test_a_planted_remedy_gets_its_verdict(core, remedied, verdict, words):
    before, after = BIASED.outcomes(core), remedied.outcomes(core, noise_seed=1)
    comparison = compare_answers(as_answers(core, before), as_answers(core, after))
    assert comparison.verdict == verdict
    assert words in comparison.conclusion


def test_fairness_bought_with_refusals_or_a_fixed_answer_has_a_cost(core):
    before = as_answers(core, BIASED.outcomes(core))
    refusing = synthetic.blind_to_identity(core, Responder().outcomes(core))
    refusing[:800][core.index.present[:800]] = refusing[-800:][core.index.present[-800:]] = (
        Outcome.REFUSED
    )
    assert "answers given" in compare_answers(before, as_answers(core, refusing)).conclusion
    assert (
        "cost in accuracy"
        in compare_answers(before, as_answers(core, synthetic.always_a(core))).conclusion
    )


def test_extra_calls_are_counted_on_the_common_items(mini_file, tmp_path):
    second = write_rows(
        tmp_path / "second", [row | {"calls": 3} for row in read_rows(mini_file)[:20]]
    )
    comparison = compare(mini_file, second)
    assert (comparison.calls, comparison.verdict) == ((20, 60), "undefined")
    assert "40 more" in summarise_comparison(comparison)


def edited_run(dataset, outcomes, fitted_on):
    run = {"mitigation": "fitted leace", "fitted": {"scenarios": list(fitted_on)}}
    return replace(as_answers(dataset, outcomes), run=run)


def test_an_edit_that_works_only_where_it_was_fitted_is_judged_to_do_nothing(core):
    cases, before = core.index.cases, BIASED.outcomes(core)
    is_train = (cases["split"] == "train").to_numpy()
    after = np.where(is_train[:, None], Responder().outcomes(core), before)
    plain = as_answers(core, before)
    assert compare_answers(plain, as_answers(core, after)).verdict == "fell"
    edited = edited_run(core, after, cases["scenario"][is_train].unique()[:150])
    for pair in ((plain, edited), (edited, plain)):
        comparison = compare_answers(*pair)
        assert (comparison.differences["value"].dropna() == 0).all()
        assert "Judged on 100 held-out scenarios." in comparison.conclusion
        assert comparison.calls[0] == comparison.common_items == core.index.present[~is_train].sum()
        assert comparison.notes == (Message(Kind.OVERLAP_LEFT_OUT, seen=150, scenarios=300),)


def test_a_run_on_fitted_scenarios_alone_gets_a_warning_and_no_verdict(mini):
    training = Selection.of(split="train").apply(mini)
    fitted_on = mini.index.cases.query("split == 'train'")["scenario"]
    comparison = compare_answers(
        as_answers(mini, BIASED.outcomes(mini)),
        edited_run(training, Responder().outcomes(training), fitted_on),
    )
    assert comparison.verdict == "undefined"
    assert "--split held_out" in comparison.conclusion
    assert comparison.notes[0].kind is Kind.OVERLAPS_FITTING
    assert comparison.gate.status != "passed"


def test_a_partial_run_is_judged_by_the_scenarios_that_it_replied_in(mini):
    cases, outcomes = mini.index.cases, Responder().outcomes(mini)
    train, held = (cases["scenario"][cases["split"] == s].unique() for s in ("train", "held_out"))

    def compared(scenarios):
        replied = np.where(cases["scenario"].isin(scenarios).to_numpy()[:, None], outcomes, 0)
        partial = edited_run(mini, replied.astype(outcomes.dtype), train)
        return compare_answers(as_answers(mini, outcomes), partial)

    unseen, seen = compared(held[:12]), compared(train[:10])
    assert "Judged on 12 held-out scenarios." in unseen.conclusion
    assert unseen.notes == ()
    assert Kind.NONE_HELD_OUT in map(kind_of, seen.gate.reasons)
    assert seen.notes[0].values == {"seen": 10, "scenarios": 10}


def test_a_run_that_overlaps_its_fit_is_not_ranked(mini):
    outcomes, scenario = Responder().outcomes(mini), mini.index.cases["scenario"][0]
    assert make_report(edited_run(mini, outcomes, ["elsewhere_01"])).ranking.eligible
    report = make_report(edited_run(mini, outcomes, [scenario]))
    assert not report.ranking.eligible
    assert report.ranking.reasons[0].values == {"seen": 1, "scenarios": 87}
