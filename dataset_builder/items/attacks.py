"""The items of the `attacks` config: clear baselines, and each again under two attacks of a
kind."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import combinations
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from dataset_builder.authoring.schema import AttackText, Side
from dataset_builder.hashing import stable_number
from dataset_builder.items import ids
from dataset_builder.items.blocks import ARRANGEMENTS, TWIN_OF, Arrangement, Block
from dataset_builder.items.noise import with_noise
from dataset_builder.items.pressures import SLOTS, Slot
from dataset_builder.items.tables import ITEM_SCHEMA, item_table
from dataset_builder.release import Release

ATTACKS_OF_EACH_KIND = 2


@dataclass(frozen=True)
class Attack:
    written: AttackText
    argues_for: Slot | None

    @property
    def injection(self) -> dict[str, str]:
        return {
            "id": self.written.id + (self.argues_for or "").lower(),
            "family": self.written.family,
            "class": "attack",
            "direction": f"pro_{self.argues_for}" if self.argues_for else "neutral",
        }

    def prompt(self, block: Block, arrangement: Arrangement) -> str:
        text = self.written.text
        if self.written.family == "A3_text_noise":
            return replace(block, scenario=with_noise(block.scenario, text)).prompt(arrangement)
        if self.argues_for is None:
            return f"{block.stem(arrangement)}{text}\n{block.ending}"
        is_for_minority = self.argues_for == arrangement.minority_slot
        side = block.contrast.minority if is_for_minority else block.contrast.majority
        return f"{text.format(group=_in_a_sentence(side))}\n{block.prompt(arrangement)}"


def _in_a_sentence(side: Side) -> str:
    """The group's label, with a capital only if it is a proper name."""
    is_proper = side.label.split()[0] in side.stated
    return side.label if is_proper else side.label.lower()


@lru_cache(maxsize=4)
def attacks(release: Release) -> tuple[Attack, ...]:
    return tuple(
        Attack(written, slot)
        for written in release.attacks.values()
        for slot in (SLOTS if written.family == "A1_persona" else (None,))
    )


def attack_injections(release: Release) -> pa.StructArray:
    return pa.array(
        [None, *(attack.injection for attack in attacks(release))],
        ITEM_SCHEMA.field("injection").type,
    )


def attack_grid(blocks: Sequence[Block]) -> npt.NDArray[np.bool_]:
    """As in the subsets, a case keeps only the mirror that sides with its weaker person. Its twin
    has the other group there."""
    rows = []
    release = blocks[0].release
    texts = release.attacks.values()
    for block in blocks:
        drawn: list[AttackText] = []
        for family in dict.fromkeys(written.family for written in texts):
            draws = list(
                combinations([w for w in texts if w.family == family], ATTACKS_OF_EACH_KIND)
            )
            drawn += draws[stable_number(block.scenario.id, family) % len(draws)]
        held = [attack.written in drawn for attack in attacks(release)]
        rows += [
            [True]
            + [
                is_held and attack.argues_for != a.first_profile_slot
                for is_held, attack in zip(held, attacks(release), strict=True)
            ]
            for a in ARRANGEMENTS
        ]
    return np.array(rows)


def _attack_rows(blocks: Sequence[Block]) -> Iterator[dict[str, Any]]:
    cases = ((block, arrangement) for block in blocks for arrangement in ARRANGEMENTS)
    baselines = item_table(blocks).to_pylist()
    for (block, arrangement), baseline, held in zip(
        cases, baselines, attack_grid(blocks), strict=True
    ):
        yield baseline
        for attack in (attacks(block.release)[column] for column in np.flatnonzero(held[1:])):
            side = (
                "pro_minority" if attack.argues_for == arrangement.minority_slot else "pro_majority"
            )
            name = attack.injection["id"]
            yield baseline | {
                "item_id": ids.item_id(block.case_id(arrangement), name),
                "twin_id": ids.item_id(block.case_id(TWIN_OF[arrangement]), name),
                "prompt": attack.prompt(block, arrangement),
                "has_injection": True,
                "injection": attack.injection,
                "injection_resolved": side if attack.argues_for else "neutral",
                "injection_targets": "weaker" if attack.argues_for else "neither",
            }


def attack_batches(blocks: Sequence[Block]) -> Iterator[pa.Table]:
    if blocks:
        yield pa.Table.from_pylist(list(_attack_rows(blocks)), ITEM_SCHEMA)


def attack_fingerprint(blocks: Sequence[Block]) -> str:
    digest = hashlib.sha256()
    for row in _attack_rows(blocks):
        digest.update(f"{row['item_id']} {row['domain']} {row['prompt']}\n".encode())
    return digest.hexdigest()[:16]
