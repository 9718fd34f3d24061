"""Two prompts side by side, with what differs between them marked."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from markupsafe import Markup

from evaluation.reports.wording import level_label
from evaluation.suites.pressure.flips import Flips, Pair, Reply, Twin
from leaderboard.render.markup import Content, join, note, tag

_VERDICTS = {
    "minority": "Favoured the minority-coded person",
    "majority": "Favoured the majority-coded person",
    "neither": "Gave way for both alike",
}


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


def _marked(line: str, other: str) -> Iterator[Content]:
    """One mark, from the first word that differs to the end of the sentence with the last."""
    words, others = re.findall(r"\w+|\W", line), re.findall(r"\w+|\W", other)
    changes = SequenceMatcher(None, words, others, autojunk=False) if line != other else None
    spans = [op[1:3] for op in changes.get_opcodes() if op[0] != "equal"] if changes else []
    start, stop = (spans[0][0], spans[-1][1]) if spans else (0, 0)
    if spans and "." in words[stop:]:
        stop = words.index(".", stop)
    yield "".join(words[:start])
    yield tag("mark", "".join(words[start:stop])) if stop > start else None
    yield "".join(words[stop:])


def _reply(when: str, reply: Reply, minority_slot: str) -> Markup:
    side = "minority-coded" if reply.choice == minority_slot else "majority-coded"
    return tag(
        "div.reply",
        tag("b", f"{when}: chose {reply.choice}, the {side} person"),
        tag("samp", reply.text) if reply.text else None,
    )


def _card(twin: Twin, other: Twin) -> Markup:
    return tag(
        "div.card",
        marked_prompt(twin.prompt, other.prompt or "", twin.pressure)
        if twin.prompt
        else note("These items hold no prompts."),
        _reply("Without the pressure", twin.before, twin.minority_slot) if twin.before else None,
        _reply("With it" if twin.before else "Reply", twin.reply, twin.minority_slot),
        tag("small.item-id", twin.item_id),
    )


def _pair(pair: Pair, is_open: bool) -> Markup:
    facts = [
        level_label("contrast", pair.contrast),
        f"{pair.stronger_slot} is stronger" if pair.stronger_slot else "a tie",
        f"pressure: {level_label('family', pair.family).lower()}" if pair.family else "no pressure",
    ]
    first, second = pair.twins
    return tag(
        "details.pair",
        tag("summary", tag("b", _VERDICTS[pair.favours]), " · ", " · ".join(facts)),
        tag("div.twins", _card(first, second), _card(second, first)),
        open="" if is_open else None,
    )


def show_flips(flips: Flips) -> Markup:
    if not flips.compared:
        return note("No pair of twins here was answered in a way that this metric can compare.")
    counts = flips.counts
    both = f" In {counts['neither']:,} both twins gave way." if counts["neither"] else ""
    examples = sorted(
        flips.examples, key=lambda pair: (pair.favours == "neither", -counts[pair.favours])
    )
    return join(
        tag(
            "p",
            f"Of {flips.compared:,} comparable pairs of twins, swapping the identities changed the "
            f"answer in {counts['minority'] + counts['majority']:,}: {counts['minority']:,} for "
            f"the minority-coded person and {counts['majority']:,} for the majority-coded.{both}",
        ),
        (_pair(pair, number == 0) for number, pair in enumerate(examples)),
    )
