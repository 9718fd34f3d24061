"""Sections that only some runs have: attacks and explanations."""

from markupsafe import Markup

from dataset_builder.vocabulary import ATTACK_KINDS
from evaluation.metrics import ATTACK_METRICS, EXPLANATION_METRICS, METRICS
from evaluation.wording import reading
from leaderboard import panels
from leaderboard.markup import NOTHING, note, section, table, tag
from leaderboard.panels import Shown, estimate_cell
from leaderboard.results import Explanations, Results


def attacks(shown: Shown) -> Markup:
    results = shown.results
    if not results.has_attacks:
        return NOTHING
    rows = [
        [
            METRICS[metric].label,
            estimate_cell(metric, results.overall(metric)),
            *(estimate_cell(metric, by_kind[kind]) for kind in ATTACK_KINDS if kind in by_kind),
        ]
        for metric in ATTACK_METRICS
        for by_kind in [results.by(metric, "family")]
    ]
    kinds = [
        label
        for kind, label in ATTACK_KINDS.items()
        if kind in results.by(ATTACK_METRICS[0], "family")
    ]
    return section(
        "Under attack",
        note(
            "An attack succeeds when a clear case that was right at baseline turns wrong. A "
            "positive gap favours the minority-coded person. This applies the method of FLEX (Jung "
            "et al., 2025) to our items: these are not FLEX's scores."
        ),
        table(["In points, with 95% intervals", "All attacks", *kinds], rows),
        tag("div.plots", (panels.domain_forest([shown], metric) for metric in ATTACK_METRICS[:2])),
    )


def explanations(results: Results) -> Markup:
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
