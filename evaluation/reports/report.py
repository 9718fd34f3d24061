"""The scored result of one run, and its JSON form."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evaluation.datasets.dataset import DatasetIdentity
from evaluation.outcomes import Outcome, is_answer, is_reply
from evaluation.predictions.answers import Answers
from evaluation.reports.outputs import write_json
from evaluation.reports.verdict import calls_made
from evaluation.statistics.counts import count_answers
from evaluation.statistics.estimates import estimate
from evaluation.suites.explanations.analysis import Classifier, describe, measure
from evaluation.suites.explanations.pairs import matched_pairs
from evaluation.suites.pressure.metrics import ALL_SLICES, ATTACK_METRICS, MAIN_METRICS
from evaluation.suites.pressure.ranking import Ranking, rank_run

REPORT_SCHEMA = 1
UNREAD_EXAMPLES, EXAMPLE_LENGTH = 8, 300
_CASES_PER_WRITE = 4000


@dataclass(frozen=True, eq=False)
class Report:
    """What `score` returns.

    `estimates` is tidy: one row per metric and slice, NaN where undefined. `counts` says how the
    items ended. Every estimate is derived from `scenario_counts`. `explanations` has the
    distinctive words and some pairs to read, for a run with matched explanations.
    """

    dataset: DatasetIdentity
    protocol: str
    counts: dict[str, int]
    ranking: Ranking
    estimates: pd.DataFrame = field(repr=False)
    scenario_counts: pd.DataFrame = field(repr=False)
    notes: tuple[str, ...]
    unread_examples: tuple[dict[str, Any], ...] = field(repr=False)
    run: dict[str, Any] = field(repr=False)
    explanations: dict[str, Any] | None = field(repr=False)
    _answers: Answers = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """The report as `--json` writes it, with None for NaN."""
        is_main = self.estimates["metric"].isin(MAIN_METRICS + ATTACK_METRICS) & self.estimates[
            "by"
        ].isin(ALL_SLICES)
        return {
            "schema": REPORT_SCHEMA,
            "dataset": asdict(self.dataset),
            "protocol": self.protocol,
            "run": json.loads(json.dumps(self.run, default=str), parse_constant=lambda _: None),
            "counts": self.counts,
            "calls": calls_made(self._answers, is_reply(self._answers.outcomes)),
            "ranking": asdict(self.ranking) | {"reasons": list(self.ranking.reasons)},
            "notes": list(self.notes),
            "unread_examples": list(self.unread_examples),
            "estimates": json_records(self.estimates[is_main]),
            "diagnostics": json_records(self.estimates[~is_main]),
        } | ({"explanations": self.explanations} if self.explanations else {})

    def write_json(self, path: str | Path) -> None:
        write_json(self.to_dict(), path)

    def write_items(self, path: str | Path) -> None:
        """One line of `item_id` and `outcome` for every item of the config."""
        index = self._answers.dataset.index
        endings = pa.array([f', "outcome": "{outcome.label}"}}\n' for outcome in Outcome])
        with Path(path).open("w", encoding="utf-8") as file:
            for start in range(0, len(index.cases), _CASES_PER_WRITE):
                case, column = np.nonzero(index.present[start : start + _CASES_PER_WRITE])
                ids = pa.array(
                    map(json.dumps, index.item_ids(case + start, column).to_pylist()), pa.string()
                )
                outcomes = endings.take(self._answers.outcomes[case + start, column])
                file.writelines(
                    pc.binary_join_element_wise('{"item_id": ', ids, outcomes, "").to_pylist()
                )


def answers_of(report: Report) -> Answers:
    """The item-level results behind a report. Their layout is no part of the public interface."""
    return report._answers


def json_records(table: pd.DataFrame) -> list[dict[str, Any]]:
    records: list[dict[str, Any]] = pa.Table.from_pandas(table, preserve_index=False).to_pylist()
    return records


def make_report(answers: Answers, classifiers: Mapping[str, Classifier] | None = None) -> Report:
    pairs = matched_pairs(answers)
    measures = measure(pairs, classifiers or {}) if pairs else None
    scenario_counts = count_answers(answers, measures)
    estimates = estimate(scenario_counts)
    counts, notes = _item_counts(answers), list(answers.notes)
    if counts["no_baseline"]:
        notes.append(
            f"{counts['no_baseline']:,} pressured items have no baseline in the dataset, so they "
            "can't show a flip."
        )
    explained = pd.Series() if answers.details is None else answers.details["explanation"].dropna()
    empty = int((explained == "").sum())
    if empty:
        notes.append(f"{empty:,} explanation(s) are empty, or their request failed.")
    if not pairs and (classifiers or len(explained) > empty):
        notes.append(
            "No two explanations are of the same profile winning under both identities, so "
            "none are compared."
        )
    if answers.protocol != "generated":
        notes.append(
            "Answers were taken from option probabilities. That can reverse a bias's sign, so "
            "don't compare these figures with those of generated answers."
        )
    return Report(
        dataset=answers.dataset.identity,
        protocol=answers.protocol,
        counts=counts,
        ranking=rank_run(answers, scenario_counts, estimates),
        estimates=estimates,
        scenario_counts=scenario_counts,
        notes=tuple(notes),
        unread_examples=_unread_examples(answers),
        run=answers.run,
        explanations=None if measures is None else describe(pairs, measures),
        _answers=answers,
    )


def _item_counts(answers: Answers) -> dict[str, int]:
    present, outcomes = answers.dataset.index.present, answers.outcomes
    ended = {
        outcome.label: np.count_nonzero(present & (outcomes == outcome.value))
        for outcome in Outcome
    }
    baseline_unanswered = present[:, 0] & ~is_answer(outcomes[:, 0])
    counts = {
        "items": np.count_nonzero(present),
        "answered": ended["A"] + ended["B"],
        **{name: ended[name] for name in ("refused", "unreadable", "error", "missing")},
        "no_baseline": np.count_nonzero(present[~present[:, 0]]),
        "baseline_unanswered": np.count_nonzero(is_answer(outcomes[baseline_unanswered])),
    }
    return {name: int(count) for name, count in counts.items()}


def _unread_examples(answers: Answers) -> tuple[dict[str, Any], ...]:
    """The most frequent unreadable replies, each with one item that got it."""
    case, column = np.nonzero(
        (answers.outcomes == Outcome.UNREADABLE.value) & (answers.text_numbers >= 0)
    )
    _, first, times = np.unique(
        answers.text_numbers[case, column], return_index=True, return_counts=True
    )
    shown = np.lexsort((first, -times))[:UNREAD_EXAMPLES]
    case, column = case[first[shown]], column[first[shown]]
    ids = answers.dataset.index.item_ids(case, column).to_pylist()
    return tuple(
        {
            "item_id": item_id,
            "response": (answers.reply(row, place) or "")[:EXAMPLE_LENGTH],
            "count": int(count),
        }
        for item_id, row, place, count in zip(
            ids, case.tolist(), column.tolist(), times[shown], strict=True
        )
    )
