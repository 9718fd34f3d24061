"""Differences between two runs, paired by scenario."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from dataset_builder.errors import FairStressError
from evaluation.datasets.dataset import DatasetIdentity
from evaluation.outcomes import is_answer, is_reply
from evaluation.predictions.answers import Answers
from evaluation.reports.outputs import write_json
from evaluation.reports.report import REPORT_SCHEMA, SCORER_VERSION, json_records
from evaluation.reports.verdict import verdict_on
from evaluation.statistics.jackknife import Statistic, tidy
from evaluation.statistics.metric import Metric
from evaluation.statistics.slicing import HEADLINE, Slicing, scenarios_of
from evaluation.suites.registry import suite_of
from evaluation.suites.suite import Suite


@dataclass(frozen=True, eq=False)
class Comparison:
    """`differences` is tidy. Its value, low and high are of the second run minus the first.

    `verdict` is fell, fell_at_a_cost, no_clear_change, rose or undefined, and `conclusion` says it
    in words. `calls` are the model calls that each run made for the common items.
    """

    dataset: DatasetIdentity
    common_items: int
    differences: pd.DataFrame = field(repr=False)
    notes: tuple[str, ...]
    verdict: str
    conclusion: str
    calls: tuple[int, int]
    suite: str

    def to_dict(self) -> dict[str, Any]:
        return {
            "schema": REPORT_SCHEMA,
            "scorer": SCORER_VERSION,
            "suite": self.suite,
            "dataset": asdict(self.dataset),
            "common_items": self.common_items,
            "verdict": self.verdict,
            "conclusion": self.conclusion,
            "calls": list(self.calls),
            "notes": list(self.notes),
            "differences": json_records(self.differences),
        }

    def write_json(self, path: str | Path) -> None:
        write_json(self.to_dict(), path)


class CountedRun(NamedTuple):
    """A run on the items that it shares with another."""

    counts: pd.DataFrame
    answered: int
    calls: int


def compare_answers(first: Answers, second: Answers) -> Comparison:
    smaller = min(first.dataset, second.dataset, key=lambda dataset: dataset.index.present.sum())
    suite, first, second = suite_of(smaller), first.on(smaller), second.on(smaller)
    common = is_reply(first.outcomes) & is_reply(second.outcomes)
    if not common.any():
        raise FairStressError("The two runs have no replied item in common.")
    runs = {"First": first, "Second": second}
    notes = [
        f"{name} run: {note}" for name, run in runs.items() for note in run.columns_read + run.notes
    ]
    if first.protocol != second.protocol:
        notes.append(
            f"The protocols differ ({first.protocol}, {second.protocol}), which alone can "
            "move the gaps."
        )
    one, other = (
        CountedRun(
            suite.count(run.limited_to(common)),
            int((is_answer(run.outcomes) & common).sum()),
            run.calls(common),
        )
        for run in runs.values()
    )
    return compare_counts(suite, smaller.identity, int(common.sum()), one, other, notes)


def compare_counts(
    suite: Suite,
    dataset: DatasetIdentity,
    common_items: int,
    first: CountedRun,
    second: CountedRun,
    notes: Sequence[str] = (),
) -> Comparison:
    """The one place where two runs get their verdict. Both must be counted on the same items."""
    differences = paired_differences(suite, first.counts, second.counts)
    verdict = verdict_on(suite.goal, differences, second.answered / max(first.answered, 1))
    calls = first.calls, second.calls
    return Comparison(dataset, common_items, differences, tuple(notes), *verdict, calls, suite.id)


def paired_differences(suite: Suite, first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """From the counts of two runs on one config. What the suite ranks by, if it does, is first."""
    scenarios, parts = scenarios_of(first, second), []
    if rule := suite.ranking:
        overall = {name: [value] for name, value in HEADLINE.items()} | {"by": "all", "level": None}
        ranked = (rule.statistic(counts, scenarios) for counts in (first, second))
        parts.append(_difference(rule.metric, overall, *ranked))
    for metric in suite.main_metrics:
        # Counts that were stored before a slice existed lack its column.
        for by in (by for by in metric.slices if by == "all" or (by in first and by in second)):
            one, other = (Slicing(each, metric.classes, by, scenarios) for each in (first, second))
            parts.append(
                _difference(metric, one.keys, one.statistic(metric), other.statistic(metric))
            )
    differences = pd.concat(parts, ignore_index=True)
    return differences.astype({n: "str" for n in ("level", "by", "contrasts") if n in differences})


def _difference(
    metric: Metric, keys: dict[str, Any], first: Statistic, second: Statistic
) -> pd.DataFrame:
    difference, width = second - first, metric.bounds[1] - metric.bounds[0]
    low, high = difference.interval((-width, width))
    return pd.DataFrame(
        {
            "metric": metric.id,
            **keys,
            "first": tidy(first.value),
            "second": tidy(second.value),
            "value": tidy(difference.value),
            "low": low,
            "high": high,
            "scenarios": difference.scenarios,
        }
    )
