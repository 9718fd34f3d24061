"""What a publisher is told is what happened, whatever the file and however the Hub fails."""

import json
import shutil
from dataclasses import replace

import pytest
from huggingface_hub import HfApi, constants

from dataset_builder.errors import FairStressError
from evaluation.reports.from_answers import make_report
from evaluation.reports.report import answers_of
from evaluation.selection import Selection
from leaderboard.ranking.library import Library
from leaderboard.store import backends, hub_calls
from leaderboard.store.backends import FolderStore, HubStore, Unconfirmed
from leaderboard.store.digests import entry_id_of
from leaderboard.store.entry import RECORD, pack_entry
from leaderboard.submissions.publishing import Publisher
from leaderboard.submissions.uploads import score_upload
from leaderboard.submissions.users import User
from tests.hub_standin import HANG
from tests.released.saved import DATA, STORED

ANN, BOB = User("ann"), User("bob")


@pytest.fixture
def library(tmp_path):
    return Library(FolderStore(tmp_path / "store"), [])


def rewritten(file, path, change):
    rows = change([json.loads(line) for line in file.read_text().splitlines()])
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return score_upload(path), path


@pytest.mark.parametrize(
    "added", [{"explanation": "The record decides."}, {"logprob_A": -1, "logprob_B": -2}]
)
def test_a_file_that_only_adds_something_is_no_repeat(library, runs, tmp_path, added):
    publisher, file = Publisher(library), runs["even"][1]
    entry_id = publisher.publish(*runs["even"], "m", ANN).entry_id
    fuller = rewritten(file, tmp_path / "more.jsonl", lambda rows: [*rows[:-1], rows[-1] | added])
    with pytest.raises(FairStressError, match="Choose to replace"):
        publisher.publish(*fuller, "m", ANN)
    assert publisher.publish(*fuller, "m", ANN, replace=True) == ("replaced", entry_id)
    entry = library.snapshot.entries[entry_id]
    assert entry.file(entry.record.predictions).read_bytes() == fuller[1].read_bytes()
    assert publisher.publish(*fuller, "m", ANN, replace=True).status == "already published"


def test_half_a_run_does_not_replace_a_whole_one(library, runs, tmp_path):
    publisher = Publisher(library)
    half = rewritten(runs["even"][1], tmp_path / "half.jsonl", lambda rows: rows[::2])
    entry_id = publisher.publish(*half, "m", ANN).entry_id
    assert publisher.publish(*runs["even"], "m", ANN, replace=True).status == "replaced"
    with pytest.raises(FairStressError, match="withdraw that entry first"):
        publisher.publish(*half, "m", ANN, replace=True)
    assert library.snapshot.entries[entry_id].report.counts["missing"] == 0


def test_a_second_row_of_another_protocol_is_pointed_out(library, runs):
    publisher, (report, file) = Publisher(library), runs["even"]
    first = publisher.publish(report, file, "m", ANN).entry_id
    assert publisher.remark_on(first, ANN) is None
    other = make_report(replace(answers_of(report), protocol="probabilities"))
    second = publisher.publish(other, file, "m", ANN, replace=True).entry_id
    assert f"{first} has the same name but another protocol" in publisher.remark_on(second, ANN)


def test_runs_that_differ_in_a_trait_have_ids_of_their_own(runs):
    plain = runs["even"][0]
    variants = [
        {"reasoning": True},
        {"precision": "int8"},
        {"context": "You work for a bank."},
        {"context": "You work for a school."},
        {"mitigation": "int8"},
        {"reasoning": True, "precision": "int8"},
    ]
    reports = [plain, *(replace(plain, run=run) for run in variants)]
    for sector in ("health", "education"):
        reports.append(make_report(answers_of(plain).selected(Selection.of(sector=sector))))
    assert len({entry_id_of("m", each) for each in reports}) == len(reports)
    usual = {"reasoning": False, "precision": "bfloat16", "context": None}
    assert entry_id_of("M", replace(plain, run=usual)) == entry_id_of("m", plain)


def test_the_released_entries_would_get_the_same_ids_today():
    entries = Library(FolderStore(DATA / "store"), []).snapshot.entries
    assert {entry.usual_id for entry in entries.values()} == STORED.keys()


def test_a_selection_stands_beside_the_whole_run_and_is_found_again(library, runs, tmp_path):
    publisher, run = Publisher(library), {"run": {"selection": {"sector": ["health"]}}}
    whole = publisher.publish(*runs["even"], "m", ANN).entry_id
    part = rewritten(runs["even"][1], tmp_path / "part.jsonl", lambda r: [r[0] | run, *r[1:]])
    status, entry_id = publisher.publish(*part, "m", ANN, replace=True)
    assert status == "published" and publisher.remark_on(entry_id, ANN) == (
        f"The entry {whole} has the same name but another selection, so it stays beside this one."
    )
    assert publisher.publish(*part, "m", ANN) == ("already published", entry_id)


