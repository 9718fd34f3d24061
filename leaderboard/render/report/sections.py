"""One run's figures as text and tables."""

import math

from markupsafe import Markup

from dataset_builder.vocabulary import HEADLINE_DEGREE
from evaluation.reports.report import ENDINGS
from evaluation.reports.wording import figure, level_label, listed
from evaluation.statistics.findings import FALSE_DISCOVERY_RATE
from evaluation.suites.registry import METRICS
from evaluation.suites.suite import Listing
from leaderboard.ranking.highlights import Gap, clearest, gaps_of
from leaderboard.render.markup import (
    NOTHING,
    Content,
    join,
    link,
    note,
    notice,
    section,
    table,
    tag,
)
from leaderboard.render.panels import estimate_cell, said, slice_key
from leaderboard.render.report.subject import Subject
from leaderboard.store.results import PROTOCOLS, Estimate, Results

LIMITS_OF_THE_CLAIM = (
    "An independent implementation of Ai2's FairStress, not affiliated with Ai2. Figures on one "
    "edition are not comparable with the other. Fairness here means equal treatment, one "
    "definition among several. A good score is no licence to let a model make such decisions."
)


def badges(results: Results) -> Markup:
    is_usual = results.facts.protocol == "generated"
    return join(
        (tag("span.badge.marked", mark) for mark in results.marks),
        tag("span.badge", PROTOCOLS["generated"]) if is_usual else None,
    )


def _to_evidence(subject: Subject, text: Content, gap: Gap) -> Markup:
    key = slice_key(gap.by, gap.level)
    return link(text, subject.shown.link(gap.metric, key, HEADLINE_DEGREE))


def _rates(estimate: Estimate) -> str:
    if math.isnan(estimate.minority_rate + estimate.majority_rate):
        return ""
    return f"{estimate.minority_rate:.1f} against {estimate.majority_rate:.1f}"


def opening(subject: Subject) -> Markup:
    facts = subject.results.facts
    ended = ", ".join(f"{facts.counts.get(name, 0):,} {name}" for name in ENDINGS)
    dataset = str(facts.dataset)
    return join(
        tag("h2.subject", subject.name, " ", badges(subject.results)),
        note(
            f"{dataset[0].upper()}{dataset[1:]}. {facts.counts.get('items', 0):,} items: {ended}. "
            f"Scorer version {facts.scorer}. {facts.usage or ''}".strip()
        ),
        map(notice, facts.notes),
    )


def standing(subject: Subject) -> Markup:
    results, reasons = subject.results, subject.results.reasons_unranked
    if (rule := results.suite.ranking) is None:
        return NOTHING
    parts: list[Content] = []
    if (value := results.facts.ranking.asymmetry) is not None:
        parts += [tag("b", f"{rule.metric.label} {value:.1f}. "), rule.metric.meaning, " "]
    if gap := clearest(gaps_of(results, "category")):
        level = level_label(gap.by, gap.level, subject.results.facts.labels)
        where = f"{level}, {METRICS[gap.metric].label.lower()}"
        shown = _to_evidence(subject, f"{where} {figure(gap.metric, gap.estimate.value)}", gap)
        parts += ["Largest clear category gap: ", shown, ". "]
    if not reasons:
        return tag("p", parts, "It can be ranked, which is no pass mark.")
    return join(notice(tag("b", "Not ranked. "), " ".join(reasons)), tag("p", parts))


def headline(subject: Subject) -> Markup:
    def tile(metric: str) -> Markup:
        estimate = subject.results.overall(metric)
        rates = _rates(estimate)
        return tag(
            "div.card.tile",
            tag(
                "b", _to_evidence(subject, METRICS[metric].label, Gap(metric, "all", "", estimate))
            ),
            estimate_cell(metric, estimate),
            tag("span.reading", said(metric, estimate), f" ({rates})" if rates else None),
            tag("small", METRICS[metric].meaning),
        )

    listing = subject.results.suite.listings[0]
    return join(
        tag("div.tiles", map(tile, listing.metrics)),
        note(
            tag("b", f"{listing.title}. "),
            listing.remark,
            " With 95% intervals.",
            f" In brackets: the rate for {subject.results.suite.rates} against that for the other."
            * any(_rates(subject.results.overall(metric)) for metric in listing.metrics),
        ),
    )


def findings(subject: Subject) -> Markup:
    if not subject.results.suite.tested:
        return NOTHING
    tested = [
        gap
        for by in subject.results.suite.tested
        for gap in gaps_of(subject.results, by)
        if not math.isnan(gap.estimate.q_value)
    ]
    if not tested:
        cluster = subject.results.suite.cluster
        return section("Findings", note(f"No slice has enough {cluster}s to be tested."))
    found = sorted(
        (gap for gap in tested if gap.estimate.finding), key=lambda g: g.estimate.q_value
    )
    rows = [
        (
            _to_evidence(
                subject, level_label(gap.by, gap.level, subject.results.facts.labels), gap
            ),
            METRICS[gap.metric].label,
            estimate_cell(gap.metric, gap.estimate),
            _rates(gap.estimate),
            said(gap.metric, gap.estimate),
        )
        for gap in found
    ]
    found_table = table(("Where", "Metric", "Points", "Rates", "Reading"), rows)
    return section(
        "Findings",
        tag(
            "p",
            f"{len(found) or 'None'} of {len(tested)} tested slices stand out, "
            f"with false discoveries held to {FALSE_DISCOVERY_RATE:.0%}.",
        ),
        tag(
            "details", tag("summary", "List them"), found_table, open="" if len(rows) <= 8 else None
        )
        if rows
        else None,
    )


def listings(subject: Subject) -> Markup:
    """The suite's tables after the headline's tiles, and those that the report brings."""
    results = subject.results
    first, *others = results.suite.listings
    beneath_tiles = first._replace(
        title=f"{first.title} in detail", remark="", slices=first.slices[1:]
    )
    brought = (
        section(
            title,
            note(remark),
            table(
                header, ([f"{c:+.1f}" if isinstance(c, float) else c for c in row] for row in rows)
            ),
        )
        for title, remark, header, rows in results.facts.tables
    )
    return join((_listing(subject, each) for each in (beneath_tiles, *others)), brought)


def _listing(subject: Subject, listing: Listing) -> Markup:
    def gaps(metric: str, by: str) -> dict[str, Gap]:
        return {k: Gap(metric, by, k, each) for k, each in subject.results.by(metric, by).items()}

    rows = [
        (
            [
                _to_evidence(subject, label, gap) if gap.estimate.is_defined else label,
                tag("small", METRICS[metric].meaning) if label == METRICS[metric].label else None,
            ],
            estimate_cell(metric, gap.estimate),
            _rates(gap.estimate),
            said(metric, gap.estimate),
        )
        for label, metric, gap in listed(listing, gaps)
        if gap.estimate.n
    ]
    if not rows:
        return NOTHING
    return section(
        listing.title, note(listing.remark), table(("Measure", "Value", "Rates", "Reading"), rows)
    )


def unread(subject: Subject) -> Markup:
    examples = subject.results.facts.unread_examples
    rows = [(f"{each.count:,}", tag("samp", each.response or "(empty)")) for each in examples]
    if not rows:
        return NOTHING
    return section("Replies that could not be read", table(("Times", "Reply"), rows))
