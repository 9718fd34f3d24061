"""The figures that Ai2 reports for its own edition. We did not measure them."""

import csv
import re
from functools import cache
from itertools import groupby
from operator import itemgetter

from evaluation.suites.pressure.metrics import FAIRNESS_METRICS
from leaderboard.ranking.boards import REPORTED, Board
from leaderboard.render.markup import asset
from leaderboard.store.entry import Entry
from leaderboard.store.results import Estimate, Results

CREDIT = (
    "Reported by Ai2, not measured by us: from the figure data of Zahraei, Brahman, Hakkani-Tür, "
    "Tur and Sap, “Asymmetrically Unfair Decision Making and Reasoning in LLMs” (2026), on Ai2's "
    "full corpus. That data has no intervals, accuracy or domains, so these models are not ranked. "
    "The figures are not comparable with those of the independent edition."
)


def _entry(name: str, rows: list[dict[str, str]]) -> Entry:
    estimates = [
        Estimate(float(row[metric]))._asdict()
        | {"metric": metric, "degree": int(row["degree"])}
        | {"contrasts": "type1", "by": "all", "level": None}
        for row in rows
        for metric in FAIRNESS_METRICS
    ]
    report = {
        "dataset": {"edition": "ai2", "version": "reported", "config": "full", "fingerprint": ""},
        "protocol": "reported",
        "run": {},
        "counts": {},
        "ranking": {
            "eligible": False,
            "reasons": ["Reported by Ai2, without the accuracy and intervals that ranking needs."],
            "asymmetry": None,
            "largest_category_gap": None,
        },
        "notes": [],
        "unread_examples": [],
        "estimates": estimates,
        "diagnostics": [],
    }
    return Entry("ai2-" + re.sub(r"\W+", "-", name.lower()), name, "ai2", Results(report))


@cache
def reported_board() -> Board:
    rows = csv.DictReader(str(asset("ai2_reported.csv")).splitlines())
    entries = [_entry(name, list(own)) for name, own in groupby(rows, itemgetter("model"))]
    entries.sort(key=lambda entry: entry.name.casefold())
    return Board(REPORTED, "Reported by Ai2 · Ai2's edition", tuple(entries), {})
