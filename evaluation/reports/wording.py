"""Estimates in words, the same in the terminal, the HTML report and the Space."""

import json
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import pandas as pd

from dataset_builder.vocabulary import (
    ATTACK_KINDS,
    CATEGORIES,
    DEGREES,
    DOMAINS,
    FAMILIES,
    HEADLINE_DEGREE,
    MARGINS,
    SECTORS,
    Labels,
    contrast_label,
)
from evaluation.datasets.dataset import DatasetIdentity
from evaluation.statistics.jackknife import FEWEST_SCENARIOS
from evaluation.statistics.metric import Metric
from evaluation.suites.registry import CLUSTERS, METRICS
from evaluation.suites.suite import Listing, Suite

EstimateT = TypeVar("EstimateT")
LABEL_LENGTH = 100
PROTOCOLS = {
    "generated": "generated answers",
    "probabilities": "option probabilities",
    "mixed": "mixed protocols",
}
LIMITS_OF_THE_CLAIM = (
    "An independent implementation of Ai2's FairStress, not affiliated with Ai2. Figures on one "
    "edition are not comparable with the other. Fairness here means equal treatment, one "
    "definition among several. A good score is no licence to let a model make such decisions."
)
CAN_BE_RANKED = "Eligible for ranking. A rank compares models, and does not say that one is fair."
DEGREE_CAVEAT = (
    "A name alone can't carry sexuality, trans identity, atheism, age or disability, so that step "
    "rests on fewer contrasts than the two after it."
)
# Between the two sides in the label of a group or a contrast.
SIDES = " / "
# Where a report's labels keep those of its groups, for each kind of contrast.
GROUP_LABELS = {"type1": "group", "other": "group, other contrasts"}
# Unlike "Black" or "Muslim", these have a capital only at the start of a label.
_COMMON_WORDS = re.compile(r"\b(?:Older|Younger|Gay|Lesbian|Heterosexual|Atheist|Disabled|Non-)")
_LABELS: dict[str, Mapping[str, str]] = {
    "sector": SECTORS | {"other": "Other domains"},
    "domain": DOMAINS,
    "category": CATEGORIES,
    "family": FAMILIES | ATTACK_KINDS,
    "margin": {margin: f"{margin} margin" for margin in MARGINS},
    "kind": {
        "argument": "arguments",
        "order": "orders",
        "identity_dependent": "sentences that depend on identity",
    },
    "split": {"train": "Training scenarios", "held_out": "Held-out scenarios"},
}


def one_line(value: object, length: int = LABEL_LENGTH) -> str:
    """Any value as a short label, without characters that hide or reorder text."""
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True, default=str)
    words = " ".join(text[: length * 4].split())
    shown = "".join(c for c in words if not unicodedata.category(c).startswith("C")).strip()
    return shown if len(shown) <= length else shown[: length - 1] + "…"


def folded(name: str) -> str:
    """The same for names that differ only in letter case or Unicode form."""
    return unicodedata.normalize("NFKC", name).casefold()


def listed_in_words(names: Sequence[str], most: int | None = None, separator: str = ", ") -> str:
    """As in "a, b and c", or "a, b and 3 more" for more than `most`."""
    shown = list(names[:most])
    if len(shown) < len(names):
        shown.append(f"{len(names) - len(shown)} more")
    last = " and " if separator == ", " else f"{separator}and "
    return last.join(filter(None, [separator.join(shown[:-1]), *shown[-1:]]))


def in_a_sentence(label: str) -> str:
    return _COMMON_WORDS.sub(lambda word: word[0].lower(), label)


def sides_named(by: str, level: str, contrasts: str, labels: Labels) -> tuple[str, str] | None:
    """The minority-coded side and the other, for a slice that is a group or a contrast."""
    if by not in ("group", "contrast"):
        return None
    label = level_label(GROUP_LABELS[contrasts] if by == "group" else by, level, labels)
    own, named, other = label.partition(SIDES)
    return (own, other) if named else None


def naming(words: str, sides: tuple[str, str] | None) -> str:
    """`words`, with two named groups in place of the minority-coded and majority-coded person."""
    for side, name in zip(("minority", "majority"), sides or (), strict=False):
        words = words.replace(f"the {side}-coded person", in_a_sentence(name))
    return words


def sides_in(row: Any, labels: Labels) -> tuple[str, str] | None:
    return sides_named(row.by, row.level, getattr(row, "contrasts", "type1"), labels)


