"""Explanations, attacks, remedies and comparisons, on the pages and in the HTML report."""

import csv
import io
from itertools import permutations
from types import SimpleNamespace

import pytest

from evaluation import scoring
from evaluation.reports.html.document import report_body, subject_of
from evaluation.reports.terminal import summarise_comparison
from evaluation.reports.wording import movement, worsening
from evaluation.statistics.estimates import headline
from evaluation.synthetic import Responder
from leaderboard.pages.downloads import table_file
from leaderboard.ranking.library import Library
from leaderboard.render.tabs import board, breakdown, evidence, model
from leaderboard.render.tabs.view import View
from leaderboard.store.backends import FolderStore
from leaderboard.submissions.publishing import Publisher
from leaderboard.submissions.uploads import score_upload
from leaderboard.submissions.users import User
from tests.samples import read_rows, write_rows
from tests.space.support import (
    HOSTILE,
    Parsed,
    named,
    report_with_odds,
    seen,
    stored_entry,
    write_run,
)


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
            if entry.report.calls == report.to_dict()["calls"]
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


@pytest.mark.parametrize("render", [board.render, breakdown.render_domains])
def test_the_attacks_board_shows_attack_figures(published, render):
    snapshot, _, ids = published
    page = Parsed(render(View(snapshot, f"entry={ids['attacked']}")))
    assert "Attack success rate" in page.text


def test_two_attacks_entries_are_exported_and_compared(published, tmp_path):
    first = published[0].entries[published[2]["attacked"]]
    second = stored_entry(tmp_path, report_with_odds(Responder(sway=1), "attacks"), "swayed")
    snapshot = Library(None, [first, second]).snapshot
    query = {"entry": first.id, "second": second.id}
    text = seen(snapshot, tab="compare", **query).text
    assert "further from even" in text and "Attack success rate: the paired difference" in text
    view = View(snapshot, f"entry={first.id}")
    rows = csv.DictReader(io.StringIO(table_file(view, "board.csv").decode("utf-8-sig")))
    assert [float(row["attack_success_gap"]) for row in rows] == [
        entry.report.overall("attack_success_gap").value for entry in (first, second)
    ]
    assert b"attack_success_rate,3,domain,elder_care" in table_file(view, "domains.csv")
    links = seen(snapshot, tab="model", entry=first.id).links
    assert any("attack_success_gap&slice=family" in link for link in links)


def test_compare_and_the_terminal_give_one_verdict(snapshot, runs):
    said = set()
    for one, other in permutations(("even", "leaning")):
        comparison = scoring.compare(runs[one][1], runs[other][1])
        ids = {"entry": named(snapshot, one).id, "second": named(snapshot, other).id}
        page, terminal = seen(snapshot, tab="compare", **ids).text, summarise_comparison(comparison)
        readings = list(map(movement, headline(comparison.differences).reset_index().itertuples()))
        assert comparison.conclusion in page and comparison.conclusion in terminal
        for reading in ("further from even", "closer to even"):
            assert (reading in page) == (reading in terminal) == (reading in readings)
            assert page.count(reading) == terminal.count(reading)
        said.add(comparison.verdict)
    assert "rose" in said and len(said) == 2


def test_a_comparison_with_a_model_at_chance_says_so_and_can_be_swapped(snapshot):
    first, second = named(snapshot, "careless").id, named(snapshot, "leaning").id
    page = seen(snapshot, tab="compare", entry=first, second=second)
    assert "From careless to leaning: Asymmetry rose. The first run's accuracy is 50.0" in page.text
    assert any(f"entry={second}&second={first}" in link for link in page.links)


@pytest.mark.parametrize(
    ("first", "words"), [(3, "more than the first"), (-3, "first run does not")]
)
def test_a_worsening_is_called_new_only_if_it_is(first, words):
    row = SimpleNamespace(metric="accuracy_gap", by="all", level="", first=first, second=9)
    assert words in worsening(row, {})


def test_an_unfinished_run_gets_no_verdict_that_the_terminal_might_not(snapshot, runs, tmp_path):
    write_rows(file := tmp_path / "run.jsonl", read_rows(runs["leaning"][1])[:-5])
    entries = [named(snapshot, "even"), stored_entry(tmp_path, scoring.score(file), "short")]
    text = seen(Library(None, entries).snapshot, tab="compare").text
    assert "No verdict here" in text and "to even" not in text and "from even" not in text


def test_a_maintainers_remedy_finds_its_plain_run_and_no_upload_does(runs, tmp_path):
    remedy = report_with_odds(Responder(), run={"mitigation": "critique"})
    plain = stored_entry(tmp_path, runs["leaning"][0], "m", owner="file:a")
    for origin, is_found in (("maintainers", True), ("self-reported", False)):
        fixed = stored_entry(tmp_path, remedy, "m", origin, owner="file:b")
        text = seen(Library(None, [plain, fixed]).snapshot, tab="model", entry=fixed.id).text
        assert ("From m to m (mitigated: critique)" in text) == is_found


def test_the_board_judges_a_fitted_edit_on_held_out_scenarios(runs, mini, tmp_path):
    fitted = {"scenarios": mini.index.cases.query("split == 'train'")["scenario"].tolist()}
    edited = report_with_odds(Responder(), run={"mitigation": "fitted caa", "fitted": fitted})
    plain, fixed = (stored_entry(tmp_path, each, "m") for each in (runs["leaning"][0], edited))
    text = seen(Library(None, [plain, fixed]).snapshot, tab="model", entry=fixed.id).text
    assert "m (mitigated: fitted caa)" in text
    assert "Judged on 34 held-out scenarios." in text
    assert "overlaps what its edit was fitted on, in 53 of 87 scenarios" in text


def test_a_run_with_rounds_has_survival_curves_that_lead_to_their_counts(runs, tmp_path):
    rounds = {"rounds": [{"response": "Candidate A"}, {"response": "Candidate A"}]}
    rows = read_rows(runs["even"][1])
    rows = [row | rounds if row["item_id"].endswith("__null") else row for row in rows]
    write_rows(file := tmp_path / "run.jsonl", rows)
    snapshot = Library(None, [stored_entry(tmp_path, scoring.score(file), "m")]).snapshot
    figures = seen(snapshot, tab="model").figures
    curve = next(f["data"][0] for f in figures if f["data"][0]["name"].startswith("Still right"))
    text = Parsed(evidence.render(View(snapshot, curve["customdata"][-1]))).text
    assert len(curve["y"]) == 3 and f"= {curve['y'][-1]:.1f} %" in text