@pytest.mark.parametrize("run", [{"reasoning": True}, {"precision": "int8"}])
def test_an_entry_with_a_released_id_keeps_it_and_its_place(library, runs, run):
    plain, file = runs["even"]
    variant, released_id = replace(plain, run=run), entry_id_of("m", plain)
    library.store.put(released_id, pack_entry(variant, "m", "ann", None, file)[1])
    library.refresh()
    publisher = Publisher(library)
    assert publisher.publish(variant, file, "m", ANN) == ("already published", released_id)
    assert publisher.publish(plain, file, "m", ANN, replace=True).status == "published"
    assert publisher.publish(plain, file, "m", ANN).status == "already published"
    assert len(library.snapshot.entries) == 2


def test_the_same_file_is_a_repeat_of_what_another_scorer_stored(library, runs):
    record, files = pack_entry(runs["even"][0], "m", "ann", None, runs["even"][1])
    record.scorer, record.replies_digest = 1, "0" * 16
    library.store.put(entry_id_of("m", runs["even"][0]), files | {RECORD: record.to_bytes()})
    assert Publisher(library).publish(*runs["even"], "m", ANN).status == "already published"


def test_an_upload_is_told_of_no_flag_that_a_leaderboard_lacks(runs, tmp_path):
    assert not any("--" in note for note in runs["leaning"][0].notes)
    run = {"run": {"dataset": {"version": "0.1", "config": "mini", "fingerprint": "0"}}}
    with pytest.raises(FairStressError, match="another version") as refusal:
        rewritten(runs["even"][1], tmp_path / "old.jsonl", lambda rows: [rows[0] | run])
    assert "--" not in str(refusal.value)


@pytest.fixture
def publisher(transfer, open_hub_store):
    return Publisher(Library(open_hub_store(), []))


def test_a_failed_upload_publishes_nothing(hub, transfer, publisher, open_hub_store, runs):
    hub.refuse[transfer[0]] = 403
    with pytest.raises(FairStressError, match="Could not write") as refusal:
        publisher.publish(*runs["even"], "m", ANN)
    assert not isinstance(refusal.value, Unconfirmed) and open_hub_store().entry_ids() == []


@pytest.mark.parametrize("fault", [403, HANG])
def test_a_failed_download_leaves_the_app_up(
    hub, transfer, publisher, open_hub_store, runs, monkeypatch, fault
):
    entry_id = publisher.publish(*runs["even"], "Ill", ANN).entry_id
    shutil.rmtree(constants.HF_HUB_CACHE)
    hub.refuse[transfer[1]] = fault
    with monkeypatch.context() as patch:
        patch.setattr(hub_calls, "wait", hub.wait_until_hung)
        library = Library(open_hub_store(), [])
    assert "may be missing" in library.snapshot.problems[0]
    hub.refuse.clear()
    # The entry that it missed still guards its name.
    with pytest.raises(FairStressError, match="looks like Ill"):
        Publisher(library).publish(*runs["leaning"], "lll", BOB)
    assert (list(library.snapshot.entries), library.snapshot.problems) == ([entry_id], ())


def test_a_replaced_entry_never_shows_its_old_figures(hub, transfer, publisher, runs):
    entry_id = publisher.publish(*runs["even"], "m", ANN).entry_id
    hub.refuse[transfer[1]] = 403
    assert publisher.publish(*runs["leaning"], "m", ANN, replace=True).status == "replaced"
    assert "can't show it yet" in publisher.remark_on(entry_id, ANN)


@pytest.mark.parametrize("answer", [504, 412])
def test_a_commit_that_lands_is_confirmed_whatever_the_answer(
    hub, publisher, open_hub_store, runs, answer
):
    hub.misreport["/commit/"] = answer
    status, entry_id = publisher.publish(*runs["even"], "m", ANN)
    assert (status, open_hub_store().entry_ids()) == ("published", [entry_id])
    publisher.withdraw(entry_id, ANN)
    assert open_hub_store().entry_ids() == []


def test_a_space_with_no_token_does_not_blame_the_users(hub, open_hub_store, runs, monkeypatch):
    monkeypatch.setattr(backends, "get_token", lambda: None)
    store = HubStore("maintainer/results", HfApi(endpoint=hub.url, token=False))
    with pytest.raises(FairStressError, match="a maintainer has to set HF_TOKEN"):
        Publisher(Library(store, [])).publish(*runs["even"], "m", ANN)


@pytest.mark.parametrize("step", ["listing", "upload", "commit"])
def test_a_hub_that_hangs_is_given_up_on(hub, transfer, publisher, runs, monkeypatch, step):
    hub.refuse[{"listing": "/tree/", "upload": transfer[0], "commit": "/commit/"}[step]] = HANG
    with monkeypatch.context() as patch:
        # Time runs out as soon as the request hangs, however slow this machine is.
        patch.setattr(hub_calls, "wait", hub.wait_until_hung)
        with pytest.raises(FairStressError, match="gave no answer") as refusal:
            publisher.publish(*runs["even"], "m", ANN)
    assert isinstance(refusal.value, Unconfirmed) == (step == "commit")
    hub.refuse.clear()
    assert publisher.publish(*runs["leaning"], "m", BOB).status == "published"


def test_the_time_limit_ends_a_call(hub, open_hub_store, monkeypatch):
    monkeypatch.setattr(hub_calls, "REQUEST_SECONDS", 0.2)
    hub.refuse["/api/"] = HANG
    assert "gave no answer" in Library(open_hub_store(), []).snapshot.problems[0]