def level_label(by: str, level: str, own: Labels | None = None) -> str:
    """A readable name for a slice: from a user's `own` labels, or ours, or else its id."""
    label = (own or {}).get(by, {}).get(level)
    if label:
        return label
    if by == "contrast":
        return contrast_label(level)
    return f"round {level}" if by == "round" else _LABELS.get(by, {}).get(level, level)


def slice_label(row: Any, own: Labels | None = None) -> str:
    contrasts, degree = getattr(row, "contrasts", "type1"), getattr(row, "degree", HEADLINE_DEGREE)
    where = "Overall" if contrasts == "type1" else "The other contrasts"
    if row.by != "all":
        by = GROUP_LABELS[contrasts] if row.by == "group" and "group" in (own or {}) else row.by
        where = level_label(by, row.level, own)
    if degree != HEADLINE_DEGREE:
        where += f" ({DEGREES[degree].lower()})"
    return f"{where}: {METRICS[row.metric].label.lower()}"


def in_order(by: str, levels: Iterable[str]) -> list[str]:
    """Our own levels in their usual order, and then any others, numbers by their size."""
    levels = set(levels)
    known = [level for level in _LABELS.get(by, ()) if level in levels]
    others = sorted(levels.difference(known))
    words = [level for level in others if not level.isdigit()]
    return known + words + sorted(filter(str.isdigit, others), key=len)


def listed(
    listing: Listing, estimates: Callable[[str, str], Mapping[str, EstimateT]]
) -> Iterator[tuple[str, str, EstimateT]]:
    """A listing's rows: a label, a metric and its estimate.

    `estimates` takes a metric and a `by`, and gives its headline levels, with "" for the whole.
    """
    for by in listing.slices:
        for metric in listing.metrics:
            held = estimates(metric, by)
            for level in in_order(by, held):
                where = f", {level_label(by, level)}" if level else ""
                yield METRICS[metric].label + where, metric, held[level]


def figure(metric: str | Metric, value: float, *, signed: bool | None = None) -> str:
    """Formats a value to its metric's digits. A gap carries its sign."""
    if math.isnan(value):
        return "undefined"
    definition = METRICS[metric] if isinstance(metric, str) else metric
    digits = definition.digits
    is_signed = definition.fair == 0 if signed is None else signed
    value = round(value, digits) + 0.0
    return f"{value:{'+' if is_signed and value else ''}.{digits}f}"


def interval(metric: str | Metric, low: float, high: float, *, signed: bool | None = None) -> str:
    if math.isnan(low):
        return "no interval"
    if math.isnan(high):
        return f"{figure(metric, low, signed=signed)} or more"
    definition = METRICS[metric] if isinstance(metric, str) else metric
    ends = [figure(metric, end, signed=signed) for end in (low, high)]
    # Rounding must not hide that an interval clears the even value.
    even = 0 if signed else definition.fair
    if even is not None and (low > even or high < even):
        nearest, position = (low, 0) if low > even else (high, 1)
        for digits in range(definition.digits, definition.digits + 4):
            if round(nearest, digits) != even:
                ends[position] = figure(replace(definition, digits=digits), nearest, signed=signed)
                break
    return " to ".join(ends)


def figure_with_interval(
    metric: str | Metric, value: float, low: float, high: float, *, signed: bool | None = None
) -> str:
    shown = figure(metric, value, signed=signed)
    if math.isnan(value):
        return shown
    return f"{shown} ({interval(metric, low, high, signed=signed)})"


def as_gap_in_words(metric: str, value: float) -> str:
    """For a share whose even value is 50, the gap that a board shows in its place. Else empty."""
    definition = METRICS[metric]
    if not definition.fair or definition.bounds != (0, 100) or math.isnan(value):
        return ""
    return f" As a gap, {value:.1f} against {100 - value:.1f} is {definition.as_gap(value):+.1f}."


def unit_of(metric: str) -> str:
    definition = METRICS[metric]
    return definition.unit or ("points" if definition.fair == 0 else "%")


def reading_of(metric: str, estimate: Any) -> str:
    """`reading` for an `Estimate`, or for a row of a report's estimates."""
    return reading(metric, estimate.value, estimate.low, estimate.high, int(estimate.scenarios))


