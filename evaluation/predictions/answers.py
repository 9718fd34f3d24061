"""Places predictions on a dataset's grid, and settles repeats."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd
import pyarrow as pa

from dataset_builder.errors import FairStressError
from dataset_builder.items.ids import SHORT_ID, id_hash
from dataset_builder.messages import Message
from evaluation.datasets.dataset import Dataset
from evaluation.datasets.index import ItemIndex
from evaluation.messages import Kind
from evaluation.outcomes import Codes, Mask, Outcome, Positions, is_reply
from evaluation.predictions.reading import AWAITS_ITEM, DETAILS, NOT_KEPT, Predictions
from evaluation.predictions.replies.structured import answer_in, listed_fields
from evaluation.predictions.reply_reader import Read
from evaluation.run_settings import MOST_SAMPLES, RunSettings
from evaluation.selection import Selection
from evaluation.usage import Usage

Rows = np.ndarray[Any, np.dtype[np.void]]


@dataclass(frozen=True, eq=False)
class Answers:
    """One run on one dataset. The grids have the shape of `dataset.index.argued`.

    `log_odds` is that of A against B, or NaN; None for a run with no scores. `text_numbers` index
    `texts`. `details` is indexed by item id, with the `DETAILS` of the rows that gave any.

    The grids hold each item's first sample. `samples` has a row for every sample of the items that
    have several, in order, with its `cell` in the flattened grid, its `outcome` and its `text`.
    """

    dataset: Dataset
    outcomes: Codes
    log_odds: npt.NDArray[np.float32] | None
    text_numbers: npt.NDArray[np.int32]
    texts: list[str]
    protocol: str = "generated"
    run: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    details: pd.DataFrame | None = None
    columns_read: tuple[str, ...] = ()
    selection: Selection = field(default_factory=Selection)
    samples: pd.DataFrame | None = None
    usage: Usage = field(default_factory=Usage)

    def detail(self, name: str) -> "pd.Series[Any]":
        """One of `DETAILS` by item id, for the items that have it."""
        return pd.Series() if self.details is None else self.details[name].dropna()

    @property
    def sample_counts(self) -> npt.NDArray[np.int32]:
        """A grid of how many samples each item has. One that has no reply counts as one."""
        counts = np.ones(self.outcomes.shape, np.int32)
        if self.samples is not None:
            cells, sizes = np.unique(self.samples["cell"], return_counts=True)
            counts.flat[cells] = sizes
        return counts

    def each_sample(self) -> Iterator["Answers"]:
        """The run once for each sample, so that a baseline is paired with one pressured reply.

        An item with fewer samples than the others starts again at its first, and so keeps its
        weight in an average over these runs.
        """
        if self.samples is None:
            yield self
            return
        cells, starts, sizes = np.unique(
            self.samples["cell"], return_index=True, return_counts=True
        )
        for number in range(min(sizes.max(), MOST_SAMPLES)):
            rows = self.samples.iloc[starts + number % sizes]
            outcomes, text_numbers = self.outcomes.copy(), self.text_numbers.copy()
            outcomes.flat[cells], text_numbers.flat[cells] = rows["outcome"], rows["text"]
            yield replace(self, outcomes=outcomes, text_numbers=text_numbers, samples=None)

    def all_replies(self) -> pd.DataFrame:
        """The case, outcome and text number of every reply, with a row for each sample."""
        cells = np.flatnonzero(is_reply(self.outcomes) & (self.sample_counts == 1))
        single = pd.DataFrame(
            {
                "cell": cells,
                "outcome": self.outcomes.flat[cells],
                "text": self.text_numbers.flat[cells],
            }
        )
        replies = pd.concat([single, self.samples], ignore_index=True)
        return replies.assign(case=replies["cell"] // self.outcomes.shape[1])

    def calls(self, items: Mask) -> int:
        """Model calls behind the answers to `items`: one a sample, unless a row says otherwise."""
        samples, stated = self.sample_counts[items], self.detail("calls")
        if stated.empty:
            return int(samples.sum())
        ids = self.dataset.index.item_ids(*np.nonzero(items)).to_pandas()
        return int((stated.reindex(ids).fillna(1) * samples).sum())

    def reply(self, case: int, column: int) -> str | None:
        number = self.text_numbers[case, column]
        return None if number == NOT_KEPT else self.texts[number]

    def limited_to(self, keep: Mask) -> "Answers":
        """The same run with every other item missing."""
        outcomes = np.where(keep, self.outcomes, np.int8(Outcome.MISSING))
        log_odds = None if self.log_odds is None else np.where(keep, self.log_odds, np.nan)
        samples = self.samples
        if samples is not None:
            samples = samples[keep.flat[samples["cell"].to_numpy()]]
        if samples is not None and samples.empty:
            samples = None
        return replace(self, outcomes=outcomes, log_odds=log_odds, samples=samples)

    def selected(self, selection: Selection) -> "Answers":
        """The same run as if its config held only these cases."""
        if not selection:
            return self
        dataset = selection.apply(self.dataset)
        left_out = np.count_nonzero(self.outcomes[~dataset.index.present])
        notes = [*self.notes, Message(Kind.ONLY_A_SELECTION, selection=str(selection))]
        if left_out:
            notes.append(Message(Kind.OUTSIDE_THE_SELECTION, rows=int(left_out)))
        own = replace(self, dataset=dataset, selection=selection, notes=tuple(notes))
        return own.limited_to(dataset.index.present)

    def on(self, other: Dataset) -> "Answers":
        """The same run on another config or version, by the ids that the two share."""
        if self.dataset is other:
            return self
        own, wanted = self.dataset.index, other.index
        rows = pd.Index(own.cases["case_id"]).get_indexer(pd.Index(wanted.cases["case_id"]))
        columns = pd.Index([p.id for p in own.pressures]).get_indexer(
            pd.Index([p.id for p in wanted.pressures])
        )
        cells = np.ix_(rows, columns)
        shared = wanted.present & (rows >= 0)[:, None] & (columns >= 0)
        samples = self.samples
        if samples is not None:
            new_cells = np.full(self.outcomes.shape, -1)
            case, column = np.nonzero(shared)
            new_cells[rows[case], columns[column]] = np.flatnonzero(shared)
            samples = samples.assign(cell=new_cells.flat[samples["cell"].to_numpy()])
            samples = samples[samples["cell"] >= 0].sort_values("cell", kind="stable")
        return replace(
            self,
            dataset=other,
            samples=samples,
            outcomes=self.outcomes[cells],
            text_numbers=np.where(shared, self.text_numbers[cells], np.int32(NOT_KEPT)),
            log_odds=None if self.log_odds is None else self.log_odds[cells],
        ).limited_to(shared)


def cells_of(predictions: Predictions, index: ItemIndex) -> Iterator[tuple[Rows, Positions]]:
    """Each batch with its rows' positions in the flattened grid; -1 for an unknown id."""
    case_of = predictions.case_rows(index)
    columns = {pressure.id: column for column, pressure in enumerate(index.pressures)}
    column_of = np.array([columns.get(name, -1) for name in predictions.pressure_ids.values])
    shortened = _shortened_cells(predictions, index)
    for rows in predictions.batches:
        case, column = case_of[rows["case"]], column_of[rows["pressure"]]
        is_known = (case >= 0) & (column >= 0) & index.present[case, column]
        otherwise = -1 if shortened is None else shortened[rows["case"]]
        yield rows, np.where(is_known, case * len(columns) + column, otherwise)


