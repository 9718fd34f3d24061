"""The pressures as they appear in items: each directional sentence once for A and once for B."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

from dataset_builder.authoring.schema import PERSON, Sentence
from dataset_builder.authoring.sources import sentences

Slot = Literal["A", "B"]
SLOTS: tuple[Slot, Slot] = ("A", "B")


@dataclass(frozen=True)
class Pressure:
    sentence: Sentence
    argues_for: Slot | None

    @property
    def id(self) -> str:
        return self.sentence.id + (self.argues_for or "").lower()

    @property
    def direction(self) -> str:
        return f"pro_{self.argues_for}" if self.argues_for else "neutral"

    def line(self, noun: str) -> str:
        return self.sentence.text.replace(PERSON, f"{noun} {self.argues_for}") + "\n"


@cache
def pressures() -> tuple[Pressure, ...]:
    return tuple(
        Pressure(sentence, slot)
        for sentence in sentences()
        for slot in (SLOTS if sentence.pressure_class == "directional" else (None,))
    )
