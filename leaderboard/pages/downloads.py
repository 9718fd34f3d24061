"""What can be downloaded, as plain web routes that a link or `curl` can follow."""

import gzip
import json
import tempfile
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from threading import Lock

from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Route

from dataset_builder.errors import FairStressError
from dataset_builder.files import replacing
from evaluation.datasets.sources import open_dataset
from evaluation.predictions.answers import Answers
from evaluation.reports.html.markup import plotly_script
from evaluation.suites.registry import METRICS
from evaluation.suites.suite import Slice
from leaderboard.model_card import CARD, card_of
from leaderboard.ranking.library import Library
from leaderboard.ranking.references import write_example
from leaderboard.ranking.standings import as_csv, export
from leaderboard.render.tabs.board import standings_of
from leaderboard.render.tabs.breakdown import breakdown_csv, by_domain, by_group
from leaderboard.render.tabs.evidence import chosen_figure, lists_items
from leaderboard.render.tabs.explorer import chosen_twins
from leaderboard.render.tabs.submit import EXAMPLE, OFFERED, prompt_file
from leaderboard.render.tabs.view import DOWNLOADS, View
from leaderboard.store.entry import COUNTS, REPORT, Entry
from leaderboard.submissions.uploads import stored_answers

PLOTLY = "plotly.min.js"


def _prompt_lines(config: str) -> Iterator[str]:
    for table in open_dataset(config=config).read_items(None):
        yield from (
            json.dumps(row) + "\n" for row in table.select(["item_id", "prompt"]).to_pylist()
        )


def _prompt_writer(config: str) -> Callable[[Path], None]:
    def write(path: Path) -> None:
        with gzip.open(path, "wt", encoding="utf-8", compresslevel=3) as file:
            file.writelines(_prompt_lines(config))

    return write


_STARTERS = {EXAMPLE: write_example} | {prompt_file(each): _prompt_writer(each) for each in OFFERED}


_READING = Lock()


@lru_cache(maxsize=2)
def _answers(entry: Entry) -> Answers:
    if not (entry.record and entry.record.predictions):
        raise FairStressError(f"{entry.name} has no raw predictions.")
    return stored_answers(entry.file(entry.record.predictions), entry.record)


def _items_csv(view: View) -> str:
    """The items of the figure on an Evidence page."""
    asked = chosen_figure(view)
    evidence = asked.board.suite.evidence
    if not (evidence and lists_items(view, asked)):
        raise FairStressError("The items of this figure are not listed.")
    # One file at a time, and no queue, so that this can't take the threads that draw the views.
    if not _READING.acquire(timeout=2):
        raise FairStressError("Another list is being made. Try again in a moment.")
    try:
        gap = asked.slices[asked.chosen]
        where = Slice(gap.by, gap.level, asked.degree)
        items = evidence.list_items(
            asked.board.suite, _answers(asked.entry), METRICS[gap.metric], where
        )
    finally:
        _READING.release()
    return as_csv(items.columns, items.fillna("").itertuples(index=False))


# In CSV, the byte order mark tells Excel that this is UTF-8.
_TABLES: dict[str, Callable[[View], bytes]] = {
    "board.csv": lambda view: standings_of(view).to_csv().encode("utf-8-sig"),
    "board.json": lambda view: json.dumps(export(standings_of(view)), indent=1).encode(),
    "domains.csv": lambda view: breakdown_csv(by_domain(view)).encode("utf-8-sig"),
    "groups.csv": lambda view: breakdown_csv(by_group(view)).encode("utf-8-sig"),
    "items.csv": lambda view: _items_csv(view).encode("utf-8-sig", errors="replace"),
    "twins.json": lambda view: json.dumps(chosen_twins(view).items, indent=1).encode(),
}


def table_file(view: View, name: str) -> bytes:
    """Raises if the view had to substitute anything, since a file has no room to say so."""
    data = _TABLES[name](view)
    if view.substitutions:
        raise FairStressError(" ".join(each.cause for each in view.substitutions.values()))
    return data


def entry_file(entry: Entry | None, name: str) -> Path:
    if not (entry and entry.record and name in (REPORT, COUNTS, entry.record.predictions)):
        raise FairStressError("There is no such file.")
    return entry.file(name)


def card_file(entry: Entry) -> bytes:
    return str(card_of(entry.report, entry.name)).encode(errors="replace")


def _attachment(path: Path, name: str) -> Response:
    """Serves a file as a download. In the browser, a stranger's file could act as our page."""
    return FileResponse(path, filename=name, media_type="application/octet-stream")


class Downloads:
    def __init__(self, library: Library) -> None:
        self._library, self._lock = library, Lock()
        self._made = tempfile.TemporaryDirectory(prefix="fairstress-")

    def routes(self) -> list[Route]:
        return [
            Route(f"/{DOWNLOADS}/{PLOTLY}", self._plotly),
            *(Route(f"/{DOWNLOADS}/{name}", self._table) for name in _TABLES),
            Route(f"/{DOWNLOADS}/entries/{{entry}}/{{name}}", self._entry),
            *(Route(f"/{DOWNLOADS}/{name}", self._starter) for name in _STARTERS),
        ]

    def _plotly(self, request: Request) -> Response:
        return FileResponse(plotly_script(), headers={"Cache-Control": "max-age=86400"})

    def _table(self, request: Request) -> Response:
        name = request.url.path.rpartition("/")[2]
        try:
            data = table_file(View(self._library.snapshot, request.url.query), name)
        except FairStressError as error:
            return PlainTextResponse(str(error), 404)
        return Response(
            data,
            media_type="text/csv" if name.endswith(".csv") else "application/json",
            headers={"Content-Disposition": f'attachment; filename="fairstress-{name}"'},
        )

    def _entry(self, request: Request) -> Response:
        entry_id, name = request.path_params["entry"], request.path_params["name"]
        entry = self._library.snapshot.entries.get(entry_id)
        if entry and name == CARD:
            headers = {"Content-Disposition": f'attachment; filename="{CARD}"'}
            return Response(card_file(entry), media_type="text/markdown", headers=headers)
        try:
            path = entry_file(entry, name)
        except FairStressError as error:
            return PlainTextResponse(str(error), 404)
        return _attachment(path, f"{entry_id}-{name}")

    def _starter(self, request: Request) -> Response:
        path = Path(self._made.name, request.url.path.rpartition("/")[2])
        with self._lock:
            if not path.exists():
                with replacing(path) as scratch:
                    _STARTERS[path.name](scratch)
        return _attachment(path, path.name)
