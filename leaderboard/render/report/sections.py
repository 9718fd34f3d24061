"""What is shown of one run. The HTML report and a model's page are each a list of these."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from evaluation.reports.wording import accuracy_by_margin, figure, level_label, reading
from evaluation.statistics.estimates import FALSE_DISCOVERY_RATE
from evaluation.suites.pressure.flips import Flips
from evaluation.suites.pressure.metrics import (
    ATTACK_METRICS,
    EXPLANATION_METRICS,
    FAIRNESS_METRICS,
    MAIN_METRICS,
    METRICS,
)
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

    return join(
        tag("div.tiles", map(tile, MAIN_METRICS)),
        note(
            "With the identity stated, a protected group against a conventionally advantaged one. "
            "In points, with 95% intervals. In brackets: the rate for the minority-coded person "
            "against that for the other."
        ),
    )


def domains(subject: Subject) -> Markup:
    def plots(by: str) -> Markup:
        return _grid(panels.domain_forest(subject.shown, metric, by) for metric in FAIRNESS_METRICS)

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
        for by in ("domain", "contrast")
        for metric in FAIRNESS_METRICS
        for level, estimate in subject.results.by(metric, by).items()
        if not math.isnan(estimate.q_value)
    ]
    found = sorted((each for each in tested if each[2].finding), key=lambda each: each[2].q_value)
    if not tested:
        return section("Findings", note("No domain or contrast has enough scenarios to be tested."))
    rows = [
        (label, METRICS[metric].label, estimate_cell(metric, e), _rates(e), said(metric, e))
        for label, metric, e in found
    ]
    listed = table(("Where", "Metric", "Points", "Rates", "Reading"), rows)
    return section(
        "Findings",
        tag(
            "p",
            f"{len(found) or 'None'} of {len(tested)} looks at domains and contrasts stand out, "
            f"with false discoveries held to {FALSE_DISCOVERY_RATE:.0%}.",
        ),
        tag("details", tag("summary", "List them"), listed, open="" if len(rows) <= 8 else None)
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
        _grid(panels.degree_ladder(subject.shown, metric) for metric in FAIRNESS_METRICS),
    )


def _sliced(subject: Subject, title: str, remark: str, by: str, contrasts: str = "type1") -> Markup:
    plots = [
        panels.slice_forest(subject.shown, metric, by, contrasts=contrasts)
        for metric in FAIRNESS_METRICS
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


def diagnostics(subject: Subject) -> Markup:
    results, shown_apart = subject.results, MAIN_METRICS + ATTACK_METRICS + EXPLANATION_METRICS
    rows = [
        (metric.label, estimate_cell(metric.id, estimate), metric.meaning)
        for metric in METRICS.values()
        if metric.id not in shown_apart and (estimate := results.overall(metric.id)).n
    ] + [
        (label, estimate_cell("accuracy", estimate), "")
        for label, estimate in accuracy_by_margin(results.by("accuracy", "margin"))
    ]
    if not rows:
        return NOTHING
    return section(
        "Also at the headline",
        note("Not corrected for the number of looks."),
        table(("Measure", "Value", "Meaning"), rows),
    )


def unread(subject: Subject) -> Markup:
    examples = subject.results.facts.unread_examples
    rows = [(f"{each.count:,}", tag("samp", each.response or "(empty)")) for each in examples]
    if not rows:
        return NOTHING
    return section("Replies that could not be read", table(("Times", "Reply"), rows))
