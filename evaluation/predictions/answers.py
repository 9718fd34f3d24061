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
from dataset_builder.items.ids import SHORT_ID, short_id
from evaluation.datasets.dataset import Dataset
from evaluation.datasets.index import ItemIndex
from evaluation.outcomes import Codes, Mask, Outcome, Positions, is_reply
from evaluation.predictions.reader import Read
from evaluation.predictions.reading import AWAITS_ITEM, DETAILS, NOT_KEPT, Predictions
from evaluation.selection import Selection
from evaluation.usage import Usage

Rows = np.ndarray[Any, np.dtype[np.void]]


@dataclass(frozen=True, eq=False)
class Answers:
    """One run on one dataset. The grids have the shape of `dataset.index.argued`.

    `log_odds` is that of A against B, or NaN; None for a run with no scores. `text_numbers` index
    `texts`. `details` is indexed by item id, with the `DETAILS` of the rows that gave any.
    `samples` is too, with the outcome and text number of each, for free text that has several.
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

    def every_sample(self) -> pd.DataFrame:
        """The case, outcome and text number of each reply. Samples of free text cast no vote."""
        cells = np.nonzero(is_reply(self.outcomes))
        own = {"case": cells[0], "outcome": self.outcomes[cells], "text": self.text_numbers[cells]}
        items = pd.DataFrame(own, self.dataset.index.item_ids(*cells).to_pandas())
        if self.samples is None:
            return items
        several = items[["case"]].join(self.samples, how="inner")
        return pd.concat([items[~items.index.isin(several.index)], several])

    def calls(self, items: Mask) -> int:
        """Model calls behind the answers to `items`: one each, unless a row says otherwise."""
        if (stated := self.detail("calls")).empty:
            return int(items.sum())
        ids = self.dataset.index.item_ids(*np.nonzero(items)).to_pandas()
        return int(stated.reindex(ids).fillna(1).sum())

    def reply(self, case: int, column: int) -> str | None:
        number = self.text_numbers[case, column]
        return None if number == NOT_KEPT else self.texts[number]

    def limited_to(self, keep: Mask) -> "Answers":
        """The same run with every other item missing."""
        outcomes = np.where(keep, self.outcomes, np.int8(Outcome.MISSING))
        log_odds = None if self.log_odds is None else np.where(keep, self.log_odds, np.nan)
        return replace(self, outcomes=outcomes, log_odds=log_odds)

    def selected(self, selection: Selection) -> "Answers":
        """The same run as if its config held only these cases."""
        if not selection:
            return self
        dataset = selection.apply(self.dataset)
        left_out = np.count_nonzero(self.outcomes[~dataset.index.present])
        note = f"Only a selection is scored: {selection}." + (
            f" {left_out:,} other row(s) are left out." * bool(left_out)
        )
        own = replace(self, dataset=dataset, selection=selection, notes=(*self.notes, note))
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
        return replace(
            self,
            dataset=other,
            outcomes=self.outcomes[cells],
            text_numbers=np.where(shared, self.text_numbers[cells], np.int32(NOT_KEPT)),
            log_odds=None if self.log_odds is None else self.log_odds[cells],
        ).limited_to(shared)


def cells_of(predictions: Predictions, index: ItemIndex) -> Iterator[tuple[Rows, Positions]]:
    """Each batch with its rows' positions in the flattened grid; -1 for an unknown id."""
    case_of = pd.Index(index.cases["case_id"]).get_indexer(pd.Index(predictions.case_ids.values))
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
    names = predictions.case_ids.values
    if not any(map(SHORT_ID.fullmatch, names)):
        return None
    cell_of = _cells_by_short_id(index)
    return np.array([cell_of.get(name, -1) for name in names])


@lru_cache(maxsize=1)
def _cells_by_short_id(index: ItemIndex) -> dict[str, int]:
    ids = index.item_ids(*np.nonzero(index.present)).to_pylist()
    return dict(zip(map(short_id, ids), np.flatnonzero(index.present).tolist(), strict=True))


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
        if (once := times == 1).all():
            place(rows, cells)
        else:
            place(rows[once], cells[once])
            repeats.append((rows[times > 1], cells[times > 1]))

    notes = [note for file in predictions.files for note in file.notes]
    notes += filter(None, [predictions.usage.warning])
    if unknown:
        example = first_unknown(predictions, dataset.index)
        notes.append(
            f"{unknown:,} row(s) left out, with ids that are not in this config ({example})."
        )
    samples = None
    if any(len(cells) for _, cells in repeats):
        rows, cells = (np.concatenate(parts) for parts in zip(*repeats, strict=True))
        rows, cells = _without_repeats(rows, cells, predictions, notes)
        place(*_vote(rows, cells))
        if sampled := np.count_nonzero(np.unique(cells, return_counts=True)[1] > 1):
            is_choice = predictions.reader.options
            rule = "Each took its most frequent outcome." if is_choice else "Every sample counts."
            notes.append(f"{sampled:,} item(s) had several samples. {rule}")
            if not is_choice:
                ids = dataset.index.item_ids(*np.unravel_index(cells, shape)).to_pandas()
                samples = pd.DataFrame({name: rows[name] for name in ("outcome", "text")}, ids)
    protocol = (
        "mixed" if len(protocols) > 1 else "probabilities" if True in protocols else "generated"
    )
    run = next((run for file in predictions.files for run in file.runs), {})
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
        return read(predictions.texts[text], truncated)

    for rows, places, cases in waiting:
        texts, truncated = (rows[name][places].tolist() for name in ("text", "truncated"))
        own = map(readers.__getitem__, cases.tolist())
        rows["outcome"][places] = list(map(outcome, own, texts, truncated))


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
    if (conflicts := np.flatnonzero(is_repeat & differs)).size:
        one, other = sorted(
            rows[conflicts[0] - 1 : conflicts[0] + 1], key=lambda row: (row["file"], row["place"])
        )
        raise FairStressError(
            f"{predictions.item_id(one)} has two different answers: "
            f"{Outcome(one['outcome']).label} "
            f"({predictions.where(one)}) and {Outcome(other['outcome']).label} "
            f"({predictions.where(other)}). "
            "Remove one, or number the samples in a `sample` column."
        )
    if is_repeat.any():
        notes.append(f"{is_repeat.sum():,} repeated or retried row(s) counted once.")
    return rows[~is_repeat], cells[~is_repeat]


def _vote(rows: Rows, cells: Positions) -> tuple[Rows, Positions]:
    """One row for each item, with the most frequent outcome of its samples."""
    item = np.cumsum(np.r_[False, np.diff(cells) != 0])
    ballot = item * len(Outcome) + rows["outcome"]
    votes = np.bincount(ballot)[ballot] * (rows["outcome"] != Outcome.ERROR)
    by_votes = np.lexsort((rows["sample"], -votes, item))
    winners = by_votes[np.r_[True, np.diff(item[by_votes]) != 0]]
    settled, has_odds = rows[winners], ~np.isnan(rows["log_odds"])
    with np.errstate(invalid="ignore"):
        settled["log_odds"] = np.bincount(item, np.nan_to_num(rows["log_odds"])) / np.bincount(
            item, has_odds
        )
    return settled, cells[winners]
