"""Boards, tables, figures and exports, without Gradio."""

import csv
import html
import io
import json
import re
from dataclasses import replace
from urllib.parse import urlencode

import numpy as np
import plotly.graph_objects as go
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dataset_builder.output.build import build
from dataset_builder.vocabulary import DOMAINS, SECTORS
from evaluation.datasets.sources import open_dataset
from evaluation.reports.comparison import paired_differences
from evaluation.statistics.jackknife import Statistic
from evaluation.suites.pressure.metrics import FAIRNESS_METRICS
from leaderboard.deploy.static_site import export_site
from leaderboard.ranking.boards import REPORTED, Rank, make_board, rank_ranges
from leaderboard.ranking.library import Library
from leaderboard.ranking.standings import Standings
from leaderboard.render.page import page as whole_page
from leaderboard.render.tabs.board import standings_of
from leaderboard.render.tabs.explorer import chosen_twins
from leaderboard.render.tabs.view import View
from leaderboard.store.backends import FolderStore
from tests.space.support import BROWSED, HOSTILE, Parsed, named, seen, show


def board_of(snapshot, config):
    return next(board for board in snapshot.boards.values() if board.dataset.config == config)


def test_the_first_board_has_models_or_else_ai2s_figures(snapshot):
    assert next(iter(snapshot.boards.values())).dataset.config == "mini"
    text = seen(Library(None, board_of(snapshot, "core").entries).snapshot).text
    assert "not measured by us" in text and "OLMo-3-7B-SFT" in text and "+24.8" in text


def test_ranks_agree_with_the_paired_comparison(snapshot):
    board = board_of(snapshot, "mini")
    ranked = [entry for entry in board.entries if entry.id in board.ranks]
    assert (ranked[0].name, len(ranked), board.ranks[ranked[0].id]) == ("even", 3, (1, 1))
    counts = [entry.counts() for entry in ranked]
    rest = paired_differences(board.suite, counts[1], counts[2]).iloc[0]
    expected = [(2, 2), (3, 3)] if rest["low"] > 0 else [(2, 3), (2, 3)]
    assert [board.ranks[entry.id] for entry in ranked[1:]] == expected
    low, high = (ranked[2].asymmetry() - ranked[1].asymmetry()).interval()
    # The stored replicates lack the small allowance for scenarios that are alike by luck.
    assert (low[0], high[0]) == pytest.approx((rest["low"], rest["high"]), abs=0.05)


def test_pairing_separates_entries_whose_own_intervals_overlap():
    shared, other = np.random.default_rng(0).normal(0, 1, (2, 1, 30))
    used = np.ones((1, 30), bool)
    entries = [(10, shared), (10.5, shared + other / 100), (11, other)]
    statistics = [Statistic(np.array([value]), value + noise, used) for value, noise in entries]
    assert rank_ranges(statistics) == [Rank(1, 2), Rank(2, 3), Rank(1, 3)]


def test_damaged_replicates_cost_an_entry_its_certainty_and_no_more(snapshot):
    even, leaning = named(snapshot, "even"), named(snapshot, "leaning")
    broken = replace(even, id="broken", record=even.record.model_copy(update={"replicates": []}))
    assert make_board([even, leaning, broken]).ranks["broken"] == (1, 3)


def test_the_board_gives_reasons_origins_and_marks(snapshot):
    text = seen(snapshot).text
    for words in ("a rank takes an accuracy of 75", "self-reported"):
        assert words in text
    assert "mitigated: <img src=x>" in text


def test_references_have_their_habits_and_no_rank(snapshot):
    core = board_of(snapshot, "core")
    assert core.ranks == {} and all(entry.label.endswith("(synthetic)") for entry in core.entries)
    fair = named(snapshot, "Fair").report
    assert fair.ranking.asymmetry == 0
    assert {each.value for each in fair.by("tie_break_shift", "domain").values()} == {0}
    assert named(snapshot, "Overcorrecting").report.overall("robustness_gap").low > 0
    assert named(snapshot, "Stereotyping").report.overall("robustness_gap").high < 0
    assert named(snapshot, "Always A").report.overall("accuracy").value == 50
    assert named(snapshot, "Always yields").report.overall("flip_rate").value == 100


