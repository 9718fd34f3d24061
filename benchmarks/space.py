"""The leaderboard under load: a big board, a rush of submissions, and a kill.

All entries are synthetic replies to Core, and the app is a real `python app.py` on loopback.
"""

import argparse
import os
import random
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from itertools import count
from pathlib import Path
from statistics import median, quantiles

import httpx

from benchmarks.harness import print_table
from dataset_builder.errors import FairStressError
from evaluation import synthetic
from evaluation.datasets.sources import open_dataset
from evaluation.reports.from_answers import make_report
from evaluation.suites.pressure.metrics import FAIRNESS_METRICS
from leaderboard.ranking.boards import board_id
from leaderboard.store.backends import FolderStore
from leaderboard.store.entry import RECORD, pack_entry
from leaderboard.submissions import remote

APP = Path(__file__).parents[1] / "app.py"
FEW, REPEATS = 5, 12


@cache
def core_board() -> str:
    return board_id(open_dataset(config="core").identity)


@dataclass
class App:
    process: subprocess.Popen
    url: str
    web: httpx.Client
    start_up_seconds: float

    def view_seconds(self, query: str) -> float:
        """The request that the page makes for a change of view, with its whole answer."""
        start = time.perf_counter()
        answer = self.web.get(f"/view?board={core_board()}&{query}")
        seconds = time.perf_counter() - start
        if "data-state" not in answer.text:
            raise RuntimeError(f"{query} gave no view: {answer.text[:200]}")
        return seconds

    def published(self) -> set[str]:
        boards = self.web.get(f"/download/board.json?board={core_board()}").json()["boards"]
        return {row["id"] for row in boards[0]["entries"] if row["origin"] == "self-reported"}

    def kill(self) -> float:
        """Returns the most gigabytes that it ever held."""
        self.process.kill()
        usage = os.wait4(self.process.pid, 0)[2]
        return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


@contextmanager
def running_app(store: Path) -> Iterator[App]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    settings = {
        "FAIRSTRESS_RESULTS": str(store),
        "FAIRSTRESS_RESULTS_REPO": "",
        "GRADIO_SERVER_PORT": str(port),
        "GRADIO_TEMP_DIR": str(store.parent / "uploads"),
    }
    start, url = time.perf_counter(), f"http://127.0.0.1:{port}"
    command = [sys.executable, "-u", str(APP)]
    with (
        subprocess.Popen(command, env=os.environ | settings, stdout=subprocess.PIPE) as process,
        httpx.Client(base_url=url, timeout=120) as web,
    ):
        try:
            if not any(b"Running on" in line for line in process.stdout):
                raise RuntimeError("The app did not start.")
            yield App(process, url, web, time.perf_counter() - start)
        finally:
            process.kill()


def responder(number: int) -> synthetic.Responder:
    return synthetic.Responder(lean=0.03 * number, sway=0.05 * number, seed=number)


def fill(folder: Path, entries: int, packed: list) -> Path:
    """Entries without their raw predictions, so an app that rescored any would fail."""
    store = FolderStore(folder)
    for number in range(entries):
        record, files = packed[number % len(packed)]
        renamed = record.model_copy(update={"name": f"model {number}"})
        store.put(f"model-{number}", files | {RECORD: renamed.model_dump_json().encode()})
    return folder


def views(turn: int, entries: int) -> dict[str, str]:
    metric, entry = FAIRNESS_METRICS[turn % 4], f"model-{turn % entries}"
    return {
        "sort the board": f"tab=leaderboard&sort={metric}&degree={3 - turn % 3}",
        "search the board": f"tab=leaderboard&search={turn % 5}",
        "domains": f"tab=domains&metric={metric}&p={turn + 1}",
        "groups": f"tab=groups&metric={metric}",
        # Among the same few entries on both boards, so that both meet the same caches.
        "model": f"tab=model&metric={metric}&entry={entry}",
        "evidence": f"tab=evidence&metric={metric}&entry={entry}",
        "compare": f"tab=compare&metric={metric}&entry={entry}&second=synthetic-fair",
    }


def packed_entries() -> list:
    core = open_dataset(config="core")
    reports = (
        make_report(synthetic.as_answers(core, responder(n).outcomes(core))) for n in range(FEW)
    )
    return [pack_entry(report, "", "bench", None, None) for report in reports]


