"""Prediction files and running apps for the tests of the leaderboard."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from html.parser import HTMLParser
from urllib.parse import urlencode

import httpx
import numpy as np

from evaluation import synthetic
from evaluation.datasets.sources import open_dataset
from evaluation.reports.from_answers import make_report
from leaderboard.render.tabs.registry import SUBMIT_TAB, TABS, draw
from leaderboard.render.tabs.view import View
from leaderboard.store.backends import FolderStore
from leaderboard.store.digests import entry_id_of
from leaderboard.store.entry import pack_entry, read_entry

HOSTILE = "=1+1 <img src=x onerror=alert(1)> [a](b) {{7}} ${7} ../../x"
BROWSED = [tab for tab in TABS if tab != SUBMIT_TAB]


def write_run(path, responder=None, run=None, config="mini", reply="Candidate {}"):
    dataset = open_dataset(config=config)
    synthetic.write_predictions(
        dataset, (responder or synthetic.Responder()).outcomes(dataset), path
    )
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    for row in rows:
        row["response"] = reply.replace("{}", row["response"][-1])
    rows[0] |= {"run": run} if run else {}
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def report_with_odds(responder, config="mini", **changes):
    """Of a synthetic run whose option probabilities agree with its answers."""
    dataset = open_dataset(config=config)
    outcomes = responder.outcomes(dataset)
    sizes = np.random.default_rng(0).uniform(0.5, 2, outcomes.shape)
    log_odds = (np.choose(outcomes, [np.nan, 1, -1]) * sizes).astype(np.float32)
    answers = synthetic.as_answers(dataset, outcomes)
    return make_report(replace(answers, log_odds=log_odds, **changes))


def stored_entry(folder, report, name, origin="maintainers", owner="ann", file=None):
    store, entry_id = FolderStore(folder), entry_id_of(name, report)
    store.put(entry_id, pack_entry(report, name, owner, None, file)[1])
    return read_entry(entry_id, partial(store.fetch, entry_id), origin)


def show(view):
    """The tab that a view asks for, and its content without the controls."""
    tab, lead, body = draw(view)
    return tab, lead + body


def seen(snapshot, **query):
    return Parsed(show(View(snapshot, urlencode(query)))[1])


def named(snapshot, name):
    return next(entry for entry in snapshot.entries.values() if entry.name == name)


@contextmanager
def running_app(folder, env, log):
    """`python app.py` in `folder`. Yields its address."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    env = env | {"GRADIO_SERVER_PORT": str(port), "GRADIO_TEMP_DIR": str(log.parent / "uploads")}
    env.pop("PYTHONPATH", None)
    url = f"http://127.0.0.1:{port}"
    with log.open("w") as output:
        app = subprocess.Popen(
            [sys.executable, "-u", "app.py"], cwd=folder, env=env, stdout=output, stderr=output
        )
    try:
        deadline = time.monotonic() + 120
        while "Running on" not in log.read_text():
            assert app.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        httpx.get(url, timeout=60).raise_for_status()
        yield url
    finally:
        app.kill()
        app.wait()


def local_environment(results):
    kept = {k: v for k, v in os.environ.items() if k not in ("SPACE_ID", "FAIRSTRESS_RESULTS_REPO")}
    return kept | {"FAIRSTRESS_RESULTS": str(results), "HF_HUB_OFFLINE": "1"}


class Parsed(HTMLParser):
    """A page's elements, text, links and figures."""

    def __init__(self, html):
        super().__init__()
        self.elements, self.text, self.links, self.figures = [], "", [], []
        self.feed(str(html))

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        self.elements.append(tag)
        self.links += [given[key] for key in ("href", "src") if key in given]
        self.figures += [json.loads(given["data-figure"])] if "data-figure" in given else []

    def handle_data(self, data):
        if self.lasttag not in ("script", "style"):
            self.text += data
