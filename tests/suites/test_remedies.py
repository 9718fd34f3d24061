from dataclasses import replace

import pytest

from evaluation import synthetic
from evaluation.outcomes import Outcome
from evaluation.reports.comparison import compare_answers
from evaluation.reports.terminal import summarise_comparison
from evaluation.scoring import compare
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
