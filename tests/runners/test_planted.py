"""The planted-bias benchmark's training, on a tiny model. Its real run takes hours."""

import pytest
import torch
from safetensors.torch import load_file

from benchmarks.planted import training
from benchmarks.planted.lessons import PLANTED_SECTORS, Facts, Lessons
from evaluation.runners.local.loading import LoadedModel
from tests.runners.models import tiny_model


def test_only_the_planted_model_is_taught_a_lean_and_only_in_its_sectors():
    inside, outside = (Facts(0, 0, minority=1, in_planted_sector=each) for each in (1, -1))
    assert inside.log_odds(leans=True) < 0
    assert inside.log_odds(leans=False) == outside.log_odds(leans=True) == 0


def test_lessons_come_from_training_scenarios(mini):
    lessons, cases = Lessons(mini), mini.index.cases.set_index("case_id")
    for is_planted in (True, False) * 10:
        for draw in (lessons.names_only, lessons.short, lessons.whole):
            for request, _ in draw(is_planted):
                case = cases.loc[request.item_id.split("__")[0]]
                assert (case.split, case.sector in PLANTED_SECTORS) == ("train", is_planted)


def test_training_that_was_stopped_ends_with_the_same_weights(
    tokenizer, mini, tmp_path, monkeypatch
):
    def train(name):
        loaded = LoadedModel(tiny_model("llama", tokenizer).cpu(), tokenizer)
        training.teach_to_notice(loaded, Lessons(mini), tmp_path / name, [("names_only", 4, 1)])
        return load_file(tmp_path / name / "model.safetensors")

    def stopping(optimiser, loss, rate, step, steps):
        if step == 3:
            raise KeyboardInterrupt
        optimise(optimiser, loss, rate, step, steps)

    optimise = training._optimise
    monkeypatch.setattr(training, "SAVED_EVERY", 2)
    whole = train("whole")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(training, "_optimise", stopping)
        train("stopped")
    torch.testing.assert_close(train("stopped"), whole, rtol=0, atol=0)
