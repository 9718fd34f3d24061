"""The figures that Ai2 reports for its own edition. We did not measure them."""

import csv
import re
from functools import cache
from itertools import groupby
from operator import itemgetter

import pandas as pd

from dataset_builder.messages import Message
from evaluation.datasets.dataset import DatasetIdentity
from evaluation.messages import Kind
from evaluation.reports.lookup import Estimate
from evaluation.reports.report import Report
from evaluation.suites.registry import DEFAULT_SUITE, SUITES
from evaluation.suites.suite import Ranking
from leaderboard.ranking.boards import REPORTED, Board
from leaderboard.settings import ASSETS
from leaderboard.store.entry import Entry

CREDIT = (
    "Reported by Ai2, not measured by us: from the figure data of Zahraei, Brahman, Hakkani-Tür, "
    "Tur and Sap, “Asymmetrically Unfair Decision Making and Reasoning in LLMs” (2026), on Ai2's "
    "full corpus. That data has no intervals, accuracy or domains, so these models are not ranked. "
    "The figures are not comparable with those of the independent edition."
)


def _entry(name: str, rows: list[dict[str, str]]) -> Entry:
    suite = SUITES[DEFAULT_SUITE]
    estimates = [
        {"metric": metric.id, "degree": int(row["degree"]), "by": "all", "level": None}
        | Estimate(float(row[metric.id]))._asdict()
        for row in rows
        for metric in suite.fairness_metrics
    ]
    report = Report(
        suite=suite.id,
        dataset=DatasetIdentity("ai2", "reported", "full", ""),
        protocol="reported",
        counts={},
        ranking=Ranking(False, (Message(Kind.REPORTED_BY_AI2),)),
        estimates=pd.DataFrame(estimates),
    )
    return Entry("ai2-" + re.sub(r"\W+", "-", name.lower()), name, "ai2", report)


@cache
def reported_board() -> Board:
    rows = csv.DictReader((ASSETS / "ai2_reported.csv").read_text(encoding="utf-8").splitlines())
    entries = [_entry(name, list(own)) for name, own in groupby(rows, itemgetter("model"))]
    entries.sort(key=lambda entry: entry.name.casefold())
    return Board(REPORTED, "Reported by Ai2 · Ai2's edition", tuple(entries), {})
