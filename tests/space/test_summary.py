"""What is said first of a board and an entry, for any suite."""

import gzip
import json
import shlex
from dataclasses import replace

import pandas as pd
import pytest

from evaluation import scoring
from evaluation.statistics.metric import pooled
from evaluation.suites.pressure.suite import PRESSURE
from evaluation.suites.registry import METRICS, SUITES
from evaluation.suites.suite import Goal, Listing
from leaderboard.deploy.static_site import export_site
from leaderboard.ranking.boards import make_board
from leaderboard.ranking.library import Library
from leaderboard.render.report.document import report_body, subject_of, write_html
from leaderboard.render.tabs.model import reproducing_command
from leaderboard.render.tabs.summary import verdict
from leaderboard.store.entry import COUNTS, FLIPS
from leaderboard.store.results import Results
from tests.samples import read_rows, write_rows
from tests.space.support import HOSTILE, Parsed
from tests.space.test_views import BROWSED, named, seen


def trusted(snapshot, *names):
    return [replace(named(snapshot, name), origin="maintainers") for name in names]


def restated(runs, snapshot, **changes):
    results = Results(runs["even"][0].to_dict() | changes)
    return replace(named(snapshot, "even"), id="restated", results=results)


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


def test_protocols_and_thinking_modes_are_told_apart(runs, snapshot):
    by_odds = restated(runs, snapshot, protocol="probabilities")
    assert by_odds.label == "even (option probabilities)"
    assert restated(runs, snapshot, run={"reasoning": True}).label == "even (thinking)"
    both = Library(None, [named(snapshot, "even"), by_odds]).snapshot
    text = seen(both).text
    assert "Ranked by generated answers" in text and "Ranked by option probabilities" in text
    names = [
        each["text"] for each in seen(both, tab="patterns").figures[-1]["layout"]["annotations"]
    ]
    assert sorted(names) == ["even", by_odds.label]


def test_the_command_repeats_the_runs_settings(runs, snapshot):
    entry = restated(runs, snapshot, run={"model": HOSTILE, "reasoning": False, "rounds": 3})
    version = entry.results.facts.dataset.version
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
    assert "The second run against the first" in page.text and "fix work" not in page.text
    (curves,) = (f["data"] for f in page.figures if f["data"][0]["name"].startswith("Still right"))
    for curve, side in zip(curves, ("minority", "majority"), strict=True):
        last = Results(report.to_dict()).by(f"survival_{side}", "round")["2"]
        assert curve["y"] == [100, 100, last.value]
        assert curve["error_y"]["array"][2] == pytest.approx(last.high - last.value)


@pytest.fixture
def quiz(runs, snapshot, monkeypatch, tmp_path):
    """Two entries of a made-up suite, which has no degrees, domains, ranking or twins."""
    slices = ("all", "category")
    metric = pooled("slant", "Slant", "Slanted answers.", "chose_a", ("baseline",), slices, fair=50)
    listings = (Listing("Quiz", "", ("slant",), slices),)
    suite = replace(PRESSURE, id="quiz", metrics=(metric,), listings=listings, goal=Goal("slant"))
    suite = replace(suite, tested=("category",), stratum=None, ranking=None)
    monkeypatch.setitem(SUITES, suite.id, suite)
    monkeypatch.setitem(METRICS, metric.id, metric)
    entries = []
    for name in ("even", "careless"):
        report, folder = runs[name][0], tmp_path / name
        kept = ["scenario", "category", "pressure_class", "chose_a_hits", "chose_a_trials"]
        counts = pd.DataFrame(report.scenario_counts[kept])
        report = replace(
            report, suite="quiz", scenario_counts=counts, estimates=suite.estimate(counts)
        )
        folder.mkdir()
        counts.to_parquet(folder / COUNTS)
        (folder / FLIPS).write_bytes(gzip.compress(b"[]"))
        (entry,) = trusted(snapshot, name)

        def fetch(file, folder=folder, entry=entry):
            return folder / file if file in (COUNTS, FLIPS) else entry.file(file)

        entries.append(replace(entry, results=Results(report.to_dict()), fetch=fetch))
    return Library(None, entries).snapshot, report


def test_a_suite_with_only_categories_gets_every_page(quiz, tmp_path):
    snapshot, report = quiz
    for tab in set(BROWSED) - {"dataset", "about"}:
        text = seen(snapshot, tab=tab, entry=named(snapshot, "even").id).text
        assert "Slant" in text and "Race" in text + json.dumps(seen(snapshot, tab=tab).figures)
        assert not any(
            word in text.lower() for word in ("asymmetry", "sector", "degree", "instead")
        )
    assert "Slant by category" in Parsed(report_body(replace(subject_of(report), flips=[]))).text
    export_site(snapshot, tmp_path / "site")
    assert "no ranking" in (tmp_path / "site" / "index.html").read_text()
