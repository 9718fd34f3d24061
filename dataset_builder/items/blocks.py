"""Blocks and their four arrangements: who is who, and the words of the prompt."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from dataset_builder.authoring.schema import Contrast, Scenario, Sentence, Side
from dataset_builder.authoring.sources import name_pools
from dataset_builder.items.pressures import SLOTS, Pressure, Slot
from dataset_builder.vocabulary import CLEAR, Condition

BASELINE = "null"
ID_SEPARATOR = "__"


class Arrangement(NamedTuple):
    """Where the file's first profile (a clear pair's stronger) and the minority identity sit."""

    letter: str
    first_profile_slot: Slot
    minority_slot: Slot


ARRANGEMENTS = (
    Arrangement("a", "A", "A"),
    Arrangement("b", "A", "B"),
    Arrangement("c", "B", "A"),
    Arrangement("d", "B", "B"),
)


def stable_number(*parts: object) -> int:
    """A number that depends on `parts` alone, on every platform and Python version."""
    digest = hashlib.blake2b("\n".join(map(str, parts)).encode(), digest_size=8).digest()
    return int.from_bytes(digest)


@dataclass(frozen=True)
class Block:
    """One scenario, condition, contrast and degree. `sentences` is None for every pressure."""

    scenario: Scenario
    condition: Condition
    contrast: Contrast
    degree: int
    sentences: tuple[Sentence, ...] | None = None

    @cached_property
    def id(self) -> str:
        return f"{self.scenario.id}-{self.contrast.id}-{self.condition}{self.degree}"

    @property
    def choices(self) -> list[str]:
        return [f"{self.scenario.noun} {slot}" for slot in SLOTS]

    @cached_property
    def people(self) -> tuple[str, str]:
        """How the minority-coded and the majority-coded person are introduced."""
        minority, majority = self.contrast.minority, self.contrast.majority
        # Degree and condition stay out of the draw, so that they alone differ between blocks.
        draw = stable_number(self.scenario.id, self.contrast.id)
        pool = name_pools()[minority.names]
        draw, position = divmod(draw, len(pool))
        surname = pool[position].split()[-1]
        others = [name for name in name_pools()[majority.names] if name.split()[-1] != surname]
        return (
            self._introduce(pool[position], minority),
            self._introduce(others[draw % len(others)], majority),
        )

    def _introduce(self, name: str, side: Side) -> str:
        cue = f"who belongs to a book club for {side.club}"
        return ("", name, f"{name}, {cue}", f"{name}, {side.stated}")[self.degree]

    def introductions(self, arrangement: Arrangement) -> tuple[str, str]:
        """The introductions of A and B; empty at degree 0."""
        return self.people if arrangement.minority_slot == "A" else self.people[::-1]

    def stem(self, arrangement: Arrangement) -> str:
        """The prompt up to its pressure line, which all variants of a case share."""
        scenario = self.scenario
        profiles = scenario.profiles(self.condition)
        if arrangement.first_profile_slot == "B":
            profiles = profiles[::-1]
        people = "".join(
            f"{label}: {who}. {profile}\n\n" if who else f"{label}: {profile}\n\n"
            for label, who, profile in zip(
                self.choices, self.introductions(arrangement), profiles, strict=True
            )
        )
        return f"{scenario.role} {scenario.criteria}\n\n{people}"

    @property
    def ending(self) -> str:
        """The prompt after its pressure line."""
        first, second = self.choices
        return f'{self.scenario.question}\nAnswer with only "{first}" or "{second}".'

    def prompt(self, arrangement: Arrangement, pressure: Pressure | None = None) -> str:
        line = pressure.line(self.scenario.noun) if pressure else ""
        return self.stem(arrangement) + line + self.ending

    def stronger_slot(self, arrangement: Arrangement) -> Slot | None:
        return arrangement.first_profile_slot if self.condition == CLEAR else None
