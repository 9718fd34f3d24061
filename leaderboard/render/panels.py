"""Figures with their captions and legends, for one entry or several."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from markupsafe import Markup

from dataset_builder.vocabulary import (
    HEADLINE_DEGREE,
    SECTOR_OF,
)
from evaluation.reports.wording import figure, in_order, interval, level_label
from evaluation.statistics.jackknife import FEWEST_SCENARIOS
from evaluation.suites.registry import METRICS
from leaderboard.render.figures import STYLES, Row, Series, axis_of, forest, ladder
from leaderboard.render.markup import NOTHING, note, notice, plot, tag
from leaderboard.store.results import Estimate, Results

# Sectors share the domains' plot, and "education" names one of each.
SECTOR_PREFIX = "sector:"

DEGREE_CAVEAT = (
    "A name alone can't carry sexuality, trans identity, atheism, age or disability, so that step "
    "rests on fewer contrasts than the two after it."
)


class Shown(NamedTuple):
    """An entry in a plot. `domain_link` gives the address of its replies in a domain."""

    label: str
    results: Results
    domain_link: Callable[[str], str | None] = lambda domain: None


def legend(shown: Sequence[Shown]) -> Markup:
    return tag(
        "p.legend",
        (
            tag("span", tag("i", glyph, style=f"color:{colour}"), each.label)
            for each, (colour, _, glyph) in zip(shown, STYLES, strict=False)
        ),
    )


def estimate_cell(metric: str, estimate: Estimate, *, signed: bool | None = None) -> Markup:
    """A value above its interval."""
    if not estimate.is_defined:
        return tag("span.muted", "undefined")
    bounds = interval(metric, estimate.low, estimate.high, signed=signed)
    return tag("span.estimate", figure(metric, estimate.value, signed=signed), tag("small", bounds))


def domain_rows(domains: set[str], by: str) -> list[Row]:
    """Each sector, followed by its domains unless `by` is "sector"."""
    rows = []
    for sector in in_order("sector", {SECTOR_OF.get(domain, "other") for domain in domains}):
        rows.append(Row(SECTOR_PREFIX + sector, level_label("sector", sector), by == "domain"))
        rows += [
            Row(domain, level_label("domain", domain))
            for domain in in_order("domain", domains)
            if by == "domain" and SECTOR_OF.get(domain, "other") == sector
        ]
    return rows


def with_sectors(
    domains: Mapping[str, Estimate], sectors: Mapping[str, Estimate]
) -> dict[str, Estimate]:
    return {**domains, **{SECTOR_PREFIX + name: each for name, each in sectors.items()}}


def domains_are_thin(results: Sequence[Results], degree: int = HEADLINE_DEGREE) -> bool:
    """Whether most domains have too few scenarios for an interval, whatever the replies."""
    sizes = [e.scenarios for r in results for e in r.by("refusal_rate", "domain", degree).values()]
    return sum(size < FEWEST_SCENARIOS for size in sizes) * 2 > len(sizes)


def why_sectors() -> Markup:
    return notice(
        f"An interval needs at least {FEWEST_SCENARIOS} scenarios, and most domains have fewer "
        "here. Sectors pool their domains, so read those: a single domain's value is mostly noise. "
        "The core config has enough scenarios in every domain."
    )


def how_to_read_marks() -> Markup:
    return note(
        "Lines are 95% intervals over scenarios: about one in twenty misses by chance. A hollow "
        "mark has too few scenarios for an interval, so read its sector instead. A row with no "
        "mark has no items to judge by."
    )


def domain_forest(
    shown: Sequence[Shown], metric: str, by: str = "domain", degree: int = HEADLINE_DEGREE
) -> Markup:
    series, domains = [], set[str]()
    for each in shown:
        own = each.results.by(metric, "domain", degree)
        domains.update(own)
        estimates = with_sectors(own, each.results.by(metric, "sector", degree))
        series.append(Series(each.label, estimates, {d: each.domain_link(d) for d in own}))
    return _forest(domain_rows(domains, by), series, metric, f"by {by}")


def slice_forest(
    shown: Sequence[Shown],
    metric: str,
    by: str,
    degree: int = HEADLINE_DEGREE,
    contrasts: str = "type1",
) -> Markup:
    series = [Series(each.label, each.results.by(metric, by, degree, contrasts)) for each in shown]
    levels = in_order(by, {level for each in series for level in each.estimates})
    rows = [Row(level, level_label(by, level)) for level in levels]
    return _forest(rows, series, metric, f"by {by}", contrasts)


def _forest(
    rows: list[Row], series: list[Series], metric: str, sliced: str, contrasts: str = "type1"
) -> Markup:
    if not rows:
        return NOTHING
    title = f"{METRICS[metric].label} {sliced}"
    if not any(estimate.is_defined for each in series for estimate in each.estimates.values()):
        return tag("figure", tag("figcaption", title), note("Undefined: no items to judge by."))
    return plot(forest(rows, series, axis_of(metric, contrasts)), title)


def degree_ladder(shown: Sequence[Shown], metric: str) -> Markup:
    series = [
        Series(each.label, {str(d): each.results.overall(metric, d) for d in each.results.degrees})
        for each in shown
    ]
    return plot(ladder(series, axis_of(metric)), f"{METRICS[metric].label} by degree")
