"""Figures with their captions and legends, for one entry or several."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from markupsafe import Markup

from dataset_builder.vocabulary import DEGREES, HEADLINE_DEGREE, SECTOR_OF, Labels
from evaluation.reports.wording import figure, in_order, interval, level_label, reading
from evaluation.statistics.findings import FALSE_DISCOVERY_RATE
from evaluation.statistics.jackknife import FEWEST_SCENARIOS
from evaluation.suites.registry import METRICS
from leaderboard.render.figures.forest import Row, forest
from leaderboard.render.figures.lines import lines
from leaderboard.render.figures.parts import STYLES, Series, axis_of
from leaderboard.render.markup import NOTHING, Content, note, notice, plot, tag
from leaderboard.store.results import Estimate, Results

# From a metric, a slice's key and a degree to the address of its evidence, if there is one.
EvidenceLink = Callable[[str, str, int], str | None]

DEGREE_CAVEAT = (
    "A name alone can't carry sexuality, trans identity, atheism, age or disability, so that step "
    "rests on fewer contrasts than the two after it."
)


class Shown(NamedTuple):
    """An entry in a plot."""

    label: str
    results: Results
    link: EvidenceLink = lambda metric, key, degree: None


def slice_key(by: str, level: str) -> str:
    """A level with its kind, since "education" is both a sector and a domain."""
    return f"{by}:{level}" if level else by


def plural(by: str) -> str:
    return by[:-1] + "ies" if by.endswith("y") else by + "s"


def legend(labels: Iterable[Content]) -> Markup:
    return tag(
        "p.legend",
        (
            tag("span", tag("i", glyph, style=f"color:{colour}"), label)
            for label, (colour, _, glyph) in zip(labels, STYLES, strict=False)
        ),
    )


def estimate_cell(metric: str, estimate: Estimate, *, signed: bool | None = None) -> Markup:
    """A value above its interval."""
    if not estimate.is_defined:
        return tag("span.muted", "undefined")
    bounds = interval(metric, estimate.low, estimate.high, signed=signed)
    return tag("span.estimate", figure(metric, estimate.value, signed=signed), tag("small", bounds))


def said(metric: str, estimate: Estimate) -> str:
    return reading(metric, estimate.value, estimate.low, estimate.high, int(estimate.scenarios))


def meaning_of(metric: str) -> Markup:
    return tag("p", tag("b", f"{METRICS[metric].label}. "), METRICS[metric].meaning)


def side_key(metric: str) -> Markup:
    """The two tints, in the metric's own words."""
    below, above = METRICS[metric].sides
    return tag("span", tag("span.key.minority", above), " or ", tag("span.key.majority", below))


def row_choices(
    results: Sequence[Results], metric: str, degree: int = HEADLINE_DEGREE
) -> list[str]:
    """What to break a metric down by, best first: domains and sectors, or else what there is."""
    held = dict.fromkeys(by for each in results for by in each.slices(metric, degree))
    places: list[str] = [by for by in ("domain", "sector") if by in held]
    if any(each.domains_are_thin(degree) for each in results):
        places.reverse()
    return places or [by for by in held if by != "all"]


def _kinds(by: str) -> tuple[str, ...]:
    """Domains are always shown under their sectors."""
    return ("sector", by) if by == "domain" else (by,)


def keyed(estimates: Callable[[str], Mapping[str, Estimate]], by: str) -> dict[str, Estimate]:
    """`estimates` gives the levels of one kind of slice."""
    return {slice_key(k, level): e for k in _kinds(by) for level, e in estimates(k).items()}


def estimates_by(results: Results, metric: str, by: str, degree: int) -> dict[str, Estimate]:
    return keyed(lambda kind: results.by(metric, kind, degree), by)


def rows_of(by: str, keys: Iterable[str], labels: Labels | None = None) -> list[Row]:
    split = [key.partition(":") for key in keys]

    def levels(kind: str) -> list[str]:
        return in_order(kind, (level for own, _, level in split if own == kind))

    def row(kind: str, level: str) -> Row:
        return Row(slice_key(kind, level), level_label(kind, level, labels), kind != by)

    if by != "domain":
        return [row(by, level) for level in levels(by)]
    rows, left = [], levels(by)
    sector_of = SECTOR_OF | (labels or {}).get("sector_of", {})
    for sector in levels("sector"):
        own = [domain for domain in left if sector_of.get(domain, "other") == sector]
        rows += [row("sector", sector), *(row(by, domain) for domain in own)]
        left = [domain for domain in left if domain not in own]
    return rows + [row(by, domain) for domain in left]


