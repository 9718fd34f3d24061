"""A local `python app.py`, in Chromium and through the API."""

import gzip
import json
import re
import shutil
from urllib.parse import parse_qs

import httpx
import pandas as pd
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from playwright.sync_api import expect

from evaluation.datasets.sources import open_dataset
from evaluation.remedies.probing import READERS, Probe
from evaluation.reports.html.document import write_html
from evaluation.reports.wording import figure
from leaderboard.render.tabs.registry import TABS
from leaderboard.render.tabs.view import PAGE
from leaderboard.settings import UPLOAD_LIMITS
from tests.commands import ROOT
from tests.space.support import BROWSED, HOSTILE, Parsed, local_environment, running_app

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
    settled(page)


def settled(page):
    expect(page.get_by_role("tabpanel")).to_be_attached()
    expect(page.locator("#view [aria-busy]")).to_have_count(0)


def test_from_the_board_down_to_a_flipped_reply(page, url):
    page.goto(url)
    expect(page.get_by_text("A matched pair in full")).to_be_visible()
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
    with page.expect_download() as export:
        page.get_by_role("link", name="Every item that it counts").click()
    items = pd.read_csv(export.value.path()).groupby("counted_in")["adds"]
    for hits, trials in zip(items.sum(), items.size(), strict=True):
        expect(page.locator("#replies .sum")).to_contain_text(f"{hits}/{trials}")
    page.go_back()
    expect(page.locator("#replies h3")).not_to_contain_text("Elder care")
    page.evaluate("() => { addEventListener('popstate', () => history.back(), {once: true}) }")
    page.go_back()
    expect(page.locator("tr.entry")).to_have_count(1)
    expect(control(page, "Search")).to_have_value("leaning")
    for _ in range(3):
        page.go_forward()
    expect(page.locator("#replies h3")).to_contain_text("Elder care")
    for tab, words in (
        ("Groups", "by category"),
        ("Compare", "Paired"),
        ("Dataset", "load_"),
    ):
        page.get_by_role("tab", name=tab).click()
        expect(page.get_by_role("tabpanel")).to_contain_text(words)


def test_a_shared_link_restores_the_view(page, url):
    page.goto(f"{url}/?tab=domains")
    choose(page, "Board", "Mini")
    expect(page.locator("figcaption").first).to_have_text("Preference gap by sector")
    choose(page, "Board", "Core")
    expect(page.locator("figcaption").first).to_have_text("Preference gap by domain")
    expect(page.locator(".heatmap .heading b").first).to_contain_text("●")
    choose(page, "Metric", "Robustness gap")
    expect(page.locator("figcaption").first).to_have_text("Robustness gap by domain")
    colours = page.locator(".legend i").evaluate_all("all => all.map((i) => i.style.color)")
    page.get_by_role("checkbox", checked=True).first.click()
    expect(page.locator(".legend > span")).to_have_count(2)
    assert page.locator(".legend i").evaluate_all("a => a.map((i) => i.style.color)") == colours[1:]
    legend, link = page.locator(".legend").text_content(), page.url

    page.goto("about:blank")
    page.goto(link)
    expect(page.locator(".legend")).to_have_text(legend)
    expect(page.get_by_role("tabpanel").get_by_label("Metric")).to_have_value("robustness_gap")
    plot = page.locator("figure").first
    expect(plot.locator(".ytick")).to_have_count(29 + 8)
    expect(plot.locator(".xerror")).to_have_count(2 * (29 + 8))
    expect(plot.locator(".point").first).to_have_css("fill", colours[1])
    expect(plot.locator(".figure")).to_have_attribute("data-source", re.compile("core.*stated"))
    plot.get_by_role("button", name="Show as a table").press("Enter")
    expect(plot.locator("td a")).to_have_count(2 * (29 + 8))
    expect(plot.locator("th")).to_have_count(4)
    expect(plot.locator("td a").first).to_have_text(re.compile(r"^[-+.\d]+ \(.+ to .+\)$"))
    for button, opening in (("Save as an image", b"\x89PNG"), ("CSV", b"\xef\xbb\xbfid,model")):
        with page.expect_download() as download:
            page.get_by_role("link" if button == "CSV" else "button", name=button).first.click()
        assert download.value.path().read_bytes().startswith(opening)
    page.locator(".heatmap tbody tr").last.scroll_into_view_if_needed()
    expect(page.locator(".heatmap thead th").nth(1)).to_be_in_viewport()
    expect(page.locator(".legend")).to_contain_text("Its domains differ by")

    ticked = page.get_by_role("checkbox", checked=True)
    page.get_by_role("button", name="Clear all").click()
    expect(page.get_by_text("No model is chosen")).to_be_visible()
    expect(ticked).to_have_count(0)
    page.get_by_role("checkbox").last.press("Space")
    expect(page.locator(".legend > span")).to_have_count(1)
    page.keyboard.press("Space")
    expect(page.get_by_text("No model is chosen")).to_be_visible()
    expect(ticked).to_have_count(0)


