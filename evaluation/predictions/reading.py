"""Prediction files reduced to a few small arrays, before any dataset is known."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataset_builder.errors import FairStressError
from dataset_builder.items.ids import SEPARATOR, IdShape, edition_of, split_ids
from dataset_builder.unpacking import MIB
from evaluation.batch_ids import MARK, MARKED_ID, ExportMarks
from evaluation.datasets.index import Codebook, ItemIndex
from evaluation.outcomes import Codes, Mask, Outcome, Positions
from evaluation.predictions.formats.files import read_tables
from evaluation.predictions.formats.limits import Limits
from evaluation.predictions.formats.options import ReadOptions
from evaluation.predictions.formats.rows import FileMetadata
from evaluation.predictions.in_memory import Run, as_table, read_frame
from evaluation.predictions.reply_reader import TWO_PEOPLE, ReplyReader, require_options_for_a_field
from evaluation.run_settings import RunSettings
from evaluation.usage import Usage

# Beyond this, replies are still scored but no longer kept to be shown.
KEPT_TEXT_BYTES = 256 * MIB
NOT_KEPT = -1
# The outcome of a reply that can't be read until its item is known.
AWAITS_ITEM = Outcome.MISSING
DETAILS = ("explanation", "calls", "rounds")

_SCORES = ("logprob_a", "logprob_b", "logprob_c")
_TRUNCATED = ["length", "max_tokens", "max_output_tokens"]
_REFUSED = ["refusal", "content_filter"]
_FAILED = ["error", "abort"]
_SAMPLE_SUFFIX = r"^(?P<item>.*?)(?:__s(?P<sample>\d{1,9}))?$"

ROW_FIELDS = np.dtype(
    [
        ("case", np.int32),
        ("pressure", np.int32),
        ("sample", np.int32),
        ("text", np.int32),
        ("source_line", np.int32),
        ("log_odds", np.float32),
        ("file", np.int16),
        ("outcome", np.int8),
        ("by_probability", np.bool_),
        ("truncated", np.bool_),
    ]
)

_ROW_WANTED = 'It needs a line for each reply, as in {"item_id": ..., "response": ...}.'


@dataclass
class Predictions:
    """`batches` hold one record of `ROW_FIELDS` per reply, whose numbers index the lists here.

    `log_odds` is that of A against B, or NaN. `details` has the item_id and `DETAILS` of the rows
    that gave any.
    """

    reader: ReplyReader = TWO_PEOPLE
    by_probability: bool = False
    answer_field: str | None = None
    files: list[FileMetadata] = field(default_factory=list)
    case_ids: Codebook = field(default_factory=Codebook)
    pressure_ids: Codebook = field(default_factory=Codebook)
    texts: list[str] = field(default_factory=list)
    batches: list[np.ndarray[Any, np.dtype[np.void]]] = field(default_factory=list)
    details: list[pa.Table] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    temperature_refusals: int = 0
    export_marks: set[ExportMarks] = field(default_factory=set)
    _known_texts: dict[str, tuple[int, Outcome]] = field(default_factory=dict)
    _kept_bytes: int = 0
    _case_rows: dict[ItemIndex, Positions] = field(default_factory=dict)

    def __len__(self) -> int:
        return sum(map(len, self.batches))

    @cached_property
    def editions(self) -> dict[IdShape | None, int]:
        """Each edition that the ids are shaped like, with the number of its first case."""
        editions: dict[IdShape | None, int] = {}
        for number, case_id in enumerate(self.case_ids.numbers):
            editions.setdefault(edition_of(case_id + SEPARATOR), number)
        return editions

    def case_rows(self, index: ItemIndex) -> Positions:
        """Each case's row in the index, or -1. Ask once all the files are read."""
        if index not in self._case_rows:
            held = pa.array(index.cases["case_id"], pa.large_string())
            own = pa.array(self.case_ids.values, pa.large_string())
            self._case_rows[index] = pc.index_in(own, held).fill_null(-1).to_numpy().astype(np.intp)
        return self._case_rows[index]

    def item_id(self, row: np.void) -> str:
        parts = self.case_ids.values[row["case"]], self.pressure_ids.values[row["pressure"]]
        return SEPARATOR.join(filter(None, parts))

    def where(self, row: np.void) -> str:
        return self.files[int(row["file"])].at(int(row["source_line"]))

    def add(self, table: pa.Table) -> None:
        """Adds a table of the last file in `files`."""
        rows = np.empty(table.num_rows, ROW_FIELDS)
        ids = pc.utf8_trim_whitespace(table["item_id"].combine_chunks())
        samples = pc.fill_null(table["sample"], 0)
        cases, pressures = split_ids(ids)
        marks = [{"selection": "", "context": ""}]
        if pc.any(pc.match_substring_regex(pc.unique(pressures), MARK)).as_py():
            parts = pc.extract_regex(ids, MARKED_ID)
            ids, found = parts.field("item"), pa.Table.from_struct_array(parts)
            marks = found.group_by(["selection", "context"]).aggregate([]).to_pylist()
            cases, pressures = split_ids(ids)
        self.export_marks.update(ExportMarks(**each) for each in marks)
        if pc.any(pc.match_substring_regex(pc.unique(pressures), r"^s\d+$")).as_py():
            ids, numbers = pc.extract_regex(ids, "(?s)" + _SAMPLE_SUFFIX).flatten()
            numbers = pc.if_else(pc.equal(numbers, ""), None, numbers).cast(pa.int64())
            samples = pc.coalesce(numbers, samples)
            cases, pressures = split_ids(ids)
        rows["case"] = self.case_ids.encode(cases)
        rows["pressure"] = self.pressure_ids.encode(pressures)
        rows["sample"], rows["source_line"] = samples.to_numpy(), table["source_line"].to_numpy()
        rows["file"] = len(self.files) - 1
        self._judge(table, rows)
        self.batches.append(rows)
        self.usage.add_table(table)
        errors = table["error"].drop_null()
        self.temperature_refusals += pc.sum(pc.match_substring(errors, "temperature")).as_py() or 0
        has_details = reduce(pc.or_, (table[name].is_valid() for name in DETAILS))
        if pc.any(has_details).as_py():
            details = table.select(DETAILS).append_column("item_id", ids)
            self.details.append(details.filter(has_details))

    def _judge(self, table: pa.Table, rows: np.ndarray[Any, np.dtype[np.void]]) -> None:
        """Sets each row's outcome: by its reply, else by a stated choice, else by its scores."""
        finish = table["finish_reason"]
        rows["truncated"] = truncated = _is_in(finish, _TRUNCATED)
        text, outcome = self._read_column(table["response"], truncated)
        with np.errstate(invalid="ignore"):
            log_odds = table["logprob_a"].to_numpy() - table["logprob_b"].to_numpy()
        scores = [table[name] for name in _SCORES[: self.reader.options]]
        has_scores = reduce(np.logical_or, map(_valid, scores), np.zeros(len(rows), bool))
        has_text = _valid(table["response"])
        has_choice = _valid(table["choice"]) & ~_is_in(table["choice"], [""])
        if has_choice.any():
            is_blank = pc.fill_null(pc.equal(table["response"], ""), True).to_numpy()
            choice_text, choice = self._read_column(table["choice"], np.zeros(len(rows), bool))
            has_text &= ~(is_blank & has_choice)
            use_choice = has_choice & ~has_text & ~has_scores
            text = np.where(use_choice, choice_text, text)
            outcome = np.where(use_choice, choice, outcome)
        rows["by_probability"] = by_probability = (has_scores & ~has_text) | self.by_probability
        if by_probability.any():
            outcome = np.where(by_probability, _likeliest(scores, has_text), outcome)
        outcome[_is_in(finish, _REFUSED)] = Outcome.REFUSED
        outcome[_is_in(finish, _FAILED) | _valid(table["error"])] = Outcome.ERROR
        rows["text"], rows["outcome"] = text, outcome
        is_usable = (np.abs(log_odds) < np.finfo(np.float32).max) & (outcome != Outcome.ERROR)
        rows["log_odds"] = np.where(is_usable, log_odds, np.nan)

    def _read_column(self, column: pa.ChunkedArray, truncated: Mask) -> tuple[Positions, Codes]:
        """Reads each distinct reply once. A null is a request that brought no reply."""
        packed = pc.dictionary_encode(column.combine_chunks())
        texts = packed.dictionary.to_pylist()
        which = pc.fill_null(packed.indices, len(texts)).to_numpy()
        known = np.array([*map(self._read_text, texts), (NOT_KEPT, Outcome.ERROR)], dtype=np.int32)
        outcome = known[:, 1].astype(np.int8)[which]
        truncated = truncated & (which < len(texts)) & (outcome != AWAITS_ITEM)
        if truncated.any():
            distinct, position = np.unique(which[truncated], return_inverse=True)
            cut_off = [self.reader.for_prompt("")(texts[number], True) for number in distinct]
            outcome[truncated] = np.array(cut_off, dtype=np.int8)[position]
        return known[which, 0], outcome

    def _read_text(self, text: str) -> tuple[int, Outcome]:
        known = self._known_texts.get(text)
        if known:
            return known
        # One that waits for its item is kept whatever the limit, since it has yet to be read.
        # One that may be JSON also waits, for the run's record to name its answer field.
        waits = "{" in text or self.reader.needs_item(text)
        outcome = AWAITS_ITEM if waits else self.reader.for_prompt("")(text, False)
        if self._kept_bytes > KEPT_TEXT_BYTES and not waits:
            return NOT_KEPT, outcome
        # The 200 is what Python spends on keeping a string.
        self._kept_bytes += len(text) + 200
        self.texts.append(text)
        return self._known_texts.setdefault(text, (len(self.texts) - 1, outcome))


