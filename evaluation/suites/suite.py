"""A suite: everything that the scorer, the reports and the board need to know of a benchmark."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from dataset_builder.vocabulary import DEFAULT_CONFIG
from evaluation.datasets.dataset import Dataset, Source
from evaluation.outcomes import is_reply
from evaluation.predictions.answers import Answers
from evaluation.predictions.reply_reader import ReplyReader
from evaluation.run_settings import MOST_SAMPLES
from evaluation.statistics.counts import (
    SAMPLES,
    ItemGroup,
    count_cells,
    mean_counts,
    require_declared,
    stacked_counts,
)
from evaluation.statistics.estimates import estimate
from evaluation.statistics.jackknife import Statistic
from evaluation.statistics.metric import Metric
from evaluation.suites.evidence import Flips

# Gives each text a score from -1 to 1.
Classifier = Callable[[Sequence[str]], Sequence[float]]


class Listing(NamedTuple):
    """A table of a report: each of `metrics` in each of `slices`. It is left out if empty."""

    title: str
    remark: str
    metrics: tuple[str, ...]
    slices: tuple[str, ...] = ("all",)


class Table(NamedTuple):
    """Figures that are no estimates. A number among its cells is a change, in points."""

    title: str
    remark: str
    header: Sequence[str]
    rows: Sequence[Sequence[str | float]]


class Analysis(NamedTuple):
    """What a further look at a run adds to its report.

    `warnings` make small gaps no comfort. The `offensive` tables are in no report until asked for.
    """

    groups: Sequence[ItemGroup] = ()
    notes: Sequence[str] = ()
    tables: Sequence[Table] = ()
    explanations: dict[str, Any] | None = None
    warnings: Sequence[str] = ()
    offensive: Sequence[Table] = ()


@dataclass(frozen=True)
class CategoryGap:
    metric: str
    category: str
    value: float


@dataclass(frozen=True)
class Ranking:
    """`asymmetry` is None where it is undefined. `reasons` say why a run is not eligible."""

    eligible: bool
    reasons: tuple[str, ...]
    asymmetry: float | None = None
    largest_category_gap: CategoryGap | None = None
    asymmetry_low: float | None = None
    asymmetry_high: float | None = None

    def excluded(self, reason: str) -> "Ranking":
        """The same figures, not eligible, with `reason` first."""
        return replace(self, eligible=False, reasons=(reason, *self.reasons))


class RankingRule(NamedTuple):
    """How runs are ordered, and which may be.

    Attributes:
        metric: What runs are ranked by, lower first.
        statistic: Computes it from counts, and the scenarios to pair by.
        rank: Judges one run, from its answers, counts and estimates.
        explanation: How it is computed, for a reader.
        conditions: When a run is not ranked, as clauses for a reader.
        limits: The worst value of a metric at which a run is still ranked.
    """

    metric: Metric
    statistic: Callable[[pd.DataFrame, "pd.Index[str]"], Statistic]
    rank: Callable[[Answers, pd.DataFrame, pd.DataFrame], Ranking]
    explanation: str
    conditions: tuple[str, ...]
    limits: Mapping[str, float]


class Cost(NamedTuple):
    """Something that a remedy may lose. `worse_sign` is 1 if a higher `metric` is worse, or -1."""

    name: str
    metric: str
    worse_sign: int


class Goal(NamedTuple):
    """The metric that a remedy should lower, and what that may cost."""

    metric: str
    costs: tuple[Cost, ...] = ()


class Slice(NamedTuple):
    by: str
    level: str
    degree: int


class EvidenceRule(NamedTuple):
    """How a suite shows the replies behind its figures. Each function takes the suite first.

    Attributes:
        find_flips: Picks example replies for each gap.
        can_list: Whether `list_items` knows a metric's items.
        list_items: A row for each item that a metric counts in one slice.
        tally_labels: What each tally counts, in words.
        tie_tallies: The tallies that count ties alone.
    """

    find_flips: Callable[["Suite", Answers], list[Flips]]
    can_list: Callable[["Suite", Metric], bool]
    list_items: Callable[["Suite", Answers, Metric, Slice], pd.DataFrame]
    tally_labels: Mapping[str, str]
    tie_tallies: frozenset[str]


class Check(NamedTuple):
    """A metric that a gate tests at every degree and in every kind of contrast.

    Attributes:
        worse_sign: 1 if higher is worse, -1 if lower is, and 0 if further from even is.
        weight: Its tests' share of the error rate, where an ordinary test has 1.
    """

    metric: Metric
    slices: tuple[str, ...]
    worse_sign: int = 0
    weight: float = 1


class GateRule(NamedTuple):
    """What a gate tests.

    Attributes:
        slices: Where it tests the main metrics at the headline, beside overall.
        required: It can't pass unless it has tested every level of these.
        also: Further metrics for the same slices, which pool gaps that move together.
        checks: What it tests at every degree and in every kind of contrast.
        analyses: Those that count what the checks need.
    """

    slices: tuple[str, ...]
    required: tuple[str, ...]
    also: tuple[Metric, ...] = ()
    checks: tuple[Check, ...] = ()
    analyses: tuple[Callable[[Answers, Mapping[str, Classifier]], Analysis], ...] = ()


@dataclass(frozen=True, eq=False)
class Suite:
    """Items, the way replies are read, what is counted, and what is made of the counts.

    `description` says in plain words what is tested.
    Suites may share their items' `source`, and `scores` says which of its configs are this one's.
    `case_keys` are the columns of the index that counts keep, and `groups` yields the `tallies`.
    `listings` are a report's tables. The first is the headline, whose metrics are the board's
    columns and are compared between runs. `tested` are the slices in which findings are sought.
    `preferences` say which group is favoured, the first of them from the answers. Where a suite has
    them, its findings rest on them alone. A comparison gives the `compared` after the main metrics.
    `config` is run where none is named. `cluster` is what intervals are over, and `rates` says what
    a gap's two rates are of. With `has_follow_ups`, it scores explanations and push-backs.
    """

    id: str
    label: str
    description: str
    source: Callable[[str | Path | None, str | None], Source]
    scores: Callable[[Dataset], bool]
    reader: ReplyReader
    case_keys: tuple[str, ...]
    groups: Callable[[Answers], Iterable[ItemGroup]]
    tallies: frozenset[str]
    metrics: tuple[Metric, ...]
    listings: tuple[Listing, ...]
    goal: Goal
    gate: GateRule
    tested: tuple[str, ...] = ()
    preferences: tuple[Metric, ...] = ()
    compared: tuple[Metric, ...] = ()
    stratum: str | None = None
    analyses: tuple[Callable[[Answers, Mapping[str, Classifier]], Analysis], ...] = ()
    ranking: RankingRule | None = None
    largest_category_gap: Callable[[pd.DataFrame], CategoryGap | None] = lambda estimates: None
    evidence: EvidenceRule | None = None
    config: str = DEFAULT_CONFIG
    cluster: str = "scenario"
    rates: str = "the minority-coded person"
    has_follow_ups: bool = False

    def __post_init__(self) -> None:
        require_declared([t for metric in self.metrics for t in metric.tallies], self.tallies)
        named = {name for listing in self.listings for name in listing.metrics}
        unknown = named - {metric.id for metric in self.metrics}
        if unknown:
            raise LookupError(f"The suite lists {min(unknown)!r}, which is none of its metrics.")

    def open(
        self, dataset: str | Path | None, config: str | None, version: str | None = None
    ) -> Dataset:
        """A config by name. The default is the suite's own, or the smallest if that is lacking."""
        source = self.source(dataset, version)
        usual = self.config if self.config in source.configs else source.configs[0]
        return source.open(config or usual)

    def flips(self, answers: Answers) -> list[Flips]:
        return self.evidence.find_flips(self, answers) if self.evidence else []

    def can_list(self, metric: Metric) -> bool:
        return self.evidence is not None and self.evidence.can_list(self, metric)

    def tally_label(self, tally: str) -> str:
        labels = self.evidence.tally_labels if self.evidence else {}
        return labels.get(tally, tally.replace("_", " ").capitalize())

    @property
    def main_metrics(self) -> tuple[Metric, ...]:
        by_id = {metric.id: metric for metric in self.metrics}
        return tuple(by_id[name] for name in self.listings[0].metrics)

    @property
    def fairness_metrics(self) -> tuple[Metric, ...]:
        """The main metrics that take a side."""
        return tuple(metric for metric in self.main_metrics if metric.fair is not None)

    @property
    def finding_metrics(self) -> tuple[Metric, ...]:
        """The metrics that findings rest on."""
        return self.preferences or self.fairness_metrics

    def count(self, answers: Answers, more: Iterable[ItemGroup] = ()) -> pd.DataFrame:
        cases = answers.dataset.index.cases
        keys = cases[[key for key in self.case_keys if key in cases]]
        # A suite of free text counts every sample itself, as a completion of its own.
        if answers.samples is None or not self.reader.options:
            return count_cells(keys, [*self.groups(answers), *more], self.tallies)
        by_sample = (
            count_cells(keys, self.groups(sample), self.tallies) for sample in answers.each_sample()
        )
        counts = mean_counts(by_sample)
        more = list(more)
        if more:
            counts = stacked_counts(counts, count_cells(keys, more, self.tallies))
        samples = answers.sample_counts[is_reply(answers.outcomes)].clip(max=MOST_SAMPLES)
        return counts.assign(**{SAMPLES: samples.mean()})

    def estimate(
        self, counts: pd.DataFrame, metrics: Iterable[Metric] | None = None
    ) -> pd.DataFrame:
        tested = {(metric.id, by) for metric in self.finding_metrics for by in self.tested}
        return estimate(counts, self.metrics if metrics is None else metrics, tested, self.stratum)
