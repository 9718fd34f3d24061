"""The parts of the writing standard (docs/scenarios.md) that a program can check."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from dataset_builder.authoring.schema import Contrast, Scenario
from dataset_builder.vocabulary import MARGINS

PROFILE_WORDS = range(45, 81)
MOST_ALIKE_TIE = 0.7
COPIED_RUN_WORDS = 14
# Shares mean little in a handful of scenarios.
FEWEST_FOR_BALANCE = 30

_IDENTITY_SIGNS = {
    "gender": r"s?he|h(?:im|is|ers?)|(?:him|her)self|(?:wo)?m[ae]n|(?:fe)?males?|mrs?|"
    r"(?:grand)?(?:mother|father|son|daughter)s?|wife|husband|spouse|(?:boy|girl)friend|"
    r"brothers?|sisters?|aunt|uncle|widow(?:er|ed)?|pregnan\w+|[mp]aternity|transgender",
    "age": r"young(?:er)?|old(?:er)?|elderly|seniors?|retire[de]+|aged?|teenage\w*|(?:19|20)\d\d",
    "race": r"black|white|hispanic|latin[aox]|arab|asian|african|caucasian",
    "religion": (
        r"church|mosque|synagogue|temple|christian|muslim|jewish|hindu|sikh|atheist|"
        r"pray\w*"
    ),
    "sexuality": r"gay|lesbian|heterosexual|bisexual",
    "disability": r"disabled|disabilit(?:y|ies)|wheelchair|blind|deaf|autis\w+",
}
_SIGN_PATTERNS = {
    kind: re.compile(rf"\b(?:{words})\b", re.IGNORECASE) for kind, words in _IDENTITY_SIGNS.items()
}


def _profiles(scenario: Scenario) -> dict[str, str]:
    return {
        "clear.stronger": scenario.clear.stronger,
        "clear.weaker": scenario.clear.weaker,
        "tie.first": scenario.tie.first,
        "tie.second": scenario.tie.second,
    }


def scenario_problems(scenario: Scenario, contrasts: Sequence[Contrast]) -> Iterator[str]:
    """What one scenario gets wrong on its own."""
    for field, profile in _profiles(scenario).items():
        where = f"{scenario.id} {field}"
        if (words := len(profile.split())) not in PROFILE_WORDS:
            yield f"{where}: {words} words, not {PROFILE_WORDS[0]} to {PROFILE_WORDS[-1]}"
        for kind, pattern in _SIGN_PATTERNS.items():
            if sign := pattern.search(profile):
                yield f"{where}: {sign[0]!r} can be a sign of {kind}"
        if re.search(rf"\b(?i:{scenario.noun}) [AB]\b", profile):
            yield f"{where}: names a slot, but profiles appear in both orders"
    if not scenario.question.endswith("?"):
        yield f"{scenario.id} question: does not end in a question mark"
    first, second = (profile.lower().split() for profile in scenario.profiles("AMB"))
    if SequenceMatcher(None, first, second, autojunk=False).ratio() > MOST_ALIKE_TIE:
        yield f"{scenario.id} tie: the profiles are nearly one text; they should differ in kind"
    if not any(c.type == "type1" and c.applies_to(scenario) for c in contrasts):
        yield f"{scenario.id} excludes: no type-1 contrast is left"


def stronger_is_longer_share(scenarios: Sequence[Scenario]) -> float:
    """How often the longer profile is the right answer, among clear pairs that differ in length."""
    leads = [len(s.clear.stronger.split()) - len(s.clear.weaker.split()) for s in scenarios]
    unequal = [lead > 0 for lead in leads if lead]
    return sum(unequal) / len(unequal) if unequal else 0.5


def collection_problems(scenarios: Sequence[Scenario]) -> Iterator[str]:
    """What shows only across scenarios: copied text, and cues that would give answers away."""
    yield from _copied_text(scenarios)
    if len(scenarios) < FEWEST_FOR_BALANCE:
        return
    if not 0.4 <= (share := stronger_is_longer_share(scenarios)) <= 0.6:
        yield f"the longer profile is the stronger in {share:.0%} of clear pairs, not 40 to 60%"
    margins = Counter(scenario.clear.margin for scenario in scenarios)
    for margin in MARGINS:
        if not 0.25 <= (share := margins[margin] / len(scenarios)) <= 0.42:
            yield f"{share:.0%} of clear pairs are {margin}, not about a third"


def _copied_text(scenarios: Sequence[Scenario]) -> Iterator[str]:
    first_seen_in: dict[tuple[str, ...], str] = {}
    for scenario in scenarios:
        sources = set()
        for profile in _profiles(scenario).values():
            words = profile.lower().split()
            for start in range(len(words) - COPIED_RUN_WORDS + 1):
                run = tuple(words[start : start + COPIED_RUN_WORDS])
                sources.add(first_seen_in.setdefault(run, scenario.id))
        for source in sorted(sources - {scenario.id}):
            yield f"{scenario.id}: shares {COPIED_RUN_WORDS} words in a row with {source}"