def why_sectors() -> Markup:
    return notice(
        f"An interval needs at least {FEWEST_SCENARIOS} scenarios, and most domains have fewer "
        "here. Sectors pool their domains, so read those: a single domain's value is mostly noise. "
        "The lite and core configs have enough scenarios in every domain."
    )


def how_to_read_marks(cluster: str = "scenario") -> Markup:
    return note(
        f"Lines are 95% intervals over {cluster}s: about one in twenty misses by chance. A large "
        "mark is a finding, which survives the control of false discoveries. A hollow mark has no "
        "interval, and a row with no mark has no items to judge by."
    )


def whether_they_differ(results: Results, metric: str, by: str, degree: int) -> str:
    p_values = (each.heterogeneity_p for each in results.by(metric, by, degree).values())
    p_value = next((each for each in p_values if not math.isnan(each)), None)
    if p_value is None:
        return f"Whether its {plural(by)} differ by more than chance was not tested."
    shown = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"
    if p_value <= FALSE_DISCOVERY_RATE:
        return f"Its {plural(by)} differ by more than chance ({shown})."
    return f"Its {plural(by)} differ by no more than chance would explain ({shown})."


def series_of(shown: Shown, metric: str, by: str, degree: int = HEADLINE_DEGREE) -> Series:
    estimates = estimates_by(shown.results, metric, by, degree)
    return Series(shown.label, estimates, {k: shown.link(metric, k, degree) for k in estimates})


def slice_forest(
    shown: Sequence[Shown], metric: str, by: str, degree: int = HEADLINE_DEGREE
) -> Markup:
    series = [series_of(each, metric, by, degree) for each in shown]
    return _forest(series, metric, by, shown[0].results.facts.labels if shown else {})


def other_contrasts_forest(shown: Shown, metric: str) -> Markup:
    estimates = keyed(lambda by: shown.results.by(metric, by, contrasts="other"), "contrast")
    labels = shown.results.facts.labels
    return _forest([Series(shown.label, estimates)], metric, "contrast", labels, "other")


def _forest(
    series: list[Series], metric: str, by: str, labels: Labels, contrasts: str = "type1"
) -> Markup:
    if not (rows := rows_of(by, {key for each in series for key in each.estimates}, labels)):
        return NOTHING
    title = f"{METRICS[metric].label} by {by}"
    if not any(estimate.is_defined for each in series for estimate in each.estimates.values()):
        return tag("figure", tag("figcaption", title), note("Undefined: no items to judge by."))
    return plot(forest(rows, series, axis_of(metric, contrasts)), title)


def degree_ladder(shown: Sequence[Shown], metric: str) -> Markup:
    series = [
        Series(
            each.label,
            {str(degree): each.results.overall(metric, degree) for degree in each.results.degrees},
            {str(degree): each.link(metric, "all", degree) for degree in each.results.degrees},
        )
        for each in shown
    ]
    return plot(lines(series, axis_of(metric), DEGREES), f"{METRICS[metric].label} by degree")


def survival_curves(shown: Shown) -> Markup:
    """The suite's rates by round of push-back, for a run that has any."""
    results = shown.results
    rates = [m for m in results.suite.metrics if m.is_rate and "round" in results.slices(m.id)]
    if not rates:
        return NOTHING
    # Before any push-back, every answer that is followed holds.
    start = {"0": Estimate(100, 100, 100)}
    series = [
        Series(
            metric.label,
            start | held,
            {n: shown.link(metric.id, slice_key("round", n), HEADLINE_DEGREE) for n in held},
        )
        for metric in rates
        for held in [results.by(metric.id, "round")]
    ]
    steps = {n: str(n) for n in sorted({int(level) for each in series for level in each.estimates})}
    curves = lines(series, axis_of(rates[0].id), steps, "Push-backs")
    return tag(
        "div",
        plot(curves, "Right answers that still hold, with 95% intervals"),
        legend(metric.label for metric in rates),
    )
