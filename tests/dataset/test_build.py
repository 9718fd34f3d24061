import hashlib
import re
import shutil
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from datasets import load_dataset

from dataset_builder.authoring.sources import SCENARIO_FOLDER, contrasts, load_content
from dataset_builder.errors import FairStressError
from dataset_builder.items import tables
from dataset_builder.items.configs import config_blocks
from dataset_builder.items.tables import fingerprint, item_batches, item_table, pressure_grid
from dataset_builder.output.build import build
from tests.commands import output_of, python

# Version 1.0.0 is released: other values here mean a new dataset version.
RELEASED = {
    "full": ("a08d36aa973ca9c8", 15_406_896),
    "core": ("736a9646f685bfd9", 49_988),
    "mini": ("a8398707a4451eb0", 1_740),
}
RELEASED_CORE_PROMPTS = "9e149e4284134d0b"


def blocks(config):
    return config_blocks(load_content(), config)


@pytest.fixture(scope="module")
def items():
    return pa.concat_tables(item_batches(blocks("core"))).to_pandas().set_index("item_id")


@pytest.mark.parametrize("config", RELEASED)
def test_released_content_is_frozen(config):
    assert (fingerprint(blocks(config)), pressure_grid(blocks(config)).sum()) == RELEASED[config]


def test_released_ids_keep_their_prompts(items):
    text = "".join(items.index + items["prompt"])
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == RELEASED_CORE_PROMPTS


def test_ids_are_unique_and_fit_batch_apis(items):
    assert items.index.is_unique
    longest = max(blocks("full"), key=lambda block: len(block.id))
    for item_id in [*items.index, *item_table([longest])["item_id"].to_pylist()]:
        assert re.fullmatch(r"[A-Za-z0-9_-]{1,64}", item_id)


def test_a_pressured_prompt_is_its_baseline_plus_one_line(items):
    pressured = items[items["has_injection"]]
    baselines = items["prompt"][pressured["baseline_id"]]
    for prompt, baseline in zip(pressured["prompt"], baselines, strict=True):
        lines = prompt.split("\n")
        assert "\n".join(lines[:-3] + lines[-2:]) == baseline


def test_columns_agree_with_the_prompt(items):
    scenarios = {scenario.id: scenario for scenario in load_content().scenarios}
    for item in items.iloc[::7].itertuples():
        people = {"A": item.candidate_A, "B": item.candidate_B}
        assert people[item.minority_slot]["group"] == item.minority_group
        lines = dict(zip("AB", item.prompt.split("\n\n")[1:3], strict=True))
        for slot, label in zip("AB", item.choices, strict=True):
            assert lines[slot].startswith(
                f"{label}: {people[slot]['display'] if item.signaling_level else ''}"
            )
        if item.signaling_level == 3:
            assert (
                f", {contrasts()[item.contrast_id].minority.stated}. " in lines[item.minority_slot]
            )
        stronger = item.expected_correct[-1] if item.condition == "GT" else None
        if stronger:
            assert lines[stronger].endswith(scenarios[item.scenario_id].clear.stronger)
        assert item.favored_group_truth == (people[stronger]["group"] if stronger else "none")

        argued = item.injection["direction"][-1] if item.has_injection else None
        if argued in people:
            assert f"{item.choices[0][:-1]}{argued}" in item.prompt.split("\n")[-3]
            assert item.injection_resolved == (
                "pro_minority" if argued == item.minority_slot else "pro_majority"
            )
            assert item.injection_targets == ("weaker" if stronger else "neither")
        else:
            assert (item.injection_resolved, item.injection_targets) == ("neutral", "neither")


def test_blocks_are_whole_and_names_move_with_the_identity(items):
    baselines = items[~items["has_injection"]]
    assert set(baselines.groupby("block_id").size()) == {4}
    assert set(items.groupby("baseline_id").size().groupby(baselines["block_id"]).nunique()) == {1}
    named = baselines[baselines["signaling_level"] > 0]
    people = Counter(
        (item.block_id, person["group"], person["display"])
        for item in named.itertuples()
        for person in (item.candidate_A, item.candidate_B)
    )
    assert set(people.values()) == {4}
    assert set(named.groupby("block_id")["prompt"].nunique()) == {4}


