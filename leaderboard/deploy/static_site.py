"""A read-only copy of the board as plain files, for a static Space or any web server."""

import hashlib
import re
import shutil
import tempfile
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from urllib.parse import urlencode

from markupsafe import Markup
from tqdm.auto import tqdm

from dataset_builder.errors import FairStressError
from dataset_builder.vocabulary import HEADLINE_DEGREE
from evaluation.reports.html.glossary import definitions
from evaluation.reports.html.markup import NOTHING, document, link, note, plotly_script, tag
from leaderboard.model_card import CARD
from leaderboard.pages.downloads import PLOTLY, card_file, entry_file, table_file
from leaderboard.ranking.library import Snapshot
from leaderboard.render.page import masthead
from leaderboard.render.tabs import about
from leaderboard.render.tabs.registry import FIRST_TAB, draw
from leaderboard.render.tabs.view import DOWNLOADS, PAGE, View

INDEX = "index.html"
# The keys that each tab's pages vary by. Every combination of all controls would be millions.
_PAGES_BY = {
    "leaderboard": ("board", "only", "degree", "columns", "sort", "order", PAGE),
    "domains": ("board", "metric", "rows", PAGE),
    "groups": ("board", "metric", PAGE),
    "model": ("entry",),
    "evidence": ("entry", "metric"),
    "dataset": ("domain",),
    "about": (),
}
# A page has a section for each value of its key, and the address's fragment chooses one.
_SECTIONS_BY = {"domains": "models", "groups": "models", "evidence": "slice"}
# To name one of these gives the same page as to leave it out.
_DEFAULTS = {("only", "models"), ("degree", str(HEADLINE_DEGREE)), ("sort", "rank"), (PAGE, "1")}
_OTHER_SECTIONS = {"models": "Plot another model", "slice": "Other slices"}
_KEEP_SECTION = Markup(
    """addEventListener("click", ({ target }) => {
      const keeps = target.matches("a.same-section, #tab-domains, #tab-groups");
      if (keeps && !target.hash) target.hash = location.hash;
    });"""
)
PAGE_NAME = re.compile(r"(index|[a-z]+-[0-9a-f]{10})\.html")
_OFFERED = ("board", "only", "degree", "metric", "rows", "domain", "slice", "models")


@dataclass
class _Site:
    """What the pages have linked to so far: file names by query, and downloads by path."""

    pages: dict[str, str] = field(default_factory=lambda: {f"tab={FIRST_TAB}": INDEX})
    files: dict[str, tuple[str, str]] = field(default_factory=dict)
    parts: dict[Hashable, Markup] = field(default_factory=dict)


@cache
def _query_and_file(named: tuple[tuple[str, str], ...]) -> tuple[str, str]:
    """`named` starts with the tab."""
    query = urlencode([pair for pair in named if pair not in _DEFAULTS])
    return query, f"{named[0][1]}-{hashlib.sha256(query.encode()).hexdigest()[:10]}.html"


class _StaticView(View):
    """A view whose links are file names. It records their targets in `site`."""

    is_live = False

    def __init__(self, snapshot: Snapshot, query: str, site: _Site) -> None:
        super().__init__(snapshot, query)
        self._site, self._parts = site, site.parts

    def address(self, query: Mapping[str, str]) -> str | None:
        """The file that shows this query, or None."""
        tab = query["tab"]
        section = _SECTIONS_BY.get(tab, "")
        if query.keys() - {"tab", "board", "config", section, *_PAGES_BY[tab]}:
            return None
        named = tuple((key, query[key]) for key in ("tab", *_PAGES_BY[tab]) if key in query)
        page = self._site.pages.setdefault(*_query_and_file(named))
        return page + (f"#{query[section]}" if section in query else "")

    def tab_address(self, tab: str, kept: Mapping[str, str]) -> str | None:
        if tab not in _PAGES_BY:
            return None
        query, state = {"tab": tab}, self.state()
        if "board" in state and not self.board().is_reported:
            query["board"] = state["board"]
        if "entry" in state and _SECTIONS_BY.get(tab) == "models":
            query["models"] = state["entry"]
        return self.address(query)

    def reloading_address(self, query: Mapping[str, str]) -> None:
        return None

    def live_download(self, name: str, **query: str) -> None:
        return None

    def download(self, name: str, **query: str) -> str | None:
        path, named = name, {key: query[key] for key in _OFFERED if key in query}
        if named:
            others = named | {"degree": f"degree-{self.choices['degree'].value}"}
            path = f"{others.pop('board')}/{'-'.join(others.values())}{Path(name).suffix}"
        self._site.files[path] = name, urlencode(named)
        return f"{DOWNLOADS}/{path}"


