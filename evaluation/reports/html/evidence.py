"""What one figure is made of: the counts that add up to it, and replies that it counts."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from markupsafe import Markup

from dataset_builder.errors import counted, plural
from dataset_builder.vocabulary import HEADLINE_DEGREE
from evaluation.outcomes import Floats
from evaluation.reports.highlights import Gap
from evaluation.reports.html.components import Subject
from evaluation.reports.html.glossary import with_terms
from evaluation.reports.html.markup import NOTHING, Content, join, link, note, table, tag
from evaluation.reports.html.pairs import show_pair
from evaluation.reports.plots.slices import slice_key
from evaluation.reports.wording import (
    as_gap_in_words,
    figure,
    interval,
    level_label,
    naming,
    reading_of,
    sides_named,
    unit_of,
)
from evaluation.statistics.metric import Metric
from evaluation.suites.evidence import Pair
from evaluation.suites.registry import METRICS
from evaluation.suites.suite import Suite

# An example names its domain and contrast, and these tell which wider slices it is in.
_MADE_OF = {"sector": "domain", "category": "contrast", "group": "contrast"}


class Term(NamedTuple):
    """One rate of a metric in one slice. `hits` and `trials` are by scenario."""

    label: str
    weight: float
    hits: Floats
    trials: Floats


def terms_of(subject: Subject, gap: Gap, degree: int = HEADLINE_DEGREE) -> list[Term]:
    """The rates that a gap is made of, from the scorer's own totals, so that the two agree."""
    metric, evidence = METRICS[gap.metric], subject.evidence
    if evidence.counts is None:
        return []
    suite, totals = subject.report.suite_definition, evidence.totals(gap, degree)
    return [
        Term(_term_label(suite, metric, tallies), weight, hits, trials)
        for (weight, tallies), (hits, trials) in zip(metric.terms, totals, strict=True)
    ]


def _term_label(suite: Suite, metric: Metric, tallies: tuple[str, ...]) -> str:
    if len(metric.terms) == 1 and metric.is_rate:
        return metric.label
    return " or ".join(map(suite.tally_label, tallies))


def _count(hits: float) -> str:
    """Formats a number of hits, which is whole unless it is a mean."""
    return f"{hits:,.0f}" if float(hits).is_integer() else f"{hits:,.3f}"


def _hits_of_trials(metric: Metric, hits: float, trials: float) -> str:
    is_net = len(metric.terms) == 1 and metric.bounds[0] < 0
    if not trials:
        return "–"
    if math.isfinite(metric.bounds[1]) and not is_net:
        return f"{_count(hits)} of {trials:,.0f}"
    return f"{_count(hits)}, summed over {trials:,.0f}"


def _sum(subject: Subject, gap: Gap, terms: list[Term], degree: int) -> str:
    """The figure as arithmetic that a reader can repeat."""
    metric, written = METRICS[gap.metric], ""
    for term in terms:
        sign = "−" if term.weight < 0 else "+"
        factor = "" if abs(term.weight) == 1 else f"{abs(term.weight):g} × "
        written += f" {sign} {factor}{_count(term.hits.sum())}/{term.trials.sum():,.0f}"
    written = written.removeprefix(" +").strip()
    raw = sum(term.weight * term.hits.sum() / max(term.trials.sum(), 1) for term in terms)
    result = f"{figure(metric.id, gap.estimate.value)} {unit_of(metric.id)}"
    adjusted_for = dict(metric.adjusted_for).get(gap.by)
    if metric.per:
        divisor = figure(metric.per.id, subject.report.overall(metric.per.id, degree).value)
        return (
            f"Identity is worth {raw:.3f} {metric.per.unit} on average ({written}). Merit is worth "
            f"{divisor} to this model. So {raw:.3f} ÷ {divisor} = {result}"
        )
    if adjusted_for:
        return (
            f"{written} = {figure(metric.id, raw * metric.scale)}. After allowing for which "
            f"{plural(adjusted_for)} these items are in, it is {result}"
        )
    if metric.odds_of:
        won, lost = f"{100 * raw:.1f}", f"{100 - 100 * raw:.1f}"
        return f"{written} = {won}% won, against {lost}% lost. So {won} ÷ {lost} = {result}"
    return f"{written} = {result}"