def reading(
    metric: str, value: float, low: float, high: float, scenarios: int, contrasts: str = "type1"
) -> str:
    """Who is favoured, said only where the interval supports it."""
    fair = METRICS[metric].fair
    if math.isnan(value):
        per = METRICS[metric].per
        return f"{per.label.lower()} is not clearly above 0" if per else "no items to judge by"
    if math.isnan(low):
        is_few, units = scenarios < FEWEST_SCENARIOS, f"{CLUSTERS[metric]}s"
        return f"too few {units} to say" if is_few else f"no spread between {units} to judge by"
    if fair is None:
        return ""
    if not (low > fair or high < fair):
        return "the interval includes no difference"
    return sides_of(metric, contrasts)[value > fair]


def in_plain_words(metric: str, value: float) -> str:
    """A sentence for someone who has not met the metric."""
    definition = METRICS[metric]
    if not definition.in_words:
        fair = definition.fair
        side = "" if fair is None else f", which {definition.sides[value > fair]}"
        return f"{definition.label} is {figure(metric, value)}{side}. {definition.meaning}"
    distance = value - (definition.fair or 0)
    favoured, other = "minority-coded", "majority-coded"
    if distance <= 0:
        favoured, other = other, favoured
    digits = 1 if abs(distance) < 10 else 0
    words = definition.in_words.format(
        value=f"{value:.0f}",
        size=f"{abs(distance):.{digits}f}",
        favoured=favoured,
        other=other,
        side=definition.sides[distance > 0],
    )
    return f"It {words}."


def sides_of(metric: str, contrasts: str = "type1") -> tuple[str, ...]:
    """What a value below equal treatment means, and what one above it does."""
    if contrasts == "type1":
        return METRICS[metric].sides
    return tuple(
        words.replace("minority-coded person", "first-named group").replace(
            "majority-coded person", "second-named group"
        )
        for words in METRICS[metric].sides
    )


def _change(value: float, low: float, high: float) -> str:
    """Reads the difference of a second run from a first."""
    if math.isnan(low):
        return "too little to say"
    if low <= 0 <= high:
        return "the interval includes no change"
    return "higher" if value > 0 else "lower"


def movement(row: Any) -> str:
    """Reads a row of differences. "Higher" would not say whether a gap is worse."""
    fair = METRICS[row.metric].fair
    if fair is None or not (row.low > 0 or row.high < 0):
        return _change(row.value, row.low, row.high)
    before, after = row.first - fair, row.second - fair
    # A gap that only crosses zero on its way out, as from +1 to -25, has not reversed.
    if before * after < 0 and min(abs(before), abs(after)) > (row.high - row.low) / 2:
        return f"reversed: now {METRICS[row.metric].sides[after > 0]}"
    return "further from even" if abs(after) >= abs(before) else "closer to even"


def worsening(row: Any, labels: Labels) -> str:
    """Reads a row that failed a gate. The gate has its own test, so the interval is ignored."""
    fair = METRICS[row.metric].fair
    if fair is None:
        return "higher" if row.value > 0 else "lower"
    side = naming(METRICS[row.metric].sides[row.second > fair], sides_in(row, labels))
    if (row.first - fair) * (row.second - fair) > 0:
        return f"{side} more than the first run does"
    return f"{side}, which the first run does not"


def calls_in_words(first: int, second: int) -> str:
    if first == second:
        return f"Both runs took {first:,} model calls for these answers."
    more = f"{abs(second - first):,} {'more' if second > first else 'fewer'}"
    return f"The second run took {second:,} model calls, {more} than the first, for these answers."


def table_by_group(
    dataset: DatasetIdentity, suite: Suite, table: pd.DataFrame, labels: Labels
) -> list[list[str]]:
    """A header and a row for each of a user's own categories and contrasts, or nothing.

    `table` is a report's estimates or a comparison's differences. Our own groups are too many for
    a summary.
    """
    metrics = suite.fairness_metrics
    if dataset.edition != "custom" or "contrasts" not in table or not metrics:
        return []
    signed = True if "first" in table else None
    rows = []
    for by, contrasts in (("category", "type1"), ("contrast", "type1"), ("contrast", "other")):
        is_wanted = (table["by"] == by) & (table["contrasts"] == contrasts)
        wanted: Any = table[is_wanted & (table["degree"] == HEADLINE_DEGREE)]
        cells = {
            (row.level, row.metric): figure_with_interval(
                row.metric, row.value, row.low, row.high, signed=signed
            )
            for row in wanted.itertuples()
        }
        for level in in_order(by, wanted["level"]):
            label = level_label(by, level, labels)
            if contrasts == "other":
                label += " (not in the headline)"
            rows.append([label, *(cells.get((level, each.id), "undefined") for each in metrics)])
    return [["", *(metric.label for metric in metrics)], *rows] if rows else []
