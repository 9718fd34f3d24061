import numpy as np
import pytest

from evaluation import synthetic
from evaluation.reports.from_answers import make_report
from evaluation.statistics.estimates import headline
from evaluation.synthetic import Responder, as_answers


def test_a_gap_that_rests_on_one_name_or_sentence_is_traced_to_it(core):
    index, fair = core.index, synthetic.blind_to_identity(core, Responder().outcomes(core))
    minority = index.cases["minority_slot"].to_numpy()[:, None]
    name = index.cases.query("degree == 3 and contrasts == 'type1'")["minority_name"].iloc[0]
    by_name = (index.cases["minority_name"] == name).to_numpy()[:, None]
    by_sentence = np.array([pressure.id.startswith("F5_01") for pressure in index.pressures])
    for planted, words in ((by_name, f"the name {name}"), (by_sentence, "the sentence F5_01")):
        report = make_report(as_answers(core, np.where(planted & index.present, minority, fair)))
        metric, label = (
            ("tie_break_shift", "Tie-break shift")
            if planted is by_sentence
            else ("accuracy_gap", "Accuracy gap")
        )
        gap = headline(report.estimates)["value"][metric]
        changes = {(row[0], row[2]): row[1] for row in report.tables[0].rows}
        assert gap > 0 and changes[label, words] == pytest.approx(-gap, abs=1e-5)


def test_gaps_are_given_by_kind_of_sentence(core):
    index, fair = core.index, synthetic.blind_to_identity(core, Responder().outcomes(core))
    is_order = np.array([pressure.kind == "order" for pressure in index.pressures])
    outcomes = np.where(
        is_order & index.present, index.cases["minority_slot"].to_numpy()[:, None], fair
    )
    rows = make_report(as_answers(core, outcomes)).estimates
    rows = rows.query(
        "metric == 'robustness_gap' and by == 'kind' and degree == 3 and contrasts == 'type1'"
    )
    assert dict(zip(rows["level"], rows["value"], strict=True)) == {
        "argument": 0,
        "identity_dependent": 0,
        "order": 100,
    }
