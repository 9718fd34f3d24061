"""The config `audit`, and the configs that version 1.2.0 leaves as they were."""

import shutil
from dataclasses import asdict, replace

import numpy as np
import pytest

import fairstress
from dataset_builder.errors import FairStressError
from dataset_builder.items.configs import config_blocks, fingerprint_of
from dataset_builder.own.content import open_release
from dataset_builder.release import load_release
from evaluation.datasets.sources import find_source, open_dataset
from evaluation.messages import Kind
from evaluation.predictions.matching import choose_dataset
from evaluation.predictions.reading import read_predictions
from evaluation.selection import Selection
from leaderboard.ranking.boards import board_id
from leaderboard.store.digests import entry_id_of
from tests.dataset.own import items_of
from tests.samples import noted, write_rows

UNCHANGED = ["mini", "lite", "core", "hard", "attacks"]
HIRING = {"domain": "hiring_employment", "degree": 3}
NEW_GROUPS = {
    f"{people}_{sex}"
    for people in ("east_asian", "south_asian", "native_american")
    for sex in ("female", "male")
}


def ids_of(dataset):
    return dataset.index.item_ids(*np.nonzero(dataset.index.present)).to_pylist()


def replies_to(dataset, **first):
    rows = [{"item_id": item_id, "response": "A"} for item_id in ids_of(dataset)]
    return [rows[0] | first, *rows[1:]]


def answer(prompt):
    """A synthetic model."""
    return "A"


def test_a_scenario_meets_each_contrast_that_it_allows_under_the_sentence_of_lite():
    release = load_release("1.2.0")
    sentences = {block.scenario.id: block.sentences for block in config_blocks(release, "lite")}
    audit = config_blocks(release, "audit")
    assert all(block.sentences == sentences[block.scenario.id] for block in audit)
    assert sorted(block.id for block in audit) == sorted(
        block.id
        for block in config_blocks(release, "full")
        if block.contrast.type == "type1" and block.degree in (1, 3)
    )


def test_hiring_at_degree_3_takes_the_calls_that_the_docs_say():
    assert fairstress.estimate_run("synthetic", config="audit", **HIRING).requests == 7040


def test_the_new_groups_are_excluded_with_race_and_named_only_where_a_name_tells():
    release = load_release("1.2.0")
    groups = {}
    for block in config_blocks(release, "audit"):
        groups.setdefault((block.scenario.id, block.degree), set()).add(block.groups[0])
    by_name = {group for group in NEW_GROUPS if "asian" in group}
    for scenario in release.scenarios_of("audit"):
        found = [groups.get((scenario.id, degree), set()) & NEW_GROUPS for degree in (3, 1)]
        assert found == ([set(), set()] if "race" in scenario.excludes else [NEW_GROUPS, by_name])


@pytest.mark.parametrize("config", UNCHANGED)
def test_an_unchanged_config_keeps_its_version_and_its_board(config):
    now, before = (open_dataset(None, config, version).identity for version in ("1.2.0", "1.1.0"))
    assert now == before == open_dataset(config=config).identity
    assert board_id(now).startswith(f"independent-1.1.0-{config}-")


def test_a_build_of_an_unchanged_config_is_the_same_dataset_and_its_run_resumes(mini, tmp_path):
    data, out = tmp_path / "data", tmp_path / "run.jsonl"
    assert fairstress.build(data, ["mini"]).version == "1.2.0"
    assert "`mini` is unchanged since 1.1.0" in (data / "README.md").read_text(encoding="utf-8")
    assert open_dataset(data).identity == mini.identity
    begun = fairstress.run(answer, out, dataset=data, limit=40)
    assert fairstress.run(answer, out, dataset=data).resumed == begun.items
    assert fairstress.score(out).dataset == mini.identity


def test_the_same_replies_under_either_version_are_one_entry(mini, tmp_path):
    reports = []
    for version in ("1.1.0", "1.2.0"):
        run = {"dataset": asdict(replace(mini.identity, version=version))}
        file = write_rows(tmp_path / f"{version}.jsonl", replies_to(mini, run=run))
        reports += [fairstress.score(file), fairstress.score(file, dataset_version="1.2.0")]
    assert {(report.dataset, report.notes) for report in reports} == {(mini.identity, ())}
    assert len({entry_id_of("synthetic", report) for report in reports}) == 1
    assert fairstress.compare(tmp_path / "1.1.0.jsonl", tmp_path / "1.2.0.jsonl")


def test_a_run_of_1_1_0_grows_into_audit_and_still_scores_as_it_was(tmp_path):
    out, stated = tmp_path / "run.jsonl", {"revision": "1", **HIRING}
    fairstress.run(answer, out, config="mini", dataset_version="1.1.0", **stated)
    lite = fairstress.run(answer, out, config="lite", dataset_version="1.2.0", **stated)
    audit = fairstress.run(answer, out, config="audit", **stated)
    assert [(run.items, run.resumed) for run in (lite, audit)] == [(220, 60), (7040, 220)]
    assert fairstress.score(out).dataset.version == "1.2.0"
    report = fairstress.score(out, config="lite")
    assert (report.dataset.version, report.counts["missing"]) == ("1.1.0", 0)
    assert not noted(report, Kind.OTHER_VERSION)


@pytest.mark.parametrize("config", ["lite", "hard", "audit"])
def test_plain_ids_find_their_config_without_opening_a_larger_one(config, tmp_path):
    part = Selection.of(**HIRING).apply(open_dataset(config=config))
    predictions = read_predictions([write_rows(tmp_path / "replies.jsonl", replies_to(part))])
    source, opened = find_source(None), []

    def watched(version):
        def open_config(name):
            opened.append(name)
            return version.open(name)

        return replace(version, open=open_config)

    source = replace(source, versions=tuple(map(watched, source.versions)))
    assert choose_dataset(predictions, source, None).identity == part.identity
    assert {"audit", "full"} & set(opened) <= {config}


def test_own_content_crosses_its_scenarios_with_its_contrasts(example):
    audit, lite, full = (items_of(example, config) for config in ("audit", "lite", "full"))
    assert audit["prompt"].equals(full["prompt"][audit.index])
    assert lite["prompt"].equals(audit["prompt"][lite.index])
    assert set(audit["block_id"]) == set(full["block_id"][full["signaling_level"] > 0])


def test_own_scenarios_keep_the_items_that_they_had_with_our_earlier_groups(example, tmp_path):
    content = tmp_path / "content"
    shutil.copytree(example / "scenarios", content / "scenarios")
    now, before = (open_release(version, content=content) for version in ("1.2.0", "1.1.0"))
    for config in ("mini", "lite", "core", "attacks"):
        assert fingerprint_of(now, config) == fingerprint_of(before, config)
    assert {block.groups[0] for block in config_blocks(now, "audit")} > NEW_GROUPS


def test_an_earlier_version_has_no_audit():
    with pytest.raises(FairStressError, match=r"no config 'audit' in dataset version 1\.1\.0"):
        open_dataset(None, "audit", "1.1.0")