def browsing(scratch: Path, many: int) -> None:
    packed = packed_entries()
    with (
        running_app(fill(scratch / "few", FEW, packed)) as small,
        running_app(fill(scratch / "many", many, packed)) as large,
    ):
        if len(large.published()) != many:
            raise RuntimeError("Some entries are not on the board.")
        rows = []
        for name in views(0, FEW):
            queries = [views(turn, FEW)[name] for turn in range(REPEATS)]
            timings = [(small.view_seconds(query), large.view_seconds(query)) for query in queries]
            few, lots = map(median, zip(*timings, strict=True))
            rows.append(
                [name, f"{few * 1000:.0f} ms", f"{lots * 1000:.0f} ms", f"{lots / few:.2f}"]
            )
        starts = [f"{app.start_up_seconds:.1f} s" for app in (small, large)]
    header = [
        "change of view (median)",
        f"{FEW} entries",
        f"{many} entries",
        "ratio (target: under 3)",
    ]
    print_table(header, [*rows, ["start-up, with no raw predictions to rescore", *starts, ""]])


def rush(scratch: Path, files: list[Path]) -> None:
    def browse(turn: int) -> float:
        time.sleep(0.2)
        return app.view_seconds(f"tab=domains&metric={FAIRNESS_METRICS[turn % 4]}")

    with running_app(scratch / "rush") as app, ThreadPoolExecutor(len(files)) as pool:
        idle, busy, start = [browse(turn) for turn in range(REPEATS)], [], time.perf_counter()
        pending = [pool.submit(remote.submit, file, app.url, name=file.stem) for file in files]
        while len(busy) < 2 or not all(each.done() for each in pending):
            busy.append(browse(len(busy)))
        seconds = time.perf_counter() - start
        landed = {each.result()["entry"] for each in pending} & app.published()
        gigabytes = app.kill()
    slow = quantiles(busy, n=20, method="inclusive")[-1]
    print_table(
        [f"{len(files)} simultaneous Core submissions", "measured"],
        [
            ["landed", f"{len(landed)} of {len(files)}, in {seconds:.0f} s"],
            ["a change of view, idle (median)", f"{median(idle) * 1000:.0f} ms"],
            [
                "meanwhile (median, 95th percentile)",
                f"{median(busy) * 1000:.0f} ms, {slow * 1000:.0f} ms",
            ],
            ["meanwhile against idle (medians)", f"{median(busy) / median(idle):.1f}"],
            ["peak memory (target: under 4 GB)", f"{gigabytes:.2f} GB"],
        ],
    )


def kills(scratch: Path, file: Path, rounds: int) -> None:
    """Each kill comes just after a new entry's first file appears, in the middle of its write."""
    store, acknowledged, numbers = scratch / "kills", set(), count()

    def keep_submitting(url: str) -> None:
        with suppress(FairStressError):
            while True:
                acknowledged.add(remote.submit(file, url, name=f"run {next(numbers)}")["entry"])

    def folders() -> int:
        return len(list(store.glob("entries/*")))

    for turn in range(rounds):
        with running_app(store) as app, ThreadPoolExecutor(1) as pool:
            wanted, submitting = folders() + 3, pool.submit(keep_submitting, app.url)
            while folders() < wanted and not submitting.done():
                time.sleep(0.0005)
            time.sleep(random.Random(turn).uniform(0, 0.01) * turn)
            app.process.kill()
    with running_app(store) as app:
        shown, replies = app.published(), file.read_bytes()
        whole = sum(
            app.web.get(f"/download/entries/{each}/predictions.jsonl").content == replies
            for each in shown
        )
    recorded = len(FolderStore(store).entry_ids())
    print_table(
        ["kills", "writes cut short", "acknowledged", "of those, on the board", "partial entries"],
        [
            [
                rounds,
                folders() - recorded,
                len(acknowledged),
                len(acknowledged & shown),
                recorded - whole,
            ]
        ],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=500)
    parser.add_argument("--submissions", type=int, default=20)
    parser.add_argument("--kills", type=int, default=3)
    options = parser.parse_args()
    core = open_dataset(config="core")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        files = [
            synthetic.write_predictions(
                core, responder(n).outcomes(core), scratch / f"run-{n}.jsonl"
            )
            for n in range(options.submissions)
        ]
        browsing(scratch, options.entries)
        rush(scratch, files)
        kills(scratch, files[0], options.kills)


if __name__ == "__main__":
    main()
