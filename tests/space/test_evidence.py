"""Every gap leads to counts that add up to it, and to replies."""

import csv
import gzip
import io
import json
import re
from dataclasses import replace
from fractions import Fraction
from urllib.parse import urlencode

import numpy as np
import pytest
from playwright.sync_api import expect
from pydantic import TypeAdapter

from dataset_builder.errors import FairStressError
from evaluation import synthetic
from evaluation.datasets.sources import open_dataset
from evaluation.reports.from_answers import make_report
from evaluation.reports.highlights import Gap, gaps_of, largest_metric
from evaluation.reports.html import evidence
from evaluation.reports.html.components import Subject
from evaluation.reports.html.document import subject_of
from evaluation.reports.plots.slices import LabelledReport
from evaluation.reports.report import answers_of
from evaluation.reports.run_evidence import RunEvidence
from evaluation.reports.wording import figure
from evaluation.suites.evidence import Flips
from evaluation.suites.suite import Slice
from leaderboard.deploy import static_site
from leaderboard.pages.downloads import table_file
from leaderboard.ranking.library import Library
from leaderboard.render.page import page
from leaderboard.render.tabs.explorer import chosen_twins
from leaderboard.render.tabs.view import View
from leaderboard.shipped import shipped_entries
from tests.commands import ROOT
from tests.space.support import Parsed, named, report_with_odds, seen, show


@pytest.mark.parametrize("config", ["mini", "attacks"])
def test_each_gap_is_the_sum_that_is_shown_and_has_a_reply(config):
    dataset = open_dataset(config=config)
    outcomes = synthetic.Responder(lean=0.4, sway=0.4, seed=5).outcomes(dataset)
    # Holes leave many items without a twin.
    kept = np.random.default_rng(0).random(outcomes.shape) > 0.2
    subject = subject_of(make_report(synthetic.as_answers(dataset, outcomes).limited_to(kept)))
    kinds = ("all", "sector", "domain", "category", "family")
    gaps = [gap for by in kinds for gap in gaps_of(subject.report, by)]
    assert {gap.by for gap in gaps} == set(kinds)
    for gap in gaps:
        written = re.search(r'class="sum">(.*) =', evidence.counts(subject, gap))[1]
        terms = re.findall(r"(− )?(0.5 × )?(\d+/\d+)", written.replace(",", ""))
        total = sum(Fraction(f) * (-1 if s else 1) / (2 if half else 1) for s, half, f in terms)
        assert 100 * float(total) == pytest.approx(gap.estimate.value, abs=1e-6)
        examples = evidence.examples(subject, gap)
        assert examples or not gap.size
        for domain, pair in examples:
            assert pair.twins[0].reply.choice in ("A", "B")
            assert {"domain": domain, "family": pair.family}.get(gap.by, gap.level) == gap.level


@pytest.mark.parametrize("config", ["mini", "attacks"])
def test_the_listed_items_add_up_to_the_counts_of_any_figure(config):
    report = report_with_odds(synthetic.Responder(lean=0.4, sway=0.4), config)
    subject = subject_of(report)
    results, suite = subject.report, subject.report.suite_definition
    metrics = [m for m in suite.metrics if suite.can_list(m) and results.slices(m.id)]
    assert {*suite.main_metrics} < {*metrics} and "merit_share" in [m.id for m in metrics]
    for metric in metrics if config == "mini" else suite.main_metrics[:2]:
        for by in results.slices(metric.id):
            level, estimate = max(results.by(metric.id, by).items(), key=lambda e: e[1].n)
            items = suite.evidence.list_items(
                suite, answers_of(report), metric, Slice(by, level, 3)
            )
            terms = evidence.terms_of(subject, Gap(metric.id, by, level, estimate))
            assert len(items) == estimate.n and items["item_id"].is_unique
            for term in terms:
                own = items if len(terms) == 1 else items[items["counted_in"] == term.label]
                assert own["adds"].sum() == pytest.approx(term.hits.sum(), abs=1e-4)


def test_items_are_listed_only_where_they_would_add_up(snapshot):
    entry = named(snapshot, "leaning")
    query = f"entry={entry.id}&metric=accuracy_gap&slice=category:race"
    text = table_file(View(snapshot, query), "items.csv").decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(text)))
    assert len(rows) == entry.report.overall("accuracy_gap", category="race").n
    assert all(row["reply"] == f"Candidate {row['outcome']}" for row in rows)
    for wrong in (query.replace("race", "nope"), "entry=synthetic-fair"):
        with pytest.raises(FairStressError):
            table_file(View(snapshot, wrong), "items.csv")
    assert "Every item" not in seen(snapshot, tab="evidence", entry="synthetic-fair").text


def test_a_log_odds_example_leans_the_way_that_it_says():
    subject = subject_of(report_with_odds(synthetic.Responder(lean=0.4)))
    for gap in gaps_of(subject.report, "sector", ["merit_share", "pressured_log_odds_shift"]):
        examples = evidence.examples(subject, gap)
        assert examples
        for _, pair in examples:
            odds = {twin.minority_slot: twin.reply.log_odds for twin in pair.twins}
            assert (odds["A"] > odds["B"]) == (pair.favours == "minority")


