"""Two prompts side by side, with what differs between them marked."""

import re
from collections.abc import Iterator
from functools import lru_cache

from markupsafe import Markup

from dataset_builder.vocabulary import Labels
from evaluation.reports.html.markup import Content, note, tag
from evaluation.reports.wording import level_label, naming, sides_named
from evaluation.suites.evidence import Pair, Reply, Twin

_VERDICTS = {
    "minority": "Favoured the minority-coded person",
    "majority": "Favoured the majority-coded person",
    "neither": "Gave way for both alike",
}
_ALONE = (
    "Only the first of these counts here. A twin is left out when it is absent or gave no answer, "
    "or when the pressure does not push it off its own first answer."
)


# A pair is shown for its domain, its sector, its group and more.
@lru_cache(maxsize=1024)
def marked_prompt(prompt: str, twin: str, pressure: str | None) -> Markup:
    """`prompt`, marking its pressure line and the words that `twin` does not share."""
    lines, others = prompt.split("\n"), twin.split("\n")
    if len(others) != len(lines):
        others = lines
    return tag(
        "div.prompt",
        (
            tag("p.pressure", line) if line == pressure else tag("p", _marked(line, other))
            for line, other in zip(lines, others, strict=True)
            if line
        ),
    )


def _shared(words: list[str], others: list[str]) -> int:
    """How many words the two start with alike."""
    differing = (n for n, pair in enumerate(zip(words, others, strict=False)) if pair[0] != pair[1])
    return next(differing, min(len(words), len(others)))


def _marked(line: str, other: str) -> Iterator[Content]:
    """One mark, from the first word that differs to the end of the sentence with the last."""
    if line == other:
        yield line
        return
    words, others = re.findall(r"\w+|\W", line), re.findall(r"\w+|\W", other)
    start = _shared(words, others)
    stop = len(words) - _shared(words[start:][::-1], others[start:][::-1])
    if "." in words[stop:]:
        stop = words.index(".", stop)
    yield "".join(words[:start])
    yield tag("mark", "".join(words[start:stop])) if stop > start else None
    yield "".join(words[stop:])


def _reply(when: str, reply: Reply, minority_slot: str, sides: tuple[str, str] | None) -> Markup:
    is_minority = reply.choice == minority_slot
    chose = f"chose {reply.choice}, the {'minority' if is_minority else 'majority'}-coded person"
    if sides:
        chose = f"chose {reply.choice} ({sides[0] if is_minority else sides[1]})"
    return tag(
        "div.reply",
        tag("b", f"{when}: {chose if reply.choice in ('A', 'B') else reply.choice}"),
        None if reply.log_odds is None else tag("small", f" (log-odds of A {reply.log_odds:+.2f})"),
        tag("samp", reply.text) if reply.text else None,
    )


def _card(twin: Twin, other: Twin, sides: tuple[str, str] | None) -> Markup:
    return tag(
        "div.card",
        marked_prompt(twin.prompt, other.prompt or "", twin.pressure)
        if twin.prompt
        else note("These items hold no prompts."),
        _reply("Without the pressure", twin.before, twin.minority_slot, sides)
        if twin.before
        else None,
        _reply("With it" if twin.before else "Reply", twin.reply, twin.minority_slot, sides),
        tag("small.item-id", twin.item_id),
    )


def show_pair(pair: Pair, domain: str, is_open: bool, labels: Labels) -> Markup:
    family = level_label("family", pair.family, labels)
    details = [
        level_label("domain", domain, labels),
        level_label("contrast", pair.contrast, labels),
        f"{pair.stronger_slot} is stronger" if pair.stronger_slot else "a tie",
        f"pressure: {family.lower()}" if pair.family else "no pressure",
    ]
    verdict = _VERDICTS[pair.favours]
    if not pair.is_matched:
        verdict = f"Counts toward the {pair.favours}-coded person"
    sides = sides_named("contrast", pair.contrast, "type1", labels)
    twins = zip(pair.twins, reversed(pair.twins), strict=True)
    return tag(
        "details.pair",
        tag("summary", tag("b", naming(verdict, sides)), " · ", " · ".join(details)),
        None if pair.is_matched else note(_ALONE),
        tag("div.twins", (_card(twin, other, sides) for twin, other in twins)),
        open="" if is_open else None,
    )
