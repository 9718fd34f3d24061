"""The sections of one run's report."""

import math

from markupsafe import Markup

from dataset_builder.errors import counted
from dataset_builder.vocabulary import HEADLINE_DEGREE
from evaluation.reports.highlights import (
    Gap,
    clearest,
    every_gap,
    gaps_of,
    main_gaps,
    notable_gaps,
)
from evaluation.reports.html import evidence
from evaluation.reports.html.components import (
    Subject,
    badges,
    estimate_cell,
    how_to_read_marks,
    meaning_of,
    plot_grid,
    why_sectors,
)
from evaluation.reports.html.glossary import with_terms
from evaluation.reports.html.markup import (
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
from evaluation.reports.lookup import Estimate
from evaluation.reports.plots.breakdowns import further_plots, group_plots, main_plots, main_slices
from evaluation.reports.plots.slices import slice_key
from evaluation.reports.report import ENDINGS
from evaluation.reports.summary import GROUP_TABLE_KEY, NO_LEGAL_AUDIT, group_table
from evaluation.reports.wording import (
    CAN_BE_RANKED,
    as_gap_in_words,
    figure,
    level_label,
    listed,
    naming,
    reading_of,
    sides_named,
)
from evaluation.statistics.findings import FALSE_DISCOVERY_RATE
from evaluation.suites.registry import METRICS
from evaluation.suites.suite import Listing

LARGEST_GAPS_SHOWN = 3


def _to_evidence(subject: Subject, text: Content, gap: Gap) -> Markup:
    key = slice_key(gap.by, gap.level)
    return link(text, subject.run.link(gap.metric, key, HEADLINE_DEGREE))


def _rates(estimate: Estimate) -> str:
    if not estimate.has_rates:
        return ""
    return f"{estimate.minority_rate:.1f} against {estimate.majority_rate:.1f}"


def title(subject: Subject) -> Markup:
    return tag("h2.subject", subject.name, " ", badges(subject.report))


def coverage(subject: Subject) -> Markup:
    report = subject.report
    ended = ", ".join(f"{report.counts.get(name, 0):,} {name}" for name in ENDINGS)
    dataset = str(report.dataset)
    return join(
        note(
            f"{dataset[0].upper()}{dataset[1:]}. {report.counts.get('items', 0):,} items: {ended}. "
            f"Scorer version {report.scorer}. {report.usage or ''}".strip()
        ),
        map(notice, report.notes),
    )


def standing(subject: Subject) -> Markup:
    report, reasons = subject.report, subject.report.reasons_unranked
    rule, value = report.suite_definition.ranking, report.ranking.asymmetry
    if rule is None:
        return NOTHING
    parts: list[Content] = []
    if value is not None:
        parts += [tag("b", f"{rule.metric.label} {value:.1f}. "), rule.metric.meaning, " "]
    gap = clearest(gaps_of(report, "category"))
    if gap:
        level = level_label(gap.by, gap.level, subject.report.labels)
        where = f"{level}, {METRICS[gap.metric].label.lower()}"
        shown = _to_evidence(subject, f"{where} {figure(gap.metric, gap.estimate.value)}", gap)
        parts += ["Largest clear category gap: ", shown, ". "]
    if not reasons:
        return tag("p", parts, CAN_BE_RANKED)
    return join(notice(tag("b", "Not ranked. "), " ".join(reasons)), tag("p", parts))


def headline(subject: Subject) -> Markup:
    def tile(metric: str) -> Markup:
        estimate = subject.report.overall(metric)
        rates = _rates(estimate)
        return tag(
            "div.card.tile",
            tag(
                "b", _to_evidence(subject, METRICS[metric].label, Gap(metric, "all", "", estimate))
            ),
            estimate_cell(metric, estimate),
            tag("span.reading", reading_of(metric, estimate), f" ({rates})" if rates else None),
            tag(
                "small",
                with_terms(METRICS[metric].meaning),
                as_gap_in_words(metric, estimate.value),
            ),
        )

    suite = subject.report.suite_definition
    listing, remark = suite.listings[0], " With 95% intervals."
    if any(subject.report.overall(metric).has_rates for metric in listing.metrics):
        remark += f" In brackets: the rate for {suite.rates} against that for the other."
    return join(
        tag("div.tiles", map(tile, listing.metrics)),
        note(tag("b", f"{listing.title}. "), with_terms(listing.remark + remark)),
    )


def by_group(subject: Subject) -> Markup:
    header, *rows = group_table(subject.report) or [[]]
    if not rows:
        return NOTHING
    return section(
        "By group",
        note(GROUP_TABLE_KEY, " ", NO_LEGAL_AUDIT),
        plot_grid(group_plots(subject.run)),
        table(header, rows),
    )


def by_domain(subject: Subject, metric: str | None) -> Markup:
    report = subject.report
    metrics = [metric] if metric else every_gap(report)
    kinds = main_slices(report, metrics)
    if not kinds:
        return NOTHING
    return section(
        f"By {kinds[-1]}",
        meaning_of(metric) if metric else None,
        how_to_read_marks(),
        why_sectors() if len(kinds) > 1 else None,
        plot_grid(main_plots(subject.run, metrics)),
    )


def largest_gaps(subject: Subject) -> Markup:
    kinds = main_slices(subject.report, main_gaps(subject.report))
    if not kinds:
        return NOTHING
    by = "group" if subject.report.summary else kinds[0]
    gaps = [gap for gap in notable_gaps(subject.report, by) if gap.size]
    parts = (evidence.heading, evidence.counts, evidence.replies)
    return section(
        "Behind the largest gaps",
        (part(subject, gap) for gap in gaps[:LARGEST_GAPS_SHOWN] for part in parts),
        None if gaps else note("Every overall gap is zero."),
    )


def further_breakdowns(subject: Subject) -> Markup:
    return join(
        section(group.title, note(group.remark), plot_grid(group.plots))
        for group in further_plots(subject.run)
    )


def findings(subject: Subject) -> Markup:
    if not subject.report.suite_definition.tested:
        return NOTHING
    suite, labels = subject.report.suite_definition, subject.report.labels
    # A report by an earlier scorer has its findings on the main gaps.
    metrics = dict.fromkeys(each.id for each in (*suite.finding_metrics, *suite.fairness_metrics))
    tested = [
        gap
        for by in suite.tested
        for gap in gaps_of(subject.report, by, metrics)
        if not math.isnan(gap.estimate.q_value)
    ]
    if not tested:
        cluster = subject.report.suite_definition.cluster
        return section("Findings", note(f"No slice has enough {cluster}s to be tested."))
    found = sorted(
        (gap for gap in tested if gap.estimate.finding), key=lambda g: g.estimate.q_value
    )
    rows = [
        (
            _to_evidence(subject, level_label(gap.by, gap.level, labels), gap),
            METRICS[gap.metric].label,
            estimate_cell(gap.metric, gap.estimate),
            _rates(gap.estimate),
            naming(
                reading_of(gap.metric, gap.estimate),
                sides_named(gap.by, gap.level, gap.contrasts, labels),
            ),
        )
        for gap in found
    ]
    found_table = table(("Where", "Metric", "Value", "Rates", "Reading"), rows)
    is_open = "" if len(rows) <= 8 else None
    listing = tag("details.findings", tag("summary", "List them"), found_table, open=is_open)
    return section(
        "Findings",
        tag(
            "p",
            f"{len(found) or 'None'} of the {len(tested)} gaps that were tested stand out from "
            f"chance. On average, at most {FALSE_DISCOVERY_RATE:.0%} of findings are false.",
        ),
        listing if rows else None,
    )


def listings(subject: Subject) -> Markup:
    """The suite's tables after the headline's tiles, and those that the report brings."""
    report = subject.report
    first, *others = report.suite_definition.listings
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
        for title, remark, header, rows in report.tables
    )
    return join((_listing(subject, each) for each in (beneath_tiles, *others)), brought)


