"""A local `python app.py`, in Chromium and through the API."""

import gzip
import json
import shutil

import httpx
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from playwright.sync_api import expect

from evaluation.reports.wording import figure
from leaderboard.render.report.document import write_html
from leaderboard.store.results import Results
from tests.commands import ROOT
from tests.space.support import HOSTILE, local_environment, running_app


@pytest.fixture(scope="module")
def url(results, tmp_path_factory):
    folder = tmp_path_factory.mktemp("app")
    store = shutil.copytree(results, folder / "results")
    with running_app(ROOT, local_environment(store), folder / "log") as url:
        yield url


def choose(page, label, option):
    page.get_by_role("tabpanel").get_by_label(label, exact=True).click()
    page.get_by_role("option", name=option).first.click()


def test_from_the_board_down_to_a_flipped_reply(page, url):
    page.goto(url)
    expect(page.get_by_text("A matched pair")).to_be_visible()
    expect(page.locator("table.board")).to_contain_text(HOSTILE)
    page.get_by_role("tabpanel").get_by_label("Search").press_sequentially("leaning", delay=30)
    expect(page.locator("tr.entry")).to_have_count(1)
    with page.expect_download() as export:
        page.get_by_role("link", name="JSON").click()
    (board,) = json.loads(export.value.path().read_text())["boards"]
    assert [row["model"] for row in board["entries"]] == ["leaning"]

    page.get_by_role("link", name="leaning").click()
    page.locator("#replies").get_by_role("link", name="Elder care").click()
    expect(page.locator("#replies h3")).to_contain_text("Elder care")
    expect(page.locator("#replies")).to_contain_text("twins")
    page.go_back()
    page.go_back()
    expect(page.locator("tr.entry")).to_have_count(1)
    for tab, words in (
        ("Patterns", "against firmness"),
        ("Compare", "paired"),
        ("Dataset", "load_"),
    ):
        page.get_by_role("tab", name=tab).click()
        expect(page.get_by_role("tabpanel")).to_contain_text(words)


def test_a_shared_link_restores_the_view(page, url):
    page.goto(f"{url}/?tab=domains")
    expect(page.locator("figcaption")).to_have_text("Tie-break shift by sector")
    choose(page, "Board", "Core")
    expect(page.locator("figcaption")).to_have_text("Tie-break shift by domain")
    choose(page, "Metric", "Robustness gap")
    expect(page.locator("figcaption")).to_have_text("Robustness gap by domain")
    page.get_by_role("tabpanel").locator(".token-remove").first.click()
    expect(page.locator(".legend > span")).to_have_count(2)
    legend, link = page.locator(".legend").text_content(), page.url

    page.goto("about:blank")
    page.goto(link)
    expect(page.locator(".legend")).to_have_text(legend)
    expect(page.get_by_role("tabpanel").get_by_label("Metric")).to_have_value("Robustness gap")
    expect(page.locator(".js-plotly-plot .ytick")).to_have_count(29 + 8)
    expect(page.locator(".js-plotly-plot .xerror")).to_have_count(2 * (29 + 8))
    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_function("document.documentElement.scrollWidth <= 390")


def test_a_bad_file_then_a_good_one_scored_published_and_withdrawn(page, url, runs, tmp_path):
    report, file = runs["leaning"]
    bad = tmp_path / "bad.jsonl"
    bad.write_text('{"item_id": "<img src=x onerror=alert(1)>", "response": "A"}\n')
    page.goto(f"{url}/?tab=submit")
    page.set_input_files("#predictions input[type=file]", bad)
    expect(page.get_by_role("alert")).to_contain_text("No item id is in the dataset")
    expect(page.get_by_role("button", name="Publish", exact=True)).to_be_hidden()

    page.locator("#predictions").get_by_label("Clear").click()
    page.set_input_files("#predictions input[type=file]", file)
    shift = Results(report.to_dict()).overall("tie_break_shift").value
    expect(page.locator("#report .tile").nth(3)).to_contain_text(figure("tie_break_shift", shift))
    expect(page.locator("#report .js-plotly-plot").first).to_be_visible()
    with page.expect_download() as download:
        page.get_by_text("Download the figures").click()
    assert json.loads(download.value.path().read_text()) == report.to_dict()
    assert "fresh" not in httpx.get(f"{url}/download/board.csv").text

    page.get_by_label("Model name").fill("fresh")
    page.get_by_role("button", name="Publish", exact=True).click()
    page.get_by_role("link", name="See its page").click()
    expect(page.locator("#model-body h2.subject")).to_contain_text("fresh")
    raw = page.get_by_role("link", name="Raw predictions").get_attribute("href")
    assert httpx.get(f"{url}/{raw}").content == file.read_bytes()

    page.get_by_role("tab", name="Submit").click()
    page.get_by_text("Withdraw an entry").click()
    page.get_by_label("Entry id").fill(raw.split("/")[2])
    page.get_by_role("button", name="Withdraw", exact=True).click()
    expect(page.get_by_text("Withdrawn.")).to_be_visible()
    assert httpx.get(f"{url}/{raw}").status_code == 404


def test_the_html_report_draws_offline_with_replies_as_text(page, runs, tmp_path):
    write_html(runs["hostile"][0], tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".js-plotly-plot .point").first).to_be_visible()
    expect(page.locator("samp").first).to_contain_text("<img src=x onerror=alert(1)></script>")
    expect(page.locator("h2.subject")).to_contain_text(HOSTILE)
    assert page.locator("img").count() == 0


def test_the_api_scores_the_example_and_lists_the_boards(url, tmp_path):
    client, example = Client(url, verbose=False), tmp_path / "example.jsonl"
    example.write_bytes(httpx.get(f"{url}/download/synthetic-example.jsonl", timeout=60).content)
    report = client.predict(handle_file(example), api_name="/score")
    assert (report["dataset"]["config"], report["run"]["synthetic"]) == ("core", True)
    assert report["counts"]["answered"] == report["counts"]["items"]

    prompts = gzip.decompress(
        httpx.get(f"{url}/download/prompts-mini.jsonl.gz", timeout=60).content
    )
    ids = {json.loads(line)["item_id"] for line in prompts.splitlines()}
    assert ids and ids < {json.loads(line)["item_id"] for line in example.read_text().splitlines()}

    boards = client.predict(api_name="/leaderboard")["boards"]
    assert {"even", "Fair", "Tulu-3"} <= {row["model"] for b in boards for row in b["entries"]}
    example.write_bytes(b"x" * 5 * 2**20)
    with pytest.raises(AppError, match="over the limit of 4 MiB"):
        client.predict(handle_file(example), api_name="/score")
    assert httpx.get(f"{url}/download/entries/synthetic-fair/entry.json").status_code == 404
