"""A read-only copy of the board as plain files, for a static Space or any web server."""

import hashlib
import shutil
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlencode

from markupsafe import Markup

from dataset_builder.errors import FairStressError
from leaderboard.pages.downloads import PLOTLY, board_file, entry_file
from leaderboard.ranking.library import Shelf
from leaderboard.ranking.standings import Standings
from leaderboard.render.markup import document, link, note, plotly_script, tag
from leaderboard.render.tabs import about, explorer
from leaderboard.render.tabs.registry import FIRST_TAB, TABS, show
from leaderboard.render.tabs.view import DOWNLOADS, View

INDEX = "index.html"
# The keys that each tab's pages vary by. Every combination of all controls would be millions.
_PAGES_BY = {
    "leaderboard": ("board", "degree", "sort", "order", "page"),
    "domains": ("board", "metric", "rows", "page"),
    "patterns": ("board", "metric"),
    "model": ("entry", "metric"),
    "dataset": ("domain",),
    "about": (),
}
_OFFERED = ("board", "degree", "metric", "domain")


class _StaticView(View):
    """Its links are file names, and what they lead to is noted in `pages` and `files`."""

    def __init__(self, shelf: Shelf, query: str, pages: dict[str, str], files: set[str]) -> None:
        super().__init__(shelf, query)
        self._pages, self._files = pages, files

    def address(self, query: Mapping[str, str]) -> str | None:
        tab = query["tab"]
        kept = urlencode({"tab": tab} | {key: query[key] for key in _PAGES_BY[tab] if key in query})
        return self._pages.setdefault(
            kept, f"{tab}-{hashlib.sha256(kept.encode()).hexdigest()[:10]}.html"
        )

    def href(self, **changes: str) -> str | None:
        has_page = set(changes) <= set(_PAGES_BY[self.state()["tab"]])
        return super().href(**changes) if has_page else None

    def download(self, name: str, **query: str) -> str | None:
        if name.startswith("board."):
            name = f"{query['board']}/degree-{query['degree']}{Path(name).suffix}"
        self._files.add(name)
        return f"{DOWNLOADS}/{name}"


def _choices(view: View, key: str) -> Markup:
    options, chosen = view.choices[key]
    afresh = {} if "page" not in view.asked else {"page": ""}
    return tag(
        "nav.bar",
        (
            link(
                label,
                view.href(**{key: value}, **afresh),
                "a.button.current" if value == chosen else "a.button",
            )
            for value, label in options.items()
        ),
    )


def _page(view: View) -> str:
    tab, body = show(view)
    tabs = (
        link(TABS[key].label, view.address({"tab": key}), "a.current" if key == tab else "a")
        for key in _PAGES_BY
    )
    content = [
        about.HEADER,
        tag("nav.tabs", tabs),
        explorer.example(view) if tab == FIRST_TAB else None,
        [_choices(view, key) for key in _OFFERED if key in _PAGES_BY[tab]],
        body,
        note("This is a read-only copy. To score a file or filter freely, run FairStress itself."),
        about.FOOTER,
    ]
    return document(about.TITLE, content, tag("script", src=PLOTLY))


def _write_download(shelf: Shelf, name: str, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    match name.split("/"):
        case ["entries", entry_id, file]:
            shutil.copyfile(entry_file(shelf.entries[entry_id], file), path)
        case [board, _]:
            standings = Standings(shelf.boards[board], int(path.stem.removeprefix("degree-")))
            path.write_bytes(board_file(standings, path.suffix[1:]))


def export_site(shelf: Shelf, folder: Path) -> None:
    """Writes every page that can be reached from the first, into a new or empty folder."""
    if folder.exists() and any(folder.iterdir()):
        raise FairStressError(f"{folder} is not empty. Name a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    pages, files, written = {f"tab={FIRST_TAB}": INDEX}, set[str](), set[str]()
    while waiting := pages.keys() - written:
        for query in waiting:
            page = _page(_StaticView(shelf, query, pages, files))
            (folder / pages[query]).write_text(page, encoding="utf-8", errors="replace")
        written |= waiting
    for name in files:
        _write_download(shelf, name, folder / DOWNLOADS / name)
    shutil.copyfile(plotly_script(), folder / PLOTLY)
