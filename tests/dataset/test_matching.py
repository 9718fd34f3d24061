"""Which version replies are scored on, and what is made of items that aren't ours."""

from dataclasses import asdict, replace

import numpy as np
import pyarrow.parquet as pq
import pytest

from dataset_builder.errors import FairStressError
from dataset_builder.items.configs import config_blocks
from dataset_builder.items.tables import ITEM_SCHEMA, item_table
from dataset_builder.messages import Message
from dataset_builder.output.build import build
from dataset_builder.release import load_release
from evaluation.datasets.sources import open_dataset, smaller_configs
from evaluation.messages import Kind
from evaluation.scoring import score
from leaderboard.ranking.library import Library
from leaderboard.render.tabs import explorer
from leaderboard.render.tabs.view import View
from tests.samples import WORKED_ITEMS, noted, write_rows

OLD, NEW = "1.0.0", "1.1.0"


def ids_of(version, config="mini"):
    index = open_dataset(None, config, version).index
    return index.item_ids(*np.nonzero(index.present)).to_pylist()


def write_replies(path, ids, version=None, config="mini"):
    rows = [{"item_id": item_id, "response": "A"} for item_id in dict.fromkeys(ids)]
    if version:
        rows[0]["run"] = {"dataset": asdict(open_dataset(None, config, version).identity)}
    return write_rows(path / "replies.jsonl", rows)


def scored_on(report):
    return report.dataset.version, report.dataset.config, report.counts["missing"]


@pytest.mark.parametrize("version", [OLD, NEW])
def test_a_plain_files_ids_decide_its_version_and_a_note_says_so(version, tmp_path):
    report = score(write_replies(tmp_path, ids_of(version, "lite")))
    assert scored_on(report) == (version, "lite", 0)
    assert report.notes[0] == Message(Kind.VERSION_INFERRED, version=version)


def test_ids_of_both_versions_go_to_the_recorded_one_or_else_the_newest(tmp_path):
    shared = sorted(set(ids_of(OLD)) & set(ids_of(NEW)))
    assert score(write_replies(tmp_path, shared)).dataset.version == NEW
    report = score(write_replies(tmp_path, shared, OLD))
    assert (report.dataset.version, report.notes) == (OLD, ())


def test_a_grown_file_scores_on_what_it_records_and_on_what_it_was(tmp_path):
    old, new = ids_of(OLD, "lite"), ids_of(NEW, "lite")
    file = write_replies(tmp_path, old + new, NEW, "lite")
    report = score(file)
    assert scored_on(report) == (NEW, "lite", 0)
    (note,) = noted(report, Kind.OTHER_CONFIG)
    assert (note["rows"], note["other"]) == (len(set(old) - set(new)), f"lite {OLD}")
    for version, config in [(OLD, "lite"), (OLD, "mini"), (NEW, "mini")]:
        report = score(file, dataset_version=version, config=config)
        assert scored_on(report) == (version, config, 0)
        assert not noted(report, Kind.UNKNOWN_IDS)


def test_a_build_is_of_one_version(tmp_path):
    build(tmp_path / "old", ["mini"], dataset_version=OLD)
    built = open_dataset(tmp_path / "old", version=OLD)
    own = open_dataset(None, "mini", OLD)
    assert built.identity == own.identity
    assert built.index.cases.equals(own.index.cases)
    assert set(built.index.pressures) <= set(own.index.pressures)
    with pytest.raises(FairStressError, match=f"is version {OLD}"):
        open_dataset(tmp_path / "old", version=NEW)


def test_smaller_configs_are_those_of_the_same_release(core):
    assert smaller_configs(replace(core.identity, config="full")) == ["core", "lite", "mini"]
    assert smaller_configs(replace(core.identity, config="hard")) == []
    full = replace(core.identity, version="1.2.0", config="full")
    assert smaller_configs(full) == ["audit", "core", "lite", "mini"]
    assert smaller_configs(replace(full, config="audit")) == ["lite", "mini"]
    assert smaller_configs(replace(core.identity, edition="ai2")) == []


@pytest.fixture(scope="module")
def table():
    return item_table(config_blocks(load_release(OLD), "mini")[:12])


def test_files_without_the_later_columns_keep_their_twins_and_fingerprints(table, tmp_path):
    pq.write_table(table, tmp_path / "new.parquet")
    released = ITEM_SCHEMA.names[: ITEM_SCHEMA.names.index("twin_id")]
    pq.write_table(table.select(released), tmp_path / "old.parquet")
    old, new = (open_dataset(tmp_path / f"{name}.parquet") for name in ("old", "new"))
    assert old.identity == new.identity
    assert old.index.cases["twin"].equals(new.index.cases["twin"])
    assert (set(old.index.cases["split"]), old.index.pressures[1].kind) == ({""}, "")
    assert open_dataset(WORKED_ITEMS).identity.fingerprint == "535d53f83b098742"


def own_items(table, without):
    """Our items under a user's own ids and contrast."""
    numbers = {}

    def renamed(item_id):
        case, pressure = item_id.split("__")
        return f"case{numbers.setdefault(case, len(numbers))}__{pressure}"

    return [
        row
        | {name: renamed(row[name]) for name in ("item_id", "twin_id") if name in row}
        | {"contrast_id": "rural_urban"}
        for row in table.drop_columns(without).to_pylist()
    ]


@pytest.mark.parametrize("without", [[], ["twin_id", "contrast_type"]])
def test_a_users_own_items_keep_their_twins_and_their_headline(table, tmp_path, without):
    rows = own_items(table, without)
    items = write_rows(tmp_path / "items.jsonl", rows)
    cases = open_dataset(items).index.cases
    assert cases["twin"].tolist() == [row ^ 1 for row in range(48)]
    assert set(cases["contrasts"]) == {"type1"}
    report = score(write_replies(tmp_path, [row["item_id"] for row in rows]), dataset=items)
    assert report.dataset.edition == "custom"
    assert "Ai2" not in str(report.dataset)
    assert bool(noted(report, Kind.NO_CONTRAST_TYPE)) == bool(without)


def test_twins_that_are_unknown_are_noted_and_wrong_ones_refused(table, tmp_path):
    rows = own_items(table, ["twin_id", "candidate_A", "candidate_B"])
    bare = open_dataset(write_rows(tmp_path / "bare.jsonl", rows))
    assert noted(bare, Kind.NO_TWIN) == [{"cases": 24}]
    rows = [row | {"twin_id": row["item_id"]} for row in rows]
    with pytest.raises(FairStressError, match="no valid twin_id"):
        open_dataset(write_rows(tmp_path / "wrong.jsonl", rows))


@pytest.mark.parametrize("config", ["lite", "hard"])
def test_a_link_to_a_scenario_opens_it_without_its_domain(config):
    block = config_blocks(load_release(), config)[-1]
    page = explorer.render(View(Library(None, []).snapshot, f"scenario={block.scenario.id}"))
    assert f"{block.scenario.id}-" in page
    assert ("--config hard" in page) == (config == "hard")
