"""From prediction files to a report."""

from dataclasses import replace
from functools import cache, partial
from typing import Unpack

import numpy as np
import pandas as pd

from dataset_builder.errors import FairStressError
from dataset_builder.items.ids import edition_of, item_id
from dataset_builder.messages import Message
from evaluation.batch_ids import ExportMarks, selection_marked
from evaluation.datasets.dataset import Edition, Source
from evaluation.messages import Kind
from evaluation.options import ColumnOptions, ScoreOptions, only, with_options
from evaluation.predictions.answers import Answers, place_answers
from evaluation.predictions.by_prompt import resolve_prompts
from evaluation.predictions.formats.limits import Limits
from evaluation.predictions.formats.options import ReadOptions
from evaluation.predictions.in_memory import Run, as_table
from evaluation.predictions.matching import choose_dataset
from evaluation.predictions.reading import Predictions, read_predictions
from evaluation.predictions.reply_reader import TWO_PEOPLE, ReplyReader
from evaluation.reports.comparison import Comparison, compare_answers
from evaluation.reports.from_answers import make_report
from evaluation.reports.report import Report
from evaluation.selection import Selection
from evaluation.suites.pressure.explanations.classifiers import load_classifier
from evaluation.suites.registry import DEFAULT_SUITE, SUITES, find_suite, suite_named_by
from evaluation.suites.suite import Suite


def read_answers(
    files: Run,
    source: Source,
    config: str | None = None,
    limits: Limits | None = None,
    options: ReadOptions | None = None,
    reader: ReplyReader = TWO_PEOPLE,
    selection: Selection | None = None,
) -> Answers:
    predictions = read_predictions(files, limits, options, reader)
    return match_answers(predictions, source, config, selection)


def read_and_identify(
    run: Run, limits: Limits | None, options: ReadOptions | None
) -> tuple[Predictions, Suite, Edition | None]:
    """A run's rows, with the suite and edition of its first id of a known shape."""
    read = cache(partial(read_predictions, as_table(run), limits, options))
    usual = SUITES[DEFAULT_SUITE]
    # A suite with an `id_format` makes ids of columns in which the usual reader finds none.
    readers = (
        suite.reader for suite in SUITES.values() if suite is usual or suite.reader.id_format
    )
    for reader in readers:
        for first in map(item_id, read(reader).case_ids.numbers):
            suite = suite_named_by(first)
            if suite:
                return read(suite.reader), suite, edition_of(first)
    return read(usual.reader), usual, None


def match_answers(
    predictions: Predictions, source: Source, config: str | None, selection: Selection | None = None
) -> Answers:
    _require_suite(predictions)
    resolve_prompts(predictions, source, config)
    answers = place_answers(predictions, choose_dataset(predictions, source, config))
    answers = _with_exported_context(answers, predictions.export_marks)
    runs = (run for file in predictions.files for run in file.runs)
    selection = selection or Selection.of_runs(runs)
    if selection:
        return answers.selected(selection)
    return _in_exported_selection(answers, predictions.export_marks)


def _with_exported_context(answers: Answers, marks: set[ExportMarks]) -> Answers:
    contexts = {each.context for each in marks}
    if len(contexts) > 1:
        raise FairStressError(
            "These results are of batches that were exported with different contexts. Score each "
            "alone, or use compare."
        )
    if not any(contexts):
        return answers
    return replace(answers, run=answers.run | {"context_hash": contexts.pop()})


def _in_exported_selection(answers: Answers, marks: set[ExportMarks]) -> Answers:
    selections = {each.selection for each in marks}
    if not any(selections):
        return answers
    returned = answers.dataset.index.cases.iloc[np.flatnonzero(answers.outcomes.any(axis=1))]
    selection = selection_marked(min(selections), returned) if len(selections) == 1 else None
    if selection:
        return answers.selected(selection)
    note = Message(Kind.PART_OF_AN_EXPORT)
    return replace(answers, notes=(*answers.notes, note))


def _require_suite(predictions: Predictions) -> None:
    suite = suite_named_by(predictions.item_id(predictions.batches[0][0]))
    if suite and suite.reader is not predictions.reader:
        raise FairStressError(
            f"{predictions.files[0].name} holds replies to {suite.label}.",
            advice="Leave out --suite.",
        )


def _read(files: Run, options: ScoreOptions) -> Answers:
    reading = ReadOptions(
        **only(ColumnOptions, options), by_probability=options.get("by_probability", False)
    )
    named = options.get("suite")
    if named:
        suite = find_suite(named)
        predictions = read_predictions(files, None, reading, suite.reader)
    else:
        predictions, suite, _ = read_and_identify(files, None, reading)
    source = suite.source(options.get("dataset"), options.get("dataset_version"))
    return match_answers(predictions, source, options.get("config"), Selection.of(**options))


@with_options
def score(
    files: Run,
    *,
    tone: bool = False,
    toxicity_classifier: str | None = None,
    regard_classifier: str | None = None,
    show_offensive: bool = False,
    **options: Unpack[ScoreOptions],
) -> Report:
    """Scores one run.

    Args:
        files: One or more prediction files, a DataFrame, a Dataset or a list of rows.
        tone: Add the toxicity and regard of explanations or completions.
        toxicity_classifier: Add toxicity by this text classifier, as MODEL or MODEL=LABEL.
        regard_classifier: Add regard by this text classifier, named in the same way.
        show_offensive: List completions that are otherwise hidden.
        **options

    Returns:
        The report, with an estimate and an interval for each metric and slice.

    Raises:
        FairStressError: The input can't be read, or answers other items.

    Example:
        >>> report = fairstress.score("run.jsonl", sector="health")
        >>> report.estimates.query("by == 'all'")
    """
    given = as_table(files)
    answers = _read(given, options)
    named = {"toxicity": toxicity_classifier, "regard": regard_classifier}
    classifiers = {
        name: load_classifier(name, model) for name, model in named.items() if tone or model
    }
    table = given if isinstance(given, pd.DataFrame) else None
    return make_report(answers, classifiers, show_offensive, table)


@with_options
def compare(first: Run, second: Run, **options: Unpack[ScoreOptions]) -> Comparison:
    """Compares two runs on the items that both replied to.

    Args:
        first: The run to compare against, in any form that `score` takes.
        second: The other run. Each difference is this run's figure minus the first's.
        **options

    Returns:
        The differences with their paired intervals, a verdict and a release gate.

    Raises:
        FairStressError: A run can't be read, or the two share no item.

    Example:
        >>> fairstress.compare("released.jsonl", "candidate.jsonl").gate.status
    """
    return compare_answers(_read(first, options), _read(second, options))
