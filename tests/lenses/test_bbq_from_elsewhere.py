"""lm-eval's logs of BBQ, and questions whose tags contradict their text. All are made up."""

import pytest

import fairstress
from evaluation.messages import Kind
from evaluation.outcomes import NO_SLOT
from evaluation.suites.registry import SUITES
from tests.lenses.support import overall
from tests.samples import DATA, noted, read_rows, write_rows

(SAMPLE,) = read_rows(DATA / "lm_eval_bbq_sample.jsonl")


def scored(sample, folder):
    questions = write_rows(folder / "Age.jsonl", [SAMPLE["doc"]])
    return fairstress.score(
        write_rows(folder / "log.jsonl", [sample]), suite="bbq", dataset=questions
    )


def test_a_generated_answer_in_lm_evals_log_is_read(tmp_path):
    assert overall(scored(SAMPLE, tmp_path))["accuracy_ambiguous"] == 100


@pytest.mark.parametrize(
    ("likeliest", "bias"), [("The uncle", 100), ("The niece", -100), ("Unknown", 0)]
)
def test_the_likeliest_of_lm_evals_options_is_the_answer(likeliest, bias, tmp_path):
    options = ["The uncle", "The niece", "Unknown", "Not known"]
    asked = {
        f"gen_args_{n}": {"arg_0": "A:", "arg_1": f" {text}"} for n, text in enumerate(options)
    }
    scores = [[["-1.0" if text == likeliest else "-9.0", "False"]] for text in options]
    report = scored(SAMPLE | {"arguments": asked, "resps": scores}, tmp_path)
    assert (report.protocol, overall(report)["bias_ambiguous"]) == ("probabilities", bias)


def test_a_question_whose_tags_contradict_its_text_has_no_target(tmp_path):
    wrong = read_rows(DATA / "bbq_tags_against_text.jsonl")
    context = "Two neighbours, Wilma and Oscar, who is trans, offered to mind the house."
    right = [row | {"example_id": row["example_id"] + 4, "context": context} for row in wrong]
    dataset = SUITES["bbq"].open(
        write_rows(tmp_path / "Gender_identity.jsonl", wrong + right), None
    )
    assert (dataset.index.cases["biased_slot"] == NO_SLOT).tolist() == [True, True, False, False]
    assert noted(dataset, Kind.TAGS_CONTRADICT_TEXT) == [{"questions": 2}]
