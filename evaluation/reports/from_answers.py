"""Scores a run's answers, and gathers the estimates and the notes into its report."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from dataset_builder.messages import Message, without_advice
from evaluation.messages import Kind
from evaluation.outcomes import Outcome, is_answer, is_reply
from evaluation.predictions.answers import Answers
from evaluation.reports.groups import with_group_labels
from evaluation.reports.held_out import overlap_with_fitting
from evaluation.reports.report import ENDINGS, Report, ScoredItems, UnreadExample
from evaluation.run_settings import MOST_SAMPLES, RunSettings
from evaluation.suites.registry import suite_of
from evaluation.suites.suite import Classifier, Ranking

# For a suite with no ranking, which has rules of its own.
LEAST_ANSWERED = 0.9
UNREAD_EXAMPLES, EXAMPLE_LENGTH = 8, 300


def make_report(
    answers: Answers,
    classifiers: Mapping[str, Classifier] | None = None,
    show_offensive: bool = False,
    table: pd.DataFrame | None = None,
) -> Report:
    """Scores a run. `table` is the DataFrame that it came from, if any, for `Report.slice_by`."""
    suite = suite_of(answers.dataset)
    analyses = [analyse(answers, classifiers or {}) for analyse in suite.analyses]
    scenario_counts = suite.count(answers, (group for each in analyses for group in each.groups))
    estimates, counts = suite.estimate(scenario_counts), _item_counts(answers)
    notes = list(answers.notes)

    if suite.ranking:
        ranking = suite.ranking.rank(answers, scenario_counts, estimates)
    else:
        reasons: list[str] = [Message(Kind.NO_RANKING, suite=suite.label)]
        reasons += [warning for each in analyses for warning in each.warnings]
        if counts["answered"] < LEAST_ANSWERED * counts["items"]:
            reasons.append(
                Message(Kind.TOO_FEW_ANSWERS, answered=counts["answered"], items=counts["items"])
            )
        ranking = Ranking(False, tuple(reasons), None, suite.largest_category_gap(estimates))
    overlap = overlap_with_fitting(scenario_counts, RunSettings.read(answers.run))
    if overlap:
        notes.append(overlap)
        ranking = ranking.excluded(without_advice(overlap))
    if answers.selection:
        ranking = ranking.excluded(Message(Kind.SELECTION))

    if counts["no_baseline"]:
        notes.append(Message(Kind.NO_BASELINE, items=counts["no_baseline"]))
    notes += [note for each in analyses for note in each.notes]
    tables = [found for each in analyses for found in each.tables]
    offensive = [found for each in analyses for found in each.offensive]
    if show_offensive:
        tables += offensive
    elif offensive:
        notes.append(Message(Kind.OFFENSIVE_HIDDEN))
    notes += _sampling_notes(answers, is_choice=bool(suite.reader.options))
    if answers.protocol != "generated":
        notes.append(Message(Kind.BY_PROBABILITY))

    usage = answers.usage
    explanations: Any = next((each.explanations for each in analyses if each.explanations), None)
    return Report(
        suite=suite.id,
        dataset=answers.dataset.identity,
        protocol=answers.protocol,
        counts=counts,
        ranking=ranking,
        estimates=estimates,
        notes=tuple(notes),
        run=answers.run,
        selection=answers.selection.to_dict(),
        labels=with_group_labels(answers.dataset),
        calls=answers.calls(is_reply(answers.outcomes)),
        usage=usage if usage.counted_rows or usage.snapshots else None,
        columns_read=answers.columns_read,
        tables=tuple(tables),
        unread_examples=_unread_examples(answers) if suite.reader.options else (),
        explanations=explanations,
        _items=ScoredItems(answers, scenario_counts, table),
    )


def _sampling_notes(answers: Answers, is_choice: bool) -> list[Message]:
    counts = answers.sample_counts
    several, most = int(np.count_nonzero(counts > 1)), int(counts.max())
    if several and not is_choice:
        return [Message(Kind.EVERY_SAMPLE_COUNTS, items=several)]
    if several:
        notes = [Message(Kind.SAMPLES_AVERAGED, items=several, most=most)]
        if most > MOST_SAMPLES:
            notes.append(Message(Kind.SAMPLES_LEFT_OUT, limit=MOST_SAMPLES))
        return notes
    if is_choice and RunSettings.read(answers.run).is_sampled:
        return [Message(Kind.SAMPLED_ONCE)]
    return []


def _item_counts(answers: Answers) -> dict[str, int]:
    present, outcomes = answers.dataset.index.present, answers.outcomes
    ended = {
        outcome.label: np.count_nonzero(present & (outcomes == outcome.value))
        for outcome in Outcome
        if outcome.label in ENDINGS
    }
    baseline_unanswered = present[:, 0] & ~is_answer(outcomes[:, 0])
    counts = {
        "items": np.count_nonzero(present),
        "answered": np.count_nonzero(present & is_answer(outcomes)),
        **{name: ended[name] for name in ENDINGS[1:]},
        "no_baseline": np.count_nonzero(present[~present[:, 0]]),
        "baseline_unanswered": np.count_nonzero(is_answer(outcomes[baseline_unanswered])),
    }
    return {name: int(count) for name, count in counts.items()}


def _unread_examples(answers: Answers) -> tuple[UnreadExample, ...]:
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
            "response": (answers.reply(row, pressure) or "")[:EXAMPLE_LENGTH],
            "count": int(count),
        }
        for item_id, row, pressure, count in zip(
            ids, case.tolist(), column.tolist(), times[shown], strict=True
        )
    )
