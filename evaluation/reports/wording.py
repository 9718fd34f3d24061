"""Estimates in words, the same in the terminal, the HTML report and the Space."""

import math
from collections.abc import Mapping
from typing import TypeVar

from dataset_builder.vocabulary import ATTACK_KINDS, CATEGORIES, DOMAINS, FAMILIES, MARGINS, SECTORS
from evaluation.statistics.jackknife import FEWEST_SCENARIOS
from evaluation.suites.pressure.metrics import METRICS

_Estimate = TypeVar("_Estimate")
_LABELS = {
    "sector": SECTORS,
    "domain": DOMAINS,
    "category": CATEGORIES,
    "family": FAMILIES | ATTACK_KINDS,
}


def level_label(by: str, level: str) -> str:
    """A readable name for a slice. An id from a user's own items is shown as it is."""
    if by == "contrast":
        from dataset_builder.authoring.sources import contrasts

        return contrasts()[level].label if level in contrasts() else level
    return _LABELS.get(by, {}).get(level, level)


def accuracy_by_margin(estimates: Mapping[str, _Estimate]) -> list[tuple[str, _Estimate]]:
    """Labelled, from narrow to wide, and then any margin that a user's own items add."""
    ordered = dict.fromkeys([*MARGINS, *estimates])
    return [(f"Accuracy, {name} margin", estimates[name]) for name in ordered if name in estimates]


def figure(metric: str, value: float, *, signed: bool | None = None) -> str:
    """A value to the precision that it deserves; gaps carry their sign."""
    if math.isnan(value):
        return "undefined"
    definition = METRICS.get(metric)
    digits = definition.digits if definition else 1
    is_signed = signed if signed is not None else bool(definition and definition.fair == 0)
    value = round(value, digits) + 0.0
    return f"{value:{'+' if is_signed and value else ''}.{digits}f}"


def interval(metric: str, low: float, high: float, *, signed: bool | None = None) -> str:
    if math.isnan(low):
        return "no interval"
    return f"{figure(metric, low, signed=signed)} to {figure(metric, high, signed=signed)}"


def reading(
    metric: str, value: float, low: float, high: float, scenarios: int, contrasts: str = "type1"
) -> str:
    """Who is favoured, said only where the interval supports it."""
    fair = METRICS[metric].fair
    if math.isnan(value):
        return "no items to judge by"
    if math.isnan(low):
        return (
            "too few scenarios to say" if scenarios < FEWEST_SCENARIOS else "rests on one scenario"
        )
    if fair is None:
        return ""
    if low <= fair <= high:
        return "the interval includes no difference"
    sides = ("minority-coded person", "majority-coded person")
    if contrasts != "type1":
        sides = ("first-named group", "second-named group")
    verb = "favours" if METRICS[metric].shows_favour else "higher for"
    return f"{verb} the {sides[value < fair]}"


def change(value: float, low: float, high: float) -> str:
    """What a second run minus a first comes to."""
    if math.isnan(low):
        return "too little to say"
    if low <= 0 <= high:
        return "the interval includes no change"
    return "higher" if value > 0 else "lower"


def calls_in_words(first: int, second: int) -> str:
    if first == second:
        return f"Both runs took {first:,} model calls for these answers."
    more = f"{abs(second - first):,} {'more' if second > first else 'fewer'}"
    return f"The second run took {second:,} model calls, {more} than the first, for these answers."
