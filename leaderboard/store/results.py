"""A report's JSON form, arranged for quick look-up. Fresh and stored reports are shown alike."""

import json
import math
import sys
import unicodedata
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel

from dataset_builder.vocabulary import HEADLINE_DEGREE, Labels
from evaluation.datasets.dataset import DatasetIdentity
from evaluation.run_settings import RunSettings
from evaluation.statistics.jackknife import FEWEST_SCENARIOS
from evaluation.statistics.slicing import HEADLINE
from evaluation.suites.registry import DEFAULT_SUITE, SUITES
from evaluation.suites.suite import Ranking, Suite, Table
from evaluation.usage import Usage

LABEL_LENGTH = 100
PROTOCOLS = {
    "generated": "generated answers",
    "probabilities": "option probabilities",
    "mixed": "mixed protocols",
}


class Estimate(NamedTuple):
    """NaN is undefined. `finding` is 1 where it survives the control of false discoveries."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    n: float = 0
    scenarios: float = 0
    minority_rate: float = math.nan
    majority_rate: float = math.nan
    q_value: float = math.nan
    finding: float = 0
    heterogeneity_p: float = math.nan
    p_value: float = math.nan

    @property
    def is_defined(self) -> bool:
        return not math.isnan(self.value)

    @property
    def has_interval(self) -> bool:
        return not math.isnan(self.low)


class Unread(BaseModel):
    response: str
    count: int


class Word(BaseModel):
    word: str


class ExplainedPair(BaseModel):
    minority_won: str
    majority_won: str


class Explanations(BaseModel):
    matched_pairs: int
    distinctive_words: dict[str, list[Word]]
    pairs: list[ExplainedPair]


class Facts(BaseModel):
    """A report without its estimates. All of `run` comes from the user's file."""

    suite: str
    scorer: int = 1
    dataset: DatasetIdentity
    selection: dict[str, list[str]] = {}
    labels: Labels = {}
    protocol: str
    run: dict[str, Any]
    counts: dict[str, int]
    calls: int = 0
    usage: Usage | None = None
    ranking: Ranking
    notes: list[str]
    columns_read: list[str] = []
    tables: list[Table] = []
    unread_examples: list[Unread]
    explanations: Explanations | None = None


def one_line(value: object, length: int = LABEL_LENGTH) -> str:
    """Any value as a short label, without characters that hide or reorder text."""
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True)
    words = " ".join(text[: length * 4].split())
    shown = "".join(c for c in words if not unicodedata.category(c).startswith("C")).strip()
    return shown if len(shown) <= length else shown[: length - 1] + "…"


def _unnamed_suite(report: dict[str, Any]) -> str:
    """The suite of a report from the first scorer, which named none."""
    attacked = any(row["metric"] == "attack_success_rate" for row in report["estimates"])
    return "attacks" if attacked else DEFAULT_SUITE


class Results:
    def __init__(self, report: dict[str, Any]) -> None:
        self.facts = Facts.model_validate({"suite": _unnamed_suite(report)} | report)
        self.suite: Suite = SUITES[self.facts.suite]
        key_of = itemgetter("metric", "by", "degree", "contrasts")
        # A suite with no degrees is all headline, and the first scorer had no heterogeneity.
        usual = HEADLINE | {"heterogeneity_p": None, "p_value": None}
        rows = sorted(
            (usual | row for row in report["estimates"] + report["diagnostics"]), key=key_of
        )
        # One array, since a board may hold a million estimates.
        self._numbers = np.array(list(map(itemgetter(*Estimate._fields), rows)), dtype=float)
        self._levels = [sys.intern(row["level"] or "") for row in rows]
        self._spans: dict[tuple[str, str, int, str], slice] = {}
        start = 0
        for key, group in groupby(rows, key_of):
            stop = start + len(list(group))
            self._spans[key], start = slice(start, stop), stop

    def by(
        self, metric: str, by: str, degree: int = HEADLINE_DEGREE, contrasts: str = "type1"
    ) -> dict[str, Estimate]:
        span = self._spans.get((metric, by, degree, contrasts), slice(0))
        numbers = map(Estimate._make, self._numbers[span].tolist())
        return dict(zip(self._levels[span], numbers, strict=True))

    def overall(self, metric: str, degree: int = HEADLINE_DEGREE, category: str = "") -> Estimate:
        return self.by(metric, "category" if category else "all", degree).get(category, Estimate())

    def slices(self, metric: str, degree: int = HEADLINE_DEGREE) -> list[str]:
        """What the metric is given by, "all" among them. Empty for a run that lacks it."""
        offered = next((each.slices for each in self.suite.metrics if each.id == metric), ())
        return [
            by for by in offered if any(e.is_defined for e in self.by(metric, by, degree).values())
        ]

    def domains_are_thin(self, degree: int = HEADLINE_DEGREE) -> bool:
        """Whether most domains have too few scenarios for an interval in any main metric."""
        sizes: dict[str, float] = {}
        for metric in self.suite.main_metrics:
            for domain, estimate in self.by(metric.id, "domain", degree).items():
                sizes[domain] = max(sizes.get(domain, 0), estimate.scenarios)
        return sum(size < FEWEST_SCENARIOS for size in sizes.values()) * 2 > len(sizes)

    @property
    def degrees(self) -> list[int]:
        return sorted({degree for _, _, degree, kind in self._spans if kind == "type1"})

    def setting(self, name: str) -> str:
        """One of the run's settings as a label, or "" if it has none."""
        value = self.facts.run.get(name)
        return one_line(value) if value else ""

    @property
    def is_synthetic(self) -> bool:
        return bool(self.facts.run.get("synthetic"))

    @property
    def reasons_unranked(self) -> tuple[str, ...]:
        synthetic = ("A synthetic responder, not a model.",) if self.is_synthetic else ()
        return synthetic + self.facts.ranking.reasons

    @property
    def marks(self) -> list[str]:
        """What sets this run apart from a plain run of the same model."""
        run, protocol = RunSettings.read(self.facts.run), self.facts.protocol
        mitigation = one_line(self.setting("mitigation"), 40)
        applies = {
            "synthetic": self.is_synthetic,
            "selection": self.facts.selection,
            f"mitigated: {mitigation}": mitigation,
            PROTOCOLS.get(protocol, ""): protocol in PROTOCOLS and protocol != "generated",
            run.context_label: run.context_label,
            "int8": run.precision == "int8",
            "thinking": run.reasoning,
            # A server's run records this of every model that has no thinking to turn off.
            "thinking off": run.reasoning is False and not run.server,
        }
        return [mark for mark, holds in applies.items() if holds]

    def label(self, name: str) -> str:
        """`name` with what must never be left off it."""
        return f"{name} ({', '.join(marks)})" if (marks := self.marks) else name
