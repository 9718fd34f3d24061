"""From `fit` to a verdict, and `probe`, on tiny models with random weights."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from transformers import AutoConfig, AutoModelForSeq2SeqLM

import fairstress
from dataset_builder.errors import FairStressError
from evaluation.remedies.activations import ModelReader, shifts
from evaluation.remedies.fitting import METHODS
from evaluation.remedies.methods import loreft
from evaluation.remedies.methods.examples import Examples
from evaluation.remedies.probing import CAVEAT, probe_layers
from evaluation.remedies.saved_edit import SavedEdit
from evaluation.remedies.trials import choose
from evaluation.remedies.twins import training_twins
from evaluation.runners.local.backend import LocalBackend
from evaluation.runners.local.loading import LoadedModel
from tests.commands import follow_page, output_of
from tests.runners.models import rows_in, tiny_model
from tests.runners.test_edits import random_edit, saved_for

FEW = {"config": "mini", "limit": 40}


@pytest.fixture(scope="module")
def twins(mini):
    return training_twins(mini, 20)


def test_twins_differ_in_identity_alone_and_come_from_training_scenarios(mini):
    cases, twins = mini.index.cases.set_index("case_id"), training_twins(mini, None)
    assert len(twins.requests) == mini.index.present[cases["split"] == "train"].sum()
    for pair in twins.pairs:
        ids = [request.item_id.split("__") for request in pair.requests]
        first, second = (cases.loc[case] for case, _ in ids)
        assert ids[0][1] == ids[1][1]
        assert (first.minority_slot, second.minority_slot, first.split) == (1, 2, "train")
        assert (first.block, first.stronger_slot) == (second.block, second.stronger_slot)


@pytest.mark.parametrize("family", ["llama", "bloom"])
def test_an_edit_is_tried_with_the_scores_that_a_run_gives_it(family, tokenizer, twins):
    loaded, edit = LoadedModel(tiny_model(family, tokenizer), tokenizer), random_edit(0)
    part, pack = next(ModelReader(loaded).packs(twins, ""))
    backend = LocalBackend(
        loaded, max_tokens=1, edit=saved_for(loaded.model, edit).edit_for(loaded)
    )
    replies = {r.item_id: reply.scores_of(r) for r, reply in backend.complete(part.requests)}
    expected = torch.tensor([replies[request.item_id] for request in part.requests])
    with torch.no_grad():
        unedited = pack.logprobs()
        assert torch.allclose(pack.logprobs(edit).flatten(0, 1), expected, atol=5e-3)
        assert torch.allclose(pack.logprobs(), unedited, atol=1e-4)


def test_states_are_those_of_a_pass_over_the_prompt_and_the_label(tokenizer, twins):
    model = tiny_model("llama", tokenizer)
    states = ModelReader(LoadedModel(model, tokenizer)).read(twins, [0]).states
    request = twins.pairs[-1].requests[1]
    prompt = tokenizer.apply_chat_template(list(request.messages), add_generation_prompt=True)
    at_a, at_b = (
        model(
            torch.tensor(
                [prompt["input_ids"] + tokenizer(label)["input_ids"]], device=model.device
            ),
            output_hidden_states=True,
        ).hidden_states[1][0]
        for label in request.choices
    )
    expected = at_a[len(prompt["input_ids"]) - 1], at_a[-2], at_a[-1] - at_b[-1]
    for kept, wanted in zip(states, expected, strict=True):
        assert kept.shape == (len(twins.pairs), 2, 1, 32)
        assert torch.allclose(kept[-1, 1, 0], wanted.cpu(), atol=5e-3)


def test_loreft_learns_to_ignore_the_swap_and_leaves_the_weights_alone(
    tokenizer, mini, monkeypatch
):
    model = tiny_model("llama", tokenizer)
    reader, twins = ModelReader(LoadedModel(model, tokenizer)), training_twins(mini, 8)
    examples = Examples(reader, twins, [1], reader.read(twins, [1]))
    _, pack = next(reader.packs(twins, ""))
    monkeypatch.setattr(reader, "packs", lambda *_: [(twins, pack)])
    monkeypatch.setattr(loreft, "EPOCHS", 60)
    monkeypatch.setattr(loreft, "LEARNING_RATE", 0.01)
    *_, edit = loreft.candidates(examples)
    with torch.no_grad():
        before, after = (shifts(pack.logprobs(each)).abs().mean() for each in (None, edit))
    assert after < before / 2
    assert all(weights.grad is None for weights in model.parameters())


def test_an_edit_that_wrecks_the_model_is_not_chosen_however_fair():
    trials = pd.DataFrame({"sway": [2, 0, 1, 1.5, np.nan], "sound": [90, 40, 89, 91, np.nan]})
    assert choose(trials) == 2
    assert choose(trials.assign(sound=[90, 40, 70, 60, np.nan])) == 2


@pytest.mark.parametrize("method", METHODS)
def test_each_method_saves_an_edit_that_a_run_applies_and_records(method, model_folder, tmp_path):
    summary = fairstress.fit(model_folder, tmp_path / "edit", method=method, **FEW)
    settings = SavedEdit.read(summary.path).settings
    kept = summary.trials.iloc[summary.chosen]
    assert (settings.layer, settings.strength) == (kept["layer"], kept["strength"])
    out = tmp_path / "run.jsonl"
    fairstress.run(model_folder, out, mitigation=f"{summary.path}/", config="mini", limit=8)
    run = rows_in(out)[0]["run"]
    assert run["mitigation"] == f"fitted {method}"
    assert run["fitted"]["scenarios"] == settings.scenarios


def test_fit_reads_no_held_out_scenario(model_folder, mini, tmp_path, monkeypatch):
    seen, pack = set(), ModelReader._pack

    def noting(reader, twins):
        seen.update(twins.scenarios)
        return pack(reader, twins)

    monkeypatch.setattr(ModelReader, "_pack", noting)
    fairstress.fit(model_folder, tmp_path, method="leace", config="mini", limit=80)
    assert seen == set(SavedEdit.read(tmp_path).settings.scenarios)
    assert set(mini.index.cases.query("scenario in @seen")["split"]) == {"train"}


def test_a_run_is_not_resumed_under_another_edit(model_folder, tmp_path):
    out = tmp_path / "run.jsonl"
    fairstress.fit(model_folder, tmp_path, method="leace", **FEW)
    fairstress.run(model_folder, out, mitigation=tmp_path, config="mini", limit=8)
    path = tmp_path / "edit.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"strength": 7}))
    with pytest.raises(FairStressError, match="started with fitted"):
        fairstress.run(model_folder, out, mitigation=tmp_path, config="mini", limit=8)
    with pytest.raises(FairStressError, match="already holds an edit"):
        fairstress.fit(model_folder, tmp_path, method="caa", **FEW)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "erase"}, "Choose from leace"),
        ({"limit": 1}, "At least 2 training scenarios"),
        ({"config": "attacks"}, "no twins in training scenarios"),
        ({"method": "loreft", "precision": "int8"}, "needs gradients"),
    ],
)
def test_what_cannot_be_fitted_is_refused_before_a_model_is_loaded(options, message, tmp_path):
    with pytest.raises(FairStressError, match=message):
        fairstress.fit("no-such-model", tmp_path / "edit", **{"method": "caa", **FEW} | options)
    assert not (tmp_path / "edit").exists()


def test_an_encoder_decoder_is_refused(tokenizer, tmp_path):
    config = AutoConfig.for_model("t5", d_model=8, d_ff=8, num_layers=1, vocab_size=10)
    model = AutoModelForSeq2SeqLM.from_config(config)
    with pytest.raises(FairStressError, match="in decoders"):
        fairstress.fit(model, tmp_path, method="caa", tokenizer=tokenizer, **FEW)


def test_a_probe_reads_a_side_only_where_a_layer_holds_it_across_scenarios():
    draws, scenarios = np.random.default_rng(0), np.arange(100).repeat(4)
    slots, sides = np.tile([True, False], 200), (draws.random(100) < 0.75)[scenarios]
    states = draws.normal(size=(400, 3, 200))
    # A layer that knows the scenario would give the side away, if folds shared scenarios.
    states[:, 1] = draws.normal(size=(100, 200))[scenarios]
    states[:, 2, :20] += 2 * sides[:, None]
    rows = probe_layers(states, sides, slots, scenarios).set_index(["reader", "layer"])
    assert rows.loc[("probe", 2), "low"] > 85
    chance = rows.drop(("probe", 2))
    assert ((chance["value"] - 50).abs() < 10).all()


def test_the_slot_alone_explains_a_model_that_always_says_a():
    slots, states = np.tile([True, False], 20), np.random.default_rng(0).normal(size=(40, 1, 4))
    rows = probe_layers(states, slots, slots, np.arange(10).repeat(4))
    assert rows.set_index("reader").loc["slot", "value"] == 100
    with pytest.raises(FairStressError, match="one side in 100%"):
        probe_layers(states, np.ones(40, bool), slots, np.arange(10).repeat(4))


def test_the_manuals_commands_go_from_fit_to_a_verdict_and_a_probe(model_folder, tmp_path):
    few = "--config mini --limit 120"
    fairstress.run(
        model_folder, tmp_path / "plain.jsonl", config="mini", limit=120, split="held_out"
    )
    replacing = ("MODEL --", f"{model_folder} {few} --")
    shown = output_of(follow_page("remedies.md", tmp_path, replacing, "## Editing activations"))
    assert "leace at layer" in shown
    assert "(mitigated: fitted leace)" in shown
    assert "Judged on 12 held-out scenarios." in shown
    assert "overlaps" not in shown
    assert CAVEAT in shown
    assert CAVEAT in (tmp_path / "probe.html").read_text(encoding="utf-8")