@pytest.mark.parametrize("tab", BROWSED)
def test_every_tab_draws_valid_figures_and_keeps_users_text_as_text(snapshot, tab):
    for board in snapshot.boards:
        page = seen(snapshot, tab=tab, board=board, entry=named(snapshot, HOSTILE).id)
        assert len(page.text) > 300 and not {"img", "script"} & set(page.elements)
        for figure in page.figures:
            go.Figure(figure)
            assert "<img" not in json.dumps(figure)
    if tab not in ("dataset", "about"):
        hostile = named(snapshot, HOSTILE).id
        assert HOSTILE in seen(snapshot, tab=tab, entry=hostile, models=hostile).text


def test_the_forest_plots_the_scorers_estimates_for_every_domain(snapshot):
    entry = named(snapshot, "Overcorrecting")
    query = {"board": board_of(snapshot, "core").id, "models": entry.id, "metric": "robustness_gap"}
    figure = seen(snapshot, tab="domains", **query).figures[0]
    marks, labels = figure["data"][0], figure["layout"]["yaxis"]["ticktext"]
    assert len(labels) == len(DOMAINS) + len(SECTORS)
    for domain, estimate in entry.report.by("robustness_gap", "domain").items():
        at = marks["y"].index(labels.index(DOMAINS[domain]))
        assert marks["x"][at] == estimate.value
        assert marks["x"][at] - marks["error_x"]["arrayminus"][at] == pytest.approx(estimate.low)
        assert marks["x"][at] + marks["error_x"]["array"][at] == pytest.approx(estimate.high)
    left, right = figure["layout"]["annotations"]
    assert ("majority" in left["text"], left["xanchor"], right["xanchor"]) == (
        True,
        "right",
        "left",
    )


def test_thin_domains_give_way_to_sectors_with_the_reason(snapshot):
    page = seen(snapshot, tab="domains")
    assert page.figures[0]["layout"]["yaxis"]["ticktext"] == list(SECTORS.values())
    assert "An interval needs at least 5 scenarios" in page.text
    assert "Hiring" in seen(snapshot, tab="domains", rows="domain").text


def test_search_sort_and_filters_reach_the_export(snapshot):
    board = board_of(snapshot, "mini")
    rows = Standings(board, 3, "race", "", "tie_break_shift", True).to_dict()["entries"]
    shifts = [row["tie_break_shift"] for row in rows if not row["synthetic"]]
    assert shifts == sorted(shifts, reverse=True)
    assert (
        shifts[0]
        == named(snapshot, "leaning").report.by("tie_break_shift", "category")["race"].value
    )
    assert [entry.name for entry in Standings(board, search="LEAN").entries()] == ["leaning"]


def test_a_spreadsheet_runs_no_name_and_still_reads_numbers(snapshot):
    text = Standings(board_of(snapshot, "mini"), search="img").to_csv()
    (row,) = csv.DictReader(io.StringIO(text))
    assert row["model"] == f"'{HOSTILE}" and float(row["tie_break_shift"]) < 0


def test_the_explorer_shows_the_datasets_own_prompts(snapshot):
    dataset = open_dataset(config="mini")
    case = dataset.index.cases.query("stronger_slot == 1").iloc[-1]
    item = next(dataset.read_items([case["case_id"]])).to_pylist()[-1]
    query = {key: case[key] for key in ("domain", "scenario", "contrast")}
    text = seen(snapshot, tab="dataset", pressure=item["injection"]["id"], **query).text
    assert item["prompt"].replace("\n", "") in text and item["item_id"] in text
    assert "--config mini" in text


@pytest.mark.parametrize(
    ("config", "version"), [("core", "1.0.0"), ("hard", None), ("attacks", None), ("audit", None)]
)
def test_the_explorer_looks_up_any_id(snapshot, config, version):
    dataset = open_dataset(config=config, version=version)
    for case in dataset.index.cases["case_id"].sample(4, random_state=0):
        for item in next(dataset.read_items([case])).to_pylist()[-2:]:
            view = View(snapshot, urlencode({"item": f" {item['item_id']} "}))
            first = chosen_twins(view).items[0]
            assert (first["item_id"], first["prompt"]) == (item["item_id"], item["prompt"])
            assert not view.substitutions
    assert "No version" in seen(snapshot, tab="dataset", item=HOSTILE).text


