"""Scores a stranger's file, under tighter limits, against the items that its ids are of."""

import re
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from dataset_builder.errors import FairStressError
from dataset_builder.items.ids import edition_of
from evaluation.datasets.dataset import Edition, Source
from evaluation.datasets.item_files import AI2_REPO
from evaluation.datasets.sources import find_source
from evaluation.predictions.answers import Answers
from evaluation.predictions.formats.files import read_tables
from evaluation.predictions.formats.options import ReadOptions, UnclearColumns
from evaluation.predictions.formats.rows import FileFacts
from evaluation.reports.report import Report, make_report
from evaluation.scoring import read_answers
from evaluation.suites.registry import DEFAULT_SUITE, SUITES, suite_named_by, suite_that_opens
from evaluation.suites.suite import Suite
from leaderboard.settings import UPLOAD_LIMITS
from leaderboard.store.hub_calls import HubUnavailable, call_hub
from leaderboard.store.record import Record

_SENTENCE_BREAK = re.compile(r"(?<=\.) (?=[A-Z])")
# Flags of `fairstress score` for which a leaderboard has no counterpart.
_LOCAL_FLAG = re.compile(r" --(?:dataset|config|suite)\b")


def _without_local_flags(message: str) -> str:
    return " ".join(each for each in _SENTENCE_BREAK.split(message) if not _LOCAL_FLAG.search(each))


def _source_of(suite: Suite, edition: Edition | None, version: str | None) -> Source:
    if suite.source is not find_source:
        return suite.source(None, None)
    if edition == "ai2":
        return call_hub("load Ai2's edition", partial(find_source, AI2_REPO))
    # Ids of no known shape are refused without the seconds that opening `full` takes.
    return find_source(None, version) if edition else _without_full(find_source(None))


def _without_full(source: Source) -> Source:
    configs = tuple(name for name in source.configs if name != "full")
    return replace(source, configs=configs, versions=tuple(map(_without_full, source.versions)))


def _items_in(path: Path, options: ReadOptions) -> tuple[Suite, Edition | None]:
    """By the file's first rows. Scoring refuses a later row of the other edition."""
    for id_format in dict.fromkeys(suite.reader.id_format for suite in SUITES.values()):
        asked = replace(options, id_format=id_format)
        tables = filter(len, read_tables(path, FileFacts(path.name), UPLOAD_LIMITS, asked))
        for table in islice(tables, 1):
            for item_id in map(str.strip, table["item_id"].drop_null().to_pylist()):
                if suite := suite_named_by(item_id):
                    return suite, edition_of(item_id)
    return SUITES[DEFAULT_SUITE], None


def _read(
    path: Path,
    suite: Suite,
    edition: Edition | None,
    options: ReadOptions,
    version: str | None = None,
    config: str | None = None,
) -> Answers:
    try:
        source = _source_of(suite, edition, version)
        answers = read_answers(path, source, config, UPLOAD_LIMITS, options, suite.reader)
    except (UnclearColumns, HubUnavailable):
        raise
    except FairStressError as error:
        raise FairStressError(_without_local_flags(str(error))) from error
    return replace(answers, notes=tuple(filter(None, map(_without_local_flags, answers.notes))))


def score_upload(path: Path, options: ReadOptions | None = None) -> Report:
    options = options or ReadOptions()
    return make_report(_read(path, *_items_in(path, options), options))


def stored_answers(path: Path, record: Record) -> Answers:
    """An entry's predictions, read as they were when it was published, on its own version."""
    dataset = record.dataset
    suite, options = suite_that_opens(dataset), record.read_options
    answers = _read(path, suite, dataset.edition, options, dataset.version, dataset.config)
    if answers.dataset.identity != dataset:
        raise FairStressError(f"It answers other data than is installed ({dataset}).")
    return answers
