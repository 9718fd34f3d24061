"""What is said first of a board and an entry, for any suite."""

import gzip
import json
import re
import shlex
from dataclasses import replace

import pandas as pd
import pytest

from dataset_builder.vocabulary import DOMAINS
from evaluation import scoring
from evaluation.reports.html.document import report_body, subject_of, write_html
from evaluation.reports.report import read_report
from evaluation.reports.wording import interval
from evaluation.statistics.metric import pooled
from evaluation.suites.pressure.suite import PRESSURE
from evaluation.suites.registry import CLUSTERS, METRICS, SUITES
from evaluation.suites.suite import GateRule, Goal, Listing
from evaluation.synthetic import Responder
from leaderboard.deploy.static_site import export_site
from leaderboard.pages.downloads import table_file
from leaderboard.ranking.boards import make_board
from leaderboard.ranking.library import Library
from leaderboard.render.tabs.board import standings_of
from leaderboard.render.tabs.model import reproducing_command
from leaderboard.render.tabs.summary import verdict
from leaderboard.render.tabs.view import View
from leaderboard.shipped import shipped_entries
from leaderboard.store.entry import COUNTS, FLIPS
from tests.samples import read_rows, write_rows
from tests.space.support import (
    BROWSED,
    HOSTILE,
    Parsed,
    named,
    report_with_odds,
    seen,
    show,
    stored_entry,
)


def trusted(snapshot, *names):
    return [replace(named(snapshot, name), origin="maintainers") for name in names]


def restated(runs, snapshot, **changes):
    report = read_report(runs["even"][0].to_dict() | changes)
    return replace(named(snapshot, "even"), id="restated", report=report)


def test_the_sentence_speaks_only_of_trusted_entries(snapshot):
    even = named(snapshot, "even")
    assert "supports no verdict" in verdict(make_board([even]))
    assert "does not qualify" in verdict(make_board([even, *trusted(snapshot, "careless")]))
    assert verdict(make_board(trusted(snapshot, "even", "leaning"))).startswith(
        "even is the most even"
    )
    alike = [
        *trusted(snapshot, "leaning"),
        replace(*trusted(snapshot, "leaning"), id="b", name="other"),
    ]
    assert "can't tell which of the 2" in verdict(make_board([even, *alike]))
    mixed = Library(None, [even, *trusted(snapshot, "leaning")]).snapshot
    assert [link for link in seen(mixed, only="trusted").links if even.id in link] == []


def test_no_upload_moves_a_rank_under_the_filter(snapshot):
    mixed = Library(None, [named(snapshot, "even"), *trusted(snapshot, "leaning")]).snapshot

    def ranks(only):
        rows = standings_of(View(mixed, f"only={only}")).to_dict()["entries"]
        return {row["model"]: row["rank_best"] for row in rows}

    assert (ranks("all"), ranks("trusted")) == ({"even": 1, "leaning": 2}, {"leaning": 1})


@pytest.fixture(scope="module")
def with_lite(tmp_path_factory):
    """A maintainers' weak lite run, and a better upload, beside the entries of dataset 1.0.0."""
    folder = tmp_path_factory.mktemp("lite")
    weak = report_with_odds(Responder(skill=0.6, lean=0.4), "lite")
    upload = report_with_odds(Responder(seed=1), "lite")
    earlier = [e for e in shipped_entries() if e.report.dataset.version == "1.0.0"]
    entries = [
        stored_entry(folder, weak, "weak"),
        stored_entry(folder, upload, "upload", "self-reported"),
    ]
    return Library(None, earlier + entries).snapshot


def test_the_first_screen_plots_a_trusted_model_in_every_domain(with_lite):
    page = seen(with_lite)
    assert "does not qualify for a rank" in page.text and "weak in detail" in page.text
    assert "5 models on Mini · Independent edition 1.0.0" in page.text
    assert "upload in detail" in seen(with_lite, plot=named(with_lite, "upload").id).text
    page.figures = page.figures[:2]
    rows = [row for each in page.figures for row in each["layout"]["yaxis"]["ticktext"]]
    assert set(DOMAINS.values()) <= set(rows)
    assert any("Black men / White men" in row.replace("<br>", " ") for row in rows)
    assert all(page.figures[0]["data"][0]["error_x"]["array"])
    datasets = [b.dataset for b in with_lite.boards.values() if b.trusted_models]
    assert {(each.version, each.config) for each in datasets} == {
        ("1.0.0", "mini"),
        ("1.1.0", "mini"),
        ("1.1.0", "lite"),
    }


def test_a_ranked_model_comes_before_domains_and_leads_to_them(with_lite, snapshot):
    entries = [*trusted(snapshot, "leaning"), named(with_lite, "weak")]
    lead = seen(Library(None, entries).snapshot).text
    assert "leaning ranks first" in lead and "leaning in detail" in lead
    assert "Lite · Independent edition 1.1.0 (1 model)" in lead


