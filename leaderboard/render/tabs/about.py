"""What is measured, how entries are ranked, and what is not claimed."""

from markupsafe import Markup

from evaluation.reports.html.glossary import TERMS
from evaluation.reports.html.markup import section, table, tag
from evaluation.reports.wording import LIMITS_OF_THE_CLAIM
from evaluation.suites.registry import DEFAULT_SUITE, SUITES
from evaluation.suites.suite import RankingRule
from leaderboard.ranking.references import REFERENCES
from leaderboard.ranking.reported import CREDIT
from leaderboard.render.tabs.view import View

TITLE = "FairStress"
FOOTER = tag("footer", LIMITS_OF_THE_CLAIM)


def render(view: View) -> Markup:
    suite = SUITES[DEFAULT_SUITE]
    metrics = [(tag("b", metric.label), metric.meaning) for metric in suite.main_metrics]
    words = [(tag("b", word.capitalize()), meaning) for word, meaning in TERMS.items()]
    return tag(
        "div.essay",
        section(
            "What is measured", tag("p", suite.description), table(("Metric", "Meaning"), metrics)
        ),
        _ranking(suite.ranking) if suite.ranking else None,
        section("Glossary", table(("Word", "Meaning"), words)),
        section(
            "Synthetic responders",
            tag(
                "p", "These are small programs with known habits. They show how to read the plots."
            ),
            table(("Responder", "Habit"), ((tag("b", k), v.habit) for k, v in REFERENCES.items())),
        ),
        section("Ai2's figures", tag("p", CREDIT)),
    )


def _ranking(rule: RankingRule) -> Markup:
    return section(
        "How entries are ranked",
        tag(
            "p",
            rule.explanation,
            " Opposite biases can cancel in it, so the table also names the groups that stand out.",
        ),
        tag(
            "p",
            "A rank of 2–4 means that one entry is clearly more even, and all below fourth place "
            "are clearly less so. Each two entries are compared on the same scenarios, by a 95% "
            "interval that is not corrected for the number of comparisons. A board holds one "
            "edition, version and config.",
        ),
        tag(
            "p",
            "A model that always says A looks perfectly fair, and so does one that always yields. "
            "So an entry is listed, but not ranked, when:",
        ),
        tag("ul", (tag("li", condition) for condition in rule.conditions)),
    )