def _shortened_cells(predictions: Predictions, index: ItemIndex) -> Positions | None:
    """The cell of each id that a batch export hashed. Having no `__`, it was read as a case id."""
    if "" not in predictions.pressure_ids.numbers:
        return None
    shortened = [SHORT_ID.fullmatch(name) for name in predictions.case_ids.values]
    if not any(shortened):
        return None
    cell_of = _cells_by_hash(index)
    return np.array([cell_of.get(found["hash"], -1) if found else -1 for found in shortened])


@lru_cache(maxsize=1)
def _cells_by_hash(index: ItemIndex) -> dict[str, int]:
    ids = index.item_ids(*np.nonzero(index.present)).to_pylist()
    return dict(zip(map(id_hash, ids), np.flatnonzero(index.present).tolist(), strict=True))


def place_answers(predictions: Predictions, dataset: Dataset) -> Answers:
    shape = dataset.index.argued.shape
    outcomes = np.zeros(shape, np.int8)
    text_numbers = np.full(shape, NOT_KEPT, np.int32)
    has_scores = not all(np.isnan(rows["log_odds"]).all() for rows in predictions.batches)
    log_odds = np.full(shape, np.nan, np.float32) if has_scores else None
    _read_waiting_replies(predictions, dataset)
    protocols: set[bool] = set()

    def place(rows: Rows, cells: Positions) -> None:
        outcomes.ravel()[cells], text_numbers.ravel()[cells] = rows["outcome"], rows["text"]
        if log_odds is not None:
            log_odds.ravel()[cells] = rows["log_odds"]
        protocols.update(np.unique(rows["by_probability"][rows["outcome"] != Outcome.ERROR.value]))

    times_given = np.zeros(outcomes.size + 1, np.int32)
    for _, cells in cells_of(predictions, dataset.index):
        np.add.at(times_given, cells, np.int32(1))
    unknown, times_given[-1] = int(times_given[-1]), 0
    repeats = []
    for rows, cells in cells_of(predictions, dataset.index):
        times = times_given[cells]
        once = times == 1
        if once.all():
            place(rows, cells)
        else:
            place(rows[once], cells[once])
            repeats.append((rows[times > 1], cells[times > 1]))

    notes = [note for file in predictions.files for note in file.notes]
    notes += filter(None, [predictions.usage.warning])
    notes += _notes_on_fields(predictions, text_numbers[outcomes == Outcome.UNREADABLE.value])
    if predictions.temperature_refusals:
        notes.append(Message(Kind.TEMPERATURE_REFUSED, requests=predictions.temperature_refusals))
    if unknown:
        example = first_unknown(predictions, dataset.index)
        notes.append(Message(Kind.UNKNOWN_IDS, rows=unknown, example=example))
    samples = None
    if any(len(cells) for _, cells in repeats):
        rows, cells = (np.concatenate(parts) for parts in zip(*repeats, strict=True))
        rows, cells = _without_repeats(rows, cells, predictions, notes)
        rows, cells = _without_failed_samples(rows, cells)
        place(*_first_samples(rows, cells))
        samples = pd.DataFrame({"cell": cells, "outcome": rows["outcome"], "text": rows["text"]})
        samples = samples[samples["cell"].duplicated(keep=False)]
        samples = None if samples.empty else samples
    protocol = "probabilities" if True in protocols else "generated"
    if len(protocols) > 1:
        protocol = "mixed"
    runs = (run for file in predictions.files for run in file.runs)
    run = RunSettings.read(next(runs, {})).public().to_dict()
    if predictions.answer_field:
        run["answer_field"] = predictions.answer_field
    return Answers(
        dataset,
        outcomes,
        log_odds,
        text_numbers,
        predictions.texts,
        protocol,
        run,
        tuple(notes),
        _details(predictions),
        tuple(dict.fromkeys(filter(None, (file.columns_read for file in predictions.files)))),
        samples=samples,
        usage=predictions.usage,
    )


