"""Which boards an entry stands on, and whom it is ranked against."""

import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from evaluation.reports.from_answers import make_report
from evaluation.reports.report import answers_of
from evaluation.scoring import score
from evaluation.selection import Selection
from evaluation.synthetic import Responder
from leaderboard.ranking.library import Library
from leaderboard.ranking.standings import Standings
from leaderboard.store.backends import FolderStore
from leaderboard.store.entry import RECORD, pack_entry
from leaderboard.store.record import Verification
from leaderboard.submissions.publishing import Publisher, rescore
from leaderboard.submissions.uploads import score_upload
from leaderboard.submissions.users import User
from tests.space.support import seen, stored_entry, write_run

ANN = User("ann")


@pytest.fixture(scope="module")
def lite(tmp_path_factory):
    file = tmp_path_factory.mktemp("lite") / "lite.jsonl"
    return score_upload(write_run(file, Responder(lean=0.5, seed=4), config="lite")), file


@pytest.fixture
def library(tmp_path):
    return Library(FolderStore(tmp_path / "store"), [])


def on_board(library, config):
    boards = [b for b in library.snapshot.boards.values() if not b.is_reported]
    return [e for board in boards if board.dataset.config == config for e in board.entries]


def variant(run, /, **changes):
    return make_report(replace(answers_of(run[0]), **changes)), run[1]


def test_an_entry_stands_on_the_smaller_board_with_that_configs_figures(library, lite):
    whole_id = Publisher(library).publish(*lite, "m", ANN).entry_id
    (whole,), (subset,) = on_board(library, "lite"), on_board(library, "mini")
    assert (whole.whole_id, subset.whole_id) == (None, whole_id) and subset.id != whole_id
    alone = score(lite[1], config="mini")
    assert subset.report.ranking == alone.ranking
    assert subset.counts().equals(alone.scenario_counts)
    assert subset.asymmetry().replicates.size == alone.scenario_counts["scenario"].nunique()
    assert subset.file(subset.record.predictions).read_bytes() == lite[1].read_bytes()


def test_a_subset_gives_way_to_its_namesake_and_goes_with_its_whole(library, lite, runs):
    publisher = Publisher(library)
    whole_id = publisher.publish(*lite, "m", ANN).entry_id
    own_id = publisher.publish(*runs["even"], "M", ANN).entry_id
    assert [(e.id, e.whole_id) for e in on_board(library, "mini")] == [(own_id, None)]
    publisher.withdraw(own_id, ANN)
    assert [entry.whole_id for entry in on_board(library, "mini")] == [whole_id]
    publisher.withdraw(whole_id, ANN)
    assert not library.snapshot.entries


@pytest.mark.parametrize("share", [1, 0.9])
def test_an_unfinished_run_stands_only_where_it_covers(lite, mini, share):
    answers = answers_of(lite[0])
    done = answers.on(mini).limited_to(mini.index.present)
    done.outcomes[int(share * len(done.outcomes)) :] = 0
    record, _ = pack_entry(make_report(done.on(answers.dataset)), "m", "ann", None, None)
    assert [subset.config for subset in record.subsets] == (["mini"] if share == 1 else [])


def test_an_earlier_record_gains_its_subsets_by_rescoring(library, lite):
    files = pack_entry(lite[0], "m", "ann", None, lite[1])[1]
    record = json.loads(files[RECORD])
    for added in ("scorer", "subsets", "verification", "read_options"):
        del record[added]
    library.store.put("m", files | {RECORD: json.dumps(record).encode()})
    library.refresh()
    assert (len(on_board(library, "lite")), on_board(library, "mini")) == (1, [])
    assert dict(rescore(library.store)) == {"m": "rescored"}
    library.refresh()
    assert [entry.whole_id for entry in on_board(library, "mini")] == ["m"]


def test_protocols_are_ranked_apart_and_namesakes_are_labelled(library, runs):
    publisher = Publisher(library)
    publisher.publish(*runs["even"], "m", ANN)
    publisher.publish(*variant(runs["leaning"], protocol="probabilities"), "m", ANN)
    publisher.publish(*variant(runs["leaning"], run={"reasoning": True}), "m", ANN)
    board = next(iter(library.snapshot.boards.values()))
    assert [str(board.ranks[entry.id]) for entry in board.entries] == ["1", "2", "1"]
    labels = list(board.labels.values())
    assert len(set(labels)) == 3 and "thinking" in labels[1] and "probabilities" in labels[2]


@pytest.mark.parametrize("reproduced", [True, False])
def test_a_verification_decides_trust_and_rank(library, lite, reproduced):
    record, files = pack_entry(lite[0], "m", "ann", None, None)
    mark = Verification(reproduced=reproduced, sampled=9, agreed=9, date=datetime.now(UTC))
    record.verification = mark
    library.store.put("m", files | {RECORD: record.to_bytes()})
    library.refresh()
    states = [
        (e.is_trusted, e.is_ranked, e.verification) for e in library.snapshot.entries.values()
    ]
    assert states == [(reproduced, reproduced, mark)] * 2


def test_a_selection_is_labelled_and_never_meets_a_whole_run(lite, tmp_path):
    def selected(**levels):
        return make_report(answers_of(lite[0]).selected(Selection.of(**levels)))

    whole = stored_entry(tmp_path, lite[0], "whole")
    health, also_health, work = (
        stored_entry(tmp_path, selected(sector=sector), name)
        for name, sector in (("one", "health"), ("two", "health"), ("three", "work"))
    )
    snapshot = Library(None, [whole, health, also_health, work]).snapshot
    boards = [board for board in snapshot.boards.values() if board.is_selection]
    assert [(b.title.rpartition(" · ")[2], list(b.labels.values()), b.ranks) for b in boards] == [
        ("only sector health", ["one (selection)", "two (selection)"], {}),
        ("only sector work", ["three (selection)"], {}),
    ]
    assert "selection" not in seen(snapshot).text
    assert "never ranked" in seen(snapshot, board=boards[0].id).text
    assert "--sector health" in seen(snapshot, tab="model", entry=health.id).text
    assert "did not clearly change" in seen(snapshot, tab="compare", entry=health.id).text
    refusal = seen(snapshot, tab="compare", entry=health.id, second=whole.id).text
    assert "whole is on another board" in refusal
    assert Standings(boards[1]).to_dict()["entries"][0]["selection"] == "sector work"

    (covered,) = stored_entry(tmp_path, selected(degree=3), "stated").subsets
    assert covered.label == "stated" and covered.is_ranked