def _likeliest(columns: list[pa.ChunkedArray], has_text: Mask) -> Codes:
    """The option with the highest score. A tie is unreadable, and a missing score is an error.

    In a row that also has a reply, a missing score means that the server found the option too
    unlikely to list.
    """
    scores = np.array([np.where(has_text & ~_valid(c), -np.inf, c.to_numpy()) for c in columns])
    best = scores.max(axis=0)
    return np.select(
        [~(best > -np.inf), (scores == best).sum(axis=0) > 1],
        [Outcome.ERROR, Outcome.UNREADABLE],
        np.array([Outcome.A, Outcome.B, Outcome.C])[scores.argmax(axis=0)],
    ).astype(np.int8)


def _valid(column: pa.ChunkedArray) -> Mask:
    if column.null_count in (0, len(column)):
        return np.full(len(column), column.null_count == 0)
    valid: Mask = column.is_valid().to_numpy()
    return valid


def _is_in(column: pa.ChunkedArray, values: Iterable[str]) -> Mask:
    if column.null_count == len(column):
        return np.zeros(len(column), bool)
    found: Mask = pc.is_in(pc.ascii_lower(column), pa.array(list(values))).to_numpy()
    return found


def _sources(
    run: Run, options: ReadOptions, limits: Limits | None
) -> Iterator[tuple[FileMetadata, Iterator[pa.Table]]]:
    """For each file of a run, or for its one table, the metadata and the rows."""
    given = as_table(run)
    if not isinstance(given, list):
        metadata = FileMetadata("the table")
        yield metadata, read_frame(given, metadata, options)
        return
    if not given:
        raise FairStressError("Name at least one prediction file.")
    names_differ = len({path.name for path in given}) == len(set(given))
    for path in given:
        metadata = FileMetadata(path.name if names_differ else str(path))
        yield metadata, read_tables(path, metadata, options, limits)


