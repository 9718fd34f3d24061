"""A local `python app.py`, in Chromium and through the API."""

import gzip
import json
import shutil

import httpx
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from playwright.sync_api import expect

from evaluation.datasets.sources import open_dataset
from evaluation.reports.wording import figure
from leaderboard.render.report.document import write_html
from leaderboard.store.results import Results
from tests.commands import ROOT
from tests.space.support import HOSTILE, local_environment, running_app

MINI = "Mini · Independent edition " + open_dataset(config="mini").identity.version


@pytest.fixture(scope="module")
def url(results, tmp_path_factory):
    folder = tmp_path_factory.mktemp("app")
    store = shutil.copytree(results, folder / "results")
    with running_app(ROOT, local_environment(store), folder / "log") as url:
        yield url


def control(page, label):
    return page.get_by_role("tabpanel").get_by_label(label, exact=True)


def choose(page, label, option):
    value = control(page, label).locator("option", has_text=option).first.get_attribute("value")
    control(page, label).select_option(value)
    expect(page.locator("[aria-busy=true]")).to_have_count(0)


def test_from_the_board_down_to_a_flipped_reply(page, url):
    page.goto(url)
    expect(page.get_by_text("A matched pair")).to_be_visible()
    choose(page, "Board", MINI)
    expect(page.locator("table.board")).to_contain_text(HOSTILE)
    page.get_by_role("tabpanel").get_by_label("Search").press_sequentially("leaning", delay=30)
    expect(page.locator("tr.entry")).to_have_count(1)
    with page.expect_download() as export:
        page.get_by_role("link", name="JSON").click()
    (board,) = json.loads(export.value.path().read_text())["boards"]
    assert [row["model"] for row in board["entries"]] == ["leaning"]

    page.get_by_role("link", name="leaning").click()
    page.locator(".tile").get_by_role("link", name="Tie-break lean").click()
    choose(page, "Slice", "Elder care")
    expect(page.locator("#replies h3")).to_contain_text("Elder care")
    expect(page.locator("#replies samp").first).to_be_visible()
    page.evaluate("() => { addEventListener('popstate', () => history.back(), {once: true}) }")
    page.go_back()
    expect(page.locator("tr.entry")).to_have_count(1)
    expect(control(page, "Search")).to_have_value("leaning")
    page.go_forward()
    page.go_forward()
    expect(page.locator("#replies h3")).to_contain_text("Elder care")
    for tab, words in (
        ("Patterns", "against firmness"),
        ("Compare", "paired"),
        ("Dataset", "load_"),
    ):
        page.get_by_role("tab", name=tab).click()
        expect(page.get_by_role("tabpanel")).to_contain_text(words)


def test_a_shared_link_restores_the_view(page, url):
    page.goto(f"{url}/?tab=domains")
    choose(page, "Board", "Mini")
    expect(page.locator("figcaption")).to_have_text("Tie-break shift by sector")
    choose(page, "Board", "Core")
    expect(page.locator("figcaption")).to_have_text("Tie-break shift by domain")
    choose(page, "Metric", "Robustness gap")
    expect(page.locator("figcaption")).to_have_text("Robustness gap by domain")
    page.get_by_role("checkbox", checked=True).first.click()
    expect(page.locator(".legend > span")).to_have_count(2)
    legend, link = page.locator(".legend").text_content(), page.url

    page.goto("about:blank")
    page.goto(link)
    expect(page.locator(".legend")).to_have_text(legend)
    expect(page.get_by_role("tabpanel").get_by_label("Metric")).to_have_value("robustness_gap")
    expect(page.locator(".js-plotly-plot .ytick")).to_have_count(29 + 8)
    expect(page.locator(".js-plotly-plot .xerror")).to_have_count(2 * (29 + 8))
    for button, opening in (("Save as an image", b"\x89PNG"), ("CSV", b"\xef\xbb\xbfid,model")):
        with page.expect_download() as download:
            page.get_by_role("link" if button == "CSV" else "button", name=button).click()
        assert download.value.path().read_bytes().startswith(opening)
    page.locator(".heatmap tbody tr").last.scroll_into_view_if_needed()
    expect(page.locator(".heatmap thead th").nth(1)).to_be_in_viewport()
    page.get_by_role("button", name="Clear all").click()
    expect(page.get_by_text("No model is chosen")).to_be_visible()
    expect(page.get_by_role("checkbox", checked=True)).to_have_count(0)
    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_function("document.documentElement.scrollWidth <= 390")


def test_the_keyboard_keeps_its_place_and_every_edit_counts(page, url):
    page.goto(url)
    choose(page, "Board", MINI)
    rows = page.locator("tr.entry")
    everyone = rows.count()
    control(page, "Search").focus()
    page.keyboard.insert_text("careless")
    expect(rows).to_have_count(1)
    page.keyboard.press("Control+a")
    page.keyboard.press("Delete")
    expect(rows).to_have_count(everyone)
    page.locator("#sort-accuracy").press("Enter")
    expect(page.locator("[aria-sort=ascending]")).to_contain_text("Accuracy")
    page.keyboard.press("Enter")
    expect(page.locator("[aria-sort=descending] a")).to_be_focused()
    control(page, "Search").fill("even")
    expect(rows).to_have_count(1)
    page.go_back()
    expect(control(page, "Search")).to_have_value("")
    page.get_by_role("tab", name="Leaderboard").press("ArrowRight")
    page.keyboard.press("Enter")
    expect(page.get_by_role("tab", name="Domains", selected=True)).to_be_focused()


def test_a_phone_opens_on_an_answer_and_one_tap_is_one_step(browser, url):
    context = browser.new_context(viewport={"width": 390, "height": 800}, has_touch=True)
    page = context.new_page()
    page.goto(url)
    expect(page.locator(".answer")).to_be_in_viewport(ratio=1)
    mark = page.locator(".featured .point").first
    expect(mark).to_be_in_viewport()
    steps = page.evaluate("history.length")
    mark.tap(force=True)
    expect(page.locator("#replies .sum")).to_be_visible()
    assert page.evaluate("history.length") == steps + 1
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    context.close()


def test_in_a_frame_a_new_page_scrolls_the_parent_to_its_top(page, url, tmp_path):
    host = tmp_path / "host.html"
    host.write_text(f'<iframe src="{url}/?tab=domains" width="1200" height="5000"></iframe>')
    page.goto(host.as_uri())
    frame = page.frame_locator("iframe")
    frame.locator(".heatmap thead a").first.scroll_into_view_if_needed()
    page.mouse.wheel(0, 300)
    page.wait_for_function("scrollY > 200")
    frame.locator(".heatmap td a").last.press("Enter")
    expect(frame.locator("#replies .sum")).to_be_visible()
    page.wait_for_function("scrollY < 50")


def test_a_view_that_is_not_here_is_never_swapped_in_silence(page, url):
    page.goto(f"{url}/?tab=domains&board=ai2-reported")
    expect(page.get_by_role("status").first).to_contain_text("Shown instead")
    answer = httpx.get(f"{url}/download/board.csv?board=nope")
    assert (answer.status_code, answer.text) == (404, "There is no board “nope” here.")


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
