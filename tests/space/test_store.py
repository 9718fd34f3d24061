"""One set of tests for both stores, and the rules of publishing on top of them."""

import gzip
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from dataset_builder.errors import FairStressError
from evaluation.reports.from_answers import make_report
from evaluation.reports.report import answers_of
from leaderboard.ranking.library import Library
from leaderboard.settings import Settings
from leaderboard.store.backends import FolderStore, HubStore
from leaderboard.store.entry import RECORD, REPORT, pack_entry
from leaderboard.submissions import publishing
from leaderboard.submissions.publishing import Publisher, rescore
from leaderboard.submissions.uploads import score_upload
from leaderboard.submissions.users import User
from tests.space.support import HOSTILE

ANN, BOB, MAINTAINER = User("ann"), User("bob"), User("max", is_maintainer=True)


def publisher_on(store, **options):
    return Publisher(Library(store, []), **options)


def entries_in(store):
    return Library(store, []).snapshot.entries


def test_an_entry_survives_a_restart_whole(open_store, runs):
    report, file = runs["even"]
    status, entry_id = publisher_on(open_store()).publish(report, file, "", ANN)
    entry = entries_in(open_store())[entry_id]
    assert (status, entry.name, entry.record.owner, entry.record.format) == (
        "published",
        "even",
        "ann",
        1,
    )
    assert entry.file(entry.record.predictions).read_bytes() == file.read_bytes()
    assert json.loads(gzip.decompress(entry.file(REPORT).read_bytes())) == report.to_dict()
    assert entry.counts().equals(report.scenario_counts)


def test_a_repeat_makes_no_duplicate_even_reordered_and_gzipped(open_store, runs, tmp_path):
    report, file = runs["leaning"]
    again = tmp_path / "again.jsonl.gz"
    again.write_bytes(gzip.compress(b"\n".join(reversed(file.read_bytes().splitlines()))))
    first = publisher_on(open_store()).publish(report, file, "Model", ANN)
    second = publisher_on(open_store()).publish(score_upload(again), again, " model", ANN)
    assert second == ("already published", first.entry_id)
    assert open_store().entry_ids() == [first.entry_id]


def test_only_the_owner_or_a_maintainer_replaces_or_withdraws(open_store, runs):
    publisher = publisher_on(open_store())
    entry_id = publisher.publish(*runs["even"], "m", ANN).entry_id
    old = entries_in(open_store())[entry_id].record
    with pytest.raises(FairStressError, match="belongs to ann"):
        publisher.publish(*runs["leaning"], "M", BOB, replace=True)
    with pytest.raises(FairStressError, match="belongs to ann"):
        publisher.withdraw(entry_id, BOB)
    with pytest.raises(FairStressError, match="Choose to replace"):
        publisher.publish(*runs["leaning"], "m", ANN)
    assert entries_in(open_store())[entry_id].record == old

    assert publisher.publish(*runs["leaning"], "m", ANN, replace=True) == ("replaced", entry_id)
    assert entries_in(open_store())[entry_id].report.ranking == runs["leaning"][0].ranking
    with pytest.raises(FairStressError):
        open_store().fetch(entry_id, f"{old.revision}/{REPORT}")
    publisher.withdraw(entry_id, MAINTAINER)
    assert open_store().entry_ids() == []
    for unknown in (entry_id, "../..", ""):
        with pytest.raises(FairStressError, match="no published entry"):
            publisher.withdraw(unknown, MAINTAINER)


@pytest.mark.parametrize(
    ("file", "damage"),
    [
        (RECORD, lambda data: data[:40]),
        (RECORD, lambda data: data.replace(b'"format":1', b'"format":2')),
        (REPORT, lambda data: data[:-30]),
        (REPORT, lambda data: gzip.compress(b"[]")),
    ],
)
def test_a_corrupt_entry_is_named_and_the_rest_are_shown(open_store, runs, file, damage):
    report, path = runs["even"]
    store, files = open_store(), pack_entry(report, "m", "ann", None, path)[1]
    store.put("sound", files)
    store.put("broken", {k: damage(v) if k.endswith(file) else v for k, v in files.items()})
    snapshot = Library(open_store(), []).snapshot
    assert list(snapshot.entries) == ["sound"]
    assert "broken" in snapshot.problems[0]


def test_rescoring_mends_figures_and_keeps_the_owner(open_store, runs):
    when, store = datetime(2026, 1, 2, tzinfo=UTC), open_store()
    store.put("stale", pack_entry(runs["even"][0], "m", "ann", when, runs["leaning"][1])[1])
    store.put("broken", {RECORD: b"{"})
    outcomes = dict(rescore(open_store()))
    assert outcomes["stale"] == "rescored" and isinstance(outcomes["broken"], FairStressError)
    entry = entries_in(open_store())["stale"]
    assert entry.report.ranking == runs["leaning"][0].ranking
    assert (entry.record.owner, entry.record.submitted) == ("ann", when)
    assert dict(rescore(open_store()))["stale"] == "unchanged"


