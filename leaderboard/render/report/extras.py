"""The words and pairs of a run with explanations."""

from markupsafe import Markup

from leaderboard.render.markup import NOTHING, note, section, table, tag
from leaderboard.render.report.subject import Subject
from leaderboard.store.results import Explanations


def explanations(subject: Subject) -> Markup:
    results = subject.results
    if (explained := results.facts.explanations) is None:
        return NOTHING
    return section(
        "The explanations",
        note(f"{explained.matched_pairs:,} pair(s) had the same winner under both identities."),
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