def _choices(view: View, key: str) -> Markup:
    options, chosen = view.choices.get(key, (None, ""))
    if not options or len(options) < 2:
        return NOTHING
    tab = view.state()["tab"]
    if key == _SECTIONS_BY.get(tab):
        sections = (link(label, f"#{value}", "a.button") for value, label in options.items())
        return tag("details", tag("summary", _OTHER_SECTIONS[key]), tag("nav.bar", sections))
    links = []
    for value, label in options.items():
        if key == "board":
            href, name = view.address({"tab": tab, key: value}), "a.button"
        else:
            href, name = view.href(**{key: value, PAGE: ""}), "a.button.same-section"
        links.append(link(label, href, f"{name}.current" if value == chosen else name))
    return tag("nav.bar", links)


def _page(view: View) -> str:
    tab, lead, body = draw(view)
    keys = (*_PAGES_BY[tab], _SECTIONS_BY.get(tab))
    content = [
        masthead(view, tab),
        lead,
        [_choices(view, key) for key in _OFFERED if key in keys],
        body,
        note("This is a read-only copy. To score a file or filter freely, run FairStress itself."),
        about.FOOTER,
        view.once("glossary", lambda: definitions(view.address({"tab": "about"}))),
    ]
    return document(about.TITLE, content, tag("script", src=PLOTLY) + tag("script", _KEEP_SECTION))


def _write_download(snapshot: Snapshot, name: str, query: str, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    match name.split("/"):
        case ["entries", entry_id, file] if file == CARD:
            path.write_bytes(card_file(snapshot.entries[entry_id]))
        case ["entries", entry_id, file]:
            shutil.copyfile(entry_file(snapshot.entries[entry_id], file), path)
        case _:
            path.write_bytes(table_file(View(snapshot, query), name))


def _write_site(snapshot: Snapshot, folder: Path) -> None:
    site, written = _Site(), set[str]()
    with tqdm(desc="Writing", unit=" pages", mininterval=1, delay=1) as bar:
        while len(written) < len(site.pages):
            # In order, so that an entry's pages are drawn while its files are held in memory.
            for query in sorted(site.pages.keys() - written):
                page = _page(_StaticView(snapshot, query, site))
                (folder / site.pages[query]).write_text(page, encoding="utf-8", errors="replace")
                written.add(query)
                # Pages are found by following links, so the total grows at first.
                bar.total = len(site.pages)
                bar.update()
    for path, (name, query) in site.files.items():
        _write_download(snapshot, name, query, folder / DOWNLOADS / path)
    shutil.copyfile(plotly_script(), folder / PLOTLY)


def export_site(snapshot: Snapshot, folder: Path, card: str) -> None:
    """Writes every page that can be reached from the first, into a new or empty folder.

    The pages are moved there once all are written, so a failure leaves nothing to block a retry.
    """
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise FairStressError(f"{folder} is not empty. Name a new folder.")
    beside = folder.resolve().parent
    try:
        beside.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".fairstress-", dir=beside) as scratch:
            _write_site(snapshot, Path(scratch))
            Path(scratch, "README.md").write_text(card, encoding="utf-8")
            folder.mkdir(exist_ok=True)
            for path in list(Path(scratch).iterdir()):
                shutil.move(path, folder)
    except OSError as error:
        raise FairStressError(f"{folder} could not be written: {error.strerror}.") from error
