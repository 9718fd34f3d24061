"""`fairstress deploy` against the stand-in Hub, and then exactly those files run as a Space."""

import base64
import hashlib
import json
from types import SimpleNamespace

import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from huggingface_hub import HfApi, SpaceCard, constants
from itsdangerous import TimestampSigner
from playwright.sync_api import expect

from dataset_builder.errors import FairStressError
from leaderboard.deploy import space as deploy
from leaderboard.pages.site import build_app
from leaderboard.ranking.library import Library
from leaderboard.settings import Settings
from leaderboard.submissions import remote
from tests.commands import fairstress
from tests.hub_standin import running_hub
from tests.space.support import running_app

SPACE, RESULTS = "maintainer/board", "maintainer/board-results"


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    home = tmp_path_factory.mktemp("space")
    with running_hub() as hub:
        hub.users |= {"hf_ann": "ann", "hf_bob": "bob"}
        done = fairstress("deploy", SPACE, env=hub.environment(home))
        assert done.returncode == 0, done.stderr
        repo = hub.repo("spaces", SPACE)
        for name, data in repo.files.items():
            (home / "files" / name).parent.mkdir(parents=True, exist_ok=True)
            (home / "files" / name).write_bytes(data)
        platform = {
            "SYSTEM": "spaces",
            "SPACE_ID": SPACE,
            "OAUTH_CLIENT_ID": "id",
            "OAUTH_CLIENT_SECRET": "secret",
            "OAUTH_SCOPES": "openid profile",
            "OPENID_PROVIDER_URL": hub.url,
        }
        environment = hub.environment(home, None) | platform | repo.variables | repo.secrets
        with running_app(home / "files", environment, home / "log") as repo.host:
            yield SimpleNamespace(hub=hub, repo=repo, url=repo.host, home=home)


@pytest.fixture
def in_process(hub, monkeypatch):
    monkeypatch.setattr(constants, "ENDPOINT", hub.url)
    monkeypatch.setattr(deploy, "shipped_entries", list)
    return hub


def stored(space):
    return {path.split("/")[1] for path in space.hub.repo("datasets", RESULTS).files if "/" in path}


def test_the_space_has_its_card_and_settings(space):
    card = SpaceCard(space.repo.files["README.md"].decode()).data
    assert (card.sdk, card.python_version, card["hf_oauth"]) == ("gradio", "3.12", True)
    assert space.repo.variables == {
        "FAIRSTRESS_RESULTS_REPO": RESULTS,
        "FAIRSTRESS_MAINTAINERS": "maintainer",
    }
    assert not any(b"hf_maintainer" in data for data in space.repo.files.values())


def test_the_api_checks_sign_in_and_ownership_with_the_hub(space, runs):
    file = runs["even"][1]
    assert remote.score_remotely(file, space.url) == runs["even"][0].to_dict()
    for token, cause in ((None, "Sign in"), ("hf_forged", "401")):
        client = Client(space.url, oauth_token=token, verbose=False)
        with pytest.raises(AppError, match=cause):
            client.predict(handle_file(file), "x", False, api_name="/publish")
    entry = remote.submit(file, space.url, token="hf_ann")["entry"]
    assert entry in stored(space)
    theirs = remote.submit(runs["leaning"][1], space.url, name="even", replace=True, token="hf_bob")
    assert theirs["status"] == "not published" and "belongs to ann" in theirs["message"]
    with pytest.raises(FairStressError, match="belongs to ann"):
        remote.withdraw(entry, space.url, "hf_bob")
    remote.withdraw(entry, space.url, "hf_maintainer")
    assert entry not in stored(space)


def test_submit_keeps_the_report_when_the_hub_fails_and_then_publishes(space, runs, tmp_path):
    report, file = runs["leaning"]
    command = ("submit", file, "--space", SPACE, "--name", "cli", "--json", tmp_path / "r.json")
    environment = space.hub.environment(tmp_path, "hf_ann")
    space.hub.refuse["/commit/"] = 403
    failed = fairstress(*command, env=environment)
    space.hub.refuse.clear()
    assert failed.returncode == 2 and "Not published" in failed.stderr
    assert json.loads((tmp_path / "r.json").read_text()) == report.to_dict()
    done = fairstress(*command, env=environment)
    (entry,) = (each for each in stored(space) if each.startswith("cli-"))
    assert "public" in done.stdout and f"Published as {entry}" in done.stdout


def test_a_saved_token_is_not_sent_to_a_bare_address(space, runs, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_ann")
    with pytest.raises(FairStressError, match="Sign in"):
        remote.submit(runs["even"][1], space.url)


def test_the_browser_needs_a_session_to_publish(space, runs, page):
    page.goto(f"{space.url}/?tab=submit")
    expect(page.get_by_role("button", name="Sign in with Hugging Face")).to_be_visible()
    page.set_input_files("#predictions input[type=file]", runs["careless"][1])
    page.get_by_label("Model name").fill("browser")
    page.get_by_role("button", name="Publish", exact=True).click()
    expect(page.locator("#receipt")).to_contain_text("Not published. Sign in")
    expect(page.locator("#report")).to_contain_text("Not ranked")

    # The cookie that Gradio sets at the end of a sign-in, under this test's own secret.
    session = {"oauth_info": {"access_token": "hf_bob", "scope": "", "expires_at": 2**40}}
    signer = TimestampSigner(hashlib.sha256(b"secret-v4").hexdigest())
    cookie = signer.sign(base64.b64encode(json.dumps(session).encode())).decode()
    page.context.add_cookies([{"name": "session", "value": cookie, "url": space.url}])
    page.get_by_role("button", name="Publish", exact=True).click()
    page.get_by_role("link", name="See its page").click()
    expect(page.locator("#model-body")).to_contain_text("Self-reported by bob")
    assert any(entry.startswith("browser-") for entry in stored(space))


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
    repo.files.update({"leaderboard/old.py": b"", "notes.txt": b""})
    deploy.deploy(SPACE, token="hf_maintainer")
    assert "notes.txt" in repo.files and "leaderboard/old.py" not in repo.files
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
