import re
import shutil
import threading

import pytest
from huggingface_hub import HfApi, constants
from huggingface_hub.utils._xet import abort_xet_session
from playwright.sync_api import expect, sync_playwright

from evaluation.synthetic import Responder
from leaderboard.ranking.library import Library
from leaderboard.shipped import shipped_entries
from leaderboard.store.backends import FolderStore, HubStore
from leaderboard.store.hub_calls import THREAD_NAME
from leaderboard.submissions.publishing import Publisher
from leaderboard.submissions.uploads import score_upload
from leaderboard.submissions.users import User
from tests.hub_standin import running_hub
from tests.space.support import HOSTILE, write_run

# In milliseconds. A busy machine takes most of a minute to load a page.
PATIENCE = 90_000


@pytest.fixture(scope="session")
def runs(tmp_path_factory):
    """Files of synthetic replies to mini, each with its report."""
    folder = tmp_path_factory.mktemp("runs")
    files = {
        "even": write_run(folder / "even.jsonl", Responder(seed=1), {"model": "even"}),
        "leaning": write_run(folder / "leaning.jsonl", Responder(lean=1.2, sway=1.2, seed=2)),
        "careless": write_run(folder / "careless.jsonl", Responder(skill=0, position=30)),
        "hostile": write_run(
            folder / "hostile.jsonl",
            Responder(lean=-1.2, sway=-1.2, seed=3),
            {"model": HOSTILE, "mitigation": "<img src=x>", "<img src=x>": ["<img src=x>"]},
            reply="Answer: {}\n\n<img src=x onerror=alert(1)></script>",
        ),
    }
    return {name: (score_upload(file), file) for name, file in files.items()}


@pytest.fixture(scope="session")
def results(runs, tmp_path_factory):
    """A local store with every run in it. Tests that change it take a copy."""
    folder = tmp_path_factory.mktemp("results")
    publisher = Publisher(Library(FolderStore(folder), []))
    for name, run in runs.items():
        publisher.publish(*run, HOSTILE if name == "hostile" else name, User("ann"))
    return folder


@pytest.fixture(scope="session")
def snapshot(results):
    references = [entry for entry in shipped_entries() if entry.origin == "reference"]
    return Library(FolderStore(results), references).snapshot


@pytest.fixture
def hub(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub-cache"))
    monkeypatch.setenv("HF_XET_CACHE", str(tmp_path / "xet-cache"))
    monkeypatch.setenv("HF_XET_TELEMETRY_ENABLED", "0")
    with running_hub() as hub:
        yield hub
        # A session remembers which chunks it has uploaded, and goes on retrying.
        abort_xet_session()
        hub.refuse.clear()
        for thread in threading.enumerate():
            if thread.name == THREAD_NAME:
                thread.join(10)


@pytest.fixture(params=["xet", "lfs"])
def transfer(request, hub, monkeypatch):
    """The part of the paths by which large files go up, and come down."""
    hub.has_xet = request.param == "xet"
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", not hub.has_xet)
    return ("/xorbs/", "/reconstructions/") if hub.has_xet else ("/large/", ".json.gz")


@pytest.fixture
def open_hub_store(hub):
    api = HfApi(endpoint=hub.url, token="hf_maintainer")
    api.create_repo("maintainer/results", repo_type="dataset")
    return lambda: HubStore("maintainer/results", api)


@pytest.fixture(params=["folder", "hub"])
def open_store(request, tmp_path):
    """Opens one store afresh, as a restarted app does."""
    if request.param == "hub":
        return request.getfixturevalue("open_hub_store")
    return lambda: FolderStore(tmp_path / "results")


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-gpu"]
        )


@pytest.fixture
def page(browser):
    """Fails the test on a script's error or an alert. Nothing leaves this machine."""
    context, faults = browser.new_context(viewport={"width": 1280, "height": 900}), []
    context.route(re.compile(r"^https?://(?!127\.0\.0\.1)"), lambda route: route.abort())
    context.set_default_timeout(PATIENCE)
    page = context.new_page()
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    yield page
    context.close()
    assert not faults
