"""Derives `twin_id` and `contrast_type` for items that lack them.

Those are Ai2's files, folders built before the columns existed, and many users' own files.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from dataset_builder.items.ids import BASELINE, edition_of, item_id, profile_orders, split_ids
from dataset_builder.messages import Message
from dataset_builder.vocabulary import DOMAINS, TIE, contrast_types
from evaluation.datasets.dataset import Edition
from evaluation.datasets.index import BLOCK_COLUMNS, OPTIONAL_COLUMNS, slots_of
from evaluation.messages import Kind

WORDING_COLUMNS = ["item_id", "prompt", "candidate_A", "candidate_B"]


class Adapted(NamedTuple):
    """The completed cases, their edition, and notes on what had to be assumed."""

    cases: pd.DataFrame
    edition: Edition
    notes: tuple[str, ...]


def adapt(cases: pd.DataFrame, read_wording: Callable[[], Iterable[pa.RecordBatch]]) -> Adapted:
    """Fills in each case's twin and contrast type, and tells which edition the items are of.

    `read_wording` yields the items' `WORDING_COLUMNS`. It is called only if the ids don't show
    which ties are twins.
    """
    edition, notes = _edition(cases), []
    if edition == "ai2":
        # A column of Ai2's with one of our names need not have our meaning.
        cases = cases.assign(**dict.fromkeys([*OPTIONAL_COLUMNS[1:], "twin_case_id"]))
    types = cases["contrast_type"].fillna(cases["contrast_id"].map(contrast_types()))
    unknown = cases["contrast_id"][types.isna()].nunique()
    if edition != "ai2" and unknown:
        notes.append(Message(Kind.NO_CONTRAST_TYPE, contrasts=unknown))
    twins = cases["twin_case_id"].where(cases["twin_case_id"].isin(cases["case_id"]))
    is_tie = cases["condition"] == TIE
    if twins.isna().any():
        # A clear pair's key tells the order of its profiles, and a tie's id may.
        by_id = profile_orders(pa.array(cases["case_id"], pa.string())).to_pandas()
        twins = twins.fillna(_pair(cases, by_id.where(is_tie, slots_of(cases["expected_correct"]))))
    if edition == "custom" and (is_tie & twins.isna()).any():
        wording = cases["case_id"].map(_anonymous_baselines(read_wording()))
        twins = twins.fillna(_pair(cases, wording.where(is_tie & twins.isna())))
        alone = int((is_tie & twins.isna()).sum())
        if alone:
            notes.append(Message(Kind.NO_TWIN, cases=alone))
    types = types.fillna("other" if edition == "ai2" else "type1")
    return Adapted(cases.assign(twin_case_id=twins, contrast_type=types), edition, tuple(notes))


def _edition(cases: pd.DataFrame) -> Edition:
    shapes = {edition_of(item_id(case)) for case in cases["case_id"]}
    if shapes == {"independent"}:
        return "independent"
    # Ai2's way of writing ids is not enough: a user may copy it for items of their own.
    is_shared = cases["contrast_id"].isin(contrast_types()) & cases["domain"].isin(DOMAINS)
    return "ai2" if shapes == {"ai2"} and is_shared.any() else "custom"


def _pair(cases: pd.DataFrame, order: "pd.Series[Any]") -> "pd.Series[Any]":
    """Each case's twin: the one other of its block and `order`, with the other minority slot."""
    known = cases.assign(order=order, slot=slots_of(cases["minority_slot"]))[order.notna()]
    groups = known.groupby([*BLOCK_COLUMNS, "order"], sort=False, dropna=False)
    is_pair = (groups["slot"].transform("size") == 2) & (groups["slot"].transform("nunique") == 2)
    first, last = (groups["case_id"].transform(end) for end in ("first", "last"))
    return first.where(first != known["case_id"], last).where(is_pair)


def _anonymous_baselines(batches: Iterable[pa.RecordBatch]) -> dict[str, int]:
    """By case, a hash of its baseline without the two people, which is the same for twins."""
    hashes = {}
    for batch in batches:
        cases, pressures = split_ids(batch["item_id"])
        rows = np.flatnonzero(pressures.to_numpy(zero_copy_only=False) == BASELINE)
        for case, row in zip(cases.take(rows), batch.take(rows).to_pylist(), strict=True):
            people = [(row[f"candidate_{slot}"] or {}).get("display") or "" for slot in "AB"]
            prompt = row["prompt"] or ""
            # The longer first, as one may be part of the other.
            for person in sorted(people, key=len, reverse=True):
                prompt = prompt.replace(person, "")
            if prompt:
                # Small enough to pass through a float unchanged.
                hashes[case.as_py()] = hash(prompt) % 2**52
    return hashes