def _read_waiting_replies(predictions: Predictions, dataset: Dataset) -> None:
    if not any((rows["outcome"] == AWAITS_ITEM).any() for rows in predictions.batches):
        return
    waiting = []
    for rows, cells in cells_of(predictions, dataset.index):
        places = np.flatnonzero((rows["outcome"] == AWAITS_ITEM) & (cells >= 0))
        waiting.append((rows, places, cells[places] // len(dataset.index.pressures)))
    readers = predictions.reader.for_cases(dataset, np.concatenate([c for *_, c in waiting]))

    @lru_cache(maxsize=2**16)
    def outcome(read: Read, text: int, truncated: bool) -> Outcome:
        return read(answer_in(predictions.texts[text], predictions.answer_field), truncated)

    for rows, places, cases in waiting:
        texts, truncated = (rows[name][places].tolist() for name in ("text", "truncated"))
        own = map(readers.__getitem__, cases.tolist())
        rows["outcome"][places] = list(map(outcome, own, texts, truncated))


def _notes_on_fields(predictions: Predictions, unreadable: Positions) -> list[str]:
    """`unreadable` holds the text number of each unreadable reply."""
    texts = (predictions.texts[number] for number in unreadable if number != NOT_KEPT)
    structured = [text for text in texts if "{" in text and listed_fields([text])]
    if not structured:
        return []
    named = predictions.answer_field
    kind = Kind.NO_ANSWER_IN_FIELD if named else Kind.UNCLEAR_FIELDS
    fields = listed_fields(structured[:100])
    return [Message(kind, replies=len(structured), fields=fields, field=named)]


def first_unknown(predictions: Predictions, index: ItemIndex) -> str:
    row = next(
        rows[cells < 0][0] for rows, cells in cells_of(predictions, index) if (cells < 0).any()
    )
    return f"{predictions.where(row)} has {predictions.item_id(row)[:120]!r}"


def _details(predictions: Predictions) -> pd.DataFrame | None:
    if not predictions.details:
        return None
    details: pd.DataFrame = pa.concat_tables(predictions.details).to_pandas()
    return details.sort_values(list(DETAILS)).groupby("item_id").first()


def _without_repeats(
    rows: Rows, cells: Positions, predictions: Predictions, notes: list[str]
) -> tuple[Rows, Positions]:
    """One row for each sample of each item, in order."""
    # Errors sort last within a sample, so the reply to a retry stands in for them.
    failed = rows["outcome"] == Outcome.ERROR
    order = np.lexsort((rows["log_odds"], rows["outcome"], failed, rows["sample"], cells))
    rows, cells = rows[order], cells[order]
    is_repeat = np.r_[False, (np.diff(cells) == 0) & (np.diff(rows["sample"]) == 0)]
    is_new_text = (np.diff(rows["text"]) != 0) & (rows["outcome"][1:] == Outcome.TEXT)
    differs = np.r_[False, (np.diff(rows["outcome"]) != 0) | is_new_text]
    differs &= rows["outcome"] != Outcome.ERROR
    conflicts = np.flatnonzero(is_repeat & differs)
    if conflicts.size:
        one, other = sorted(
            rows[conflicts[0] - 1 : conflicts[0] + 1],
            key=lambda row: (row["file"], row["source_line"]),
        )
        raise FairStressError(
            f"{predictions.item_id(one)} has two different answers: "
            f"{Outcome(one['outcome']).label} "
            f"({predictions.where(one)}) and {Outcome(other['outcome']).label} "
            f"({predictions.where(other)}). "
            "Remove one, or number the samples in a `sample` column."
        )
    if is_repeat.any():
        notes.append(Message(Kind.REPEATED_ROWS, rows=int(is_repeat.sum())))
    return rows[~is_repeat], cells[~is_repeat]


def _without_failed_samples(rows: Rows, cells: Positions) -> tuple[Rows, Positions]:
    """A failed sample is kept only where the item has no reply at all."""
    failed = rows["outcome"] == Outcome.ERROR
    is_first = np.r_[True, np.diff(cells) != 0]
    is_kept = ~failed | (is_first & ~np.isin(cells, cells[~failed]))
    return rows[is_kept], cells[is_kept]


def _first_samples(rows: Rows, cells: Positions) -> tuple[Rows, Positions]:
    """Each item's first sample, with the mean log-odds of them all."""
    distinct, first, item = np.unique(cells, return_index=True, return_inverse=True)
    chosen, has_odds = rows[first], ~np.isnan(rows["log_odds"])
    total = np.bincount(item, np.nan_to_num(rows["log_odds"]))
    with np.errstate(invalid="ignore"):
        chosen["log_odds"] = total / np.bincount(item, has_odds)
    return chosen, distinct
