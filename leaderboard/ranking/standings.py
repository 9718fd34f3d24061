"""A board as rows: searched, sorted and exported."""

import csv
import io
import math
from dataclasses import asdict, dataclass
from typing import Any

from dataset_builder.vocabulary import HEADLINE_DEGREE
from evaluation.suites.registry import METRICS
from leaderboard.ranking.boards import Board
from leaderboard.store.entry import Entry

EXPORT_SCHEMA = 1
SORTS = ("rank", "name", "category_gap", *METRICS)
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

    def entries(self) -> list[Entry]:
        """Synthetic responders come after all models, and undefined values last, in any order."""
        entries = list(self.board.entries)
        if words := self.search.casefold().split():
            entries = [e for e in entries if all(word in e.label.casefold() for word in words)]
        if self.sort == "name":
            entries.sort(key=lambda entry: entry.label.casefold(), reverse=self.descending)
        elif self.sort != "rank" or self.descending:
            sign = -1 if self.descending else 1
            entries.sort(key=lambda e: math.inf if math.isnan(v := self._value(e)) else sign * v)
        return sorted(entries, key=lambda entry: entry.results.is_synthetic)

    def _value(self, entry: Entry) -> float:
        ranking = entry.results.facts.ranking
        if self.sort in self.board.metrics:
            return entry.results.overall(self.sort, self.degree, self.category).value
        if self.sort == "category_gap":
            gap = ranking.largest_category_gap
            return abs(gap.value) if gap else math.nan
        if ranking.asymmetry is None or (self.sort == "rank" and not entry.is_ranked):
            return math.nan
        return ranking.asymmetry

    def _record(self, entry: Entry) -> dict[str, Any]:
        results, rank = entry.results, self.board.ranks.get(entry.id)
        gap, record = results.facts.ranking.largest_category_gap, entry.record
        submitted = record.submitted if record else None
        row = {
            "id": entry.id,
            "model": entry.name,
            "origin": ORIGINS[entry.origin],
            "synthetic": results.is_synthetic,
            "mitigation": results.setting("mitigation") or None,
            "protocol": results.facts.protocol,
            "owner": record.owner if record and submitted else None,
            "submitted": submitted.isoformat() if submitted else None,
            **asdict(results.facts.dataset),
            "suite": results.suite.id,
            "scorer": results.facts.scorer if record else None,
            "rank_best": rank.best if rank else None,
            "rank_worst": rank.worst if rank else None,
            "not_ranked_because": " ".join(results.reasons_unranked) or None,
            "asymmetry": results.facts.ranking.asymmetry,
            "largest_category_gap": gap.value if gap else None,
            "degree": self.degree,
            "category": self.category or None,
        }
        for metric in self.board.suite.listings[0].metrics:
            estimate = results.overall(metric, self.degree, self.category)
            for ending, value in zip(("", "_low", "_high"), estimate[:3], strict=True):
                row[metric + ending] = None if math.isnan(value) else value
        return row

    def to_dict(self) -> dict[str, Any]:
        entries = list(map(self._record, self.entries()))
        return {"id": self.board.id, "title": self.board.title, "entries": entries}

    def to_csv(self) -> str:
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow(self._record(self.board.entries[0]))
        writer.writerows(map(_as_text, self._record(entry).values()) for entry in self.entries())
        return text.getvalue()


def _as_text(cell: object) -> object:
    """A spreadsheet runs a cell that opens like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@")) else cell


def export(*standings: Standings) -> dict[str, Any]:
    return {"schema": EXPORT_SCHEMA, "boards": [each.to_dict() for each in standings]}
