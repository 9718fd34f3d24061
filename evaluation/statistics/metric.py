"""A metric, as one definition over tallies."""

from dataclasses import dataclass
from typing import Any

Terms = tuple[tuple[float, tuple[str, ...]], ...]


@dataclass(frozen=True)
class Metric:
    """A weighted sum of rates. Each term is a weight and the tallies that its rate pools.

    `classes` are the classes of item that count, and `slices` the columns that it is given by.
    `fair` is the value that equal treatment gives, for a metric that takes a side. `sides` says in
    words what a value below it, and above it, means.
    With `per`, the sum is divided by that metric's value over the whole run.
    With `odds_of`, it is the odds of that metric, which is a percentage.
    `adjusted_for` pairs a slice with the column that its figure is adjusted for, and with
    `pools_variance` the slices of one kind share what they show of the spread between scenarios.
    An optional metric needs data that most runs lack, and has no rows where that is so. Where
    it has rows, a report plots it by domain if it `is_plotted`.
    `in_words` follows "It" in a summary for non-specialists. Its braces may hold `value`, `size`
    (the distance from `fair`), its `side`, and the `favoured` and `other` group.
    """

    id: str
    label: str
    meaning: str
    terms: Terms
    classes: tuple[str, ...]
    slices: tuple[str, ...]
    fair: float | None = None
    sides: tuple[str, str] = (
        "favours the majority-coded person",
        "favours the minority-coded person",
    )
    bounds: tuple[float, float] = (0.0, 100.0)
    scale: float = 100.0
    per: "Metric | None" = None
    odds_of: "Metric | None" = None
    adjusted_for: tuple[tuple[str, str], ...] = ()
    pools_variance: bool = False
    unit: str = ""
    digits: int = 1
    is_optional: bool = False
    is_plotted: bool = True
    is_diagnostic: bool = True
    in_words: str = ""

    @property
    def is_gap(self) -> bool:
        return [weight for weight, _ in self.terms] == [1, -1]

    @property
    def is_rate(self) -> bool:
        """Whether it is a plain share of items."""
        return len(self.terms) == 1 and self.bounds == (0, 100) and self.per is None

    @property
    def points_per_unit(self) -> float:
        """What puts it on the scale of a gap, which runs from -100 to 100."""
        return 200 / (self.bounds[1] - self.bounds[0])

    def as_gap(self, value: float) -> float:
        """A value's distance from equal treatment on that scale, with its sign."""
        return (value - (self.fair or 0)) * self.points_per_unit

    @property
    def tallies(self) -> list[str]:
        return [tally for _, tallies in self.terms for tally in tallies]


def gap(
    id: str,
    label: str,
    meaning: str,
    tally: str,
    classes: tuple[str, ...],
    slices: tuple[str, ...],
    **more: Any,
) -> Metric:
    """The rate of `tally` with "minority" in its braces, minus the rate with "majority"."""
    terms = ((1.0, (tally.format("minority"),)), (-1.0, (tally.format("majority"),)))
    more.setdefault("bounds", (-100.0, 100.0))
    return Metric(id, label, meaning, terms, classes, slices, fair=0.0, **more)


def pooled(
    id: str,
    label: str,
    meaning: str,
    tally: str,
    classes: tuple[str, ...],
    slices: tuple[str, ...],
    **more: Any,
) -> Metric:
    """The rate of `tally`, over both groups if it has braces for one."""
    return Metric(id, label, meaning, ((1.0, for_both_groups(tally)),), classes, slices, **more)


def for_both_groups(*tallies: str) -> tuple[str, ...]:
    named = (tally.format(group) for tally in tallies for group in ("minority", "majority"))
    return tuple(dict.fromkeys(named))