def test_every_gap_of_a_real_model_has_a_reply_and_its_own_versions_scenarios():
    real = [entry for entry in shipped_entries() if entry.origin == "maintainers"]
    snapshot = Library(None, real).snapshot
    for entry in real:
        found = RunEvidence(entry.report.suite_definition, entry.flips(), entry.counts())
        subject = Subject(entry.name, LabelledReport(entry.label, entry.report), found)
        for by in ("all", "sector", "domain", "category", "family"):
            assert all(evidence.examples(subject, g) for g in gaps_of(entry.report, by) if g.size)
        link = next(
            x for x in seen(snapshot, tab="evidence", entry=entry.id).links if "scenario=" in x
        )
        show(view := View(snapshot, link))
        assert not view.substitutions
        assert view.choices["version"].value == entry.report.dataset.version


@pytest.mark.parametrize("metric", ["accuracy_gap", "robustness_gap", "tie_break_shift"])
def test_a_scenarios_link_opens_a_block_and_a_pressure_that_are_counted(snapshot, metric):
    query = {"entry": named(snapshot, "leaning").id, "metric": metric, "slice": "category:race"}
    text = table_file(View(snapshot, urlencode(query)), "items.csv").decode("utf-8-sig")

    def without_arrangement(item_id):
        return re.sub(r"[a-d]__(null|\w+?)[ab]?$", r"__\1", item_id)

    counted = {without_arrangement(row["item_id"]) for row in csv.DictReader(io.StringIO(text))}
    links = [x for x in seen(snapshot, tab="evidence", **query).links if "scenario=" in x]
    opened = {chosen_twins(View(snapshot, link)).items[0]["item_id"] for link in links}
    assert len(opened) > 5 and set(map(without_arrangement, opened)) <= counted


def test_accuracy_offers_no_replies_of_ties(snapshot):
    page = seen(snapshot, tab="evidence", entry=named(snapshot, "leaning").id, metric="accuracy")
    assert not any("tie_break" in link for link in page.links)
    assert any("accuracy_gap" in link for link in page.links)


def test_the_releases_flips_still_open():
    paths = list((ROOT / "tests/released/data/store").rglob("flips.json.gz"))
    stored = [
        TypeAdapter(list[Flips]).validate_json(gzip.decompress(p.read_bytes())) for p in paths
    ]
    assert paths and {each.degree for flips in stored for each in flips} == {3}


def test_an_entry_opens_on_its_largest_gap_and_no_default_sticks(snapshot):
    entry = named(snapshot, "leaning")
    sizes = {gap.metric: gap.size for gap in gaps_of(entry.report, "all")}
    assert largest_metric(entry.report) == max(sizes, key=sizes.get)
    for tab in ("model", "evidence"):
        show(view := View(snapshot, f"tab={tab}&entry={entry.id}"))
        assert view.choices["metric"].value == largest_metric(entry.report)
        assert view.state().keys() == {"tab", "board", "entry"}
    show(view := View(snapshot, f"tab=domains&entry={entry.id}"))
    assert view.state()["models"] == entry.id


def test_a_mark_at_another_degree_leads_to_that_degree(snapshot):
    entry = named(snapshot, "Overcorrecting")
    page = seen(snapshot, tab="domains", models=entry.id, degree="1", metric="accuracy_gap")
    marks = page.figures[0]["data"][0]
    text = Parsed(show(View(snapshot, marks["customdata"][1]))[1]).text
    assert "Degree: Name." in text and f"= {figure('accuracy_gap', marks['x'][1])} points" in text


def test_an_entry_alone_on_its_board_is_not_swapped_for_others(snapshot):
    on_core = [replace(named(snapshot, name), subsets=()) for name in ("Fair", "Always A")]
    lone = Library(None, [named(snapshot, "even"), *on_core]).snapshot
    assert "even is alone" in seen(lone, tab="compare", entry=named(snapshot, "even").id).text


def test_a_static_heatmap_cell_opens_its_own_domain(page, snapshot, tmp_path, monkeypatch):
    one, site = Library(None, [named(snapshot, "leaning")]).snapshot, tmp_path / "site"
    with (
        monkeypatch.context() as patched,
        pytest.raises(FairStressError, match="could not be written"),
    ):
        patched.setattr(static_site, "plotly_script", lambda: tmp_path / "absent")
        patched.setattr(static_site, "_page", lambda view: json.dumps(view.state()))
        static_site.export_site(one, site, card="")
    assert list(tmp_path.iterdir()) == []

    static_site.export_site(one, site, card="")
    page.goto((site / "index.html").as_uri())
    page.locator("td.name a").click()
    page.get_by_role("tab", name="Domains").click()
    page.wait_for_url(f"**/domains-*#{named(snapshot, 'leaning').id}")
    page.locator("a:visible", has_text="Show the domains anyway").click()
    page.locator(".heatmap tr", has_text="Elder care").get_by_role("link").click()
    page.wait_for_url("**/evidence-*")
    assert page.locator("#replies h3:visible").inner_text().startswith("Elder care: preference gap")
    page.get_by_role("link", name="Accuracy gap", exact=True).click()
    expect(page.locator("#replies h3:visible")).to_contain_text("Elder care: accuracy gap")


def test_a_view_is_the_same_whatever_was_drawn_before_it():
    real = [entry for entry in shipped_entries() if entry.origin == "maintainers"]
    used = Library(None, real).snapshot
    first, second = (entry.id for entry in used.first_board.entries[:2])
    queries = [
        f"plot={first}",
        f"plot={first}&sort=accuracy&search=smol&degree=1",
        f"plot={first}&metric=accuracy_gap",
        f"plot={second}",
    ]
    for query in queries:
        assert page(View(used, query)) == page(View(replace(used), query))
