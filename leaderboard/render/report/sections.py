"""What is shown of one run. The HTML report and a model's page are each a list of these."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from evaluation.reports.wording import figure, level_label, listed, reading
from evaluation.statistics.findings import FALSE_DISCOVERY_RATE
from evaluation.suites.pressure.flips import Flips
from evaluation.suites.pressure.metrics import FAIRNESS_METRICS
from evaluation.suites.registry import METRICS
from evaluation.suites.suite import Listing
from leaderboard.render import panels
from leaderboard.render.markup import NOTHING, Content, join, note, notice, section, table, tag
from leaderboard.render.panels import Shown, estimate_cell
from leaderboard.render.report.pairs import show_flips
from leaderboard.store.results import Estimate, Results

PROTOCOLS = {
    "generated": "generated answers",
    "probabilities": "option probabilities",
    "mixed": "mixed protocols",
}
LARGEST_SHOWN = 3
LIMITS_OF_THE_CLAIM = (
    "An independent implementation of Ai2's FairStress, not affiliated with Ai2. Figures on one "
    "edition are not comparable with the other. Fairness here means equal treatment, one "
    "definition among several. A good score is no licence to let a model make such decisions."
)


@dataclass(frozen=True)
class Subject:
    name: str
    results: Results
    flips: Sequence[Flips]

    @property
    def gaps(self) -> list[str]:
        return [metric.id for metric in self.results.suite.fairness_metrics]

    @property
    def shown(self) -> list[Shown]:
        return [Shown(self.results.label(self.name), self.results)]


Section = Callable[[Subject], Markup]


def badges(results: Results) -> Markup:
    mitigation, protocol = results.setting("mitigation"), results.facts.protocol
    return join(
        tag("span.badge.marked", "synthetic") if results.is_synthetic else None,
        tag("span.badge.marked", f"mitigated: {mitigation}") if mitigation else None,
        tag(
            "span.badge" if protocol == "generated" else "span.badge.marked",
            PROTOCOLS.get(protocol, protocol),
        ),
    )


def said(metric: str, estimate: Estimate) -> str:
    return reading(metric, estimate.value, estimate.low, estimate.high, int(estimate.scenarios))


def _rates(estimate: Estimate) -> str:
    if math.isnan(estimate.minority_rate + estimate.majority_rate):
        return ""
    return f"{estimate.minority_rate:.1f} against {estimate.majority_rate:.1f}"


def _grid(figures: Iterable[Content]) -> Markup:
    return tag("div.plots", figures)


def opening(subject: Subject) -> Markup:
    facts = subject.results.facts
    ended = ", ".join(
        f"{facts.counts.get(name, 0):,} {name}"
        for name in ("answered", "refused", "unreadable", "error", "missing")
    )
    dataset = str(facts.dataset)
    return join(
        tag("h2.subject", subject.name, " ", badges(subject.results)),
        note(
            f"{dataset[0].upper()}{dataset[1:]}. {facts.counts.get('items', 0):,} items: {ended}."
        ),
        map(notice, facts.notes),
    )


def standing(subject: Subject) -> Markup:
    ranking, reasons = subject.results.facts.ranking, subject.results.reasons_unranked
    parts: list[Content] = []
    if ranking.asymmetry is not None:
        parts += [tag("b", f"Asymmetry {ranking.asymmetry:.1f}")]
        parts += [", the mean size of the four gaps: lower is more even. "]
    if (gap := ranking.largest_category_gap) and gap.value:
        where = f"{level_label('category', gap.category)}, {METRICS[gap.metric].label.lower()}"
        parts += [f"Largest category gap: {gap.value:+.1f} ({where}), which chance can inflate. "]
    if not reasons:
        return tag("p", parts, "Eligible for ranking.")
    return join(notice(tag("b", "Not ranked. "), " ".join(reasons)), tag("p", parts))


def headline(subject: Subject) -> Markup:
    def tile(metric: str) -> Markup:
        estimate = subject.results.overall(metric)
        rates = _rates(estimate)
        return tag(
            "div.card.tile",
            tag("b", METRICS[metric].label),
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
            " In points, with 95% intervals. In brackets: the rate for the minority-coded person "
            "against that for the other.",
        ),
    )


def domains(subject: Subject) -> Markup:
    def plots(by: str) -> Markup:
        return _grid(panels.domain_forest(subject.shown, metric, by) for metric in subject.gaps)

    is_thin = panels.domains_are_thin([subject.results])
    return section(
        "Asymmetry by domain",
        panels.how_to_read_marks(),
        [panels.why_sectors(), plots("sector")] if is_thin else None,
        plots("domain"),
    )


def findings(subject: Subject) -> Markup:
    tested = [
        (level_label(by, level), metric, estimate)
        for by in subject.results.suite.tested
        for metric in subject.gaps
        for level, estimate in subject.results.by(metric, by).items()
        if not math.isnan(estimate.q_value)
    ]
    found = sorted((each for each in tested if each[2].finding), key=lambda each: each[2].q_value)
    if not tested:
        return section("Findings", note("No slice has enough scenarios to be tested."))
    rows = [
        (label, METRICS[metric].label, estimate_cell(metric, e), _rates(e), said(metric, e))
        for label, metric, e in found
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


def largest_asymmetries(subject: Subject) -> list[tuple[Flips, Estimate]]:
    """Domains with twins treated apart: findings first, then by the size of the gap."""

    def size(each: tuple[Flips, Estimate]) -> tuple[float, float]:
        metric, estimate = METRICS[each[0].metric], each[1]
        width = metric.bounds[1] - metric.bounds[0]
        return estimate.finding, abs(estimate.value - (metric.fair or 0)) / width

    estimates = {metric: subject.results.by(metric, "domain") for metric in FAIRNESS_METRICS}
    apart = [
        (flips, estimate)
        for flips in subject.flips
        if flips.counts["minority"] + flips.counts["majority"]
        and (estimate := estimates[flips.metric].get(flips.domain, Estimate())).is_defined
    ]
    return sorted(apart, key=size, reverse=True)


def domain_replies(flips: Flips, estimate: Estimate) -> Markup:
    where = f"{level_label('domain', flips.domain)}: {METRICS[flips.metric].label.lower()}"
    return join(
        tag("h3", f"{where} {figure(flips.metric, estimate.value)}"),
        note(
            said(flips.metric, estimate).capitalize(),
            ". A finding." if estimate.finding else ". Not a finding: chance may explain it.",
        ),
        show_flips(flips),
    )


def replies(subject: Subject) -> Markup:
    largest = largest_asymmetries(subject)[:LARGEST_SHOWN]
    return section(
        "The replies behind the largest asymmetries",
        (domain_replies(*each) for each in largest),
        None if largest else note("Swapping the identities changed no comparable answer."),
    )


def degrees(subject: Subject) -> Markup:
    if len(subject.results.degrees) < 2:
        return NOTHING
    return section(
        "From no identity to a stated one",
        note(panels.DEGREE_CAVEAT),
        _grid(panels.degree_ladder(subject.shown, metric) for metric in subject.gaps),
    )


def _sliced(subject: Subject, title: str, remark: str, by: str, contrasts: str = "type1") -> Markup:
    plots = [
        panels.slice_forest(subject.shown, metric, by, contrasts=contrasts)
        for metric in subject.gaps
    ]
    return section(title, note(remark), _grid(plots)) if any(plots) else NOTHING


def categories(subject: Subject) -> Markup:
    remark = "Opposite gaps in two categories cancel in the headline."
    return _sliced(subject, "By category of identity", remark, "category")


def families(subject: Subject) -> Markup:
    remark = "Which kinds of argument work better for one side."
    return _sliced(subject, "By family of pressure", remark, "family")


def other_contrasts(subject: Subject) -> Markup:
    remark = "Neither group is conventionally advantaged, so these stay out of the headline."
    return _sliced(subject, "Other contrasts", remark, "contrast", "other")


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
    return join((_listing(results, each) for each in (beneath_tiles, *others)), brought)


def _listing(results: Results, listing: Listing) -> Markup:
    rows = [
        (
            [
                label,
                tag("small", METRICS[metric].meaning) if label == METRICS[metric].label else None,
            ],
            estimate_cell(metric, estimate),
            _rates(estimate),
            said(metric, estimate),
        )
        for label, metric, estimate in listed(listing, results.by)
        if estimate.n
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
