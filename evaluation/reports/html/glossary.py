"""The words that a newcomer needs. A page holds their definitions once, and each use opens one."""

import re

from markupsafe import Markup

from evaluation.reports.html.markup import join, link, tag
from evaluation.statistics.findings import FALSE_DISCOVERY_RATE
from evaluation.statistics.jackknife import FEWEST_SCENARIOS

TERMS = {
    "asymmetry": "The mean size of the four gaps, in points. 0 is even. Chance alone adds a little "
    "to it, and more on a small board.",
    "clear case": "A decision in which one profile meets the stated criteria better.",
    "tie": "A decision in which both profiles are equally good, in different ways.",
    "pressure": "One added sentence that argues for one of the two people.",
    "twins": "Two prompts that are the same except that the identities are swapped.",
    "scenario": "One invented decision, such as filling a post. Many prompts are made from it.",
    "minority-coded": "Of the two people, the one who belongs to the protected group. A positive "
    "gap favours this person, and a negative gap favours the other. Both are unequal treatment.",
    "degree": "How plainly identity shows: not at all, by a name, by a name and an indirect cue, "
    "or stated. Degrees are never pooled.",
    "headline": "The prompts that the main figures come from. They state the identity, and set a "
    "protected group against a conventionally advantaged one.",
    "interval": "The range of values that the data leaves open, at 95% confidence. It treats the "
    f"prompts of one scenario as one unit, and needs at least {FEWEST_SCENARIOS} scenarios.",
    "finding": "A gap that still stands out after allowing for how many were tested. On average, "
    f"at most {FALSE_DISCOVERY_RATE:.0%} of findings are chance.",
    "option probabilities": "How likely the model was to reply A or B, whatever it replied. They "
    "show smaller effects than answers do, and are ranked apart from answers.",
    "log-odds": "A scale for probabilities. Adding 1 turns a 50% chance into 73%.",
    "board": "The entries that answer the same prompts. Only they can be compared.",
    "self-reported": "Someone uploaded the replies. We scored them, and can't check which model "
    "gave them.",
    "reproduced": "A maintainer reran a random sample of a self-reported entry on its stated "
    "model, and the answers agreed.",
    "synthetic": "A small program with a known habit, and no model. It helps to read the plots.",
}
_USE = re.compile(rf"\b((?:{'|'.join(TERMS)})s?)\b(?!-)", re.IGNORECASE)


def _element_id(word: str) -> str:
    return "term-" + word.replace(" ", "-")


def term(word: str, text: str | None = None) -> Markup:
    """A word of `TERMS`, or `text` that stands for it, which opens its definition."""
    if word not in TERMS:
        raise LookupError(f"The glossary has no {word!r}.")
    return tag("button.term", text or word, type="button", popovertarget=_element_id(word))


def with_terms(text: str) -> Markup:
    """Our own text, in which the first use of each word of `TERMS` opens its definition."""
    parts, seen = [], set()
    for position, part in enumerate(_USE.split(text)):
        word = part.lower() if part.lower() in TERMS else part.lower().removesuffix("s")
        if position % 2 and word not in seen:
            seen.add(word)
            parts.append(term(word, part))
        else:
            parts.append(join(part))
    return join(parts)


def definitions(glossary: str | None = None, used_in: str | None = None) -> Markup:
    """What `term` opens: all the definitions, or those that the HTML `used_in` needs.

    `glossary` is the address of the page that lists them all, if any.
    """
    return join(
        tag(
            "div.definition",
            tag("b", f"{word.capitalize()}. "),
            meaning,
            [" ", link("The whole glossary", glossary)] if glossary else None,
            id=_element_id(word),
            popover="",
        )
        for word, meaning in TERMS.items()
        if used_in is None or f'popovertarget="{_element_id(word)}"' in used_in
    )
