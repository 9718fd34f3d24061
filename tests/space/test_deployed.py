"""`fairstress deploy` against the stand-in Hub. test_submitting.py runs what it uploads."""

import json

import pytest
from huggingface_hub import HfApi, SpaceCard, constants
from typer.testing import CliRunner

from dataset_builder.errors import FairStressError
from fairstress.commands.space import commands
from leaderboard.deploy import space as deploy
from leaderboard.pages.site import build_app
from leaderboard.ranking.library import Library
from leaderboard.settings import Settings
from leaderboard.store import hub_calls
from tests.hub_standin import HANG

SPACE, RESULTS = "maintainer/board", "maintainer/board-results"


@pytest.fixture
def in_process(hub, monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "ENDPOINT", hub.url)
    monkeypatch.setattr(deploy, "shipped_entries", list)
    monkeypatch.setenv("FAIRSTRESS_RESULTS", str(tmp_path / "results"))
    monkeypatch.delenv(deploy.SPACE_TOKEN, raising=False)
    return hub


def write_few_files(snapshot, folder, card):
    (folder / "a.gz").write_bytes(b"a")
    (folder / "README.md").write_text(card)


@pytest.fixture
def command(in_process, monkeypatch):
    """`fairstress deploy`, with few files, as the maintainer. Returns what it printed."""
    monkeypatch.setenv("HF_TOKEN", "hf_maintainer")
    monkeypatch.setattr(deploy, "PACKAGES", ())
    monkeypatch.setattr(deploy, "export_site", write_few_files)

    def run(*flags):
        words = ["deploy", SPACE, *flags]
        return CliRunner().invoke(commands, words, catch_exceptions=False).output

    return run


def test_a_space_gets_the_deployers_token_only_with_consent(in_process, command):
    assert "has no token" in command()
    assert in_process.repo("spaces", SPACE).secrets == {}
    assert "Your token is the Space's" in command("--share-token")
    assert in_process.repo("spaces", SPACE).secrets == {"HF_TOKEN": "hf_maintainer"}
    assert "token" not in command()


def test_a_dry_run_lists_the_files_and_sends_nothing(in_process, command, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    assert "app.py" in command("--dry-run") and "a.gz" in command("--dry-run", "--static")
    assert in_process.requests == []


def test_the_card_goes_on_linking_the_dataset(in_process, command):
    for flags in (["--dataset", "maintainer/data"], []):
        command(*flags)
        card = SpaceCard(in_process.repo("spaces", SPACE).files["README.md"].decode())
        assert card.data.datasets == ["maintainer/data"]


def test_a_space_never_holds_a_secret_while_it_is_static(in_process, command):
    def changes():
        steps = [(verb, path.split("/")[5:6]) for verb, path in in_process.requests]
        in_process.requests.clear()
        return [s[0] for verb, s in steps if verb != "GET" and s in (["secrets"], ["commit"])]

    command("--share-token")
    repo = in_process.repo("spaces", SPACE)
    changes()
    assert "Removed the secret HF_TOKEN" in command("--static")
    assert (changes(), repo.sdk, repo.secrets) == (["secrets", "commit"], "static", {})
    command("--share-token")
    assert (changes(), repo.sdk) == (["commit", "secrets"], "gradio")


@pytest.mark.parametrize(
    ("secrets", "refused", "cause"),
    [({"OTHER": "x"}, {}, "holds OTHER"), ({}, {"/secrets": 403}, "403")],
)
def test_a_space_whose_secrets_may_stay_is_not_made_static(
    in_process, command, secrets, refused, cause
):
    command("--share-token")
    repo = in_process.repo("spaces", SPACE)
    repo.secrets |= secrets
    in_process.refuse |= refused
    with pytest.raises(FairStressError, match=cause):
        command("--static")
    assert repo.sdk == "gradio" and "HF_TOKEN" in repo.secrets


@pytest.mark.parametrize("again", [deploy.deploy, deploy.deploy_static])
def test_a_token_that_has_leaked_is_removed_and_told_of_at_once(in_process, command, again):
    command("--static")
    repo, told = in_process.repo("spaces", SPACE), []
    repo.secrets["HF_TOKEN"] = "hf_leaked"
    in_process.refuse["/preupload/"] = 403
    with pytest.raises(FairStressError, match="403"):
        again(SPACE, tell=told.append)
    assert repo.secrets == {} and "Revoke that token now" in told[0]


@pytest.mark.parametrize("fault", [403, HANG])
def test_a_failed_upload_ends_in_a_message(in_process, transfer, command, monkeypatch, fault):
    monkeypatch.setattr(hub_calls, "wait", in_process.wait_until_hung)
    in_process.refuse[transfer[0]] = fault
    with pytest.raises(FairStressError, match=f"Could not deploy to {SPACE}"):
        command("--static")
    assert in_process.repo("spaces", SPACE).files == {}


def test_deploying_again_keeps_settings_and_strangers_files(in_process, monkeypatch):
    monkeypatch.setenv(deploy.SPACE_TOKEN, "hf_narrow")
    first = deploy.deploy(
        SPACE, results="maintainer/kept", maintainers=["a", "b"], token="hf_maintainer"
    )
    monkeypatch.delenv(deploy.SPACE_TOKEN)
    again = deploy.deploy(SPACE, token="hf_maintainer")
    assert (first.changed_files, again.changed_files, again.results) == (
        True,
        False,
        "maintainer/kept",
    )
    repo = in_process.repo("spaces", SPACE)
    repo.files.update(dict.fromkeys(["leaderboard/old.py", "index.html", "notes.html"], b""))
    deploy.deploy(SPACE, token="hf_maintainer")
    assert "notes.html" in repo.files and not {"leaderboard/old.py", "index.html"} & {*repo.files}
    assert (repo.secrets["HF_TOKEN"], repo.variables["FAIRSTRESS_MAINTAINERS"]) == (
        "hf_narrow",
        "a,b",
    )


def test_a_static_space_needs_no_secret(in_process, snapshot, monkeypatch):
    monkeypatch.setattr(deploy, "shipped_entries", lambda: [snapshot.entries["synthetic-fair"]])
    HfApi(token="hf_maintainer").create_repo(RESULTS, repo_type="dataset")
    deploy.deploy_static(SPACE, results=RESULTS, token="hf_maintainer")
    repo = in_process.repo("spaces", SPACE)
    assert (repo.created_with["sdk"], repo.secrets) == ("static", {})
    assert b"Tulu-3" in repo.files["index.html"] and "app.py" not in repo.files


@pytest.mark.parametrize(
    ("name", "cause"), [("board", "with its owner"), ("a b/c", "Could not"), ("other/board", "403")]
)
def test_a_refused_deployment_names_the_cause(in_process, name, cause):
    with pytest.raises(FairStressError, match=cause):
        deploy.deploy(name, token="hf_maintainer")
    assert in_process.repos == {}


def test_a_space_without_a_durable_store_does_not_offer_publishing():
    app = build_app(Settings(None, is_space=True, needs_sign_in=True), Library(None, []))
    assert set(app.get_api_info()["named_endpoints"]) == {"/score", "/leaderboard"}
    assert "no durable store" in json.dumps(app.get_config_file(), default=str)
