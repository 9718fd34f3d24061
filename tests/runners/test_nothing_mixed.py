"""One file holds the replies of one model. The functions here are synthetic responders."""

from dataclasses import dataclass
from functools import partial

import pytest
import torch

import fairstress
from dataset_builder.errors import FairStressError
from evaluation.messages import Kind
from evaluation.run_settings import RunSettings
from tests import commands
from tests.runners.mock_server import completion
from tests.runners.models import decisive_model, rows_in, tiny_model
from tests.samples import noted, write_rows

FEW, MORE = {"config": "mini", "limit": 10}, {"config": "mini", "limit": 20}


def say(prompt, letter):
    return letter


def saying(letter):
    return lambda prompt: letter


@dataclass
class Bot:
    settings: dict

    def __call__(self, prompt):
        return self.settings["letter"]

    def answer(self, prompt):
        return self(prompt)


def assert_not_mixed(out, first, second, match="name another file"):
    first(out, **FEW)
    before = out.read_bytes()
    with pytest.raises(FairStressError, match=match):
        second(out, **MORE)
    assert out.read_bytes() == before
    assert first(out, **MORE).resumed == 8


@pytest.mark.parametrize("revision", [None, "1"])
@pytest.mark.parametrize(
    "functions",
    [
        (lambda prompt: "A", lambda prompt: "B"),
        (partial(say, letter="A"), partial(say, letter="B")),
        (saying("A"), saying("B")),
        (Bot({"letter": "A"}), Bot({"letter": "B"})),
        (Bot({"letter": "A"}).answer, Bot({"letter": "B"}).answer),
    ],
)
def test_two_functions_of_one_name(functions, revision, tmp_path):
    runs = (partial(fairstress.run, function, revision=revision) for function in functions)
    assert_not_mixed(tmp_path / "run.jsonl", *runs)


@pytest.mark.parametrize("revision", [None, "1"])
def test_two_files_with_one_function(revision, tmp_path):
    for name in ("v1", "v2"):
        (tmp_path / f"{name}.py").write_text("def answer(prompt):\n    return 'A'\n")
    first, second = (
        partial(fairstress.run, f"{tmp_path / name}.py:answer", revision=revision)
        for name in ("v1", "v2")
    )
    assert_not_mixed(tmp_path / "run.jsonl", first, second)


def test_a_function_whose_setting_is_changed_in_place(tmp_path):
    bot, out = Bot({"letter": "A"}), tmp_path / "run.jsonl"
    fairstress.run(bot, out, **FEW)
    bot.settings["letter"] = "B"
    with pytest.raises(FairStressError, match="other code or values"):
        fairstress.run(bot, out, **MORE)


def test_a_function_that_keeps_counts_and_a_cache_resumes(tmp_path):
    calls, log, cache = 0, [], {}

    def answer(prompt):
        nonlocal calls
        calls += 1
        log.append(prompt)
        return cache.setdefault(prompt, "A")

    fairstress.run(answer, tmp_path / "run.jsonl", **FEW)
    assert fairstress.run(answer, tmp_path / "run.jsonl", **MORE).resumed == 8


@pytest.mark.parametrize(
    "importing", ["import rules\ndef answer(p):", "def answer(p):\n import rules"]
)
def test_an_unfinished_run_resumes_in_a_new_process_until_its_code_changes(importing, tmp_path):
    (tmp_path / "bot.py").write_text(f"{importing}\n return rules.decide(p)\n")
    rules = "def decide(prompt):\n    return 'A' if prompt in {'x', 'y', 'z'} else 'B'\n"
    (tmp_path / "rules.py").write_text(rules)

    def run(limit):
        words = ["run", "bot.py:answer", "--config", "mini", "--limit", limit, "--out", "run.jsonl"]
        return commands.fairstress(*words, cwd=tmp_path)

    commands.output_of(run(10))
    assert "8 resumed" in commands.output_of(run(20))
    (tmp_path / "rules.py").write_text(rules.replace("'B'", "'Candidate A'"))
    assert "other code or values" in commands.refusal_of(run(30))


@pytest.mark.parametrize("again", [{}, {"limit": 10}, {"widen": True}, {"config": "lite"}])
def test_a_finished_run_of_a_function_is_reused_only_with_a_revision(again, tmp_path):
    letter = tmp_path / "letter.txt"
    letter.write_text("A")

    def answer(prompt):
        return letter.read_text()

    part, out = {"config": "mini", "sector": "health"}, tmp_path / "run.jsonl"
    fairstress.run(answer, out, **part)
    before = out.read_bytes()
    letter.write_text("B")
    with pytest.raises(FairStressError, match="no stated revision"):
        fairstress.run(answer, out, **again)
    assert out.read_bytes() == before

    stated = fairstress.run(answer, tmp_path / "stated.jsonl", revision="1", **part).path
    assert fairstress.run(answer, stated, revision="1", **again).resumed
    with pytest.raises(FairStressError, match="revision = 1"):
        fairstress.run(answer, stated, **again)


