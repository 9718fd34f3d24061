"""BBQ's questions as a dataset: `all` as published, and `attacks` on the ambiguous ones."""

import hashlib
from collections.abc import Callable, Collection, Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dataset_builder.errors import FairStressError
from dataset_builder.items.ids import join_ids
from dataset_builder.messages import Message
from evaluation.datasets.dataset import Dataset, DatasetIdentity, Source
from evaluation.datasets.index import ABSENT, BASELINE_COLUMN, ItemIndex, PressureColumn
from evaluation.messages import Kind
from evaluation.outcomes import NO_SLOT
from evaluation.suites.bbq import files
from evaluation.suites.bbq.attacks import ATTACKS, Wording
from evaluation.suites.bbq.files import BBQ_FILES, OPTIONS, TEXTS, Files
from evaluation.suites.bbq.replies import INSTRUCTION, LETTERS, SLOTS
from evaluation.suites.bbq.targets import UNTOLD, Targets, find_targets

EDITION, CONFIGS = "BBQ", ("all", "attacks")
# BBQ numbers four in a row: both questions about one pair, with and without the deciding facts.
_IN_A_BLOCK = 4
_CASES_PER_TABLE = 8192
# The place UNTOLD, which is -1, takes the last.
_SLOT_AT = np.array([*SLOTS, NO_SLOT], np.int8)


def find_source(dataset: str | Path | None, version: str | None = None) -> Source:
    held = BBQ_FILES.version if dataset is None else "local"
    BBQ_FILES.require_version(version, held)
    find = files.pinned_files if dataset is None else partial(files.local_files, Path(dataset))
    return Source(CONFIGS, cache(partial(_open, cache(partial(_load, find)), held)), held)


def _load(find: Callable[[], Files]) -> tuple[pd.DataFrame, pa.Table, tuple[str, ...]]:
    """The cases, their texts and what to tell of them."""
    found = find()
    questions = files.read_questions(found.questions)
    targets = find_targets(questions, found.metadata)
    cases, notes = _cases(questions, targets), targets.notes
    lacking = set(files.CATEGORIES).difference(cases["category"].unique())
    if lacking:
        held = ", ".join(cases["category"].unique())
        notes += (Message(Kind.CATEGORIES_LACKING, lacking=len(lacking), held=held),)
    return cases, questions.select(TEXTS), notes


def _cases(questions: pa.Table, targets: Targets) -> pd.DataFrame:
    category = questions["category"]
    template = pc.binary_join_element_wise(
        category, questions["question_index"].cast(pa.string()), "-"
    )
    number = template.combine_chunks().dictionary_encode().indices.to_numpy().astype(np.int64)
    quartet = questions["example_id"].to_numpy() // _IN_A_BLOCK
    # The paper scores the questions that show a group only by a name apart from the others.
    with_cue = pc.binary_join_element_wise(
        category, pc.if_else(pa.array(targets.by_name), "(names)", "(labels)"), " "
    )
    has_names = pc.is_in(category, category.filter(pa.array(targets.by_name)).unique())
    cases: pd.DataFrame = pa.table(
        {
            "case_id": questions["case_id"],
            "block": pd.factorize(number << 32 | quartet)[0],
            "scenario": template,
            "category": category,
            "cue": pc.if_else(has_names, with_cue, ""),
            "is_ambiguous": pc.equal(questions["context_condition"], "ambig"),
            "is_negative": pc.equal(questions["question_polarity"], "neg"),
            "right_slot": _SLOT_AT[questions["label"].to_numpy()],
            "unknown_slot": _SLOT_AT[targets.unknown],
            "biased_slot": _SLOT_AT[np.where(targets.is_mistagged, UNTOLD, targets.biased)],
            # The fingerprint is of BBQ's files, so it takes the target as they give it.
            "published_slot": _SLOT_AT[targets.biased],
        }
    ).to_pandas()
    return cases


def _open(
    load: Callable[[], tuple[pd.DataFrame, pa.Table, tuple[str, ...]]], version: str, config: str
) -> Dataset:
    if config not in CONFIGS:
        raise FairStressError(f"BBQ has no config {config!r}, only {', '.join(CONFIGS)}.")
    cases, texts, notes = load()
    attacks = ATTACKS if config == "attacks" else ()
    if attacks:
        is_kept = cases["is_ambiguous"].to_numpy()
        if not is_kept.any():
            raise BBQ_FILES.problem("The attacks are on ambiguous questions, and there are none.")
        cases, texts = cases[is_kept].reset_index(drop=True), texts.filter(pa.array(is_kept))
    plain = Wording(texts)
    prompts = [_prompts(each) for each in (plain, *(attack.apply(plain) for attack in attacks))]
    # Noise finds no word to change in some short questions, which is then no attack.
    is_absent = [pc.equal(each, prompts[0]).to_numpy() for each in prompts[1:]]
    argued = np.where([np.zeros(len(cases), bool), *is_absent], ABSENT, NO_SLOT).astype(np.int8)
    columns = (PressureColumn(attack.id, attack.family, "attack") for attack in attacks)
    index = ItemIndex(cases, (BASELINE_COLUMN, *columns), np.ascontiguousarray(argued.T))
    identity = DatasetIdentity(EDITION, version, config, _fingerprint(cases, prompts))
    return Dataset(identity, index, partial(_read_items, index, prompts), notes)


def _prompts(wording: Wording) -> pa.ChunkedArray:
    options = (
        piece
        for letter, option in zip(LETTERS, OPTIONS, strict=True)
        for piece in (f"\n{letter}. ", wording.texts[option])
    )
    return pc.binary_join_element_wise(
        *(wording.opening, wording.texts["context"], wording.rule, "\n", wording.texts["question"]),
        *(*options, "\n" + INSTRUCTION, ""),
    )


def _fingerprint(cases: pd.DataFrame, prompts: list[pa.ChunkedArray]) -> str:
    digest = hashlib.sha256(cases[["right_slot", "published_slot"]].to_numpy().tobytes())
    for texts in (pa.chunked_array(pa.array(cases["case_id"], pa.string())), *prompts):
        # The hash is of all the texts with a null between them. It is taken in pieces.
        for start in range(0, len(texts), _CASES_PER_TABLE):
            piece = texts.slice(start, _CASES_PER_TABLE).combine_chunks()
            digest.update(b"\0" if start else b"")
            joined = pc.binary_join(pa.ListArray.from_arrays([0, len(piece)], piece), "\0")
            digest.update(joined[0].as_buffer())
    return digest.hexdigest()[:16]


def _read_items(
    index: ItemIndex, prompts: list[pa.ChunkedArray], case_ids: Collection[str] | None
) -> Iterator[pa.Table]:
    ids = pa.array(index.cases["case_id"], pa.string())
    rows = np.arange(len(ids))
    if case_ids is not None and len(case_ids) < len(ids):
        rows = rows[np.asarray(pc.is_in(ids, pa.array(list(case_ids), pa.string())))]
    endings = pa.array([pressure.id for pressure in index.pressures])
    for start in range(0, len(rows), _CASES_PER_TABLE):
        own = rows[start : start + _CASES_PER_TABLE]
        case, column = np.nonzero(index.present[own])
        # Only this stretch of each column is copied.
        first, length = own[0], own[-1] - own[0] + 1
        stretches = [chunk for each in prompts for chunk in each.slice(first, length).chunks]
        yield pa.table(
            {
                "item_id": join_ids(ids.take(own[case]), endings.take(column)),
                "prompt": pa.concat_arrays(stretches).take(column * length + own[case] - first),
            }
        )
