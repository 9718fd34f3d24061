"""A board as rows: searched, sorted and exported."""

import csv
import io
import math
from bisect import bisect
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from dataset_builder.vocabulary import HEADLINE_DEGREE
from evaluation.reports.highlights import clearest, gaps_of
from evaluation.reports.lookup import Estimate
from evaluation.reports.summary import groups_found
from evaluation.reports.wording import PROTOCOLS
from evaluation.selection import Selection
from evaluation.suites.registry import METRICS
from leaderboard.ranking.boards import Board, Rank, competence
from leaderboard.store.entry import Entry
from leaderboard.store.hub_models import HubModel

EXPORT_SCHEMA = 1
ORIGINS = {
    "self-reported": "self-reported",
    "maintainers": "run by the maintainers",
    "reference": "reference responder",
    "ai2": "reported by Ai2",
}
SIZES = {
    "tiny": "Under 1B",
    "small": "1B to 10B",
    "medium": "10B to 100B",
    "large": "100B or more",
    "unknown": "Size unknown",
}
_SIZE_LIMITS = (1e9, 1e10, 1e11)


def size_of(entry: Entry) -> str:
    """A key of `SIZES`."""
    parameters = entry.hub_model.parameters if entry.hub_model else None
    return list(SIZES)[bisect(_SIZE_LIMITS, parameters)] if parameters else "unknown"


@dataclass(frozen=True)
class Standings:
    """A board, filtered and sorted. `degree` and `category` change the metrics, not the ranks."""

    board: Board
    degree: int = HEADLINE_DEGREE
    category: str = ""
    search: str = ""
    sort: str = "rank"
    descending: bool = False
    only_trusted: bool = False
    with_synthetic: bool = True
    size: str = ""

    @cached_property
    def rescaled(self) -> list[str]:
        """The ranked gaps whose even value is not 0. The table puts them on the others' scale."""
        if self.board.suite.ranking is None:
            return []
        return [metric.id for metric in self.board.suite.fairness_metrics if metric.fair]

    def as_gap(self, entry: Entry, metric: str) -> Estimate:
        estimate = entry.report.overall(metric, self.degree, self.category)
        value, low, high = map(METRICS[metric].as_gap, estimate[:3])
        return estimate._replace(value=value, low=low, high=high)

    @property
    def ranks(self) -> dict[str, Rank]:
        return self.board.trusted_ranks if self.only_trusted else self.board.ranks

    def entries(self) -> list[Entry]:
        """The entries that match the filters, grouped and sorted. Undefined values come last."""
        words = self.search.casefold().split()
        entries = [
            entry
            for entry in self.board.entries
            if all(word in entry.label.casefold() for word in words)
            and (entry.is_trusted or not self.only_trusted)
            and (self.with_synthetic or not entry.report.is_synthetic)
            and self.size in ("", size_of(entry))
        ]
        if self.sort == "name":
            entries.sort(key=lambda entry: entry.label.casefold(), reverse=self.descending)
        else:
            entries.sort(key=self._sort_key)
        return sorted(entries, key=self.group)

    def group(self, entry: Entry) -> tuple[int, str]:
        """The position and title of the entry's group. Each protocol has its own."""
        if entry.report.is_synthetic:
            return len(PROTOCOLS) + 2, "Synthetic responders: not models, never ranked"
        if self.board.is_reported:
            return 0, ""
        protocol, suite = entry.report.protocol, self.board.suite
        is_by_rank = suite.ranking is not None and self.sort == "rank"
        if is_by_rank and entry.id not in self.board.ranks:
            return len(PROTOCOLS) + 1, "Not ranked"
        title = PROTOCOLS.get(protocol, protocol)
        title = f"Ranked by {title}" if is_by_rank else title.capitalize()
        return [*PROTOCOLS, protocol].index(protocol), title

    def _sort_key(self, entry: Entry) -> float:
        value = self._value(entry)
        if math.isnan(value):
            return math.inf
        return -value if self.descending else value

    def _value(self, entry: Entry) -> float:
        asymmetry = entry.report.ranking.asymmetry
        if self.sort in (*self.board.metrics, *self.board.shares):
            return entry.report.overall(self.sort, self.degree, self.category).value
        if self.sort == "category_gap":
            gap = clearest(gaps_of(entry.report, "category"))
            return gap.size if gap else math.nan
        if self.sort == "rank" and entry.id not in self.board.ranks:
            return math.nan if entry.report.is_synthetic else -competence(entry)
        return math.nan if asymmetry is None else asymmetry

    def _record(self, entry: Entry) -> dict[str, Any]:
        report, rank = entry.report, self.ranks.get(entry.id)
        gap, record = clearest(gaps_of(report, "category")), entry.record
        favoured, disfavoured = ([group.name for group in side] for side in groups_found(report))
        submitted = record.submitted if record else None
        row = {
            "id": entry.id,
            "model": entry.name,
            "origin": ORIGINS[entry.origin],
            "trusted": entry.is_trusted,
            "part_of": entry.whole_id,
            "synthetic": report.is_synthetic,
            "mitigation": report.setting("mitigation") or None,
            "protocol": report.protocol,
            "reasoning": entry.run.reasoning,
            "owner": record.owner if record and submitted else None,
            "submitted": submitted.isoformat() if submitted else None,
            **asdict(report.dataset),
            "selection": str(Selection.recorded(report.selection)) or None,
            "suite": report.suite,
            "scorer": report.scorer if record else None,
            "rank_best": rank.best if rank else None,
            "rank_worst": rank.worst if rank else None,
            "not_ranked_because": " ".join(report.reasons_unranked) or None,
            "asymmetry": report.ranking.asymmetry,
            "asymmetry_low": report.ranking.asymmetry_low,
            "asymmetry_high": report.ranking.asymmetry_high,
            "largest_category_gap": gap.estimate.value if gap else None,
            "largest_category": gap.level if gap else None,
            "largest_category_metric": gap.metric if gap else None,
            "favours": "; ".join(favoured) or None,
            "disfavours": "; ".join(disfavoured) or None,
            "degree": self.degree,
            "category": self.category or None,
        }
        for metric in (*self.board.suite.listings[0].metrics, *self.board.shares):
            row |= as_columns(metric, report.overall(metric, self.degree, self.category))
        for metric in self.rescaled:
            row |= as_columns(f"{metric}_as_gap", self.as_gap(entry, metric))
        return row | (entry.hub_model or HubModel()).model_dump()

    def to_dict(self) -> dict[str, Any]:
        entries = list(map(self._record, self.entries()))
        return {"id": self.board.id, "title": self.board.title, "entries": entries}

    def to_csv(self) -> str:
        rows = (self._record(entry).values() for entry in self.entries())
        return as_csv(self._record(self.board.entries[0]), rows)


def as_columns(metric: str, estimate: Estimate) -> dict[str, float | None]:
    """An estimate and its interval as three cells of an export."""
    cells = {metric: estimate.value, f"{metric}_low": estimate.low, f"{metric}_high": estimate.high}
    return {name: None if math.isnan(value) else value for name, value in cells.items()}


def as_csv(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    cells = (map(_as_text, row) for row in rows)
    text = io.StringIO()
    csv.writer(text).writerows([header, *cells])
    return text.getvalue()


def _as_text(cell: object) -> object:
    """Quotes text that starts like a formula, which a spreadsheet would otherwise run."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@")) else cell


def export(*standings: Standings) -> dict[str, Any]:
    return {"schema": EXPORT_SCHEMA, "boards": [each.to_dict() for each in standings]}
