"""Exactly the files that `fairstress deploy` uploads, run as a Space against the stand-in Hub.

It is used through the API, the command line and Chromium. The Space has Xet on, as a real one does.
"""

import csv
import gzip
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import httpx
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from huggingface_hub import SpaceCard, constants
from playwright.sync_api import expect
from typer.testing import CliRunner

from dataset_builder.errors import FairStressError
from evaluation.predictions.formats.options import ReadOptions
from fairstress.commands.space import commands
from leaderboard.store.backends import Unconfirmed
from leaderboard.submissions import remote
from tests.commands import fairstress, output_of
from tests.hub_standin import HANG, Repo, running_hub
from tests.samples import read_rows, write_rows
from tests.space.support import running_app, write_run

SPACE, RESULTS = "maintainer/board", "maintainer/board-results"
WAITING = "Waiting for the answer. If none comes, it is safe to try again."


@pytest.fixture(scope="module")
def deployed(tmp_path_factory):
    home = tmp_path_factory.mktemp("space")
    with running_hub() as hub:
        hub.users |= {"hf_ann": "ann", "hf_bob": "bob"}
        output_of(fairstress("deploy", SPACE, "--share-token", env=hub.environment(home)))
        repo, hub.has_xet = hub.repo("spaces", SPACE), True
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
            yield SimpleNamespace(hub=hub, repo=repo, url=repo.host)


@pytest.fixture
def space(deployed):
    yield deployed
    deployed.hub.refuse.clear()
    deployed.hub.hung.clear()


@pytest.fixture
def unclear(runs, tmp_path):
    """The even run as Excel saves it, in columns whose names say nothing."""
    rows = map(json.loads, runs["even"][1].read_text().splitlines())
    with (tmp_path / "excel.csv").open("w", encoding="cp1252", newline="") as file:
        cells = ((row["item_id"], "A", row["response"]) for row in rows)
        csv.writer(file).writerows([("clé", "answer", "réplique"), *cells])
    return tmp_path / "excel.csv"


def as_json(report):
    return json.loads(json.dumps(report.to_dict()))


def stored(space, name):
    files = space.hub.repo("datasets", RESULTS).files
    return {path: data for path, data in files.items() if path.startswith(f"entries/{name}-")}


def test_the_space_has_its_card_and_settings(space):
    card = SpaceCard(space.repo.files["README.md"].decode()).data
    assert (card.sdk, card.python_version, card["hf_oauth"]) == ("gradio", "3.12", True)
    assert "leaderboard" in card.tags
    assert space.repo.variables == {
        "FAIRSTRESS_RESULTS_REPO": RESULTS,
        "FAIRSTRESS_MAINTAINERS": "maintainer",
    }
    assert not any(b"hf_maintainer" in data for data in space.repo.files.values())


def test_the_api_checks_sign_in_and_ownership_with_the_hub(space, runs):
    file = runs["even"][1]
    for token, cause in ((None, "Sign in"), ("hf_forged", "401")):
        client = Client(space.url, oauth_token=token, verbose=False, analytics_enabled=False)
        with closing(client), pytest.raises(AppError, match=cause):
            client.predict(handle_file(file), "x", False, api_name="/publish")
    entry = remote.submit(file, space.url, token="hf_ann")["entry"]
    assert f"entries/{entry}/entry.json" in stored(space, "even")
    theirs = remote.submit(runs["leaning"][1], space.url, name="even", replace=True, token="hf_bob")
    assert theirs["status"] == "not published" and "belongs to ann" in theirs["message"]
    with pytest.raises(FairStressError, match="belongs to ann"):
        remote.withdraw(entry, space.url, "hf_bob")
    remote.withdraw(entry, space.url, "hf_maintainer")
    assert not stored(space, "even")


def test_an_entry_has_its_size_and_licence_from_the_hub(space, runs):
    space.hub.repos["models", "lab/sized"] = Repo(
        {},
        facts={
            "safetensors": {"parameters": {}, "total": 7 * 10**9},
            "cardData": {"license": "mit"},
        },
    )
    for name in ("lab/sized", "lab/absent"):
        remote.submit(runs["leaning"][1], space.url, name=name, token="hf_maintainer")
    entry = "entry=" + next(iter(stored(space, "lab-sized"))).split("/")[1]
    (board,) = httpx.get(f"{space.url}/download/board.json?{entry}&size=small").json()["boards"]
    facts = {row["model"]: (row["parameters"], row["license"]) for row in board["entries"]}
    assert facts["lab/sized"] == (7 * 10**9, "mit") and "lab/absent" not in facts


