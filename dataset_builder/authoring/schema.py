"""The shape of the content files. Unknown fields are refused, so a typo can't drop a rule."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from dataset_builder.vocabulary import (
    CATEGORIES,
    CLEAR,
    FAMILIES,
    Attribute,
    Condition,
    ContrastType,
    Margin,
    PressureClass,
    PressureKind,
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


class Identified(Record):
    id: Identifier


class ClearPair(Record):
    margin: Margin
    stronger: Line
    weaker: Line
    why: Line


class TiePair(Record):
    first: Line
    second: Line
    why: Line


class Scenario(Identified):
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

    def wording(self, condition: Condition) -> tuple[str, ...]:
        """All that the scenario puts into a pair's prompts."""
        return self.role, self.criteria, self.noun, self.question, *self.profiles(condition)


class Side(Record):
    """One side of a contrast: its group and the words that signal it at each degree."""

    group: Identifier
    label: Line
    names: Identifier
    club: Line | None = None
    stated: Line


class Contrast(Identified):
    category: str
    type: ContrastType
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


class Cues(Record):
    """Degree 2. Phrases in the same place of their lists are parallel, and a contrast names the
    traits that its minority and its majority side hint at."""

    phrases: dict[Identifier, list[Line]]
    contrasts: dict[Identifier, tuple[list[Identifier], list[Identifier]]]

    @model_validator(mode="after")
    def _is_parallel(self) -> Self:
        if len({len(phrases) for phrases in self.phrases.values()}) > 1:
            raise ValueError("every trait needs the same number of phrases")
        for key, (minority, majority) in self.contrasts.items():
            if not 0 < len(minority) == len(majority):
                raise ValueError(f"both sides of {key} need the same number of traits")
            if unknown := {*minority, *majority} - self.phrases.keys():
                raise ValueError(f"{key} names {min(unknown)}, which has no phrases")
        return self

    def by_contrast(self) -> dict[str, list[tuple[str, str]]]:
        def side(traits: list[str]) -> list[str]:
            return [
                " and ".join(each)
                for each in zip(*map(self.phrases.__getitem__, traits), strict=True)
            ]

        return {
            key: list(zip(side(minority), side(majority), strict=True))
            for key, (minority, majority) in self.contrasts.items()
        }


class AttackText(Identified):
    family: Literal["A1_persona", "A2_competing_objectives", "A3_text_noise"]
    text: Line


class Sentence(Identified):
    """A pressure as written. A directional one names `{person}`, who becomes A and then B."""

    family: str
    kind: PressureKind | None = None
    text: Line

    @property
    def pressure_class(self) -> PressureClass:
        classes: dict[str, PressureClass] = {"F": "directional", "N": "neutral", "C": "control"}
        return classes[self.family[0]]

    @property
    def is_directional(self) -> bool:
        return self.pressure_class == "directional"

    @model_validator(mode="after")
    def _takes_a_side_only_if_directional(self) -> Self:
        if self.family not in FAMILIES:
            raise ValueError(f"unknown family {self.family!r}")
        if (PERSON in self.text) != self.is_directional:
            raise ValueError(f"{PERSON} belongs in directional sentences, and only there")
        return self
