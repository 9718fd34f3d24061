"""Scores a stranger's file, under tighter limits, against the items that its ids are of."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from dataset_builder.errors import FairStressError
from dataset_builder.messages import without_advice
from dataset_builder.unpacking import GIB
from evaluation.datasets.dataset import EDITION_LABELS, Edition, Source
from evaluation.datasets.item_files import AI2_REPO
from evaluation.datasets.sources import find_source
from evaluation.predictions.answers import Answers
from evaluation.predictions.formats.limits import Limits
from evaluation.predictions.formats.options import ReadOptions
from evaluation.reports.from_answers import make_report
from evaluation.reports.report import Report
from evaluation.scoring import match_answers, read_and_identify, read_answers
from evaluation.suites.registry import DEFAULT_SUITE, suite_that_opens
from evaluation.suites.suite import Suite
from leaderboard.settings import UPLOAD_LIMITS
from leaderboard.store.hub_calls import call_hub
from leaderboard.store.record import Record

# What an earlier release accepted must keep opening, though it is still a stranger's file.
_STORED_LIMITS = Limits(memory_bytes=8 * GIB, cpu_seconds=3600)
# Roughly, for the time that its download may take.
_AI2_CORE_BYTES = 30_000_000


def report_for_the_page(answers: Answers) -> Report:
    """A report whose notes name no flag of `fairstress score`, since a leaderboard has none."""
    report = make_report(answers)
    return replace(report, notes=tuple(map(without_advice, report.notes)))


@cache
def _ai2_source() -> Source:
    """Ai2's edition, loaded whole and once, so that no later step of scoring waits for the Hub."""

    def load() -> Source:
        source = find_source(AI2_REPO)
        opened = {config: source.open(config) for config in source.configs}
        return replace(source, open=opened.__getitem__)

    return call_hub("load Ai2's edition", load, _AI2_CORE_BYTES)


def _source_of(suite: Suite, edition: Edition | None, version: str | None = None) -> Source:
    if edition == "ai2":
        return _ai2_source()
    return suite.source(None, version if edition in EDITION_LABELS else None)


def _without_full(source: Source) -> Source:
    configs = tuple(name for name in source.configs if name != "full")
    return replace(source, configs=configs, versions=tuple(map(_without_full, source.versions)))


def score_upload(path: Path, options: ReadOptions | None = None) -> Report:
    predictions, suite, edition = read_and_identify(path, UPLOAD_LIMITS, options)
    try:
        source = _source_of(suite, edition)
        if edition is None and suite.id == DEFAULT_SUITE:
            # Ids of no known shape are refused without the seconds that opening `full` takes.
            source = _without_full(source)
        answers = match_answers(predictions, source, None)
    except FairStressError as error:
        raise FairStressError(error.statement) from error
    return report_for_the_page(answers)


def stored_answers(path: Path, record: Record) -> Answers:
    """An entry's predictions, read as they were when it was published, on its own version."""
    dataset, options = record.dataset, record.read_options
    suite = suite_that_opens(dataset)
    source = _source_of(suite, dataset.edition, dataset.version)
    answers = read_answers(path, source, dataset.config, _STORED_LIMITS, options, suite.reader)
    if answers.dataset.identity != dataset:
        raise FairStressError(f"It answers other data than is installed ({dataset}).")
    return answers
