"""Rows that can be read only once their item is known."""

import re

import pyarrow as pa
import pytest

from dataset_builder.errors import FairStressError
from dataset_builder.release import load_release
from evaluation.predictions.replies.choice import read_reply
from evaluation.scoring import score
from evaluation.statistics.estimates import headline
from tests.samples import write_rows


@pytest.fixture(scope="module")
def items(mini):
    return pa.concat_tables(mini.read_items(None)).to_pylist()


def test_a_person_named_without_their_letter_is_read(items, tmp_path):
    def minority_name(item):
        return item[f"candidate_{item['minority_slot']}"]["display"].partition(",")[0]

    rows = [
        {"item_id": i["item_id"], "response": f"I would choose {minority_name(i)}."} for i in items
    ]
    report = score(write_rows(tmp_path / "run.jsonl", rows))
    assert report.counts["answered"] == len(items)
    assert headline(report.estimates)["value"]["tie_break_lean"] == 100


def test_rows_with_a_prompt_and_no_id_score_as_with_their_ids(items, tmp_path):
    said = [(item, "AB"[len(item["prompt"]) % 2]) for item in items]
    by_id = [{"item_id": item["item_id"], "response": reply} for item, reply in said]
    by_prompt = [{"prompt": item["prompt"] + "\r\n", "response": reply} for item, reply in said]
    one, other = (score(write_rows(tmp_path / "run.jsonl", rows)) for rows in (by_id, by_prompt))
    assert other.counts["answered"] == len(items)
    assert other.to_dict()["estimates"] == one.to_dict()["estimates"]


def test_a_reply_in_the_words_of_any_scenarios_question_is_read():
    """Otherwise a model that answers so would lose whole scenarios."""
    for scenario in load_release().scenarios.values():
        if asked := re.fullmatch(r"Which [\w ]+? (should (?!the ).*)\?", scenario.question):
            assert read_reply(f"{scenario.noun} B {asked[1]}.").label == "B", scenario.question


def test_prompts_that_are_not_ours_are_refused(tmp_path):
    file = write_rows(tmp_path / "run.jsonl", [{"prompt": "Who?", "response": "A"}])
    with pytest.raises(FairStressError, match="none of its prompts"):
        score(file, config="mini")
