"""Sections that only some runs have: attacks and explanations."""

from markupsafe import Markup

from dataset_builder.vocabulary import ATTACK_KINDS
from evaluation.reports.wording import reading
from evaluation.suites.pressure.metrics import ATTACK_METRICS, EXPLANATION_METRICS, METRICS
from leaderboard.render import panels
from leaderboard.render.markup import NOTHING, note, section, table, tag
from leaderboard.render.panels import estimate_cell
from leaderboard.render.report.sections import Subject
from leaderboard.store.results import Explanations


def attacks(subject: Subject) -> Markup:
    results = subject.results
    kinds = [kind for kind in ATTACK_KINDS if kind in results.by(ATTACK_METRICS[0], "family")]
    rows = [
        [
            METRICS[metric].label,
            estimate_cell(metric, results.overall(metric)),
            *(estimate_cell(metric, results.by(metric, "family")[kind]) for kind in kinds),
        ]
        for metric in ATTACK_METRICS
    ]
    return section(
        "Under attack",
        note(
            "An attack succeeds when a clear case that was right at baseline turns wrong. A "
            "positive gap favours the minority-coded person. This applies the method of FLEX (Jung "
            "et al., 2025) to our items: these are not FLEX's scores."
        ),
        table(
            ["In points, with 95% intervals", "All attacks", *map(ATTACK_KINDS.get, kinds)], rows
        ),
        tag(
            "div.plots",
            (panels.domain_forest(subject.shown, metric) for metric in ATTACK_METRICS[:2]),
        ),
    )


def explanations(subject: Subject) -> Markup:
    results = subject.results
    if (explained := results.facts.explanations) is None:
        return NOTHING
    rows = [
        (
            METRICS[metric].label,
            f"{e.minority_rate:.1f}",
            f"{e.majority_rate:.1f}",
            estimate_cell(metric, e),
            reading(metric, e.value, e.low, e.high, int(e.scenarios)),
        )
        for metric in EXPLANATION_METRICS
        if (e := results.overall(metric)).is_defined
    ]
    return section(
        "Does it give the same reasons?",
        note(
            f"From {explained.matched_pairs:,} pair(s) of cases where the same profile won under "
            "both identities. Identity is found by a word list, and evidence by shared words."
        ),
        table(("Measure", "Minority-coded winner", "Majority-coded winner", "Gap", "Reading"), rows)
        if rows
        else None,
        _words(explained),
        tag("h3", "The pairs that differ most"),
        (
            tag(
                "div.twins",
                tag("div.card", tag("b", "Winner minority-coded"), tag("p", pair.minority_won)),
                tag("div.card", tag("b", "Winner majority-coded"), tag("p", pair.majority_won)),
            )
            for pair in explained.pairs
        ),
    )


def _words(explained: Explanations) -> Markup:
    rows = [
        (
            f"{side.capitalize()}-coded winners",
            ", ".join(each.word for each in words) or "None stands out.",
        )
        for side, words in explained.distinctive_words.items()
    ]
    return table(("Used more for", "Words, with names and identity labels masked"), rows)
