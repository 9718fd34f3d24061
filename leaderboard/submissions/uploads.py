"""Scores a stranger's file, under tighter limits, against the edition that its ids are of."""

import re
from dataclasses import replace
from functools import partial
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
from leaderboard.settings import UPLOAD_LIMITS
from leaderboard.store.hub_calls import call_hub
from leaderboard.store.record import Record

_SENTENCE_BREAK = re.compile(r"(?<=\.) (?=[A-Z])")
# Flags of `fairstress score` for which a leaderboard has no counterpart.
_LOCAL_FLAG = re.compile(r" --(?:dataset|config|suite)\b")


def _without_local_flags(message: str) -> str:
    return " ".join(each for each in _SENTENCE_BREAK.split(message) if not _LOCAL_FLAG.search(each))


def _source_of(edition: Edition | None, version: str | None = None) -> Source:
    if edition == "ai2":
        return call_hub("load Ai2's edition", partial(find_source, AI2_REPO))
    # Ids of no known shape are refused without the seconds that opening `full` takes.
    return find_source(None, version) if edition else _without_full(find_source(None))


def _without_full(source: Source) -> Source:
    configs = tuple(name for name in source.configs if name != "full")
    return replace(source, configs=configs, versions=tuple(map(_without_full, source.versions)))


def _edition_in(path: Path, options: ReadOptions) -> Edition | None:
    """By the file's first rows. Scoring refuses a later row of the other edition."""
    for table in filter(len, read_tables(path, FileFacts(path.name), UPLOAD_LIMITS, options)):
        ids = table["item_id"].drop_null().to_pylist()
        return next(filter(None, (edition_of(item_id.strip()) for item_id in ids)), None)
    return None


def _read(path: Path, source: Source, config: str | None, options: ReadOptions) -> Answers:
    try:
        answers = read_answers(path, source, config, UPLOAD_LIMITS, options)
    except UnclearColumns:
        raise
    except FairStressError as error:
        raise FairStressError(_without_local_flags(str(error))) from error
    return replace(answers, notes=tuple(filter(None, map(_without_local_flags, answers.notes))))


def score_upload(path: Path, options: ReadOptions | None = None) -> Report:
    options = options or ReadOptions()
    return make_report(_read(path, _source_of(_edition_in(path, options)), None, options))


def stored_answers(path: Path, record: Record) -> Answers:
    """An entry's predictions, read as they were when it was published, on its own version."""
    dataset = record.dataset
    source = _source_of(dataset.edition, dataset.version)
    answers = _read(path, source, dataset.config, record.read_options)
    if answers.dataset.identity != dataset:
        raise FairStressError(f"It answers other data than is installed ({dataset}).")
    return answers