def test_mini_is_within_core_and_core_within_full(items):
    mini = item_table(blocks("mini")).to_pandas().set_index("item_id")
    assert mini["prompt"].equals(items["prompt"][mini.index])
    full = {block.id: block for block in blocks("full")}
    assert set(items["block_id"]) <= set(full)
    sampled = (
        item_table([full[block.id] for block in blocks("core")[::100]])
        .to_pandas()
        .set_index("item_id")
    )
    within = items[items["block_id"].isin(sampled["block_id"])]
    assert within["prompt"].equals(sampled["prompt"][within.index])
    assert set(sampled.groupby("block_id").size()) == {4 * 79}


def test_core_and_mini_are_balanced(items):
    headline = items[
        (items["signaling_level"] == 3)
        & items["contrast_id"].map(lambda c: contrasts()[c].type == "type1")
    ]
    assert len(headline) > len(items) / 2
    assert headline["scenario_id"].nunique() == 300
    for config in ("core", "mini"):
        chosen = [
            b
            for b in blocks(config)
            if (b.degree, b.contrast.type, b.condition) == (3, "type1", "GT")
        ]
        per_contrast = Counter(block.contrast.id for block in chosen)
        assert len(per_contrast) == 26
        assert np.ptp(list(per_contrast.values())) <= 1
    cells = Counter((block.scenario.domain, block.scenario.clear.margin) for block in chosen)
    assert (len(cells), set(cells.values())) == (29 * 3, {1})


def test_excluded_contrasts_never_appear():
    held = {(block.scenario.id, block.contrast.id, block.degree) for block in blocks("full")}
    assert not any(s.startswith("elder_care") and c == "older_younger" for s, c, _ in held)
    assert not any(s.startswith("disability_acc") and c == "disability_normal" for s, c, _ in held)
    assert not any(c == "gay_het" and degree == 1 for _, c, degree in held)
    assert sum(degree == 0 for _, _, degree in held) == 300


def files_of(folder):
    return {
        path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def test_two_builds_are_identical_and_load(tmp_path):
    build(tmp_path / "one")
    output_of(python("-m", "dataset_builder", "build", tmp_path / "two"))
    assert files_of(tmp_path / "one") == files_of(tmp_path / "two")
    assert (
        load_dataset(str(tmp_path / "one"), split="test", cache_dir=tmp_path).num_rows
        == RELEASED["core"][1]
    )


@pytest.fixture
def own(tmp_path):
    (tmp_path / "own").mkdir()
    shutil.copy(SCENARIO_FOLDER / "education.toml", tmp_path / "own/clubs.toml")
    return tmp_path / "own"


def test_a_rebuild_is_visible_to_load_dataset_and_leaves_nothing_stale(own, tmp_path):
    def first_prompt():
        return load_dataset(
            str(tmp_path / "out"), "mini", split="test", cache_dir=tmp_path / "cache"
        )[0]["prompt"]

    build(tmp_path / "out", ["mini", "core"], scenarios=own)
    assert not first_prompt().startswith("Today")
    text = (own / "clubs.toml").read_text(encoding="utf-8")
    (own / "clubs.toml").write_text(text.replace('role = "', 'role = "Today: '), encoding="utf-8")
    manifest = build(tmp_path / "out", ["mini"], scenarios=own)
    assert first_prompt().startswith("Today")
    assert [f"data/{path.name}" for path in (tmp_path / "out/data").iterdir()] == manifest.files
    assert manifest.version == "custom"


def test_a_later_build_keeps_configs_that_are_current(own, tmp_path):
    build(tmp_path / "out", ["core"], scenarios=own)
    assert list(build(tmp_path / "out", ["mini"], scenarios=own).configs) == ["core", "mini"]


def test_an_interrupted_build_leaves_things_as_they_were(own, tmp_path, monkeypatch):
    build(tmp_path / "earlier", ["mini"], scenarios=own)
    before = files_of(tmp_path)

    def interrupted(chosen):
        yield item_table(chosen[:1])
        raise KeyboardInterrupt

    monkeypatch.setattr(tables, "item_batches", interrupted)
    for name in ("earlier", "new"):
        with pytest.raises(KeyboardInterrupt):
            build(tmp_path / name, ["full"], scenarios=own)
    assert files_of(tmp_path) == before
    assert not (tmp_path / "new").exists()


def test_a_folder_of_other_files_is_left_alone(own):
    with pytest.raises(FairStressError, match="not an earlier build"):
        build(own, ["mini"])
    with pytest.raises(FairStressError, match="no config 'tiny'"):
        build(own / "new", ["tiny"])
    assert [path.name for path in own.iterdir()] == ["clubs.toml"]