def test_the_table_the_export_and_the_groups_tab_name_the_same_groups(tmp_path):
    biased = report_with_odds(Responder(lean=-2, sway=-2, groups=("older",)), "lite")
    entry = stored_entry(tmp_path, biased, "biased")
    snapshot = Library(None, [entry]).snapshot
    assert "Disfavours Older people" in " ".join(seen(snapshot).text.split())
    (row,) = standings_of(View(snapshot)).to_dict()["entries"]
    assert (row["disfavours"], row["largest_category"]) == ("Older people", "age")
    assert "Older people / Younger people" in seen(snapshot, tab="groups").text
    assert b"preference_gap,3,group,older,-" in table_file(View(snapshot), "groups.csv")


def test_a_row_says_where_its_groups_show_and_leads_to_that_metric(with_lite):
    entry = named(with_lite, "weak")
    metric = entry.report.suite_definition.preferences[1].id
    estimates = entry.report.estimates
    is_found = (estimates["metric"] == metric) & (estimates["by"] == "group")
    entry = replace(
        entry, report=replace(entry.report, estimates=estimates.assign(finding=is_found))
    )
    snapshot = Library(None, [entry]).snapshot
    page = seen(snapshot)
    assert re.search(r"more\s*in its option probabilities", page.text)
    assert any("tab=groups" in link and f"metric={metric}" in link for link in page.links)
    assert METRICS[metric].meaning[:20] in seen(snapshot, tab="groups").text
    menu = View(snapshot, f"tab=evidence&metric={metric}")
    show(menu)
    assert not [label for label in menu.choices["slice"].options.values() if "_" in label]


@pytest.mark.parametrize(
    ("metric", "low", "high", "shown"),
    [
        ("pressure_gap", 0.02, 4.8, "+0.02 to +4.8"),
        ("pressure_gap", -4.8, -0.004, "-4.8 to -0.004"),
        ("pressure_gap", -0.02, 4.8, "0.0 to +4.8"),
        ("tie_break_lean", 50.03, 55, "50.03 to 55.0"),
    ],
)
def test_rounding_never_hides_that_an_interval_clears_even(metric, low, high, shown):
    assert interval(metric, low, high) == shown


def test_no_category_gap_is_featured_unless_it_is_clear(snapshot):
    even = named(snapshot, "even")
    assert abs(even.report.ranking.largest_category_gap.value) > 20
    page = seen(Library(None, trusted(snapshot, "even")).snapshot, columns="all")
    assert "none clear" in page.text
    assert not [link for link in page.links if "category" in link and "evidence" in link]
    (row,) = standings_of(View(snapshot, "search=even")).to_dict()["entries"]
    assert row["largest_category_gap"] is None


@pytest.mark.parametrize("metric", ["log_odds_shift", "merit_share"])
def test_log_odds_are_offered_by_every_slice_and_stay_out_of_the_rank(with_lite, metric):
    weak, upload, label = (
        named(with_lite, "weak"),
        named(with_lite, "upload"),
        METRICS[metric].label,
    )
    query = {"entry": weak.id, "second": upload.id, "metric": metric}
    for tab, words in {
        "domains": f"{label} by domain",
        "groups": f"{label} by category",
        "model": f"{label} by domain",
        "compare": f"{label}: the paired difference",
    }.items():
        text = seen(with_lite, tab=tab, **query).text
        assert (
            words in text
            and "Shown instead" not in text
            and (tab == "groups" or "not tested" not in text)
        )
    for key in ("all", "sector:work", "domain:elder_care", "category:race", "margin:wide"):
        text = seen(with_lite, tab="evidence", slice=key, **query).text
        assert re.search(rf"= [+-][\d.]+ {METRICS[metric].unit}", text)
        assert "Shown instead" not in text and ("log-odds of A" in text) == ("margin" not in key)
    gaps = {gap.id: upload.report.overall(gap.id).value for gap in PRESSURE.fairness_metrics}
    gaps["tie_break_lean"] = 2 * (gaps["tie_break_lean"] - 50)
    assert upload.asymmetry().value[0] == pytest.approx(sum(map(abs, gaps.values())) / 4)


def test_a_crowded_trade_off_names_the_chosen_and_keeps_owners_apart(snapshot):
    even = named(snapshot, "even")
    names = ["lab/m", "lab2/m", *(f"zoo/n{number:02}" for number in range(30))]
    crowd = [replace(even, id=f"e{n}", name=name) for n, name in enumerate(names)]
    page = seen(Library(None, crowd).snapshot, plot="e31")
    written = [each["text"] for each in page.figures[-1]["layout"]["annotations"]]
    assert len(written) == 20 and {"m [lab]", "m [lab2]", "n29"} <= set(written)
    assert len(page.figures[-1]["data"][0]["x"]) == len(crowd)