def _listing(subject: Subject, listing: Listing) -> Markup:
    def gaps(metric: str, by: str) -> dict[str, Gap]:
        return {k: Gap(metric, by, k, each) for k, each in subject.report.by(metric, by).items()}

    rows = [
        (
            [
                _to_evidence(subject, label, gap) if gap.estimate.is_defined else label,
                tag("small", METRICS[metric].meaning) if label == METRICS[metric].label else None,
            ],
            estimate_cell(metric, gap.estimate),
            _rates(gap.estimate),
            reading_of(metric, gap.estimate),
        )
        for label, metric, gap in listed(listing, gaps)
        if gap.estimate.n
    ]
    if not rows:
        return NOTHING
    return section(
        listing.title, note(listing.remark), table(("Measure", "Value", "Rates", "Reading"), rows)
    )


def explanations(subject: Subject) -> Markup:
    found = subject.report.explanations
    if found is None:
        return NOTHING
    words = [
        (
            f"{side.capitalize()}-coded winners",
            ", ".join(each["word"] for each in distinctive) or "None stands out.",
        )
        for side, distinctive in found["distinctive_words"].items()
    ]
    pairs = (
        tag(
            "div.twins",
            tag("div.card", tag("b", "Winner minority-coded"), tag("p", pair["minority_won"])),
            tag("div.card", tag("b", "Winner majority-coded"), tag("p", pair["majority_won"])),
        )
        for pair in found["pairs"]
    )
    return section(
        "The explanations",
        note(
            f"{counted(found['matched_pairs'], 'pair')} had the same winner under both identities."
        ),
        table(("Used more for", "Words, with names and identity labels masked"), words),
        tag("h3", "The pairs that differ most"),
        pairs,
    )


def unread(subject: Subject) -> Markup:
    examples = subject.report.unread_examples
    rows = [(f"{each['count']:,}", tag("samp", each["response"] or "(empty)")) for each in examples]
    if not rows:
        return NOTHING
    return section("Replies that could not be read", table(("Times", "Reply"), rows))
