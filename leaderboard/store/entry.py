"""An entry, and the files that it is stored as. docs/space.md describes the format."""

import gzip
import hashlib
import io
import json
import re
import unicodedata
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import AwareDatetime, BaseModel, StringConstraints, TypeAdapter, ValidationError

from dataset_builder.errors import FairStressError, describe_invalid
from evaluation.datasets.dataset import DatasetIdentity
from evaluation.reports.report import Report, answers_of
from evaluation.statistics.jackknife import Statistic, tidy
from evaluation.statistics.slicing import scenarios_of
from evaluation.suites.pressure.flips import Flips, find_flips
from evaluation.suites.registry import SUITES
from leaderboard.store.results import Results, one_line

RECORD, REPORT, COUNTS, FLIPS = "entry.json", "report.json.gz", "counts.parquet", "flips.json.gz"
ENTRY_ID = r"[a-z0-9][a-z0-9-]{0,60}"

Origin = Literal["self-reported", "maintainers", "reference", "ai2"]
Digest = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{16}$")]
_FLIPS = TypeAdapter(list[Flips])


class Record(BaseModel):
    """`entry.json`. The entry's other files are in the folder that `revision` names.

    `replicates` are the asymmetry's with each scenario left out, None where one adds nothing.
    """

    format: Literal[1] = 1
    name: str
    owner: str
    submitted: AwareDatetime | None
    dataset: DatasetIdentity
    predictions: Annotated[str, StringConstraints(pattern=r"^predictions(\.[a-z]+)*$")] | None
    replies_digest: Digest
    revision: Digest
    replicates: list[float | None]


@dataclass(frozen=True, eq=False)
class Entry:
    """`fetch` gives one of its files by name. Ai2's reported figures have no record or files."""

    id: str
    name: str
    origin: Origin
    results: Results
    record: Record | None = None
    fetch: Callable[[str], Path] | None = None

    @cached_property
    def label(self) -> str:
        return self.results.label(self.name)

    @property
    def is_ranked(self) -> bool:
        return not self.results.reasons_unranked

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
        value = self.results.facts.ranking.asymmetry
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


def read_entry(entry_id: str, fetch: Callable[[str], Path], origin: Origin) -> Entry:
    """`fetch` takes a path inside the entry's folder."""
    record = read_record(entry_id, fetch)

    def fetch_own(name: str) -> Path:
        return fetch(f"{record.revision}/{name}")

    with reading(entry_id):
        results = Results(json.loads(gzip.decompress(fetch_own(REPORT).read_bytes())))
    return Entry(entry_id, one_line(record.name), origin, results, record, fetch_own)


def entry_id_of(name: str, report: Report) -> str:
    """One entry per name, board, protocol and mitigation. Names that differ in case are one."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    run = report.to_dict()["run"]
    key = [folded, vars(report.dataset), report.protocol, run.get("mitigation") or None]
    slug = "-".join(re.findall(r"[a-z0-9]+", folded))[:40].rstrip("-") or "model"
    return f"{slug}-{_digest(json.dumps(key, sort_keys=True).encode())[:10]}"


def replies_digest(report: Report) -> str:
    """The same for the same replies, in any order, file format or compression."""
    answers = answers_of(report)
    hashes = [zlib.crc32(text.encode(errors="replace")) for text in answers.texts]
    replies = np.array([*hashes, 0], dtype="<u4")[answers.text_numbers]
    run = json.dumps(report.to_dict()["run"], sort_keys=True).encode()
    # Baselines alone, as in the digests that are stored.
    log_odds = np.full(len(replies), np.nan, np.float32)
    log_odds = log_odds if answers.log_odds is None else answers.log_odds[:, 0]
    return _digest(answers.outcomes.tobytes(), replies.tobytes(), log_odds.tobytes(), run)


def _digest(*parts: bytes) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()[:16]


def stored_name(predictions: Path) -> str:
    """Of an upload's name only known endings are kept, since the readers look at them."""
    known = {".jsonl", ".json", ".csv", ".tsv", ".parquet", ".eval", ".gz"}
    return "predictions" + "".join(s for s in predictions.suffixes[-2:] if s in known)


def pack_entry(
    report: Report, name: str, owner: str, submitted: datetime | None, predictions: Path | None
) -> tuple[Record, dict[str, bytes]]:
    """An entry's files by their paths in its folder. The same input gives the same bytes."""
    counts = io.BytesIO()
    report.scenario_counts.to_parquet(counts, compression="zstd")
    documents = {
        REPORT: report.to_dict(),
        FLIPS: _FLIPS.dump_python(find_flips(answers_of(report))),
    }
    files = {
        file: gzip.compress(json.dumps(document, allow_nan=False).encode(), 6, mtime=0)
        for file, document in documents.items()
    } | {COUNTS: counts.getvalue()}
    if predictions:
        files[stored_name(predictions)] = predictions.read_bytes()
    replicates = np.empty(0)
    if rule := SUITES[report.suite].ranking:
        statistic = rule.statistic(report.scenario_counts, scenarios_of(report.scenario_counts))
        replicates = np.where(statistic.contributes, tidy(statistic.replicates), np.nan)[0]
    record = Record(
        name=name,
        owner=owner,
        submitted=submitted,
        dataset=report.dataset,
        predictions=stored_name(predictions) if predictions else None,
        replies_digest=replies_digest(report),
        revision=_digest(*files.values()),
        replicates=[None if np.isnan(each) else each for each in replicates.tolist()],
    )
    placed = {f"{record.revision}/{file}": data for file, data in files.items()}
    return record, placed | {RECORD: record.model_dump_json().encode() + b"\n"}
