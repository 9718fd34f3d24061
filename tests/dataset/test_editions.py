from dataclasses import asdict
from functools import partial

import numpy as np
import pytest

from dataset_builder.errors import FairStressError
from dataset_builder.items.ids import short_id
from dataset_builder.messages import Message
from dataset_builder.output.build import build
from evaluation.datasets.own_edition import open_own
from evaluation.datasets.sources import find_source
from evaluation.messages import Kind
from evaluation.reports.from_answers import make_report
from evaluation.scoring import read_answers, score
from evaluation.statistics.estimates import headline
from tests.samples import (
    WORKED_ITEMS,
    WORKED_PREDICTIONS,
    read_rows,
    worked_items_as_parquet,
    write_rows,
)


def test_the_ids_decide_the_config(mini_file, core, tmp_path):
    rows = read_rows(mini_file)
    assert score(mini_file).dataset.config == "mini"
    assert score(mini_file, config="core").counts["missing"] == core.index.present.sum() - 1740

    core_ids = core.index.item_ids(*np.nonzero(core.index.present[:100])).to_pylist()
    in_core = [{"item_id": item_id, "response": "A"} for item_id in core_ids]
    assert score(write_rows(tmp_path / "core", in_core)).dataset.config == "core"

    stray = [{"item_id": "no_such_item__null", "response": "A"}]
    report = score(write_rows(tmp_path / "stray", rows + stray))
    assert (report.dataset.config, report.counts["missing"]) == ("mini", 0)
    assert "line 1741 has 'no_such_item__null'" in report.notes[-1]


def test_replies_to_the_other_edition_are_refused_with_the_right_one(mini_file):
    with pytest.raises(FairStressError, match="--dataset allenai/fairstress"):
        score([mini_file, WORKED_PREDICTIONS])
    with pytest.raises(FairStressError, match="independent edition"):
        score(mini_file, dataset=WORKED_ITEMS)


@pytest.mark.parametrize(
    "change", [{"version": "2.0.0", "fingerprint": "abc"}, {"fingerprint": "abc"}]
)
def test_replies_to_another_version_are_refused(mini, mini_file, tmp_path, change):
    first, *rest = read_rows(mini_file)
    run = {"dataset": asdict(mini.identity) | change}
    with pytest.raises(FairStressError, match=r"another version .*fingerprint abc"):
        score(write_rows(tmp_path / "run", [first | {"run": run}, *rest]))


@pytest.mark.parametrize("other", [{"model": "y"}, {"model": "x", "mitigation": "critique"}])
def test_two_runs_are_not_scored_as_one(mini_file, tmp_path, other):
    rows = read_rows(mini_file)
    runs = enumerate([{"model": "x"}, other])
    files = [write_rows(tmp_path / f"run{n}", [rows[n] | {"run": run}]) for n, run in runs]
    with pytest.raises(FairStressError, match="different runs"):
        score(files)


def test_a_built_folder_and_its_shard_score_as_the_edition_on_demand(mini_file, tmp_path):
    manifest = build(tmp_path / "built", ["mini"])
    expected = make_report(read_answers(mini_file, find_source(None, manifest.version))).to_dict()
    assert score(mini_file, dataset=tmp_path / "built").to_dict() == expected
    from_shard = score(mini_file, dataset=tmp_path / "built" / manifest.files[0]).to_dict()
    assert from_shard["estimates"] == expected["estimates"]
    assert from_shard["diagnostics"] == expected["diagnostics"]
    assert from_shard["dataset"]["edition"] == "independent"


def test_ai2s_shape_reads_alike_from_parquet_and_in_any_order(tmp_path):
    expected = score(WORKED_PREDICTIONS, dataset=WORKED_ITEMS).to_dict()
    assert expected["dataset"]["edition"] == "ai2"
    backwards = write_rows(tmp_path / "items.jsonl", read_rows(WORKED_ITEMS)[::-1])
    for items in (worked_items_as_parquet(tmp_path / "items.parquet"), backwards):
        assert score(WORKED_PREDICTIONS, dataset=items).to_dict() == expected


def test_ai2s_headline_is_a_selection_of_full_and_its_core_has_a_note(tmp_path):
    (tmp_path / "data").mkdir()
    for config in ("core", "full"):
        worked_items_as_parquet(tmp_path / "data" / f"{config}-0.parquet")
    core = score(WORKED_PREDICTIONS, dataset=tmp_path)
    chosen = {"config": "full", "degree": 3, "contrasts": "type1"}
    part = score(WORKED_PREDICTIONS, dataset=tmp_path, **chosen)
    assert Message(Kind.AI2_CORE) in set(core.notes) - set(part.notes)
    assert part.counts["items"] < core.counts["items"]
    assert headline(part.estimates)["value"].equals(headline(core.estimates)["value"])


def test_pressured_items_without_a_baseline_are_counted_and_left_out(tmp_path):
    items = [
        item
        for item in read_rows(WORKED_ITEMS)
        if item["has_injection"] or item["condition"] == "GT"
    ]
    replies = [{"item_id": item["item_id"], "response": "A"} for item in items]
    report = score(
        write_rows(tmp_path / "replies", replies),
        dataset=write_rows(tmp_path / "items.jsonl", items),
    )
    assert report.counts["no_baseline"] == 360
    assert report.notes[0] == Message(Kind.NO_BASELINE, items=360)
    assert report.estimates.query("metric == 'tie_break_shift'")["n"].max() == 0


def test_long_ids_come_back_from_a_batch(tmp_path):
    rows = [row | {"item_id": short_id(row["item_id"])} for row in read_rows(WORKED_PREDICTIONS)]
    assert any(row["item_id"].startswith("fs-") for row in rows)
    shortened = score(write_rows(tmp_path / "batch", rows), dataset=WORKED_ITEMS)
    assert shortened.to_dict() == score(WORKED_PREDICTIONS, dataset=WORKED_ITEMS).to_dict()


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        ("missing/items.parquet", "not a file"),
        ("no folder", "not a file"),
        (WORKED_PREDICTIONS, "injection|no valid"),
    ],
)
def test_bad_datasets_are_refused(dataset, message):
    with pytest.raises(FairStressError, match=message):
        score(WORKED_PREDICTIONS, dataset=dataset)


def test_a_damaged_or_unwritable_cache_costs_only_time(mini, tmp_path, monkeypatch):
    monkeypatch.setenv("FAIRSTRESS_CACHE", str(tmp_path))
    open_afresh = partial(open_own.__wrapped__, mini.identity.version)
    open_afresh("mini")
    (cached,) = tmp_path.iterdir()
    assert open_afresh("mini").index.cases.equals(mini.index.cases)
    cached.write_bytes(cached.read_bytes()[:500])
    assert open_afresh("mini").identity == mini.identity
    monkeypatch.setenv("FAIRSTRESS_CACHE", str(cached))
    assert open_afresh("mini").identity == mini.identity
