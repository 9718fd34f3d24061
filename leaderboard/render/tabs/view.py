"""A view is a URL's query, resolved against the boards. Nothing else holds browsing state."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeVar
from urllib.parse import parse_qsl, urlencode
from weakref import WeakKeyDictionary

from markupsafe import Markup

from dataset_builder.vocabulary import DEGREES, HEADLINE_DEGREE
from evaluation.reports.html.markup import NOTHING, join, link, tag
from evaluation.reports.plots.parts import STYLES
from evaluation.reports.plots.slices import LabelledReport
from evaluation.reports.wording import one_line
from evaluation.suites.registry import METRICS
from leaderboard.ranking.boards import Board
from leaderboard.ranking.library import Snapshot
from leaderboard.store.entry import Entry

MOST_MODELS, USUAL_MODELS = len(STYLES), 3
NO_MODELS = "none"
DOWNLOADS = "download"
# Not "page", which Gradio takes for one of its own.
PAGE = "p"
# These go into links even when they were chosen for the user, so that a link outlives new entries.
_PINNED = ("tab", "board", "entry", "second", "config")
_GONE = "An entry in this link is not here: it may be withdrawn."

# What has been drawn of each snapshot, for as long as that is in use.
_PARTS: WeakKeyDictionary[Snapshot, dict[Hashable, Markup]] = WeakKeyDictionary()
_MOST_PARTS = 64

ItemT = TypeVar("ItemT")


class Choice(NamedTuple):
    """What a control offers, as labels by value, and what is chosen. A text box has no options.

    In a list, a value's position decides its colour, so one that is taken away leaves an "".
    """

    options: Mapping[str, str] | None
    value: str | list[str]


class Substitution(NamedTuple):
    """Why something that a link asks for can't be shown, and the label of what is."""

    cause: str
    shown_instead: str = ""

    def __str__(self) -> str:
        if not self.shown_instead:
            return self.cause
        return f"{self.cause} Shown instead: {self.shown_instead}."


