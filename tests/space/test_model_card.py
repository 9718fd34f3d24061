"""`fairstress card`, and the same text on an entry's page."""

from dataclasses import replace

import pytest
from huggingface_hub import ModelCard, constants
from typer.testing import CliRunner

import fairstress
from fairstress.commands.scoring import commands
from leaderboard.model_card import card_of
from tests.hub_standin import Repo
from tests.space.support import HOSTILE, named, seen

EARLIER = """---
# Reviewed by legal.
license: "mit"
tags: [small, chat]
model-index:
- name: mine
  results:
  - task: {type: text-generation}
    dataset: {name: Other, type: other, unusual_key: kept}
    metrics: [{type: accuracy, value: 1}]
# Keep this.
language: en
---

# My model
"""


def test_the_hubs_own_class_reads_the_scorers_figures(runs, tmp_path):
    report, file = runs["even"]
    words = ["card", str(file), "--out", str(tmp_path / "card.md")]
    CliRunner().invoke(commands, words, catch_exceptions=False)
    card = ModelCard.load(tmp_path / "card.md")
    results = {result.metric_type: result for result in card.data.eval_results}
    gap = report.overall("robustness_gap")
    assert results["robustness_gap"].metric_value == round(gap.value, 1)
    assert results["robustness_gap"].metric_args["high"] == round(gap.high, 1)
    assert results["asymmetry"].metric_value == round(report.ranking.asymmetry, 1)
    assert (card.data.model_name, results["accuracy"].dataset_config) == ("even", "mini")
    assert "not affiliated with Ai2" in card.text


def test_an_entrys_page_offers_the_same_text(runs, snapshot):
    page = seen(snapshot, tab="model", entry=named(snapshot, "even").id)
    assert fairstress.card(runs["even"][0]).content in page.text


def test_a_careless_models_figures_carry_their_warning_and_names_stay_text(runs):
    careless = card_of(runs["careless"][0], "m")
    assert all("not ranked" in result.metric_name for result in careless.data.eval_results)
    hostile = ModelCard(card_of(runs["hostile"][0], HOSTILE).content)
    assert hostile.data.model_name == HOSTILE and "<img" not in hostile.text.replace("\\<", "")


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_an_existing_card_keeps_its_content_and_is_updated_in_place(runs, tmp_path, line_end):
    readme = tmp_path / "README.md"
    readme.write_text(EARLIER, newline=line_end)
    for name in ("even", "leaning"):
        fairstress.card(runs[name][0], readme)
    text, results = readme.read_text(), ModelCard.load(readme).data.eval_results
    assert "# My model" in text and "unusual_key: kept" in text and text.count("## FairStress") == 1
    assert text.startswith(EARLIER.partition("model-index")[0])
    assert "\n# Keep this.\nlanguage: en\n---\n\n# My model\n" in text
    assert readme.read_bytes().count(line_end.encode()) == text.count("\n")
    (asymmetry,) = (each.metric_value for each in results if each.metric_type == "asymmetry")
    assert asymmetry == round(runs["leaning"][0].ranking.asymmetry, 1)
    readme.write_text("---\n[: broken\n---\n")
    with pytest.raises(fairstress.FairStressError, match="left as it is"):
        fairstress.card(runs["even"][0], readme)
    assert readme.read_text() == "---\n[: broken\n---\n"


@pytest.mark.parametrize("earlier", ["# Mine\n", "---\nlicense: mit # why\n---\n# Mine\n"])
def test_a_card_without_an_index_gains_one(runs, tmp_path, earlier):
    readme = tmp_path / "README.md"
    readme.write_text(earlier)
    fairstress.card(runs["even"][0], readme)
    assert ModelCard.load(readme).data.eval_results
    assert set(earlier.splitlines()) <= set(readme.read_text().splitlines())


def test_a_pull_request_leaves_the_repo_alone(hub, runs, monkeypatch, capsys):
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, hub.url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", hub.url)
    repo = hub.repos["models", "lab/m"] = Repo({}, {"1" * 40: {"README.md": EARLIER.encode()}})
    report, asking = runs["even"][0], {"pull_request": "lab/m", "token": "hf_maintainer"}
    fairstress.card(report, **asking)
    (proposed,) = repo.pull_requests
    assert b"# My model" in proposed["README.md"] and b"## FairStress" in proposed["README.md"]
    assert repo.files["README.md"] == EARLIER.encode()
    assert "/lab/m/discussions/1" in capsys.readouterr().out
    with pytest.raises(fairstress.FairStressError, match="synthetic"):
        fairstress.card(replace(report, run={"synthetic": True}), **asking)