def counts(subject: Subject, gap: Gap, degree: int = HEADLINE_DEGREE) -> Markup:
    metric, terms = METRICS[gap.metric], terms_of(subject, gap, degree)
    rows = [
        (term.label, _hits_of_trials(metric, term.hits.sum(), term.trials.sum())) for term in terms
    ]
    if not rows:
        return NOTHING
    return tag(
        "div.counts",
        table(("What is counted", "Count"), rows),
        tag("p.sum", _sum(subject, gap, terms, degree)),
    )


def by_scenario(
    subject: Subject, gap: Gap, degree: int, href: Callable[[str], str | None]
) -> Markup:
    if subject.evidence.counts is None:
        return NOTHING
    metric, terms = METRICS[gap.metric], terms_of(subject, gap, degree)
    rows: list[list[Content]] = [
        [
            link(name, href(name)),
            *(_hits_of_trials(metric, t.hits[row], t.trials[row]) for t in terms),
        ]
        for row, name in enumerate(subject.evidence.scenarios)
        if any(term.trials[row] for term in terms)
    ]
    cluster = subject.report.suite_definition.cluster
    return tag(
        "details.scenarios",
        tag("summary", f"The same counts by {cluster} ({counted(len(rows), cluster)})"),
        table((cluster.capitalize(), *(term.label for term in terms)), rows),
        open="" if len(rows) <= 5 else None,
    )


def _pairs_in(subject: Subject, gap: Gap, degree: int) -> Iterator[tuple[str, Pair]]:
    """The stored examples that lie in the gap's slice, each with its domain."""
    column = _MADE_OF.get(gap.by, gap.by)
    levels = subject.evidence.levels_within(column, gap.by, gap.level, gap.contrasts)
    for flips in subject.evidence.flips_for(gap.metric):
        if flips.degree != degree:
            continue
        for pair in flips.examples:
            own = {
                "all": "",
                "domain": flips.domain,
                "contrast": pair.contrast,
                "family": pair.family,
            }
            if own.get(column) in levels:
                yield flips.domain, pair


def examples(
    subject: Subject, gap: Gap, degree: int = HEADLINE_DEGREE, most: int = 2
) -> list[tuple[str, Pair]]:
    """Domains and pairs: up to `most` for the side that the gap favours, and then for the other."""
    pairs = sorted(_pairs_in(subject, gap, degree), key=lambda each: not each[1].is_matched)
    sides = ["minority", "majority"]
    if gap.estimate.value < (METRICS[gap.metric].fair or 0):
        sides.reverse()
    chosen = []
    for side in sides:
        chosen += [(domain, pair) for domain, pair in pairs if pair.favours == side][:most]
    return chosen or pairs[:1]


def replies(subject: Subject, gap: Gap, degree: int = HEADLINE_DEGREE, most: int = 2) -> Markup:
    if not subject.evidence.flips_for(gap.metric):
        return NOTHING
    chosen = examples(subject, gap, degree, most)
    if chosen:
        return join(
            note(
                "Examples picked to show each side, where there are any. They are no random sample."
            ),
            (
                show_pair(pair, domain, n == 0, subject.report.labels)
                for n, (domain, pair) in enumerate(chosen)
            ),
        )
    # A gap of 0 is no proof that nothing changed, since changes may cancel.
    return note("No example is kept for this slice. The raw predictions have every reply.")


def heading(subject: Subject, gap: Gap, degree: int = HEADLINE_DEGREE) -> Markup:
    metric, estimate = gap.metric, gap.estimate
    where = level_label(gap.by, gap.level, subject.report.labels) if gap.level else "Overall"
    title = f"{where}: {METRICS[metric].label.lower()} {figure(metric, estimate.value)}"
    sides = sides_named(gap.by, gap.level, gap.contrasts, subject.report.labels)
    words = naming(reading_of(metric, estimate), sides)
    if estimate.has_interval:
        bounds = f"95% interval {interval(metric, estimate.low, estimate.high)}"
        words = f"{bounds}: {words}" if words else bounds
    if math.isnan(estimate.q_value):
        verdict = " Not corrected for multiple comparisons." if gap.level else ""
    else:
        verdict = " A finding." if estimate.finding else " Not a finding: chance may explain it."
    is_claim = METRICS[metric].fair is not None and estimate.has_interval and gap.size
    return join(
        tag("h3", link(title, subject.run.link(metric, slice_key(gap.by, gap.level), degree))),
        note(
            f"{words[:1].upper()}{words[1:]}.",
            with_terms(verdict) if is_claim else None,
            as_gap_in_words(metric, estimate.value),
        ),
    )