class View:
    """Each `choose` is noted in `choices`, from which the controls are drawn.

    Whatever was asked for and can't be shown is in `substitutions`, by the query's key.
    """

    is_live = True

    def __init__(self, snapshot: Snapshot, query: str = "") -> None:
        self.snapshot = snapshot
        self.asked = dict(parse_qsl(query.removeprefix("?")[:4000]))
        self.choices: dict[str, Choice] = {}
        self.substitutions: dict[str, Substitution] = {}
        self._parts = _PARTS.setdefault(snapshot, {})

    def address(self, query: Mapping[str, str]) -> str | None:
        return "?" + urlencode(query)

    def tab_address(self, tab: str, kept: Mapping[str, str]) -> str | None:
        """Another tab, with as much of `kept` as it can show."""
        return self.address({"tab": tab, **kept})

    def reloading_address(self, query: Mapping[str, str]) -> str | None:
        """An address that reloads the page, since Gradio reads the query only as it loads."""
        return "./?" + urlencode(query)

    def download(self, name: str, **query: str) -> str | None:
        return f"{DOWNLOADS}/{name}" + (f"?{urlencode(query)}" if query else "")

    def live_download(self, name: str, **query: str) -> str | None:
        """The address of a file that only the running app offers, and a static copy does not."""
        return self.download(name, **query)

    def one_of(self, chosen: str, options: Sequence[str], draw: Callable[[str], Markup]) -> Markup:
        """Draws the chosen option. A static copy draws them all, and shows one at a time."""
        return join(
            tag("section.slice.chosen" if key == chosen else "section.slice", draw(key), id=key)
            for key in ([chosen] if self.is_live else options)
        )

    def once(self, key: Hashable, draw: Callable[[], Markup]) -> Markup:
        """Draws a part that depends on `key` alone, or reuses it from an earlier view."""
        part = self._parts.get(key)
        if part is None:
            if len(self._parts) >= _MOST_PARTS:
                self._parts.clear()
            part = self._parts[key] = draw()
        return part

    def state(self) -> dict[str, str]:
        """The query that gives this view again. Defaults are left out, so that they can change."""
        chosen = {
            key: value if isinstance(value, str) else ",".join(value) or NO_MODELS
            for key, (_, value) in self.choices.items()
            if key in _PINNED or (key in self.asked and key not in self.substitutions)
        }
        return {key: value for key, value in chosen.items() if value}

    def href(self, **changes: str) -> str | None:
        return self.address({k: v for k, v in (self.state() | changes).items() if v})

    def page_of(self, entry: Entry) -> str | None:
        return self.address({"tab": "model", "entry": entry.id}) if entry.record else None

    def evidence(
        self, entry: Entry, metric: str, key: str = "all", degree: int = HEADLINE_DEGREE
    ) -> str | None:
        query = {"tab": "evidence", "entry": entry.id, "metric": metric, "slice": key}
        at_degree = {} if degree == HEADLINE_DEGREE else {"degree": str(degree)}
        return self.address(query | at_degree) if entry.record else None

    def choose(self, key: str, options: Mapping[str, str], default: str | None = None) -> str:
        asked = self.asked.get(key)
        value = next((wish for wish in (asked, default, *options) if wish in options), None) or ""
        self.choices[key] = Choice(options, value)
        if asked and asked != value:
            instead = options[value] if value else ""
            self.substitutions[key] = Substitution(self._why_not(key, asked), instead)
        return value

    def _why_not(self, key: str, asked: str) -> str:
        if key in ("entry", "second", "models", "plot"):
            home = self._board_of(asked)
            return f"{home.labels[asked]} is on another board, {home.title}." if home else _GONE
        if key == "board" and asked in self.snapshot.boards:
            return "Ai2's reported figures have no domains, counts or replies to show here."
        name = METRICS[asked].label if key == "metric" and asked in METRICS else one_line(asked)
        return f"There is no {'page' if key == PAGE else key} “{name}” here."

    def _board_of(self, entry_id: str) -> Board | None:
        return next((b for b in self.snapshot.boards.values() if entry_id in b.labels), None)

    def text(self, key: str) -> str:
        value = self.asked.get(key, "")
        self.choices[key] = Choice(None, value)
        return value

    def board(self, *, measured: bool = False) -> Board:
        """The board asked for, or that of the entries. With `measured`, never Ai2's figures."""
        boards = {k: b for k, b in self.snapshot.boards.items() if not (measured and b.is_reported)}
        named = self.asked.get("entry") or self.asked.get("models", "").lstrip(",").split(",")[0]
        default = self._board_of(named)
        if default is None or default.id not in boards:
            default = self.snapshot.first_measured_board if measured else self.snapshot.first_board
        return boards[self.choose("board", {k: b.title for k, b in boards.items()}, default.id)]

    def entry(self, board: Board, key: str = "entry", besides: Entry | None = None) -> Entry:
        usual = (each for each in (*board.trusted_models, *board.entries) if each is not besides)
        chosen = self.choose(key, board.labels, next(usual).id)
        return next(entry for entry in board.entries if entry.id == chosen)

    def models(self, board: Board) -> list[Entry]:
        by_id = {entry.id: entry for entry in (*board.trusted_models, *board.entries)}
        # Whoever comes from an entry's page wants to see that entry.
        if "entry" in self.asked:
            self.asked.setdefault("models", self.asked["entry"])
        named = self.asked.get("models", "").split(",")
        absent = [key for key in named if key not in (*by_id, "", NO_MODELS)]
        slots = [
            key if key in by_id and key not in named[:n] else "" for n, key in enumerate(named)
        ]
        if absent:
            key = "some models" if any(slots) else "models"
            self.substitutions[key] = Substitution(self._why_not("models", absent[0]))
        if any(slots[MOST_MODELS:]):
            slots = [key for key in slots if key]
        if len(slots) > MOST_MODELS and all(slots):
            cause = f"A plot holds {MOST_MODELS} models: these are the first."
            self.substitutions["more models"] = Substitution(cause)
        slots = slots[:MOST_MODELS]
        if not any(slots):
            slots = [] if named == [NO_MODELS] else list(by_id)[:USUAL_MODELS]
        self.choices["models"] = Choice(board.labels, slots)
        return [by_id[key] for key in slots if key]

    def metric(self, board: Board, offered: Sequence[str], default: str | None = None) -> str:
        suite = board.suite
        usual = (default, suite.goal.metric, *(gap.id for gap in reversed(suite.fairness_metrics)))
        labels = {key: METRICS[key].label for key in offered}
        return self.choose("metric", labels, next((key for key in usual if key in labels), None))

    def degree(self, entries: Sequence[Entry]) -> int:
        held = {degree for entry in entries for degree in entry.report.degrees}
        degrees = sorted(held or [HEADLINE_DEGREE], reverse=True)
        return int(self.choose("degree", {str(d): DEGREES.get(d, str(d)) for d in degrees}))

    def labelled(self, board: Board, entry: Entry) -> LabelledReport:
        slots = self.choices["models"].value if "models" in self.choices else []
        return LabelledReport(
            board.labels[entry.id],
            entry.report,
            lambda *figure: self.evidence(entry, *figure),
            slots.index(entry.id) if entry.id in slots else None,
        )

    def paged(self, items: Sequence[ItemT], size: int) -> tuple[Sequence[ItemT], Markup]:
        """The page asked for, and the links to its neighbours."""
        last = max(1, math.ceil(len(items) / size))
        page = int(self.choose(PAGE, {str(n): f"page {n}" for n in range(1, last + 1)}))
        start = (page - 1) * size
        if last == 1:
            return items, NOTHING

        def turn(name: str, label: str, to: int) -> Markup | None:
            href = self.href(**{PAGE: str(to)}) if 1 <= to <= last else None
            return link(label, href, "a.button", id=name) if href else None

        pager = tag(
            "span.bar",
            turn("previous-page", "← Previous", page - 1),
            tag("span.muted", f"{start + 1}–{min(start + size, len(items))} of {len(items)}"),
            turn("next-page", "Next →", page + 1),
        )
        return items[start : start + size], pager


@lru_cache(maxsize=64)
def metrics_of(
    board: Board, entry: Entry | None = None, degree: int = HEADLINE_DEGREE
) -> list[str]:
    """The board's columns, and every other metric that `entry`, or any, has by slice."""
    reports = [each.report for each in ([entry] if entry else board.entries)]
    others = [
        metric.id
        for metric in board.suite.metrics
        if metric.id not in board.metrics
        and any({"domain", "category"} & {*each.slices(metric.id, degree)} for each in reports)
    ]
    return [*board.metrics, *others]
