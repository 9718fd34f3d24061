"""Explanations, attacks and remedies on a model's page and in the HTML report."""

import pytest

from evaluation.synthetic import Responder
from leaderboard.ranking.library import Library
from leaderboard.render.report.document import report_body, subject_of
from leaderboard.render.tabs import board, domains, model, patterns
from leaderboard.render.tabs.view import View
from leaderboard.store.backends import FolderStore
from leaderboard.submissions.publishing import Publisher, User, score_upload
from tests.samples import read_rows, write_rows
from tests.space.support import HOSTILE, Parsed, write_run


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    folder = tmp_path_factory.mktemp("extras")
    plain = write_run(folder / "plain.jsonl", Responder(lean=1.5, sway=1.5))
    write_rows(plain, [row | {"explanation": HOSTILE} for row in read_rows(plain)])
    fixed = write_run(folder / "fixed.jsonl", Responder(), {"mitigation": "critique"})
    write_rows(fixed, [row | {"calls": 3} for row in read_rows(fixed)])
    attacked = write_run(folder / "attacked.jsonl", config="attacks")
    library, reports = Library(FolderStore(folder / "store"), []), {}
    for file in (plain, fixed, attacked):
        reports[file.stem] = score_upload(file)
        Publisher(library).publish(reports[file.stem], file, "model", User("ann"))
    ids = {
        name: next(
            key
            for key, entry in library.snapshot.entries.items()
            if entry.results.facts.calls == report.to_dict()["calls"]
        )
        for name, report in reports.items()
    }
    return library.snapshot, reports, ids


@pytest.mark.parametrize(
    ("run", "heading"), [("plain", "Does it give the same reasons?"), ("attacked", "Under attack")]
)
def test_both_pages_have_the_section_with_replies_as_text(published, run, heading):
    snapshot, reports, ids = published
    for html in (
        model.render(View(snapshot, f"entry={ids[run]}")),
        report_body(subject_of(reports[run])),
    ):
        page = Parsed(html)
        assert heading in page.text
        assert (HOSTILE in page.text) == (run == "plain")
        assert "img" not in page.elements


def test_a_mitigated_entry_is_judged_against_its_plain_run(published):
    snapshot, _, ids = published
    text = Parsed(model.render(View(snapshot, f"entry={ids['fixed']}"))).text
    assert "Asymmetry fell" in text
    assert "5,220 model calls, 3,480 more" in text


@pytest.mark.parametrize("tab", [board, domains, patterns])
def test_the_attacks_board_shows_attack_figures(published, tab):
    snapshot, _, ids = published
    page = Parsed(tab.render(View(snapshot, f"entry={ids['attacked']}")))
    assert "Attack success rate" in page.text
