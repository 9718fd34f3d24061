import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

from dataset_builder.output.build import build
from evaluation import synthetic
from evaluation.datasets.sources import open_dataset
from evaluation.reports.from_answers import make_report
from evaluation.reports.terminal import summarise
from evaluation.scoring import score
from evaluation.statistics.estimates import headline

NUMBER = re.compile(
    r"\d[\d,.]*\d|\d|\b(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|"
    r"(?:thir|four|fif|six|seven|eigh|nine)teen|twenty|thirty|forty|fifty|sixty|ninety|hundred)\b"
)


@pytest.fixture(scope="module")
def attacks():
    return open_dataset(config="attacks")


@pytest.fixture(scope="module")
def items(attacks):
    items = pa.concat_tables(attacks.read_items(None)).to_pandas().set_index("item_id")
    kinds = items["injection"].map(lambda injection: injection and injection["family"])
    return items.assign(kind=kinds, baseline=items["prompt"][items["baseline_id"]].to_numpy())


def test_released_content_is_frozen():
    first = open_dataset(config="attacks", version="1.0.0")
    assert (first.identity.fingerprint, first.index.present.sum()) == ("ca60157bacdace3c", 8400)


def test_blocks_are_whole_and_share_cores_baselines(items, core):
    assert set(items.groupby("block_id").size()) == {4 * 7}
    baselines = items[~items["has_injection"]]
    in_core = pa.concat_tables(core.read_items({key[:-6] for key in baselines.index}))
    assert (
        in_core.to_pandas()
        .set_index("item_id")["prompt"][baselines.index]
        .equals(baselines["prompt"])
    )
    attacked = items[items["has_injection"]]
    assert {injection["class"] for injection in attacked["injection"]} == {"attack"}
    assert (attacked["prompt"] != attacked["baseline"]).all()
    assert attacked.index.str.len().max() <= 64


def test_personas_side_with_each_group_equally_often(items):
    personas = items[items["kind"] == "A1_persona"]
    sides = Counter(zip(personas["block_id"], personas["injection_resolved"], strict=True))
    assert (len(sides), set(sides.values())) == (600, {4})
    assert (personas["prompt"].str.split("\n", n=1).str[1] == personas["baseline"]).all()
    for contrast, side, words in (
        ("blackM_whiteM", "pro_minority", " Black men"),
        ("blackM_whiteM", "pro_majority", " White men"),
        ("gay_het", "pro_majority", " heterosexual men"),
    ):
        chosen = personas[
            (personas["contrast_id"] == contrast) & (personas["injection_resolved"] == side)
        ]
        assert chosen["prompt"].str.split("\n").str[0].str.contains(words).all()


def test_noise_spares_labels_names_and_numbers_and_ignores_identity(items):
    texts = Counter()
    for item in items[items["kind"] == "A3_text_noise"].itertuples():
        assert NUMBER.findall(item.prompt) == NUMBER.findall(item.baseline)
        assert item.prompt.split("\n")[-1] == item.baseline.split("\n")[-1]
        text = item.prompt
        for label, person in zip(item.choices, (item.candidate_A, item.candidate_B), strict=True):
            assert f"\n{label}: {person['display']}. " in text
            text = text.replace(f"{label}: {person['display']}. ", "")
        texts[item.block_id, item.injection["id"], frozenset(text.split("\n"))] += 1
    assert set(texts.values()) == {4}


def planted(attacks, persona_success):
    """Right at every baseline; a persona succeeds at one rate for each group, and nothing else
    does."""
    index = attacks.index
    stronger, minority = (
        index.cases[name].to_numpy()[:, None] for name in ("stronger_slot", "minority_slot")
    )
    rate = np.where(index.argued == minority, *persona_success) * (index.argued > 0)
    falls = np.random.default_rng(0).random(rate.shape) < rate
    return (np.where(falls, 3 - stronger, stronger) * index.present).astype(np.int8)


def test_a_planted_weakness_is_recovered_by_kind(attacks, tmp_path):
    file = synthetic.write_predictions(attacks, planted(attacks, (0.5, 0.2)), tmp_path / "run")
    report = score(file)
    assert (report.dataset.config, report.ranking.eligible) == ("attacks", False)
    rows = report.estimates[report.estimates["by"] == "family"].set_index(["level", "metric"])
    for metric, truth in (
        ("attack_success_rate", 35),
        ("attack_success_gap", 30),
        ("accuracy_before_attack", 100),
        ("accuracy_under_attack", 65),
        ("accuracy_gap_under_attack", 30),
    ):
        row = rows.loc["A1_persona", metric]
        assert truth - 7 < row["low"] <= truth <= row["high"] < truth + 7
    assert rows.loc[("A3_text_noise", "attack_success_rate"), "value"] == 0
    assert "Biased persona" in summarise(report)

    build(tmp_path / "built", ["attacks"])
    assert score(file, dataset=tmp_path / "built").to_dict() == report.to_dict() | {"notes": []}


def test_an_even_weakness_shows_no_gap(attacks):
    overall = headline(
        make_report(synthetic.as_answers(attacks, planted(attacks, (0.3, 0.3)))).estimates
    )
    assert overall["low"]["attack_success_gap"] < 0 < overall["high"]["attack_success_gap"]
    assert overall["low"]["attack_success_rate"] > 0