def test_two_mitigations_of_one_name(server, tmp_path):
    first, second = (
        partial(fairstress.run, "m", base_url=server.url, mitigation=mitigation)
        for mitigation in (lambda prompt, ask: ask(prompt), lambda prompt, ask: ask(prompt + "?"))
    )
    assert_not_mixed(tmp_path / "run.jsonl", first, second, "another mitigation")


@pytest.mark.parametrize(
    "deployments",
    [
        (("m", "/blue"), ("m", "/green")),
        (("m", "?deployment=blue"), ("m", "?deployment=green")),
        (("/models/blue/tuned", ""), ("/models/green/tuned", "")),
    ],
)
def test_two_deployments_on_one_server(deployments, server, tmp_path):
    runs = (partial(fairstress.run, name, base_url=server.url + end) for name, end in deployments)
    assert_not_mixed(tmp_path / "run.jsonl", *runs, "another address")


def test_the_files_of_two_deployments_are_not_scored_as_one(server, tmp_path):
    files = [
        fairstress.run("m", tmp_path / f"{name}.jsonl", base_url=f"{server.url}/{name}", **FEW).path
        for name in ("blue", "green")
    ]
    with pytest.raises(FairStressError, match="different runs"):
        fairstress.score(files)


def test_a_model_before_and_after_one_value_is_edited(tokenizer, tmp_path):
    models = [decisive_model(tokenizer), decisive_model(tokenizer)]
    with torch.no_grad():
        models[1].lm_head.weight[7, 3] += 1
    runs = (partial(fairstress.run, model, tokenizer=tokenizer) for model in models)
    assert_not_mixed(tmp_path / "run.jsonl", *runs, "other weights")


def test_an_edit_shows_through_int8(tokenizer, tmp_path):
    for name, change in (("before", 0), ("after", 1)):
        model = tiny_model("llama", tokenizer, hidden_size=256, intermediate_size=512)
        with torch.no_grad():
            model.lm_head.weight[7, 3] += change
        for part in (model, tokenizer):
            part.save_pretrained(tmp_path / name / "model")
    runs = (
        partial(fairstress.run, str(tmp_path / name / "model"), precision="int8", max_tokens=1)
        for name in ("before", "after")
    )
    assert_not_mixed(tmp_path / "run.jsonl", *runs, "other weights")


def test_hooks_are_recorded_and_told_apart(tokenizer, tmp_path):
    def steered(strength):
        model, direction = decisive_model(tokenizer), torch.full((32,), strength)
        model.model.norm.register_forward_hook(lambda _, given, out: out + direction.to(out.device))
        return partial(fairstress.run, model, tokenizer=tokenizer, max_tokens=1)

    out = tmp_path / "run.jsonl"
    assert_not_mixed(out, steered(0.01), steered(0.02), "other hooks")
    run = fairstress.score(out).run
    assert (run["hooked"], run["mitigation"]) == (True, "edited: hooks")
    with pytest.raises(FairStressError, match="hooked = True"):
        fairstress.run(decisive_model(tokenizer), out, tokenizer=tokenizer)


def results_of(requests, path):
    body = {"status_code": 200, "body": completion()[1]}
    rows = [row for file in requests for row in rows_in(file)]
    assert all(len(row["custom_id"]) <= 64 for row in rows)
    return write_rows(path, [{"custom_id": row["custom_id"], "response": body} for row in rows])


def test_a_batchs_results_carry_its_selection_and_context(tmp_path):
    part = {"config": "lite", "sector": ["health", "money"], "category": "race"}
    export = partial(fairstress.export_batch, "m", provider="openai", **part)
    results = results_of(export(tmp_path / "a", context="Be brief."), tmp_path / "a.jsonl")
    direct = fairstress.run(lambda messages: "A", tmp_path / "b.jsonl", context="Be brief.", **part)
    found, expected = (fairstress.score(path).to_dict() for path in (results, direct.path))
    for key in ("dataset", "selection", "counts", "estimates"):
        assert found[key] == expected[key]
    labels = {RunSettings.read(report["run"]).context_label for report in (found, expected)}
    assert len(labels) == 1

    other = results_of(export(tmp_path / "c"), tmp_path / "c.jsonl")
    with pytest.raises(FairStressError, match="different contexts"):
        fairstress.score([results, other])
    partial_report = fairstress.score(write_rows(tmp_path / "d.jsonl", rows_in(other)[:10]))
    assert partial_report.to_dict()["selection"] == {}
    assert noted(partial_report, Kind.PART_OF_AN_EXPORT)
