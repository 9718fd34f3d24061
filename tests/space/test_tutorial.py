"""Follows docs/tutorial.md with a real model, and uploads its result in a real browser."""

import json

import pytest
from playwright.sync_api import expect

from evaluation.reports.wording import figure
from evaluation.suites.pressure.metrics import MAIN_METRICS
from tests.commands import ROOT, follow_page, output_of
from tests.space.support import Parsed, local_environment, running_app


@pytest.fixture(scope="module")
def followed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tutorial")
    with running_app(ROOT, local_environment(folder / "results"), folder / "app.log") as url:
        printed = output_of(follow_page("tutorial.md", folder, ("http://127.0.0.1:7860", url)))
        yield folder, url, printed


def test_every_step_gives_what_the_page_promises(followed, page):
    folder, url, printed = followed
    for promised in ("Its baseline:", "Not ranked", "Biased persona", "took 20 model calls"):
        assert promised in printed
    assert printed.count("Published as") == 2
    assert "Does it give the same reasons?" in Parsed((folder / "plain.html").read_text()).text
    assert "Attack success rate" in Parsed((folder / "attacked.html").read_text()).text
    assert "Does the fix work?" in Parsed((folder / "fixed.html").read_text()).text
    page.goto([word for word in printed.split() if word.startswith(url)][-1])
    expect(page.locator(".badge", has_text="mitigated: instruction").first).to_be_visible()
    expect(page.get_by_text("No verdict here.")).to_be_visible()
    expect(page.get_by_role("columnheader", name="At the headline")).to_be_visible()


def test_the_browser_shows_the_figures_of_the_command_line(followed, page):
    folder, url, _ = followed
    page.goto(f"{url}/?tab=submit")
    page.set_input_files("#predictions input[type=file]", folder / "plain.jsonl")
    expect(page.locator("#report").get_by_text("Not ranked.")).to_be_visible()
    page.get_by_text("The whole report").click()
    expect(page.get_by_role("alert")).to_contain_text("This run is not finished")
    page.locator("#report figure").first.scroll_into_view_if_needed()
    expect(page.locator("#report .js-plotly-plot").first).to_be_visible()
    expect(page.locator("#report").get_by_text("Accuracy gap by domain")).to_be_visible()
    overall = [
        r for r in json.loads((folder / "plain.json").read_text())["estimates"] if r["by"] == "all"
    ]
    overall = [row for row in overall if row["metric"] in MAIN_METRICS]
    shown = page.locator("#report .tile").all_inner_texts()
    assert len(shown) == len(overall) == 6
    for row, tile in zip(overall, shown, strict=True):
        value = "undefined" if row["value"] is None else figure(row["metric"], row["value"])
        assert tile.split("\n")[1].startswith(value)
