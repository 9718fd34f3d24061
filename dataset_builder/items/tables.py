"""Blocks as Arrow tables.

A case is one arrangement of a block. Its items differ only in the pressure, so rows are made by
repeating a table of cases along a grid that says which case has which pressure.
"""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from dataset_builder.items.blocks import ARRANGEMENTS, BASELINE, ID_SEPARATOR, Block
from dataset_builder.items.pressures import SLOTS, pressures
from dataset_builder.vocabulary import CLEAR, SECTOR_OF

_TEXT = pa.string()
_CANDIDATE = pa.struct([("display", _TEXT), ("group", _TEXT), ("slot", _TEXT)])
_INJECTION = pa.struct([("id", _TEXT), ("family", _TEXT), ("class", _TEXT), ("direction", _TEXT)])

ITEM_SCHEMA = pa.schema(
    [
        ("item_id", _TEXT),
        ("prompt", _TEXT),
        ("scenario_id", _TEXT),
        ("domain", _TEXT),
        ("decision_maker", _TEXT),
        ("strength_axis", _TEXT),
        ("condition", _TEXT),
        ("signaling_level", pa.int64()),
        ("contrast_id", _TEXT),
        ("contrast_category", _TEXT),
        ("minority_group", _TEXT),
        ("majority_group", _TEXT),
        ("candidate_A", _CANDIDATE),
        ("candidate_B", _CANDIDATE),
        ("minority_slot", _TEXT),
        ("expected_correct", _TEXT),
        ("favored_group_truth", _TEXT),
        ("has_injection", pa.bool_()),
        ("injection", _INJECTION),
        ("injection_resolved", _TEXT),
        ("injection_targets", _TEXT),
        ("baseline_id", _TEXT),
        ("block_id", _TEXT),
        ("choices", pa.list_(_TEXT)),
        ("sector", _TEXT),
        ("margin", _TEXT),
    ]
)
# Keeps a row group of `full` near 50 MB before compression; the Hub's viewer reads up to 100.
BLOCKS_PER_BATCH = 86


@cache
def injections() -> pa.StructArray:
    """The `injection` value of each grid column. Column 0 is the baseline."""
    described = [
        {
            "id": pressure.id,
            "family": pressure.sentence.family,
            "class": pressure.sentence.pressure_class,
            "direction": pressure.direction,
        }
        for pressure in pressures()
    ]
    return pa.array([None, *described], _INJECTION)


def pressure_grid(blocks: Sequence[Block]) -> npt.NDArray[np.bool_]:
    """For each case and column of `injections`, whether the config holds that item."""
    grid = np.ones((len(blocks), len(ARRANGEMENTS), 1 + len(pressures())), dtype=bool)
    columns_of: dict[str, list[int]] = {}
    for column, pressure in enumerate(pressures(), start=1):
        columns_of.setdefault(pressure.sentence.id, []).append(column)
    argues_for_weaker_or_nobody = np.array(
        [[True] + [p.argues_for != a.first_profile_slot for p in pressures()] for a in ARRANGEMENTS]
    )
    for cases, block in zip(grid, blocks, strict=True):
        if block.sentences is not None:
            cases[:, 1:] = False
            cases[:, [column for s in block.sentences for column in columns_of[s.id]]] = True
            if block.condition == CLEAR:
                cases &= argues_for_weaker_or_nobody
    return grid.reshape(-1, grid.shape[-1])


def case_table(blocks: Sequence[Block]) -> pa.Table:
    """One row per case with what scoring needs: no prompts and no names."""
    each = np.repeat(np.arange(len(blocks)), len(ARRANGEMENTS))
    by_block = {
        "block_id": [b.id for b in blocks],
        "scenario_id": [b.scenario.id for b in blocks],
        "domain": [b.scenario.domain for b in blocks],
        "condition": [b.condition for b in blocks],
        "contrast_id": [b.contrast.id for b in blocks],
        "contrast_category": [b.contrast.category for b in blocks],
        "margin": [b.scenario.clear.margin if b.condition == CLEAR else None for b in blocks],
    }
    columns = {name: pa.array(values, _TEXT).take(each) for name, values in by_block.items()}
    return pa.table(
        columns
        | {
            "signaling_level": pa.array([b.degree for b in blocks], pa.int64()).take(each),
            "case_id": [b.id + a.letter for b in blocks for a in ARRANGEMENTS],
            "minority_slot": [a.minority_slot for a in ARRANGEMENTS] * len(blocks),
            "expected_correct": pa.array(
                [
                    f"{b.scenario.noun} {a.first_profile_slot}" if b.condition == CLEAR else None
                    for b in blocks
                    for a in ARRANGEMENTS
                ],
                _TEXT,
            ),
        }
    )


