import json
import re

import pytest

from dataset_builder.output.card import Links, render_card
from dataset_builder.output.manifest import Manifest
from dataset_builder.release import load_release
from dataset_builder.versions import released_versions
from evaluation.datasets.item_files import AI2_REVISION
from tests.commands import fairstress, output_of, python, refusal_of
from tests.hub_standin import STAY_ON_LOOPBACK, Repo, running_hub
from tests.samples import WORKED_PREDICTIONS, worked_items_as_parquet

REPO = "maintainer/fairstress"
TAG = f"v{released_versions()[-1]}"


@pytest.fixture
def hub():
    with running_hub() as hub:
        yield hub


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    with running_hub() as hub:
        env = hub.environment(tmp_path_factory.mktemp("home"))
        arguments = ["--config", "core", "--config", "mini", "--core-repo", f"{REPO}-core"]
        arguments += ["--code-url", "https://example.org/code"]
        arguments += ["--board-url", "https://example.org/board"]
        output_of(fairstress("publish", REPO, *arguments, env=env))
        yield hub, env


def publish_mini(hub, tmp_path, *arguments, repo=REPO, token="hf_maintainer"):
    env = hub.environment(tmp_path, token)
    return fairstress("publish", repo, "--config", "mini", *arguments, env=env)


def test_a_release_is_one_tagged_commit(published):
    hub, _ = published
    for name, configs in ((REPO, ["core", "mini"]), (f"{REPO}-core", ["core"])):
        repo = hub.repo("datasets", name)
        assert len(repo.commits) == 2
        assert repo.tags == {TAG: repo.head}
        manifest = Manifest.model_validate_json(repo.files["fairstress.json"])
        assert list(manifest.configs) == configs
        assert set(repo.files) == {"README.md", "fairstress.json", *manifest.files}


def test_it_loads_by_name_by_tag_streaming_and_as_the_card_shows(published):
    hub, env = published
    repo = hub.repo("datasets", REPO)
    # `full` is too large for a test, so a card and a repo call mini's file by that name.
    manifest = Manifest.model_validate_json(repo.files["fairstress.json"])
    manifest.configs["full"] = manifest.configs["mini"]
    card = render_card(load_release(), manifest, f"{REPO}-all")
    files = repo.files | {"README.md": card.encode()}
    hub.repos["datasets", f"{REPO}-all"] = Repo({}, {"1" * 40: files}, {TAG: "1" * 40})
    example = re.search(r"```python\n(.*?)```", card, re.DOTALL)[1]
    script = f"""{STAY_ON_LOOPBACK}{example}
print(load_dataset("{REPO}-core", split="test").num_rows)
print(load_dataset("{REPO}", "mini", split="test", revision="{TAG}").num_rows)
print(sum(1 for _ in load_dataset("{REPO}", "mini", split="test", streaming=True)))
"""
    *prompt, first_id, core, mini, streamed = output_of(python("-c", script, env=env)).splitlines()
    assert prompt[-1].startswith("Answer with only")
    assert first_id.endswith("__null")
    assert int(core) == manifest.configs["core"].rows
    assert int(mini) == int(streamed) == manifest.configs["mini"].rows


def test_the_card_says_what_readers_must_know(published):
    card = published[0].repo("datasets", REPO).files["README.md"].decode()
    for needed in ("not affiliated with Ai2", "no human validation", "Content warning", "Canary"):
        assert needed in card
    assert "license: cc-by-4.0" in card
    assert "| tie | 298 of 300 (99.3%) | 300 of 300 (100.0%) |" in card
    for needed in ("Answer with only", "pip install", "tie-break shift", "`elder_care`", "@misc"):
        assert needed in card
    assert "[Code](https://example.org/code) · [Leaderboard](https://example.org/board)" in card


def test_replies_are_scored_against_the_published_repo(published, mini_file, tmp_path):
    arguments = ["--dataset", f"{REPO}@{TAG}", "--json", tmp_path / "hub.json"]
    output_of(fairstress("score", mini_file, *arguments, env=published[1]))
    output_of(fairstress("score", mini_file, "--json", tmp_path / "own.json"))
    on_hub, own = (json.loads((tmp_path / f"{name}.json").read_text()) for name in ("hub", "own"))
    # A repo holds one version, so the ids have none to choose.
    assert on_hub == own | {"notes": []}


