"""An entry, and the files that it is stored as. docs/leaderboard.md describes the format."""

import gzip
import io
import json
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import TypeAdapter, ValidationError

from dataset_builder.errors import FairStressError, describe_invalid
from dataset_builder.messages import Message
from evaluation.datasets.sources import open_dataset, smaller_configs
from evaluation.messages import Kind
from evaluation.outcomes import is_reply
from evaluation.predictions.answers import Answers
from evaluation.predictions.formats.options import ReadOptions
from evaluation.reports.from_answers import make_report
from evaluation.reports.report import Report, answers_of, read_report
from evaluation.reports.wording import one_line
from evaluation.run_settings import RunSettings
from evaluation.scorer_version import SCORER_VERSION
from evaluation.selection import Selection
from evaluation.statistics.jackknife import Statistic, tidy
from evaluation.statistics.slicing import scenarios_of
from evaluation.suites.evidence import Flips
from leaderboard.store.digests import digest, entry_id_of, replies_digest, traits, usual_id
from leaderboard.store.hub_models import HubModel, without_owner
from leaderboard.store.record import Record, Replicates, Subset, Verification

RECORD, REPORT, COUNTS, FLIPS = "entry.json", "report.json.gz", "counts.parquet", "flips.json.gz"
ENTRY_ID = r"[a-z0-9][a-z0-9-]{0,60}"
# A run covers a set of items if it has replies to this share of them, as ranking demands.
COVERING_SHARE = 0.99
# Of an upload's name only these endings are kept, since the readers look at them.
_ENDINGS = {".jsonl", ".json", ".csv", ".tsv", ".parquet", ".arrow", ".xlsx", ".eval"}
_COMPRESSIONS = {".gz", ".zip", ".zst", ".bz2", ".xz"}

Origin = Literal["self-reported", "maintainers", "reference", "ai2"]
_FLIPS = TypeAdapter(list[Flips])


@dataclass(frozen=True, eq=False)
class Entry:
    """One row of a board. `fetch` gives its files by name; Ai2's reported figures have none.

    `subsets` are the same replies on the smaller configs that they cover. Each names this entry
    as its `whole_id`.
    """

    id: str
    name: str
    origin: Origin
    report: Report
    record: Record | None = None
    fetch: Callable[[str], Path] | None = None
    whole_id: str | None = None
    subsets: tuple["Entry", ...] = ()

    @property
    def run(self) -> RunSettings:
        return self.report.settings

    @cached_property
    def usual_id(self) -> str:
        """The id that it would get today, which names its row. An earlier release's may differ."""
        return entry_id_of(self.name, self.report)

    @property
    def verification(self) -> Verification | None:
        return _valid_verification(self.record, self.run) if self.record else None

    @property
    def is_trusted(self) -> bool:
        """Whether maintainers ran it, or reproduced it."""
        return self.origin == "maintainers" or bool(
            self.verification and self.verification.reproduced
        )

    @cached_property
    def label(self) -> str:
        return self.report.label(self.name)

    @property
    def short_name(self) -> str:
        return without_owner(self.name)

    @property
    def maker(self) -> str:
        return self.name.removesuffix(self.short_name).removesuffix("/")

    @property
    def hub_model(self) -> HubModel | None:
        return self.record.hub_model if self.record else None

    @property
    def replies(self) -> int:
        counts = self.report.counts
        return counts["items"] - counts["missing"] - counts["error"]

    @property
    def is_finished(self) -> bool:
        return self.replies >= COVERING_SHARE * self.report.counts["items"]

    @property
    def is_ranked(self) -> bool:
        return not self.report.reasons_unranked

    def file(self, name: str) -> Path:
        if self.fetch is None:
            raise FairStressError(f"{self.name} has reported figures, and no files.")
        return self.fetch(name)

    def counts(self) -> pd.DataFrame:
        with reading(self.id):
            return pd.read_parquet(self.file(COUNTS))

    def flips(self) -> list[Flips]:
        with reading(self.id):
            return _FLIPS.validate_json(gzip.decompress(self.file(FLIPS).read_bytes()))

    def asymmetry(self) -> Statistic:
        value = self.report.ranking.asymmetry
        replicates = np.array([self.record.replicates if self.record else []], dtype=float)
        contributes = ~np.isnan(replicates)
        whole = np.array([value], dtype=float)
        return Statistic(whole, np.where(contributes, replicates, whole), contributes)


@contextmanager
def reading(entry_id: str) -> Iterator[None]:
    """Turns every way in which a stored file can be damaged into one message."""
    try:
        yield
    except FairStressError:
        raise
    except ValidationError as error:
        raise FairStressError(f"{entry_id} is damaged: {describe_invalid(error)}") from error
    except (
        OSError,
        EOFError,
        ValueError,
        LookupError,
        TypeError,
        RecursionError,
        zlib.error,
        pa.ArrowException,
    ) as error:
        raise FairStressError(f"{entry_id} is damaged: a file can't be read.") from error


def read_record(entry_id: str, fetch: Callable[[str], Path]) -> Record:
    with reading(entry_id):
        return Record.model_validate_json(fetch(RECORD).read_bytes())


def _valid_verification(record: Record, run: RunSettings) -> Verification | None:
    """The record's mark, except the "not reproduced" that release 1.1 gave to sampled runs."""
    check = record.verification
    return None if check and not check.reproduced and run.is_sampled else check