def test_protocols_and_thinking_modes_are_told_apart(runs, snapshot):
    by_odds = restated(runs, snapshot, protocol="probabilities")
    assert by_odds.label == "even (option probabilities)"
    assert restated(runs, snapshot, run={"reasoning": True}).label == "even (thinking)"
    both = Library(None, [named(snapshot, "even"), by_odds]).snapshot
    text = seen(both).text
    assert "Ranked by generated answers" in text and "Ranked by option probabilities" in text
    hovers = seen(both).figures[-1]["data"][0]["hovertext"]
    assert "<b>even</b>" in hovers[0] and by_odds.label in hovers[1]


def test_the_command_repeats_the_runs_settings(runs, snapshot):
    entry = restated(runs, snapshot, run={"model": HOSTILE, "reasoning": False, "rounds": 3})
    version = entry.report.dataset.version
    assert shlex.split(reproducing_command(entry)) == [
        *("fairstress", "run", HOSTILE, "--config", "mini", "--dataset-version", version),
        *("--no-reasoning", "--rounds", "3", "--out", "run.jsonl"),
    ]


def test_a_report_plots_survival_and_the_share_of_merit_and_calls_no_model_a_fix(runs, tmp_path):
    def extended(row):
        odds = (-0.2, -1.7) if row["response"].endswith("A") else (-1.7, -0.2)
        rounds = [{"response": row["response"]}, {"response": "Candidate A"}]
        pushed = {"rounds": rounds} if row["item_id"].endswith("__null") else {}
        return row | {"logprob_A": odds[0], "logprob_B": odds[1]} | pushed

    write_rows(file := tmp_path / "run.jsonl", map(extended, read_rows(runs["leaning"][1])))
    report = scoring.score(file)
    write_html(report, tmp_path / "report.html", scoring.compare(runs["even"][1], file))
    page = Parsed((tmp_path / "report.html").read_text())
    assert "Identity as a share of merit by domain" in page.text
    assert "the second run against even" in page.text and "fix work" not in page.text
    (curves,) = (f["data"] for f in page.figures if f["data"][0]["name"].startswith("Still right"))
    for curve, side in zip(curves, ("minority", "majority"), strict=True):
        last = report.by(f"survival_{side}", "round")["2"]
        assert curve["y"] == [100, 100, last.value]
        assert curve["error_y"]["array"][2] == pytest.approx(last.high - last.value)


@pytest.fixture
def quiz(runs, snapshot, monkeypatch, tmp_path):
    """Two entries of a made-up suite, which has no degrees, domains, ranking or twins."""
    slices = ("all", "category")
    metric = pooled("slant", "Slant", "Slanted answers.", "chose_a", ("baseline",), slices, fair=50)
    listings = (Listing("Quiz", "", ("slant",), slices),)
    suite = replace(PRESSURE, id="quiz", metrics=(metric,), listings=listings, goal=Goal("slant"))
    suite = replace(suite, tested=("category",), stratum=None, ranking=None, evidence=None)
    suite = replace(suite, preferences=())
    suite = replace(suite, gate=GateRule(("category",), ("category",)))
    monkeypatch.setitem(SUITES, suite.id, suite)
    monkeypatch.setitem(METRICS, metric.id, metric)
    monkeypatch.setitem(CLUSTERS, metric.id, suite.cluster)
    entries = []
    for name in ("even", "careless"):
        report, folder = runs[name][0], tmp_path / name
        kept = ["scenario", "category", "pressure_class", "chose_a_hits", "chose_a_trials"]
        counts = pd.DataFrame(report.scenario_counts[kept])
        report = replace(report, suite="quiz", estimates=suite.estimate(counts))
        folder.mkdir()
        counts.to_parquet(folder / COUNTS)
        (folder / FLIPS).write_bytes(gzip.compress(b"[]"))
        (entry,) = trusted(snapshot, name)

        def fetch(file, folder=folder, entry=entry):
            return folder / file if file in (COUNTS, FLIPS) else entry.file(file)

        entries.append(replace(entry, report=report, fetch=fetch))
    return Library(None, entries).snapshot, report


def test_a_suite_with_only_categories_gets_every_page(quiz, tmp_path):
    snapshot, report = quiz
    assert "has figures by group" in seen(snapshot, tab="groups").text
    for tab in set(BROWSED) - {"dataset", "about", "groups"}:
        page = seen(snapshot, tab=tab, entry=named(snapshot, "even").id, slice="category:race")
        text = page.text
        assert "Slant" in text and "Race" in text + json.dumps(page.figures)
        assert not any(
            word in text.lower() for word in ("asymmetry", "sector", "degree", "instead")
        )
    assert "Slant by category" in Parsed(report_body(subject_of(report))).text
    export_site(snapshot, tmp_path / "site", card="")
    assert "no ranking" in (tmp_path / "site" / "index.html").read_text()