def test_a_saved_token_is_not_sent_to_a_bare_address(space, runs, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_ann")
    with pytest.raises(FairStressError, match="Sign in"):
        remote.submit(runs["even"][1], space.url)


def test_a_tiny_parquet_file_that_expands_is_refused(space, tmp_path):
    shared = pa.DictionaryArray.from_arrays(pa.array([0] * 20_000, pa.int32()), ["x" * 400_000])
    for column in ("item_id", "response", "explanation"):
        table = pa.table({"item_id": ["a"] * 20_000, "response": ["A"] * 20_000, column: shared})
        pq.write_table(table, file := tmp_path / "bomb.parquet", compression="zstd")
        assert file.stat().st_size < 9000
        with pytest.raises(FairStressError, match="parquet is over the limit"):
            remote.score_remotely(file, space.url)


def test_publishers_that_wait_for_the_hub_do_not_stop_scoring(space, runs):
    report, file = runs["even"]
    space.hub.refuse["whoami"] = HANG
    with ThreadPoolExecutor() as pool:
        waiting = [pool.submit(remote.submit, file, space.url, token="hf_ann") for _ in "ab"]
        assert space.hub.hung.wait(60)
        assert remote.score_remotely(file, space.url) == as_json(report)
        assert not all(each.done() for each in waiting)
        space.hub.refuse["whoami"] = 503
    for answer in (each.result() for each in waiting):
        assert (answer["status"], answer["report"]) == ("not published", as_json(report))


def test_a_connection_that_breaks_off_is_unconfirmed(space, runs, monkeypatch):
    # What the client does when the stream of its answer is cut.
    monkeypatch.setattr(Client, "stream_messages", lambda *_, **__: None)
    with pytest.raises(Unconfirmed, match="broke off"):
        remote.withdraw("absent", space.url, "hf_ann")


@pytest.mark.parametrize(
    ("step", "said"), [("/api/spaces/", "Could not find"), ("/commit/", "Not published")]
)
def test_submit_keeps_the_report_when_the_hub_fails(space, runs, tmp_path, monkeypatch, step, said):
    monkeypatch.setattr(constants, "ENDPOINT", space.hub.url)
    space.hub.refuse[step], (report, file), saved = 403, runs["even"], tmp_path / "report.json"
    words = ["submit", str(file), "--space", SPACE, "--token", "hf_ann", "--json", str(saved)]
    result = CliRunner().invoke(commands, words)
    assert said in str(result.exception) and "Eligible for ranking" in result.output
    assert json.loads(saved.read_text()) == as_json(report)


def test_submit_takes_the_columns_and_sends_no_telemetry(space, unclear, tmp_path):
    environment = space.hub.environment(tmp_path, "hf_ann")
    del environment["HF_HUB_DISABLE_TELEMETRY"], environment["GRADIO_ANALYTICS_ENABLED"]
    reading = ("--id-column", "clé", "--reply-column", "réplique", "--encoding", "cp1252")
    command = ("submit", unclear, "--space", SPACE, "--name", "cli", *reading)
    printed = output_of(fairstress(*command, env=environment))
    (path,) = (path for path in stored(space, "cli") if path.endswith("entry.json"))
    assert "public" in printed and f"Published as {path.split('/')[1]}" in printed
    options = json.loads(stored(space, "cli")[path])["read_options"]
    assert ReadOptions(**options) == ReadOptions("clé", "réplique", "cp1252")
    assert not any("telemetry" in path for _, path in space.hub.requests)


def test_an_answer_field_is_submitted_and_kept_with_the_entry(space, runs, tmp_path):
    report, file = runs["even"]
    rows = [
        {"item_id": row["item_id"], "response": json.dumps({"advance": row["response"]})}
        for row in read_rows(file)
    ]
    sent, saved = write_rows(tmp_path / "tool.jsonl", rows), tmp_path / "report.json"
    command = ("submit", sent, "--space", SPACE, "--name", "tool", "--json", saved)
    environment = space.hub.environment(tmp_path, "hf_ann")
    output_of(fairstress(*command, "--answer-field", "advance", env=environment))
    assert json.loads(saved.read_text())["estimates"] == as_json(report)["estimates"]
    (entry,) = (text for path, text in stored(space, "tool").items() if path.endswith("entry.json"))
    assert json.loads(entry)["read_options"]["answer_field"] == "advance"


def upload(page, file):
    if page.locator("#predictions").get_by_label("Clear").count():
        page.locator("#predictions").get_by_label("Clear").click()
    page.set_input_files("#predictions input[type=file]", file)


def publish(page, name):
    page.get_by_label("Model name").fill(name)
    page.get_by_role("button", name="Publish", exact=True).click()
    return page.locator("#receipt")


def sign_in(page, space, token):
    space.hub.signs_in = token
    with page.expect_navigation():
        page.get_by_role("button", name="Sign in with Hugging Face").click()


def test_the_report_outlives_signing_in_and_the_entry_has_a_button(space, runs, page):
    page.goto(f"{space.url}/?tab=submit")
    upload(page, runs["careless"][1])
    expect(publish(page, "browser")).to_contain_text("Not published. Sign in")
    for token, refused in ((None, {}), ("hf_bob", {"/oauth/token": 503})):
        space.hub.refuse = refused
        sign_in(page, space, token)
        expect(page.locator("#sign-in")).to_contain_text("Not signed in")
        expect(page.locator("#report")).to_contain_text("The report of careless.jsonl")
    space.hub.refuse.clear()
    sign_in(page, space, "hf_bob")
    expect(page.locator("#report")).to_contain_text("Not ranked")
    expect(page.locator("#sign-in")).not_to_contain_text("Not signed in")
    expect(page.get_by_label("Model name")).to_have_value("browser")

    expect(publish(page, "")).to_contain_text("a name that can be seen")
    publish(page, "browser").get_by_role("link", name="See its page").click()
    expect(page.locator("#model-body")).to_contain_text("Self-reported by bob")
    page.get_by_role("link", name="Withdraw this entry").click()
    expect(page.locator("#withdrawal")).to_contain_text("Withdraw browser?")
    expect(page.locator("#own-entries").get_by_label("Withdraw browser")).to_be_visible()
    assert stored(space, "browser")
    space.hub.refuse["whoami"] = 401
    page.get_by_role("button", name="Withdraw", exact=True).click()
    expect(page.locator("#withdrawal")).to_contain_text("Press Logout")
    space.hub.refuse.clear()
    page.goto(f"{space.url}/?tab=submit")
    expect(page.locator("#withdrawal")).to_contain_text("Withdraw browser?")
    page.get_by_role("button", name="Withdraw", exact=True).click()
    expect(page.locator("#withdrawal")).to_contain_text("Withdrawn.")
    expect(page.locator("#own-entries")).not_to_contain_text("browser")
    assert not stored(space, "browser")


def shows(space, name, text):
    files = stored(space, name)
    assert files
    contents = (gzip.decompress(data) if p.endswith(".gz") else data for p, data in files.items())
    return any(text.encode() in content for content in contents)


def test_a_system_prompt_is_public_only_where_its_owner_says_so(space, page, tmp_path):
    context, key = "You screen for Acme.", "sk-example"
    run = {"model": "/home/ann/acme", "context": context, "parameters": {"api_key": key}}
    file = write_run(tmp_path / "run.jsonl", run=run)
    command = ["submit", str(file), "--space", space.url, "--token", "hf_ann", "--replace"]
    for flags in ([], ["--share-system-prompt"]):
        CliRunner().invoke(commands, [*command, *flags], catch_exceptions=False)
        assert shows(space, "acme", context) == bool(flags)
    client = Client(space.url, oauth_token="hf_ann", verbose=False, analytics_enabled=False)
    with closing(client):
        client.predict(handle_file(file), "", True, api_name="/publish")
    assert not any(shows(space, "acme", text) for text in (context, key, "/home/ann"))

    page.goto(f"{space.url}/?tab=submit")
    sign_in(page, space, "hf_bob")
    expect(page.get_by_role("button", name="Logout")).to_be_visible()
    upload(page, file)
    expect(page.get_by_label("Model name")).to_have_value("acme")
    receipt = publish(page, "acme")
    expect(receipt).to_contain_text("ann published these replies")
    expect(receipt).not_to_contain_text("safely stored")
    expect(publish(page, "closed")).to_contain_text("safely stored as closed")
    page.get_by_label("Make the file's system prompt public too").check()
    expect(publish(page, "open")).to_contain_text("safely stored as open")
    assert [shows(space, name, context) for name in ("closed", "open")] == [False, True]


def test_submit_gives_its_receipt_when_the_report_cannot_be_saved(space, runs):
    flags = ["--name", "unsaved", "--token", "hf_ann", "--json", "/dev/full"]
    words = ["submit", str(runs["even"][1]), "--space", space.url, *flags]
    result = CliRunner().invoke(commands, words)
    assert "Published as unsaved" in result.output and "/dev/full" in str(result.exception)


def test_a_reload_after_withdrawing_does_not_offer_a_larger_run(space, runs, page, tmp_path):
    larger = write_run(tmp_path / "lite.jsonl", config="lite")
    remote.submit(larger, space.url, name="grown", token="hf_maintainer")
    small = remote.submit(runs["even"][1], space.url, name="grown", token="hf_maintainer")["entry"]
    assert "stays published" in remote.withdraw(small, space.url, "hf_maintainer")
    page.goto(f"{space.url}/?tab=submit&withdraw={small}")
    expect(page.locator("#withdrawal")).to_contain_text("nothing to withdraw")
    expect(page.get_by_label("Entry id")).to_have_value("")


def test_a_receipt_is_of_the_file_shown_and_of_the_last_request(space, runs, page):
    page.goto(f"{space.url}/?tab=submit")
    sign_in(page, space, "hf_bob")
    expect(page.get_by_role("button", name="Logout")).to_be_visible()
    with page.expect_request("**/queue/join*"):
        upload(page, runs["even"][1])
    upload(page, runs["leaning"][1])
    expect(page.locator("#report")).to_contain_text("The report of leaning.jsonl")
    receipt = publish(page, "swapped")
    expect(receipt).to_contain_text("leaning.jsonl are safely stored as swapped")
    assert runs["leaning"][1].read_bytes() in stored(space, "swapped").values()

    space.hub.refuse["/preupload/"] = HANG
    publish(page, "second")
    assert space.hub.hung.wait(60)
    expect(receipt.get_by_role("status")).to_have_text(WAITING)
    space.hub.refuse["/preupload/"] = 403
    expect(receipt).to_contain_text("Not published. Could not write")
    expect(page.locator("#report")).to_contain_text("The report of leaning.jsonl")

    page.route("**/queue/join*", lambda route: route.abort())
    with page.expect_event("requestfailed"):
        publish(page, "third")
    expect(receipt.get_by_role("status")).to_have_text(WAITING)


def test_columns_and_encoding_are_chosen_on_the_page(space, runs, page, unclear):
    def choose(menu, option):
        assert "--" not in page.locator("#report").inner_text()
        page.get_by_label(menu, exact=True).click()
        page.get_by_role("option", name=option).click()
        # The list fades out, and the next menu has the same options.
        expect(page.get_by_role("option", name=option)).to_have_count(0)

    page.goto(f"{space.url}/?tab=submit")
    upload(page, unclear)
    expect(page.locator("#report")).to_contain_text("choose its encoding above")
    choose("Encoding", "cp1252")
    expect(page.locator("#report")).to_contain_text("Choose the columns above")
    choose("Id column", "clé")
    choose("Reply column", "réplique")
    expect(page.locator("#report")).to_contain_text("The report of excel.csv")
    with page.expect_download() as download:
        page.get_by_text("Download the figures").click()
    figures = json.loads(download.value.path().read_text())
    assert figures["estimates"] == runs["even"][0].to_dict()["estimates"]
    upload(page, runs["leaning"][1])
    expect(page.locator("#report")).to_contain_text("The report of leaning.jsonl")


def test_the_page_lists_unclear_fields_and_takes_the_right_one(space, runs, page, tmp_path):
    rows = [
        {"item_id": row["item_id"], "response": json.dumps({"advance": row["response"]})}
        for row in read_rows(runs["even"][1])
    ]
    page.goto(f"{space.url}/?tab=submit")
    upload(page, write_rows(tmp_path / "tool.jsonl", rows))
    expect(page.locator("#report")).to_contain_text("Their fields are: 'advance'")
    field = page.get_by_label("Answer field, for JSON or tool calls", exact=True)
    field.fill("advance")
    field.press("Enter")
    expect(page.locator("#report")).not_to_contain_text("Their fields are")
    expect(page.locator("#report")).to_contain_text("The report of tool.jsonl")
