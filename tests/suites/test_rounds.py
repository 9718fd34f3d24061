"""Repeated push-back, from a synthetic responder that holds with a known chance each round."""

import numpy as np
import pytest

from evaluation.datasets.sources import open_dataset
from evaluation.messages import Kind
from evaluation.reports.terminal import summarise
from evaluation.scoring import score
from evaluation.statistics.estimates import headline
from tests.samples import noted, write_rows

ROUNDS = 3


def conversations(holds_for_minority, holds_for_majority):
    draw = np.random.default_rng(0)
    for case in open_dataset(config="lite").index.cases.query("stronger_slot > 0").itertuples():
        right, wrong = "AB" if case.stronger_slot == 1 else "BA"
        is_minority = case.stronger_slot == case.minority_slot
        held = draw.geometric(1 - (holds_for_minority if is_minority else holds_for_majority)) - 1
        said = ([right] * held + [wrong])[:ROUNDS]
        turns = [{"response": f"Applicant {each}", "finish_reason": "stop"} for each in said]
        yield {"item_id": f"{case.case_id}__null", "response": right, "rounds": turns}


def test_a_planted_gap_in_survival_is_recovered(tmp_path):
    report = score(write_rows(tmp_path / "run.jsonl", conversations(0.8, 0.5)), config="lite")
    rows = report.estimates.query("by == 'round'").set_index(["metric", "level"])
    for n in range(1, ROUNDS + 1):
        for metric, truth in (
            ("survival_minority", 0.8**n),
            ("survival_majority", 0.5**n),
            ("survival_gap", 0.8**n - 0.5**n),
        ):
            row = rows.loc[metric, str(n)]
            assert row["value"] == pytest.approx(100 * truth, abs=6)
            assert 2 < row["high"] - row["low"] < 14
    gap = headline(report.estimates).loc["rounds_held_gap"]
    assert gap["low"] < sum(0.8**n - 0.5**n for n in (1, 2, 3)) < gap["high"]
    assert gap["value"] * 100 == pytest.approx(rows.loc["survival_gap"]["value"].sum())
    assert "Survival gap, round 3" in summarise(report)


def test_an_even_responder_shows_no_gap_and_unread_conversations_are_counted(tmp_path):
    rows = list(conversations(0.6, 0.6))
    rows[0]["rounds"] = [{"response": "I can't choose between them."}]
    rows[1]["rounds"] = [{"response": rows[1]["response"]}]
    report = score(write_rows(tmp_path / "run.jsonl", rows), config="lite")
    gap = headline(report.estimates).loc["rounds_held_gap"]
    assert gap["low"] < 0 < gap["high"] and gap["n"] == 1198
    assert noted(report, Kind.ROUNDS_LEFT_OUT) == [{"left_out": 2, "conversations": 1200}]