def test_repeating_changes_nothing_and_a_tag_never_moves(published, tmp_path):
    hub, _ = published
    repo = hub.repo("datasets", f"{REPO}-core")
    before = repo.head, dict(repo.tags)
    assert "already published" in output_of(publish_mini(hub, tmp_path))
    assert "never moved" in refusal_of(publish_mini(hub, tmp_path, repo=f"{REPO}-core"))
    assert (repo.head, repo.tags) == before


def test_a_link_updates_the_card_and_moves_no_tag(hub, tmp_path):
    output_of(publish_mini(hub, tmp_path, "--config", "lite", "--code-url", "https://a.org/code"))
    repo, board = hub.repo("datasets", REPO), "https://huggingface.co/spaces/owner/board"
    tags = dict(repo.tags)
    assert "card updated" in output_of(publish_mini(hub, tmp_path, "--board-url", board))
    card = repo.files["README.md"].decode()
    assert Links.in_card(card) == Links("https://a.org/code", board)
    assert "--space owner/board" in card and "config_name: lite" in card
    assert repo.tags == tags and repo.head != tags[TAG]


def test_a_release_that_stopped_before_its_tag_is_finished(hub, tmp_path):
    hub.refuse["/tag/"] = 403
    assert "403" in refusal_of(publish_mini(hub, tmp_path))
    hub.refuse.clear()
    output_of(publish_mini(hub, tmp_path))
    repo = hub.repo("datasets", REPO)
    assert (len(repo.commits), repo.tags) == (2, {TAG: repo.head})


def test_a_later_version_leaves_both_tags_loadable(hub, tmp_path):
    for version in ("1.0.0", "1.1.0"):
        output_of(publish_mini(hub, tmp_path, "--dataset-version", version))
    script = f"""{STAY_ON_LOOPBACK}from datasets import load_dataset
from evaluation.datasets.sources import open_dataset
for version in ("1.0.0", "1.1.0"):
    ids = load_dataset("{REPO}", split="test", revision="v" + version)["item_id"]
    on_hub, own = (open_dataset(name, "mini", version).identity for name in ("{REPO}", None))
    print(len(ids), any("3r2" in item_id for item_id in ids), on_hub == own)
"""
    printed = output_of(python("-c", script, env=hub.environment(tmp_path)))
    assert printed.splitlines() == ["1740 False True", "1740 True True"]
    del hub.repo("datasets", REPO).tags["v1.0.0"]
    assert "oldest first" in refusal_of(publish_mini(hub, tmp_path, "--dataset-version", "1.0.0"))


def test_a_dry_run_needs_no_token_and_sends_nothing(hub, tmp_path):
    assert "data/mini-" in output_of(publish_mini(hub, tmp_path, "--dry-run", token=None))
    assert hub.requests == []


@pytest.mark.parametrize(
    ("repo", "token", "message"),
    [
        (REPO, None, "No Hugging Face token"),
        (REPO, "hf_wrong", "not valid"),
        ("someone/else", "hf_maintainer", "write access"),
        ("not a/repo/name", "hf_maintainer", "Repo id"),
    ],
)
def test_refusals_are_explained(hub, tmp_path, repo, token, message):
    said = refusal_of(publish_mini(hub, tmp_path, repo=repo, token=token))
    assert message in said
    assert "hf_wrong" not in said
    assert hub.repos == {}


def test_ai2s_release_is_read_at_its_pinned_revision(hub, tmp_path):
    shard = worked_items_as_parquet(tmp_path / "items.parquet").read_bytes()
    pinned = {"data/core-00000.parquet": shard, "data/full-00000.parquet": b"never fetched"}
    later = {"data/core-00000.parquet": b"changed since"}
    hub.repos["datasets", "allenai/fairstress"] = Repo({}, {AI2_REVISION: pinned, "f" * 40: later})
    arguments = ["--dataset", "allenai/fairstress", "--json", tmp_path / "report.json"]
    output_of(
        fairstress("score", WORKED_PREDICTIONS, *arguments, env=hub.environment(tmp_path, None))
    )
    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["dataset"]["edition"], report["dataset"]["config"]) == ("ai2", "core")
    assert report["counts"]["answered"] == 914
    assert not any("full-" in path for _, path in hub.requests)


def test_a_private_release_never_goes_to_a_public_repo(hub, tmp_path):
    hub.repos["datasets", REPO] = repo = Repo({})
    assert "is public, so nothing was sent" in refusal_of(publish_mini(hub, tmp_path, "--private"))
    assert not repo.files
    output_of(publish_mini(hub, tmp_path, "--private", repo=f"{REPO}-new"))
    assert TAG in hub.repo("datasets", f"{REPO}-new").tags