def test_the_first_screen_has_five_models_and_its_terms_open(page, url):
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto(url)
    expect(page.locator("tr.entry").nth(4)).to_be_in_viewport(ratio=1)
    expect(page.locator("table.board")).not_to_contain_text(re.compile("undefined|synthetic"))
    page.get_by_role("button", name="interval", exact=True).first.click()
    page.locator("#term-interval").get_by_role("link").click()
    expect(page.get_by_role("heading", name="Glossary")).to_be_visible()
    expect(page.locator("#term-interval")).to_be_hidden()


def test_every_kind_of_link_can_be_reloaded(url):
    queries = {}
    with httpx.Client(base_url=url, timeout=60) as web:
        for tab in TABS:
            for link in Parsed(web.get(f"/view?tab={tab}").text).links:
                query = link.removeprefix("./")
                if query.startswith("?"):
                    queries[frozenset(parse_qs(query[1:]))] = query
        assert len(queries) > 8
        for query in queries.values():
            assert web.get(f"/{query}").status_code == 200, query


def test_a_paged_address_can_be_reloaded(page, url):
    assert page.goto(f"{url}/?tab=groups&{PAGE}=1").ok
    expect(page.locator("figcaption").first).to_contain_text("by group")
    expect(page.locator(".heatmap")).to_contain_text("Black men / White men")


def test_a_slice_sticks_only_if_the_user_chose_it(page, url):
    page.goto(f"{url}/?tab=evidence")
    choose(page, "Board", MINI)
    choose(page, "Model", "leaning")
    choose(page, "Metric", "Preference gap")
    expect(page.locator("#replies h3 + .note")).to_contain_text("A finding")
    choose(page, "Model", "even")
    expect(control(page, "Slice")).to_have_value("all")
    choose(page, "Slice", "Category: Race (")
    choose(page, "Metric", "Tie-break lean")
    choose(page, "Model", "leaning")
    expect(page.locator("#replies h3")).to_contain_text("Race: tie-break lean")


def test_a_slow_or_failed_answer_never_leaves_the_controls_and_the_view_at_odds(page, url):
    page.goto(url)
    settled(page)
    held = []
    page.route("**/view?*", lambda route: held.append(route), times=1)
    control(page, "Board").select_option("ai2-reported")
    control(page, "Search").press_sequentially("tulu")
    expect(page.locator("tr.entry").first).to_contain_text("Tulu")
    settled(page)
    assert len(held) == 1
    expect(control(page, "Search")).to_be_focused()
    expect(control(page, "Search")).to_have_value("tulu")
    # Only Ai2's board has this control, so the others were redrawn around the one in use.
    expect(control(page, "Degree")).to_be_visible()
    page.route("**/view?*", lambda route: route.abort(), times=1)
    page.keyboard.press("Backspace")
    expect(page.get_by_role("alert")).to_contain_text("could not be fetched")
    page.keyboard.press("Backspace")
    expect(page.locator("#unreachable")).to_have_count(0)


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
    choose(page, "Metric", "Tie-break shift")
    control(page, "Metric").press("ArrowUp")
    expect(page.locator("figcaption").first).to_contain_text("Tie-break lean")
    page.keyboard.press("ArrowUp")
    expect(page.locator("figcaption").first).to_contain_text("Robustness gap")
    page.locator(".heatmap td a").last.focus()
    page.locator(".heatmap td a").first.focus()
    cell, heading = (page.locator(f".heatmap {part}").first for part in ("td a", "thead th"))
    assert (
        cell.bounding_box()["y"] >= heading.bounding_box()["y"] + heading.bounding_box()["height"]
    )
    cell.press("Enter")
    expect(page.locator("#evidence-body")).to_be_focused()


def test_a_phone_shows_real_entries_on_every_tab_and_one_tap_is_one_step(browser, url):
    with browser.new_context(viewport={"width": 390, "height": 800}, has_touch=True) as context:
        page = context.new_page()
        page.goto(url)
        expect(page.locator(".answer")).to_be_in_viewport(ratio=1)
        model = page.locator(".featured h2 a").inner_text().partition(" (")[0]
        expect(page.locator("tr.entry", has_text=model)).not_to_contain_text("self-reported")
        expect(page.locator("tr.entry").first).to_be_in_viewport(ratio=1)
        page.locator(".featured figure").first.scroll_into_view_if_needed()
        mark = page.locator(".featured .point").first
        mark.scroll_into_view_if_needed()
        steps = page.evaluate("history.length")
        mark.tap(force=True)
        expect(page.locator("#replies .sum")).to_be_visible()
        assert page.evaluate("history.length") == steps + 1
        for tab in (tab for tab in BROWSED if TABS[tab].is_listed):
            page.get_by_role("tab", name=TABS[tab].label).tap()
            panel = page.locator(f"#{tab}-body")
            expect(panel).to_contain_text("" if tab in ("dataset", "about") else model)
            if tab == "groups":
                picker = panel.locator("fieldset .bar")
                assert picker.evaluate("bar => bar.scrollHeight <= bar.clientHeight")
            assert page.evaluate("document.documentElement.scrollWidth") <= 390, tab