def test_simultaneous_submissions_all_land_once(open_store, runs):
    publisher = publisher_on(open_store())
    with ThreadPoolExecutor(4) as pool:
        receipts = list(pool.map(lambda name: publisher.publish(*runs["even"], name, ANN), "abca"))
    assert sorted(each.status for each in receipts) == ["already published"] + ["published"] * 3
    assert len(entries_in(open_store())) == 3


@pytest.mark.parametrize("renames", range(5))
def test_a_write_that_stops_at_any_file_leaves_the_earlier_entry(
    tmp_path, runs, monkeypatch, renames
):
    store = FolderStore(tmp_path)
    entry_id = publisher_on(store).publish(*runs["even"], "m", ANN).entry_id
    allowed, rename = iter(range(renames)), Path.replace

    def failing(source, target):
        if next(allowed, None) is None:
            raise OSError(28, "No space left on device")
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises(FairStressError, match="No space left"):
        publisher_on(store).publish(*runs["leaning"], "m", ANN, replace=True)
    entry = entries_in(store)[entry_id]
    assert entry.file(entry.record.predictions).read_bytes() == runs["even"][1].read_bytes()
    assert entry.report.ranking == runs["even"][0].ranking


def test_a_failing_hub_is_told_and_the_board_recovers(hub, open_hub_store, runs):
    entry_id = publisher_on(open_hub_store()).publish(*runs["even"], "m", ANN).entry_id
    hub.refuse["/api/"] = 403
    library = Library(open_hub_store(), [])
    assert "may be missing" in library.snapshot.problems[0]
    hub.refuse = {"/commit/": 403}
    with pytest.raises(FairStressError, match="answered 403"):
        Publisher(library).publish(*runs["even"], "other", ANN)
    library.refresh()
    assert (list(library.snapshot.entries), library.snapshot.problems) == ([entry_id], ())


def test_the_daily_limit_holds_across_a_restart_and_a_withdrawal(tmp_path, runs, monkeypatch):
    monkeypatch.setattr(publishing, "SUBMISSIONS_A_DAY", 2)
    store, late = FolderStore(tmp_path), timedelta(hours=24, seconds=1)
    first = publisher_on(store)
    first.publish(*runs["even"], "a", ANN)
    entry_id = first.publish(*runs["even"], "b", ANN).entry_id
    with pytest.raises(FairStressError, match="which is the limit"):
        publisher_on(store).publish(*runs["even"], "c", ANN)
    first.withdraw(entry_id, ANN)
    with pytest.raises(FairStressError, match="which is the limit"):
        first.publish(*runs["even"], "c", ANN)
    assert first.publish(*runs["even"], "c", BOB).status == "published"
    tomorrow = publisher_on(store, now=lambda: datetime.now(UTC) + late)
    assert [tomorrow.publish(*runs["even"], n, ANN).status for n in "de"] == ["published"] * 2


def test_a_mitigated_run_stands_beside_the_plain_one(tmp_path, runs):
    report, file = runs["even"]
    mitigated = make_report(replace(answers_of(report), run={"mitigation": "vote"}))
    for each in (report, mitigated):
        publisher_on(FolderStore(tmp_path)).publish(each, file, "m", ANN, replace=True)
    labels = {entry.label for entry in entries_in(FolderStore(tmp_path)).values()}
    assert labels == {"m", "m (mitigated: vote)"}


def test_names_never_become_paths(tmp_path, runs):
    report, file = runs["leaning"]
    upload, publisher = (
        shutil.copy(file, tmp_path / "x.html"),
        publisher_on(FolderStore(tmp_path / "s")),
    )
    ids = [
        publisher.publish(report, upload, name, ANN).entry_id for name in (HOSTILE, "..", "模型")
    ]
    assert {path.name for path in (tmp_path / "s" / "entries").iterdir()} == set(ids)
    assert len(list(tmp_path.glob("s/entries/*/*/predictions"))) == 3
    for name, cause in (("", "a name"), ("\u202e\n", "a name"), ("x" * 101, "at most")):
        with pytest.raises(FairStressError, match=cause):
            publisher.publish(report, file, name, ANN)


@pytest.mark.parametrize(
    ("environment", "kind", "needs_sign_in"),
    [
        ({}, FolderStore, False),
        ({"GRADIO_SERVER_NAME": "localhost"}, FolderStore, False),
        ({"GRADIO_SERVER_NAME": "0.0.0.0"}, FolderStore, True),
        ({"GRADIO_SHARE": "True"}, FolderStore, True),
        ({"GRADIO_SERVER_NAME": "0.0.0.0", "FAIRSTRESS_TRUST_VISITORS": "1"}, FolderStore, False),
        ({"SPACE_ID": "a/b", "FAIRSTRESS_RESULTS": "/data"}, type(None), True),
        ({"SPACE_ID": "a/b", "FAIRSTRESS_RESULTS_REPO": "a/c"}, HubStore, True),
        ({"FAIRSTRESS_RESULTS_REPO": "a/c"}, HubStore, True),
    ],
)
def test_the_environment_chooses_the_store(monkeypatch, environment, kind, needs_sign_in):
    monkeypatch.setattr("os.environ", environment)
    settings = Settings.from_environment()
    assert (type(settings.store), settings.needs_sign_in) == (kind, needs_sign_in)
