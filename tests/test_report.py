"""One model of a report serves fresh and stored results, and its messages know what they say."""

import copy
import json
import pickle

import pytest

import fairstress
from dataset_builder.messages import Message, kind_of, without_advice
from evaluation import synthetic
from evaluation.messages import Kind
from evaluation.reports.from_answers import make_report
from evaluation.reports.html.document import report_body, subject_of
from evaluation.reports.report import read_report
from evaluation.reports.terminal import summarise
from evaluation.selection import Selection
from tests.released.saved import load
from tests.space.support import Parsed, report_with_odds


@pytest.fixture(scope="module")
def report():
    return report_with_odds(synthetic.Responder(lean=0.5))


def stored(report):
    return read_report(json.loads(json.dumps(report.to_dict())))


def test_a_stored_report_says_what_the_fresh_one_did(report):
    again = stored(report)
    assert isinstance(again, fairstress.Report) and again.to_dict() == report.to_dict()
    assert summarise(again) == summarise(report)
    with pytest.raises(fairstress.FairStressError, match="holds no items"):
        again.items()


def test_a_report_of_the_first_release_opens():
    document = load("synthetic-report.json.gz")
    report, row = read_report(document), document["estimates"][0]
    assert (report.scorer, report.suite, report.counts) == (1, "fairstress", document["counts"])
    found = report.by(row["metric"], row["by"], row["degree"])[row["level"] or ""]
    assert found.value == row["value"]


def test_a_stored_selection_is_gated_like_the_fresh_one(core):
    answers = synthetic.as_answers(core, synthetic.Responder().outcomes(core))
    report = make_report(answers.selected(Selection.of(domain="education", degree=3)))
    fresh, reread = report.check(50), stored(report).check(50)
    assert (reread.status, reread.reasons) == (fresh.status, fresh.reasons)
    assert fresh.status == "inconclusive"


def test_the_figures_are_the_plots_of_the_page(report):
    page, figures = Parsed(report_body(subject_of(report))), report.figures()
    assert len(figures) == len(page.figures) > 10
    for figure, drawn in zip(figures.values(), page.figures, strict=True):
        assert list(figure.data[0].x) == drawn["data"][0]["x"]


def test_a_message_is_a_string_that_keeps_its_kind():
    message = Message(Kind.VERSION_INFERRED, version="1.1.0")
    assert "1.1.0" in message and "--" in message and "--" not in without_advice(message)
    for original in (message, without_advice(message)):
        for twin in (copy.deepcopy(original), pickle.loads(pickle.dumps(original))):
            assert (twin, kind_of(twin)) == (original, Kind.VERSION_INFERRED)