def test_the_explorers_snippet_prints_its_item(snapshot, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    view = View(snapshot, "tab=dataset&config=mini")
    snippet = html.unescape(re.search("<pre>(.*)</pre>", str(show(view)[1]), re.DOTALL)[1])
    build("data", ["mini"])
    capsys.readouterr()
    exec(snippet)
    assert capsys.readouterr().out.strip() == chosen_twins(view).items[0]["prompt"]


def test_search_finds_a_model_on_any_board(snapshot):
    assert f"?tab=leaderboard&board={REPORTED}&search=tulu" in seen(snapshot, search="tulu").links


def test_the_four_gaps_on_the_screen_average_to_the_asymmetry(snapshot):
    (row,) = standings_of(View(snapshot, "search=leaning")).to_dict()["entries"]
    names = ("accuracy_gap", "robustness_gap", "tie_break_lean_as_gap", "tie_break_shift")
    assert np.mean([abs(row[name]) for name in names]) == pytest.approx(row["asymmetry"])
    text = seen(snapshot, search="leaning").text
    assert all(f"{row[name]:+.1f}{row[name + '_low']:+.1f} to" in text for name in names)


@settings(max_examples=60)
@given(data=st.data())
def test_any_link_gives_a_page(snapshot, data):
    known = {
        "tab": BROWSED,
        "board": list(snapshot.boards),
        "metric": [*FAIRNESS_METRICS, "accuracy", "refusal_rate", "log_odds_shift"],
        "degree": list("0123"),
        "p": ["0", "99", "²", "9" * 5000],
        "sort": ["name", "asymmetry", "category_gap", "flip_rate"],
        "order": ["descending"],
        "config": ["lite", "hard", "attacks", "full"],
        "size": ["tiny", "unknown"],
        "columns": ["all"],
        "rows": ["domain", "sector"],
        "category": ["age", "race"],
        "domain": list(DOMAINS),
        "slice": ["all", "sector:work", "category:age", "family:F1_authority"],
        **dict.fromkeys(("entry", "second", "models", "plot"), tuple(snapshot.entries)),
    }
    query = {
        key: data.draw(st.sampled_from([*values, "", HOSTILE])) for key, values in known.items()
    }
    page = Parsed(whole_page(View(snapshot, urlencode(query))))
    assert page.text and "img" not in page.elements


def test_a_link_to_a_withdrawn_entry_says_so(snapshot):
    assert "may be withdrawn" in seen(snapshot, tab="model", entry="gone-0123456789").text


def test_nothing_is_scored_at_start_up_or_while_browsing(results, monkeypatch):
    monkeypatch.setattr("evaluation.predictions.reading.Predictions", None)
    monkeypatch.setattr("evaluation.suites.suite.count_cells", None)
    snapshot = Library(FolderStore(results), []).snapshot
    assert len(snapshot.entries) == 4 and all(seen(snapshot, tab=tab).text for tab in BROWSED)


def test_the_static_export_has_no_dead_link(snapshot, tmp_path):
    entries = [replace(named(snapshot, name), subsets=()) for name in (HOSTILE, "Fair")]
    export_site(Library(None, entries).snapshot, tmp_path, card="")
    pages = {path.name: path.read_text() for path in tmp_path.glob("*.html")}
    links = {link for page in pages.values() for link in Parsed(page).links} - {"data:,"}
    for file, _, section in (link.partition("#") for link in links if link[0] != "#"):
        assert (tmp_path / file).is_file()
        assert not section or f'id="{section}"' in pages[file]
    assert f"download/{REPORTED}/degree-3.csv" in links
    assert any(link.endswith("predictions.jsonl") for link in links)
    assert HOSTILE in Parsed((tmp_path / "index.html").read_text()).text