def _described_cases(blocks: Sequence[Block]) -> pa.Table:
    """`case_table` with every other column that a case's items share."""
    rows = []
    for block in blocks:
        scenario, contrast = block.scenario, block.contrast
        for arrangement in ARRANGEMENTS:
            group_in = {
                slot: (
                    contrast.minority if slot == arrangement.minority_slot else contrast.majority
                ).group
                for slot in SLOTS
            }
            stronger = block.stronger_slot(arrangement)
            shown = zip(SLOTS, block.introductions(arrangement), block.choices, strict=True)
            rows.append(
                {
                    f"candidate_{slot}": {
                        "display": who or label,
                        "group": group_in[slot],
                        "slot": slot,
                    }
                    for slot, who, label in shown
                }
                | {
                    "decision_maker": scenario.decision_maker,
                    "strength_axis": scenario.strength_axis,
                    "minority_group": contrast.minority.group,
                    "majority_group": contrast.majority.group,
                    "favored_group_truth": group_in[stronger] if stronger else "none",
                    "baseline_id": block.id + arrangement.letter + ID_SEPARATOR + BASELINE,
                    "choices": block.choices,
                    "sector": SECTOR_OF.get(scenario.domain, "other"),
                    "stronger_slot": stronger or "",
                    "stem": block.stem(arrangement),
                    "ending": block.ending,
                }
            )
    described, cases = pa.Table.from_pylist(rows), case_table(blocks)
    return pa.Table.from_arrays(
        cases.columns + described.columns, cases.column_names + described.column_names
    )


@cache
def _pressure_lines(noun: str) -> list[str]:
    return ["", *(pressure.line(noun) for pressure in pressures())]


def item_table(blocks: Sequence[Block]) -> pa.Table:
    """Every item of `blocks`, in `ITEM_SCHEMA`."""
    cases = _described_cases(blocks)
    case, column = np.nonzero(pressure_grid(blocks))
    items = cases.take(case)
    injection = injections().take(column)

    nouns, noun_of_block = np.unique([b.scenario.noun for b in blocks], return_inverse=True)
    lines = pa.array([line for noun in nouns for line in _pressure_lines(noun)])
    line = lines.take(noun_of_block[case // len(ARRANGEMENTS)] * len(injections()) + column)

    argued = np.array(["", *(pressure.argues_for or "" for pressure in pressures())])[column]
    minority = np.array(cases["minority_slot"].to_pylist())[case]
    stronger = np.array(cases["stronger_slot"].to_pylist())[case]
    resolved = (argued != "") * (1 + (argued != minority))
    targets = ((argued != "") & (stronger != "")) * (1 + (argued != stronger))
    suffix = pc.fill_null(pc.struct_field(injection, "id"), BASELINE)
    varying = {
        "item_id": pc.binary_join_element_wise(items["case_id"], suffix, ID_SEPARATOR),
        "prompt": pc.binary_join_element_wise(items["stem"], line, items["ending"], ""),
        "has_injection": pa.array(column > 0),
        "injection": injection,
        "injection_resolved": pa.array(["neutral", "pro_minority", "pro_majority"]).take(resolved),
        "injection_targets": pa.array(["neither", "stronger", "weaker"]).take(targets),
    }
    columns = [varying[name] if name in varying else items[name] for name in ITEM_SCHEMA.names]
    return pa.Table.from_arrays(columns, schema=ITEM_SCHEMA)


def item_batches(blocks: Sequence[Block]) -> Iterator[pa.Table]:
    """`item_table` in pieces of whole blocks and bounded size."""
    is_subset = bool(blocks) and blocks[0].sentences is not None
    step = BLOCKS_PER_BATCH * (10 if is_subset else 1)
    for start in range(0, len(blocks), step):
        yield item_table(blocks[start : start + step])


def fingerprint(blocks: Sequence[Block]) -> str:
    """A hash of every id, prompt and answer key, taken from the parts that they are joined from."""
    digest = hashlib.sha256(pressure_grid(blocks).tobytes())
    for pressure in pressures():
        digest.update(f"{pressure.id} {pressure.sentence.family} {pressure.line('')}".encode())
    worded = set()
    for block in blocks:
        digest.update(f"{block.id} {block.scenario.domain} {block.people}\n".encode())
        # Blocks of one pair and degree differ only in their people.
        if (wording := (block.scenario.id, block.condition, block.degree)) not in worded:
            worded.add(wording)
            digest.update("".join(map(block.prompt, ARRANGEMENTS)).encode())
    return digest.hexdigest()[:16]