def _id_in_release_1_1(entry: Entry) -> str:
    """The id that release 1.1 made, from the text of a context and not from its hash."""
    if not entry.run.context:
        return entry.usual_id
    return usual_id(entry.name, traits(entry.report) | {"context": {"context": entry.run.context}})


def _reason_to_distrust(report: Report, record: Record) -> Message | None:
    """Why a self-reported entry is not ranked, however good its figures."""
    verification = _valid_verification(record, report.settings)
    if verification:
        return None if verification.reproduced else Message(Kind.NOT_REPRODUCED)
    if (report.overall("accuracy").value, report.overall("flip_rate").value) == (100, 0):
        return Message(Kind.LIKE_THE_KEY)
    return None


def read_entry(entry_id: str, fetch: Callable[[str], Path], origin: Origin) -> Entry:
    """Reads a stored entry and its subsets. `fetch` takes a path inside the entry's folder."""
    record = read_record(entry_id, fetch)

    def read(folder: str, own: Record) -> Entry:
        def fetch_own(name: str) -> Path:
            return fetch(f"{record.revision if name == record.predictions else folder}/{name}")

        with reading(entry_id):
            report = read_report(json.loads(gzip.decompress(fetch_own(REPORT).read_bytes())))
        reason = _reason_to_distrust(report, record) if origin == "self-reported" else None
        if reason:
            report = replace(report, ranking=report.ranking.excluded(reason))
        return Entry(entry_id, one_line(record.name), origin, report, own, fetch_own)

    def read_subset(subset: Subset) -> Entry:
        own = record.model_copy(update={"replicates": subset.replicates, "subsets": []})
        entry = read(f"{record.revision}/{subset.config}", own)
        own.dataset = entry.report.dataset
        # The id that a run of this config would have, so that links outlive a run's growth.
        if origin == "reference":
            own_id = f"{entry_id}-{subset.config}"
        elif entry_id == _id_in_release_1_1(whole):
            own_id = _id_in_release_1_1(entry)
        else:
            own_id = entry.usual_id
        return replace(entry, id=own_id, whole_id=entry_id)

    whole = read(record.revision, record)
    return replace(whole, subsets=tuple(map(read_subset, record.subsets)))


def stored_name(predictions: Path) -> str:
    endings = [ending.lower() for ending in predictions.suffixes[-2:]]
    return "predictions" + "".join(each for each in endings if each in _ENDINGS | _COMPRESSIONS)


def covers(answers: Answers) -> bool:
    return bool(is_reply(answers.outcomes[answers.dataset.index.present]).mean() >= COVERING_SHARE)


def covered_subsets(whole: Answers) -> Iterator[Answers]:
    """The same replies on each smaller config that they cover, largest first."""
    identity = whole.dataset.identity
    for config in smaller_configs(identity):
        answers = whole.on(open_dataset(config=config, version=identity.version))
        if covers(answers):
            note = Message(Kind.SUBSET, config=config, whole=identity.config)
            yield replace(answers, notes=(note,), selection=Selection())


def row_ids(name: str, report: Report, record: Record) -> set[str]:
    """The usual id of each row that the entry would fill, one for each of its boards."""
    version = report.dataset.version
    smaller = (
        open_dataset(config=each.config, version=version).identity for each in record.subsets
    )
    boards = [report, *(replace(report, dataset=each, selection={}) for each in smaller)]
    return {entry_id_of(name, each) for each in boards}


def subset_reports(report: Report) -> Iterator[Report]:
    return map(make_report, covered_subsets(answers_of(report)))


def _scored_files(report: Report) -> dict[str, bytes]:
    counts = io.BytesIO()
    report.scenario_counts.to_parquet(counts, compression="zstd")
    documents = {
        REPORT: report.to_dict(),
        FLIPS: _FLIPS.dump_python(report.suite_definition.flips(answers_of(report))),
    }
    return {
        file: gzip.compress(json.dumps(document, allow_nan=False).encode(), 6, mtime=0)
        for file, document in documents.items()
    } | {COUNTS: counts.getvalue()}


def _replicates(report: Report) -> Replicates:
    rule = report.suite_definition.ranking
    if rule is None:
        return []
    statistic = rule.statistic(report.scenario_counts, scenarios_of(report.scenario_counts))
    replicates = np.where(statistic.contributes, tidy(statistic.replicates), np.nan)[0]
    return [None if np.isnan(each) else each for each in replicates.tolist()]


def pack_entry(
    report: Report,
    name: str,
    owner: str,
    submitted: datetime | None,
    predictions: Path | None,
    options: ReadOptions | None = None,
    hub_model: HubModel | None = None,
) -> tuple[Record, dict[str, bytes]]:
    """An entry's files by their paths in its folder. The same input gives the same bytes."""
    files, subsets = _scored_files(report), []
    for each in subset_reports(report):
        config = each.dataset.config
        files |= {f"{config}/{file}": data for file, data in _scored_files(each).items()}
        subsets.append(Subset(config=config, replicates=_replicates(each)))
    if predictions:
        files[stored_name(predictions)] = predictions.read_bytes()
    record = Record(
        name=name,
        owner=owner,
        submitted=submitted,
        dataset=report.dataset,
        scorer=SCORER_VERSION,
        predictions=stored_name(predictions) if predictions else None,
        read_options=options or ReadOptions(),
        replies_digest=replies_digest(report),
        revision=digest(*files.values()),
        replicates=_replicates(report),
        subsets=subsets,
        hub_model=hub_model,
    )
    in_revision = {f"{record.revision}/{file}": data for file, data in files.items()}
    return record, in_revision | {RECORD: record.to_bytes()}
