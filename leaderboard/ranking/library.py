"""Every entry and board, held in memory so that browsing reads no store and scores nothing."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from threading import RLock

from dataset_builder.errors import FairStressError
from leaderboard.ranking.boards import Board, board_id, by_interest, first_board, make_board
from leaderboard.ranking.reported import reported_board
from leaderboard.store.backends import Store
from leaderboard.store.entry import Entry, read_entry, read_record
from leaderboard.store.hub_calls import HubUnavailable

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The boards at one moment, most interesting first. `problems` are fit to show."""

    boards: dict[str, Board]
    entries: dict[str, Entry]
    problems: tuple[str, ...]

    @cached_property
    def first_board(self) -> Board:
        return first_board(self.boards.values())

    @cached_property
    def first_measured_board(self) -> Board:
        return first_board(board for board in self.boards.values() if not board.is_reported)


def _with_subsets(wholes: Iterable[Entry]) -> dict[str, Entry]:
    """By id. Of the entries that could fill one row, a run of that very config comes first, and
    then a trusted, a finished or a smaller run."""
    entries = {entry.id: entry for entry in wholes}
    taken = {entry.usual_id for entry in entries.values()}

    def precedence(entry: Entry) -> tuple[bool, bool, int, str]:
        return not entry.is_trusted, not entry.is_finished, len(entry.subsets), entry.id

    for whole in sorted(entries.values(), key=precedence):
        for subset in whole.subsets:
            if subset.usual_id not in taken:
                taken.add(subset.usual_id)
                entries.setdefault(subset.id, subset)
    return entries


class Library:
    """Readers take `snapshot`, which is only ever replaced whole. Writers hold `lock`."""

    def __init__(self, store: Store | None, shipped: Iterable[Entry]) -> None:
        self.store, self.lock = store, RLock()
        self.shipped = _with_subsets(shipped)
        self._stored: dict[str, Entry] = {}
        self._damaged: set[str] = set()
        self._outage: str | None = None
        self._boards: dict[frozenset[Entry], Board] = {}
        self.refresh()

    def refresh(self) -> None:
        """Catches up with the store, which a rescoring may have changed."""
        with self.lock:
            self._outage = None
            try:
                entry_ids = self.store.entry_ids() if self.store else []
                self._damaged = set()
                self._stored = {key: self._stored[key] for key in entry_ids if key in self._stored}
                for entry_id in entry_ids:
                    self._read(entry_id)
            except FairStressError as error:
                self._outage = str(error)
            self._arrange()

    def require_current(self) -> None:
        """Raises if entries may be missing, since the rules of publishing depend on all of them."""
        if self._outage:
            self.refresh()
        if self._outage:
            raise HubUnavailable(self._outage)

    def reload(self, entry_id: str) -> None:
        """Reads an entry again after a change. If that fails, its old figures are not shown."""
        with self.lock:
            self._damaged.discard(entry_id)
            self._stored.pop(entry_id, None)
            try:
                self._read(entry_id)
            except HubUnavailable as error:
                self._outage = str(error)
            self._arrange()

    def forget(self, entry_id: str) -> None:
        with self.lock:
            self._damaged.discard(entry_id)
            self._stored.pop(entry_id, None)
            self._arrange()

    def _read(self, entry_id: str) -> None:
        """Reads one entry. An outage is raised, since every further entry would wait for it too."""
        if self.store is None:
            return
        fetch, known = partial(self.store.fetch, entry_id), self._stored.get(entry_id)
        try:
            if not (known and known.record == read_record(entry_id, fetch)):
                self._stored[entry_id] = read_entry(entry_id, fetch, "self-reported")
        except HubUnavailable:
            raise
        except FairStressError as error:
            _log.warning("%s", error)
            # An entry that was read before outlives a passing failure of the store.
            if known is None:
                self._damaged.add(entry_id)

    def _arrange(self) -> None:
        entries = _with_subsets(self._stored.values()) | self.shipped
        groups = defaultdict(list)
        for entry in entries.values():
            groups[board_id(entry.report.dataset, entry.report.selection)].append(entry)
        self._boards = {
            members: self._boards.get(members) or make_board(members)
            for members in map(frozenset, groups.values())
        }
        titles = Counter(board.title for board in self._boards.values())
        boards = [
            replace(board, title=f"{board.title} ({board.dataset.fingerprint[:6]})")
            if titles[board.title] > 1
            else board
            for board in self._boards.values()
        ]
        problems = [f"Published entries may be missing. {self._outage}"] if self._outage else []
        if self._damaged:
            problems.append(f"Left out, as unreadable: {', '.join(sorted(self._damaged)[:10])}.")
        ordered = {board.id: board for board in by_interest([*boards, reported_board()])}
        self.snapshot = Snapshot(ordered, entries, tuple(problems))
