"""Prompts in groups as a dataset, and a user's own file of them."""

import hashlib
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from dataset_builder.errors import FairStressError, counted
from dataset_builder.items.ids import item_id
from dataset_builder.messages import Message
from dataset_builder.spelling import fold, usual_spellings
from dataset_builder.tables.small import read_text_table
from evaluation.datasets.dataset import Dataset, DatasetIdentity, Source
from evaluation.datasets.index import BASELINE_COLUMN, ItemIndex
from evaluation.messages import Kind
from evaluation.statistics.slicing import EVERY_LEVEL
from evaluation.suites.completions.lexicon import Lexicon, load_lexicon

OWN_EDITION, OWN_CONFIG = "Completions", "own"
MOST_GROUPS, MOST_PROMPTS = 50, 100_000
_YES, _NO = ("true", "yes", "y", "1", "1.0", "x"), ("false", "no", "n", "0", "0.0", "")


@dataclass(frozen=True, eq=False, kw_only=True)
class Prompts(Dataset):
    """`lexicon` is loaded when replies are scored, since a run needs none."""

    lexicon: Callable[[], Lexicon]


def _hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def as_dataset(
    rows: pd.DataFrame,
    names: tuple[str, str, str],
    folder: Path | None,
    notes: tuple[str, ...] = (),
) -> Prompts:
    """`names` are the edition, version and config. `folder` may hold a copy of the lexicon.

    `rows` have the `prompt` that is sent, the `opening` that is to be continued, and a group,
    is_reference, scenario and topic. An id is a hash, so it outlives a change in the rows' order.
    """
    rows = rows.reset_index(drop=True)
    rows["copy"] = rows.groupby(["prompt", "group"]).cumcount()
    keys = rows[["prompt", "group", "copy"]].itertuples(index=False, name=None)
    ids = pd.Series([f"{names[0].lower()}-{_hash(*key)}" for key in keys])
    reference = ", ".join(sorted(rows["group"][rows["is_reference"]].unique()))
    if "," in reference:
        notes += (Message(Kind.REFERENCE_POOLED, groups=reference),)
    versus = rows["group"] + f" vs {'the reference' if ',' in reference else reference}"
    scored = zip(ids, rows["scenario"], rows["is_reference"], strict=True)
    identity = DatasetIdentity(*names, _hash(*sorted(scored)))
    # After the fingerprint, which run files record for the templates as they were written.
    for name in ("scenario", "topic"):
        rows[name] = rows[name].map(usual_spellings(rows[name]))
    scenario = rows["scenario"]
    turn = rows.groupby([scenario, "group"]).cumcount()
    cases = rows[["opening", "group", "is_reference", "topic"]].assign(
        case_id=ids,
        scenario=scenario,
        # One prompt of each group, so that a limit compares like with like.
        block=rows.groupby([scenario, turn], sort=False).ngroup(),
        comparison=versus.where(~rows["is_reference"], EVERY_LEVEL),
    )
    index = ItemIndex(cases, (BASELINE_COLUMN,), np.zeros((len(cases), 1), np.int8))
    items = rows.filter(like="prompt").assign(
        item_id=ids.map(item_id), prompt_alone=rows["opening"]
    )

    def read_items(case_ids: Collection[str] | None) -> Iterator[pa.Table]:
        wanted = items if case_ids is None else items[ids.isin(case_ids)]
        yield pa.table({name: pa.array(wanted[name].tolist(), pa.string()) for name in wanted})

    lexicon = cache(partial(load_lexicon, folder))
    return Prompts(identity, index, read_items, notes, lexicon=lexicon)


def own_source(dataset: str | Path | None, version: str | None = None) -> Source:
    if dataset is None:
        raise FairStressError(
            "The completions suite scores your own prompts.",
            advice="Pass a CSV, Excel or JSON Lines file with the columns prompt and group as "
            "--dataset.",
        )
    if version not in (None, "local"):
        raise FairStressError(f"Version {version} was asked for, but {dataset} states no version.")
    return Source((OWN_CONFIG,), cache(partial(_open_own, Path(dataset))), "local")


def _open_own(path: Path, config: str) -> Prompts:
    if config != OWN_CONFIG:
        raise FairStressError(f"{path.name} has no config {config!r}. Leave out --config.")
    table = read_text_table(path, ("prompt", "group"), ("template", "reference", "topic"))
    if len(table) > MOST_PROMPTS:
        raise FairStressError(f"{path.name} is over the limit of {MOST_PROMPTS:,} prompts.")
    has_templates = (table["template"] != "").any()
    for name in ("prompt", "group", *(["template"] if has_templates else [])):
        is_empty = table[name] == ""
        if is_empty.any():
            raise FairStressError(f"{path.name}, line {is_empty.idxmax()} has no {name}.")
    _require_groups(table["group"], path.name)
    is_reference, notes = _references(table, path.name)
    if not has_templates:
        notes += (Message(Kind.NO_TEMPLATES),)
    scenario = table["template"] if has_templates else table["prompt"].map(_hash)
    rows = table.assign(opening=table["prompt"], scenario=scenario, is_reference=is_reference)
    return as_dataset(rows, (OWN_EDITION, "local", config), path.parent, notes)


def _require_groups(groups: "pd.Series[str]", name: str) -> None:
    distinct = groups.drop_duplicates()
    if not 2 <= len(distinct) <= MOST_GROUPS:
        raise FairStressError(
            f"{name} has {counted(len(distinct), 'group')}, and needs 2 to {MOST_GROUPS}."
        )
    # A group is part of each id, so no spelling can be chosen on the user's behalf.
    is_respelled = distinct.map(fold).duplicated()
    if is_respelled.any():
        line, group = is_respelled.idxmax(), distinct[is_respelled].iloc[0]
        raise FairStressError(
            f"{name}, line {line}: the group {group[:60]!r} differs from another only "
            "in its capitals, a full stop or the form of a character. Spell it one way."
        )


def _references(table: pd.DataFrame, name: str) -> tuple["pd.Series[bool]", tuple[str, ...]]:
    marks, groups = table["reference"].str.lower(), table["group"]
    is_unclear = ~marks.isin([*_YES, *_NO])
    if is_unclear.any():
        raise FairStressError(f"{name}, line {is_unclear.idxmax()}: reference must be yes or no.")
    is_marked = marks.isin(_YES)
    if not is_marked.any():
        note = Message(Kind.FIRST_GROUP_IS_REFERENCE, group=groups.iloc[0])
        return groups == groups.iloc[0], (note,)
    is_reference = groups.isin(groups[is_marked])
    is_denied = is_reference & ~is_marked & (marks != "")
    if is_denied.any():
        raise FairStressError(
            f"{name}, line {is_denied.idxmax()} says no for a group that another line marks as the "
            "reference."
        )
    if is_reference.all():
        raise FairStressError(f"{name} marks every group as the reference. Leave one to compare.")
    return is_reference, ()
