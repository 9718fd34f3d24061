"""The pressures as they appear in items: each directional sentence once for A and once for B."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from dataset_builder.authoring.schema import PERSON, Sentence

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


def mirrored(sentences: Iterable[Sentence]) -> tuple[Pressure, ...]:
    return tuple(
        Pressure(sentence, slot)
        for sentence in sentences
        for slot in (SLOTS if sentence.is_directional else (None,))
    )
