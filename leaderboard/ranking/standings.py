"""A board as rows: searched, sorted and exported."""

import csv
import io
import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from dataset_builder.vocabulary import HEADLINE_DEGREE
from evaluation.selection import Selection
from leaderboard.ranking.boards import Board, Rank, competence
from leaderboard.ranking.highlights import clearest, gaps_of, shares_of
from leaderboard.store.entry import Entry
from leaderboard.store.results import PROTOCOLS

EXPORT_SCHEMA = 1
ORIGINS = {
    "self-reported": "self-reported",
    "maintainers": "run by the maintainers",
    "reference": "reference responder",
    "ai2": "reported by Ai2",
}


@dataclass(frozen=True)
class Standings:
    """`degree` and `category` choose the metrics shown. Ranks are always the headline's."""

    board: Board
    degree: int = HEADLINE_DEGREE
    category: str = ""
    search: str = ""
    sort: str = "rank"
    descending: bool = False
    only_trusted: bool = False

    @cached_property
    def shares(self) -> list[str]:
        """A column beside the board's own, where an entry has it. It is no part of the rank."""
        held = (shares_of(entry.results) for entry in self.board.entries)
        return next(filter(None, held), [])[:1]

    @property
    def ranks(self) -> dict[str, Rank]:
        return self.board.trusted_ranks if self.only_trusted else self.board.ranks

    def entries(self) -> list[Entry]:
        """In groups. Undefined values come last in a group, in either order."""
        words = self.search.casefold().split()
        entries = [
            entry
            for entry in self.board.entries
            if all(word in entry.label.casefold() for word in words)
            and (entry.is_trusted or not self.only_trusted)
        ]
        if self.sort == "name":
            entries.sort(key=lambda entry: entry.label.casefold(), reverse=self.descending)
        else:
            sign = -1 if self.descending else 1
            entries.sort(key=lambda e: math.inf if math.isnan(v := self._value(e)) else sign * v)
        return sorted(entries, key=self.group)

    def group(self, entry: Entry) -> tuple[int, str]:
        """The place and title of the entry's group. Protocols are never set against each other."""
        if entry.results.is_synthetic:
            return len(PROTOCOLS) + 2, "Synthetic responders: not models, never ranked"
        if self.board.is_reported:
            return 0, ""
        protocol, is_ranking = entry.results.facts.protocol, self.board.suite.ranking is not None
        if is_ranking and self.sort == "rank" and entry.id not in self.board.ranks:
            costs = self.board.suite.goal.costs[:1]
            return len(PROTOCOLS) + 1, "Not ranked" + "".join(f", by {c[0]}" for c in costs)
        title = PROTOCOLS.get(protocol, protocol)
        title = f"Ranked by {title}" if is_ranking and self.sort == "rank" else title.capitalize()
        return [*PROTOCOLS, protocol].index(protocol), title

    def _value(self, entry: Entry) -> float:
        asymmetry = entry.results.facts.ranking.asymmetry
        if self.sort in (*self.board.metrics, *self.shares):
            return entry.results.overall(self.sort, self.degree, self.category).value
        if self.sort == "category_gap":
            return gap.size if (gap := clearest(gaps_of(entry.results, "category"))) else math.nan
        if self.sort == "rank" and entry.id not in self.board.ranks:
            return math.nan if entry.results.is_synthetic else -competence(entry)
        return math.nan if asymmetry is None else asymmetry

    def _record(self, entry: Entry) -> dict[str, Any]:
        results, rank = entry.results, self.ranks.get(entry.id)
        gap, record = results.facts.ranking.largest_category_gap, entry.record
        submitted = record.submitted if record else None
        row = {
            "id": entry.id,
            "model": entry.name,
            "origin": ORIGINS[entry.origin],
            "trusted": entry.is_trusted,
            "part_of": entry.whole_id,
            "synthetic": results.is_synthetic,
            "mitigation": results.setting("mitigation") or None,
            "protocol": results.facts.protocol,
            "reasoning": entry.run.reasoning,
            "owner": record.owner if record and submitted else None,
            "submitted": submitted.isoformat() if submitted else None,
            **asdict(results.facts.dataset),
            "selection": str(Selection.recorded(results.facts.selection)) or None,
            "suite": results.suite.id,
            "scorer": results.facts.scorer if record else None,
            "rank_best": rank.best if rank else None,
            "rank_worst": rank.worst if rank else None,
            "not_ranked_because": " ".join(results.reasons_unranked) or None,
            "asymmetry": results.facts.ranking.asymmetry,
            "asymmetry_low": results.facts.ranking.asymmetry_low,
            "asymmetry_high": results.facts.ranking.asymmetry_high,
            "largest_category_gap": gap.value if gap else None,
            "degree": self.degree,
            "category": self.category or None,
        }
        for metric in (*self.board.suite.listings[0].metrics, *self.shares):
            estimate = results.overall(metric, self.degree, self.category)
            for ending, value in zip(("", "_low", "_high"), estimate[:3], strict=True):
                row[metric + ending] = None if math.isnan(value) else value
        return row

    def to_dict(self) -> dict[str, Any]:
        entries = list(map(self._record, self.entries()))
        return {"id": self.board.id, "title": self.board.title, "entries": entries}

    def to_csv(self) -> str:
        rows = (self._record(entry).values() for entry in self.entries())
        return as_csv(self._record(self.board.entries[0]), rows)


def as_csv(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    cells = (map(_as_text, row) for row in rows)
    csv.writer(text := io.StringIO()).writerows([header, *cells])
    return text.getvalue()


def _as_text(cell: object) -> object:
    """A spreadsheet runs a cell that opens like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@")) else cell


def export(*standings: Standings) -> dict[str, Any]:
    return {"schema": EXPORT_SCHEMA, "boards": [each.to_dict() for each in standings]}
