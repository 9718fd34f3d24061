"""A view is a URL's query, resolved against the boards. Nothing else holds browsing state."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar
from urllib.parse import parse_qsl, urlencode

from markupsafe import Markup

from dataset_builder.vocabulary import DEGREES, HEADLINE_DEGREE
from evaluation.suites.registry import METRICS
from leaderboard.ranking.boards import Board, board_id
from leaderboard.ranking.library import Shelf
from leaderboard.render.figures import STYLES
from leaderboard.render.markup import NOTHING, link, notice, tag
from leaderboard.render.panels import Shown
from leaderboard.store.entry import Entry

DEFAULT_METRIC = "tie_break_shift"
MOST_MODELS, USUAL_MODELS = len(STYLES), 3
DOWNLOADS = "download"

ItemT = TypeVar("ItemT")


class Choice(NamedTuple):
    """What a control offers, as labels by value, and what is chosen."""

    options: Mapping[str, str]
    value: str | list[str]


class View:
    """Each `choose` is noted in `choices`, from which the controls are filled in."""

    def __init__(self, shelf: Shelf, query: str = "") -> None:
        self.shelf = shelf
        self.asked = dict(parse_qsl(query.removeprefix("?")[:4000]))
        self.choices: dict[str, Choice] = {}
        self.warnings: list[Markup] = [notice(problem) for problem in shelf.problems]

    def address(self, query: Mapping[str, str]) -> str | None:
        return "?" + urlencode(query)

    def download(self, name: str, **query: str) -> str | None:
        return f"{DOWNLOADS}/{name}" + (f"?{urlencode(query)}" if query else "")

    def state(self) -> dict[str, str]:
        """The query with its defaults spelt out, so that a link outlives changes to them."""
        chosen = {
            key: value if isinstance(value, str) else ",".join(value)
            for key, (_, value) in self.choices.items()
        }
        # Keys such as __theme and __sign are the host's.
        return {k: v for k, v in (self.asked | chosen).items() if v and not k.startswith("_")}

    def href(self, **changes: str) -> str | None:
        return self.address({k: v for k, v in (self.state() | changes).items() if v})

    def page_of(self, entry: Entry, **more: str) -> str | None:
        if entry.record is None:
            return None
        return self.address({"tab": "model", "entry": entry.id, **more})

    def choose(self, key: str, options: Mapping[str, str], default: str | None = None) -> str:
        wishes = (self.asked.get(key), default, *options)
        value = next((wish for wish in wishes if wish in options), None) or ""
        self.choices[key] = Choice(options, value)
        return value

    def board(self, *, measured: bool = False, fewest: int = 1) -> Board:
        """The board asked for. With `measured`, never Ai2's reported figures."""
        boards = {
            key: board
            for key, board in self.shelf.boards.items()
            if not (measured and board.is_reported) and len(board.entries) >= fewest
        }
        if (asked := self.asked.get("board")) and asked not in self.shelf.boards:
            self.warnings.append(notice("The board in this link is not here. This is another."))
        entry = self.shelf.entries.get(self.asked.get("entry", ""))
        default = board_id(entry.results.facts.dataset) if entry else None
        return boards[self.choose("board", {k: b.title for k, b in boards.items()}, default)]

    def entry(self, key: str, board: Board, default: Entry) -> Entry:
        self._warn_if_gone([self.asked.get(key, "")])
        return self.shelf.entries[self.choose(key, board.labels, default.id)]

    def models(self, board: Board) -> list[Entry]:
        asked = list(dict.fromkeys(self.asked.get("models", "").split(",")))
        self._warn_if_gone(asked)
        chosen = [key for key in asked if key in board.labels][:MOST_MODELS]
        chosen = chosen or [entry.id for entry in board.entries[:USUAL_MODELS]]
        self.choices["models"] = Choice(board.labels, chosen)
        by_id = {entry.id: entry for entry in board.entries}
        return [by_id[key] for key in chosen]

    def _warn_if_gone(self, entry_ids: Sequence[str]) -> None:
        boards = self.shelf.boards.values()
        if any(key and not any(key in board.labels for board in boards) for key in entry_ids):
            self.warnings.append(notice("An entry in this link is not here: it may be withdrawn."))

    def metric(self, offered: Sequence[str]) -> str:
        return self.choose("metric", {key: METRICS[key].label for key in offered}, DEFAULT_METRIC)

    def degree(self, board: Board) -> int:
        held = board.entries[0].results.degrees or [HEADLINE_DEGREE]
        options = {str(degree): DEGREES.get(degree, str(degree)) for degree in reversed(held)}
        return int(self.choose("degree", options))

    def shown(self, entry: Entry, metric: str) -> Shown:
        return Shown(
            entry.label,
            entry.results,
            lambda domain: self.page_of(entry, metric=metric, domain=domain),
        )

    def paged(self, items: Sequence[ItemT], size: int) -> tuple[Sequence[ItemT], Markup]:
        """The page asked for, and the links to its neighbours."""
        last = max(1, -(-len(items) // size))
        asked = self.asked.get("page", "")
        page = min(max(int(asked), 1), last) if asked.isdecimal() else 1
        start = (page - 1) * size
        if last == 1:
            return items, NOTHING
        pager = tag(
            "span.bar",
            link("← Previous", self.href(page=str(page - 1)), "a.button") if page > 1 else None,
            tag("span.muted", f"{start + 1}–{min(start + size, len(items))} of {len(items)}"),
            link("Next →", self.href(page=str(page + 1)), "a.button") if page < last else None,
        )
        return items[start : start + size], pager
