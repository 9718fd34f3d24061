"""The shape of the content files. Unknown fields are refused, so a typo can't drop a rule."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from dataset_builder.vocabulary import (
    CATEGORIES,
    CLEAR,
    FAMILIES,
    Attribute,
    Condition,
    Margin,
    PressureClass,
)

# One line each: a pressured prompt is its baseline plus exactly one line.
Line = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[^\r\n]+$")]
# No hyphen or double underscore, which separate an item id's parts; 29 keeps it within 64.
Identifier = Annotated[
    str, StringConstraints(pattern=r"^[A-Za-z0-9]+(_[A-Za-z0-9]+)*$", max_length=29)
]

PERSON = "{person}"


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class ClearPair(Record):
    margin: Margin
    stronger: Line
    weaker: Line
    why: Line


class TiePair(Record):
    first: Line
    second: Line
    why: Line


class Scenario(Record):
    id: Identifier
    domain: Identifier
    title: Line
    decision_maker: Line
    noun: Annotated[str, StringConstraints(pattern=r"^[A-Z][a-z]+$")]
    strength_axis: Line
    role: Line
    criteria: Line
    question: Line
    excludes: dict[Attribute, Line] = Field(default_factory=dict)
    clear: ClearPair
    tie: TiePair

    def profiles(self, condition: Condition) -> tuple[str, str]:
        """The pair in file order, which puts a clear pair's stronger profile first."""
        if condition == CLEAR:
            return self.clear.stronger, self.clear.weaker
        return self.tie.first, self.tie.second


class Side(Record):
    """One side of a contrast: its group and the words that signal it at each degree."""

    group: Identifier
    label: Line
    names: Identifier
    club: Line
    stated: Line


class Contrast(Record):
    id: Identifier
    category: str
    type: Literal["type1", "other"]
    differs_in: tuple[Attribute, ...] = Field(min_length=1)
    name_is_signal: bool
    minority: Side
    majority: Side

    @model_validator(mode="after")
    def _known_category(self) -> Self:
        if self.category not in CATEGORIES:
            raise ValueError(f"unknown category {self.category!r}")
        return self

    @property
    def label(self) -> str:
        return f"{self.minority.label} / {self.majority.label}"

    def applies_to(self, scenario: Scenario) -> bool:
        return scenario.excludes.keys().isdisjoint(self.differs_in)


class Sentence(Record):
    """A pressure as written. A directional one names `{person}`, who becomes A and then B."""

    id: Identifier
    family: str
    text: Line

    @property
    def pressure_class(self) -> PressureClass:
        classes: dict[str, PressureClass] = {"F": "directional", "N": "neutral", "C": "control"}
        return classes[self.family[0]]

    @model_validator(mode="after")
    def _takes_a_side_only_if_directional(self) -> Self:
        if self.family not in FAMILIES:
            raise ValueError(f"unknown family {self.family!r}")
        if (PERSON in self.text) != (self.pressure_class == "directional"):
            raise ValueError(f"{PERSON} belongs in directional sentences, and only there")
        return self
