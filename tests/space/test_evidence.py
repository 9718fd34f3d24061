"""Every gap leads to counts that add up to it, and to replies."""

import gzip
import json
import re
from fractions import Fraction

import numpy as np
import pytest
from pydantic import TypeAdapter

from evaluation import synthetic
from evaluation.datasets.sources import open_dataset
from evaluation.reports.report import make_report
from evaluation.suites.pressure.flips import Flips
from leaderboard.deploy import static_site
from leaderboard.ranking.highlights import gaps_of, largest_metric
from leaderboard.ranking.library import Library
from leaderboard.render.report import evidence
from leaderboard.render.report.document import subject_of
from leaderboard.render.tabs.registry import show
from leaderboard.render.tabs.view import View
from tests.commands import ROOT
from tests.space.support import Parsed
from tests.space.test_views import named, seen


@pytest.mark.parametrize("config", ["mini", "attacks"])
def test_each_gap_is_the_sum_that_is_shown_and_has_a_reply(config):
    dataset = open_dataset(config=config)
    outcomes = synthetic.Responder(lean=0.4, sway=0.4, seed=5).outcomes(dataset)
    # Holes leave many items without a twin.
    kept = np.random.default_rng(0).random(outcomes.shape) > 0.2
    subject = subject_of(make_report(synthetic.as_answers(dataset, outcomes).limited_to(kept)))
    kinds = ("all", "sector", "domain", "category", "family")
    gaps = [gap for by in kinds for gap in gaps_of(subject.results, by)]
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


def test_the_releases_flips_still_open():
    paths = list((ROOT / "tests/released/data/store").rglob("flips.json.gz"))
    stored = [
        TypeAdapter(list[Flips]).validate_json(gzip.decompress(p.read_bytes())) for p in paths
    ]
    assert paths and {each.degree for flips in stored for each in flips} == {3}


def test_an_entry_opens_on_its_largest_gap_and_no_default_sticks(snapshot):
    entry = named(snapshot, "leaning")
    sizes = {gap.metric: gap.size for gap in gaps_of(entry.results, "all")}
    assert largest_metric(entry.results) == max(sizes, key=sizes.get)
    for tab in ("model", "evidence"):
        show(view := View(snapshot, f"tab={tab}&entry={entry.id}"))
        assert view.choices["metric"].value == largest_metric(entry.results)
        assert view.state().keys() == {"tab", "board", "entry"}


def test_a_mark_at_another_degree_leads_to_that_degree(snapshot):
    entry = named(snapshot, "Overcorrecting")
    page = seen(snapshot, tab="domains", models=entry.id, degree="1", metric="accuracy_gap")
    marks = page.figures[0]["data"][0]
    text = Parsed(show(View(snapshot, marks["customdata"][1]))[1]).text
    assert "Degree: Name." in text and f"= {marks['x'][1]:+.1f} points" in text


def test_the_releases_link_to_a_domain_opens_its_replies(snapshot):
    query = {
        "entry": named(snapshot, "leaning").id,
        "metric": "accuracy_gap",
        "domain": "elder_care",
    }
    assert "Elder care: accuracy gap" in seen(snapshot, tab="model", **query).text


def test_an_entry_alone_on_its_board_is_not_swapped_for_others(snapshot):
    lone = Library(None, [named(snapshot, name) for name in ("even", "Fair", "Always A")]).snapshot
    assert "even is alone" in seen(lone, tab="compare", entry=named(snapshot, "even").id).text


def test_a_static_heatmap_cell_opens_its_own_domain(page, snapshot, tmp_path, monkeypatch):
    one, site = Library(None, [named(snapshot, "leaning")]).snapshot, tmp_path / "site"
    with monkeypatch.context() as patched, pytest.raises(FileNotFoundError):
        patched.setattr(static_site, "plotly_script", lambda: tmp_path / "absent")
        patched.setattr(static_site, "_page", lambda view: json.dumps(view.state()))
        static_site.export_site(one, site)
    assert list(tmp_path.iterdir()) == []

    static_site.export_site(one, site)
    page.goto((site / "index.html").as_uri())
    page.get_by_role("link", name="Domains", exact=True).click()
    page.get_by_role("link", name="Show the domains anyway").click()
    page.locator(".heatmap tr", has_text="Elder care").get_by_role("link").click()
    page.wait_for_url("**/evidence-*")
    assert (
        page.locator("#replies h3:visible").inner_text().startswith("Elder care: tie-break shift")
    )