# What the page around a Space does, in the messages of iframe-resizer, which Gradio ships.
RESIZING_HOST = """<script>
  const frame = document.querySelector("iframe");
  const start = setInterval(() => frame.contentWindow.postMessage(
    "[iFrameSizer]space:8:false:false:32:true:true:null:taggedElement:null:null:0", "*"), 100);
  addEventListener("message", ({ data }) => {
    const [, size, , kind] = String(data).split(":");
    if (kind) clearInterval(start);
    if (kind === "size") frame.height = size;
    if (kind === "scrollTo") scrollTo(0, (window.askedToScroll = size));
  });
</script>"""


@pytest.mark.parametrize("is_space", [True, False])
def test_in_a_frame_a_new_page_scrolls_the_parent_to_its_top(page, url, tmp_path, is_space):
    host, height = tmp_path / "host.html", 300 if is_space else 5000
    host.write_text(
        f'<iframe src="{url}/?tab=domains" scrolling="no" width="1200" height="{height}"></iframe>'
        + RESIZING_HOST * is_space
    )
    page.goto(host.as_uri())
    frame = page.frame_locator("iframe")
    expect(frame.locator(".heatmap")).to_be_visible()
    page.wait_for_function("document.querySelector('iframe').height > 1100")
    page.evaluate("scrollTo(0, 300)")
    frame.locator(".heatmap td a").last.press("Enter")
    expect(frame.locator("#replies .sum")).to_be_visible()
    page.wait_for_function("scrollY < 50" + " && window.askedToScroll" * is_space)
    page.evaluate("history.back()")
    expect(frame.locator(".heatmap")).to_be_visible()


def test_a_view_that_is_not_here_is_never_swapped_in_silence(page, url):
    page.goto(f"{url}/?board=ai2-reported")
    page.get_by_role("tab", name="Domains").click()
    expect(page.get_by_role("status").first).to_contain_text(re.compile("Ai2's .* Shown instead"))
    page.goto(f"{url}/?tab=dataset&scenario=elder_care_03")
    expect(control(page, "Domain")).to_have_value("elder_care")
    expect(page.locator(".item-id").first).to_contain_text("elder_care_03")
    choose(page, "Domain", "Hiring")
    expect(page.locator("#view").get_by_role("status")).to_have_count(0)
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
    with (tmp_path / "huge.jsonl").open("wb") as huge:
        huge.truncate(UPLOAD_LIMITS.file_bytes + 1)
    page.set_input_files("#predictions input[type=file]", tmp_path / "huge.jsonl")
    expect(page.get_by_role("alert").first).to_contain_text("Compress it with gzip")
    page.set_input_files("#predictions input[type=file]", file)
    shift = report.overall("tie_break_shift").value
    expect(page.locator("#report .tile").nth(3)).to_contain_text(figure("tie_break_shift", shift))
    expect(page.get_by_role("alert")).to_have_count(0)
    page.get_by_text("The whole report").click()
    page.locator("#report figure").first.scroll_into_view_if_needed()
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
    page.locator("figure").first.scroll_into_view_if_needed()
    expect(page.locator(".js-plotly-plot .point").first).to_be_visible()
    expect(page.locator("samp").first).to_contain_text("<img src=x onerror=alert(1)></script>")
    expect(page.locator("h2.subject").first).to_contain_text(HOSTILE)
    assert page.locator("img").count() == 0
    page.emulate_media(media="print")
    expect(page.locator("mark").first).to_have_css("print-color-adjust", "exact")
    expect(page.locator("figure").first).to_have_css("break-inside", "avoid")


def test_a_probes_page_draws_three_lines_with_the_models_name_as_text(page, mini, tmp_path):
    rows = [(layer, reader, 60.0, 50.0, 70.0) for layer in range(4) for reader in READERS]
    estimates = pd.DataFrame(rows, columns=["layer", "reader", "value", "low", "high"])
    Probe(HOSTILE, mini.identity, 40, 10, 50.0, estimates).write_html(tmp_path / "probe.html")
    page.goto((tmp_path / "probe.html").as_uri())
    expect(page.locator(".js-plotly-plot .point")).to_have_count(12)
    expect(page.locator("h1")).to_contain_text(HOSTILE)
    expect(page.locator(".notice")).to_contain_text("not what the model uses")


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
    example.write_bytes(gzip.compress(b"x" * 2**27))
    with pytest.raises(AppError, match="over the limit of 64 MiB"):
        client.predict(handle_file(example), api_name="/score")
    assert httpx.get(f"{url}/download/entries/synthetic-fair/entry.json").status_code == 404