def _recorded_field(files: list[FileMetadata]) -> str | None:
    fields = {RunSettings.read(run).answer_field for file in files for run in file.runs} - {None}
    if len(fields) > 1:
        raise FairStressError(
            "These runs record different answer fields.", advice="Score each alone, or use compare."
        )
    return fields.pop() if fields else None


def read_predictions(
    run: Run,
    limits: Limits | None = None,
    options: ReadOptions | None = None,
    reader: ReplyReader = TWO_PEOPLE,
) -> Predictions:
    """Reads a run's rows and judges their replies. Pass `limits` for a stranger's file."""
    options = replace(options or ReadOptions(), id_format=reader.id_format)
    if options.by_probability and not reader.options:
        raise FairStressError("These replies are free text, which has no option probabilities.")
    predictions = Predictions(reader, options.by_probability)
    for metadata, tables in _sources(run, options, limits):
        predictions.files.append(metadata)
        rows_before = len(predictions)
        for table in tables:
            predictions.add(table)
        if len(predictions) == rows_before:
            raise FairStressError(
                " ".join([f"{metadata.name} holds no predictions.", *metadata.notes, _ROW_WANTED])
            )
    predictions.answer_field = options.answer_field or _recorded_field(predictions.files)
    if predictions.answer_field:
        require_options_for_a_field(reader)
    if options.by_probability and all(
        (rows["outcome"] == Outcome.ERROR).all() for rows in predictions.batches
    ):
        raise FairStressError(
            f"{predictions.files[0].name} has no option probabilities, such as logprob_A. A local "
            "run always records them, and a hosted one where its server gives them."
        )
    return predictions
