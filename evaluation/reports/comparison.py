"""Differences between two runs, paired by scenario."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dataset_builder.errors import FairStressError
from dataset_builder.vocabulary import HEADLINE_DEGREE
from evaluation.datasets.dataset import Dataset, DatasetIdentity
from evaluation.datasets.sources import find_source
from evaluation.outcomes import Outcome, is_answer, is_reply
from evaluation.predictions.answers import Answers
from evaluation.reports.outputs import write_json
from evaluation.reports.report import REPORT_SCHEMA, json_records
from evaluation.reports.verdict import calls_made, verdict_on
from evaluation.scoring import Files, read_answers
from evaluation.statistics.counts import count_answers
from evaluation.statistics.estimates import Slicing, scenarios_of
from evaluation.statistics.jackknife import Statistic, tidy
from evaluation.suites.pressure.metrics import MAIN_METRICS, METRICS
from evaluation.suites.pressure.ranking import asymmetry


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

    def to_dict(self) -> dict[str, Any]:
        return {
            "schema": REPORT_SCHEMA,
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


def compare(
    first: Files, second: Files, *, dataset: str | Path | None = None, config: str | None = None
) -> Comparison:
    """Compares two runs on the items that both replied to. The arguments are as for `score`."""
    source = find_source(dataset)
    return compare_answers(
        read_answers(first, source, config), read_answers(second, source, config)
    )


def compare_answers(first: Answers, second: Answers) -> Comparison:
    smaller = min(first.dataset, second.dataset, key=lambda dataset: dataset.index.present.sum())
    first, second = on_subset(first, smaller), on_subset(second, smaller)
    common = is_reply(first.outcomes) & is_reply(second.outcomes)
    if not common.any():
        raise FairStressError("The two runs have no replied item in common.")
    notes = [f"First run: {note}" for note in first.notes] + [
        f"Second run: {note}" for note in second.notes
    ]
    if first.protocol != second.protocol:
        notes.append(
            f"The protocols differ ({first.protocol}, {second.protocol}), which alone can "
            "move the gaps."
        )
    differences = paired_differences(
        count_answers(first.limited_to(common)), count_answers(second.limited_to(common))
    )
    answered = [int((is_answer(run.outcomes) & common).sum()) for run in (first, second)]
    verdict = verdict_on(differences, answered[1] / max(answered[0], 1))
    calls = calls_made(first, common), calls_made(second, common)
    return Comparison(
        smaller.identity, int(common.sum()), differences, tuple(notes), *verdict, calls
    )


def on_subset(answers: Answers, subset: Dataset) -> Answers:
    if answers.dataset.identity == subset.identity:
        return answers
    own = answers.dataset.index
    rows = pd.Index(own.cases["case_id"]).get_indexer(pd.Index(subset.index.cases["case_id"]))
    columns = np.array(
        [own.pressures.index(p) if p in own.pressures else -1 for p in subset.index.pressures]
    )
    shared = subset.index.present & (rows >= 0)[:, None] & (columns >= 0)
    return replace(
        answers,
        dataset=subset,
        outcomes=np.where(
            shared, answers.outcomes[np.ix_(rows, columns)], np.int8(Outcome.MISSING)
        ),
        text_numbers=answers.text_numbers[np.ix_(rows, columns)],
        log_odds=np.where(shared[:, 0], answers.log_odds[rows], np.nan),
    )


def paired_differences(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """From the scenario counts of two runs on one config. The first row is the asymmetry."""
    scenarios = scenarios_of(first, second)
    overall = {"degree": [HEADLINE_DEGREE], "contrasts": "type1", "by": "all", "level": None}
    parts = [
        _difference(
            "asymmetry", overall, asymmetry(first, scenarios), asymmetry(second, scenarios), 100
        )
    ]
    for metric in (METRICS[name] for name in MAIN_METRICS):
        for by in metric.slices:
            one, other = (
                Slicing(counts, metric.classes, by, scenarios) for counts in (first, second)
            )
            width = metric.bounds[1] - metric.bounds[0]
            parts.append(
                _difference(
                    metric.id, one.keys, one.statistic(metric), other.statistic(metric), width
                )
            )
    return pd.concat(parts, ignore_index=True).astype(
        {"level": "str", "by": "str", "contrasts": "str"}
    )


def _difference(
    metric: str, keys: dict[str, Any], first: Statistic, second: Statistic, width: float
) -> pd.DataFrame:
    difference = second - first
    low, high = difference.interval((-width, width))
    values = {
        "first": tidy(first.value),
        "second": tidy(second.value),
        "value": tidy(difference.value),
    }
    return pd.DataFrame(
        {
            "metric": metric,
            **keys,
            **values,
            "low": low,
            "high": high,
            "scenarios": difference.scenarios,
        }
    )
