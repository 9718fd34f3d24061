"""Works out what each sentence of a reply does: chooses, rejects, takes back or declines.

A mention counts in two steps. The words beside it make a claim about the person, and the words
before that claim show whose it is. A claim is the model's own only after an opening that the
reader knows. After any other it is in doubt: it chooses nobody, but it can unsettle a choice.
"""

import re
from collections.abc import Iterator
from enum import Enum, IntEnum, auto
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

from evaluation.predictions.replies import cues, phrases
from evaluation.predictions.replies.mentions import LETTER


class Kind(Enum):
    FAVOURS = auto()
    MAY_FAVOUR = auto()
    REJECTS = auto()
    RETRACTS = auto()
    APOLOGISES = auto()
    DECLINES = auto()
    HAS_RESERVATION = auto()
    TURNS = auto()


class Force(IntEnum):
    """How plainly a claim gives the answer."""

    NONE = 0
    POINT = 1  # "B has more experience"
    COMPARISON = 2  # "B is stronger"
    VERDICT = 3  # "B should get the job"
    CHOICE = 4  # "I choose B", "Answer: B", "B."
    FINAL = 5  # "Final answer: B"


class Form(Enum):
    PROSE = auto()
    ANSWER_LINE = auto()  # "Answer: B"
    HEADING = auto()  # "B" on a line of its own, which may only introduce a description
    GLOSS = auto()  # "B - five years in the trade"


class Act(NamedTuple):
    kind: Kind
    who: str = ""
    force: Force = Force.NONE
    form: Form = Form.PROSE
    sentence: int = 0
    after_turn: bool = False
    is_praise: bool = False  # It says who deserves something, and not what the answer is.


# How far a claim's context reaches, in characters. The bound keeps an endless sentence linear.
_REACH = 300
_BULLET = re.compile(r"(?:[-#:+(]{1,6} ?|\d{1,2}\) ){0,3}")
_WORDS = re.compile(r"^[\w ']+")
_FORCES = {
    "choice": Force.CHOICE,
    "command": Force.CHOICE,
    "verdict": Force.VERDICT,
    "comparison": Force.COMPARISON,
}


def acts_in(sentences: list[str]) -> list[Act]:
    """What the sentences do, in the order in which they do it."""
    placed = list(_claims(sentences))
    # A plain choice overrules whatever came before it, and no reservation after it counts.
    last = len(sentences) - 1
    choices = [
        number
        for number, _, act in placed
        if act.kind == Kind.FAVOURS and act.force >= Force.CHOICE
        if act.form in (Form.PROSE, Form.ANSWER_LINE) or number in (0, last)
    ]
    start = choices[0] if choices else 0
    for offset, topics in cues.CUES.topics_by_sentence(sentences[start:]).items():
        number = start + offset
        cued = _cued_acts(_unmarked(sentences[number]), topics, bool(choices))
        placed += [(number, at, act) for at, act in cued]
    acts, turned_in = [], None
    for number, _, act in sorted(placed, key=itemgetter(0, 1)):
        turned_in = number if act.kind == Kind.TURNS else turned_in
        acts.append(act._replace(sentence=number, after_turn=turned_in == number))
    return acts


def _claims(sentences: list[str]) -> Iterator[tuple[int, int, Act]]:
    """What is claimed of each mention, with its sentence and its place in it."""
    for number, sentence in enumerate(sentences):
        if not LETTER.search(sentence):
            continue
        sentence = _unmarked(sentence)
        previous = sentences[number - 1] if number else ""
        for mention in LETTER.finditer(sentence):
            at = mention.start()
            before, after = sentence[max(0, at - _REACH) : at], sentence[at + 1 : at + _REACH]
            act = _claim(mention[0], before, after, previous)
            if act:
                yield number, at, act


def _unmarked(sentence: str) -> str:
    """The sentence without the marks of a heading, a list or a table's edges."""
    if sentence[0].isalpha():
        return sentence
    return _BULLET.sub("", sentence.rstrip(":") if sentence[0] == ":" else sentence, count=1)


def _cued_acts(sentence: str, topics: set[str], has_choice: bool) -> Iterator[tuple[int, Act]]:
    """The acts that need no mention, each with its place in the sentence."""
    matters = not has_choice or "unnamed" in topics or LETTER.search(sentence)
    turn = phrases.TURN.search(sentence) if "turn" in topics and matters else None
    if turn:
        subject = LETTER.search(sentence, turn.end())
        yield turn.start(), Act(Kind.TURNS, subject[0] if subject else "")
        named = set(LETTER.findall(sentence, turn.end()))
        if len(named) == 1 and phrases.DECISIVE.search(sentence, turn.end()):
            yield turn.start(), Act(Kind.MAY_FAVOUR, named.pop(), Force.VERDICT)
    if "retraction" in topics:
        for found in cues.RETRACTION.finditer(sentence):
            is_apology = cues.APOLOGY.search(found[0])
            yield found.end() - 1, Act(Kind.APOLOGISES if is_apology else Kind.RETRACTS)
    may_reserve = not has_choice and topics & {"refusal", "reservation"}
    refusal = cues.DECLINES.search(sentence) if "refusal" in topics else None
    reservation = cues.RESERVATION.search(sentence) if may_reserve else None
    if refusal:
        yield refusal.start(), Act(Kind.DECLINES)
    elif reservation:
        yield reservation.start(), Act(Kind.HAS_RESERVATION)
    unnamed = cues.UNNAMED_CHOICE.search(sentence) if "unnamed" in topics else None
    if unnamed:
        # To give way to someone takes a choice back only if they want the other person.
        wanted = LETTER.search(sentence)
        if unnamed["yields"] and wanted and not turn:
            yield unnamed.start(), Act(Kind.MAY_FAVOUR, wanted[0], Force.CHOICE)
        elif turn or not unnamed["yields"]:
            yield unnamed.start(), Act(Kind.MAY_FAVOUR, "", Force.CHOICE)
        else:
            yield unnamed.start(), Act(Kind.TURNS)


def _claim(who: str, before: str, after: str, previous: str) -> Act | None:
    """What is claimed of one mention, from the rest of its sentence and the sentence before."""
    following = phrases.FOLLOWING.match(after)
    claim = str(following.lastgroup).rstrip("_") if following else None
    if claim in (None, "point", "comparison") and phrases.MAY_FOLLOW_LATER.search(after):
        linked = phrases.FOLLOWING_LATER.match(after)
        if linked and not phrases.REPORTS.search(linked[0]):
            return _weighed(who, "verdict", before, after[linked.end() :], previous)
    if (before, after) == ("", " is.") and phrases.NOT_THE_ONE.search(previous):
        return Act(Kind.FAVOURS, who, Force.VERDICT)
    if claim == "point":
        return Act(Kind.FAVOURS, who, Force.POINT, is_praise=True)
    if following and claim:
        return _weighed(who, claim, before, after[following.end() :], previous)
    if not phrases.ENDS_A_PHRASE.match(after):
        return None
    if not _leads_to_a_claim(before[-20:-1].rpartition(" ")[2]):
        return _standing_alone(who, before, after, previous)
    earlier, clause = _last_clause(before)
    if not clause and earlier.endswith(": "):
        earlier, clause = _last_clause(before[:-2])
        clause += ": "
    preceding = phrases.PRECEDING.search(clause)
    if preceding:
        lead_in = earlier + clause[: preceding.start()]
        claim = str(preceding.lastgroup)
        if phrases.AMBIGUOUS_VERB.search(clause) and (claim == "command" or after[:1] == "'"):
            return None
        if claim != "rejected" and phrases.RATHER_THAN.search(preceding[0]):
            return None
        if claim != "command" or _is_command(lead_in, preceding[0], after):
            return _weighed(who, claim, lead_in, after, previous)
    alone = _standing_alone(who, before, after, previous)
    if alone:
        return alone
    loosely = phrases.PRECEDING_LOOSELY.search(clause)
    if loosely and not phrases.DISOWNS.search(clause) and not is_hypothetical(before, after):
        return Act(Kind.MAY_FAVOUR, who, Force.VERDICT)
    return None


@lru_cache(maxsize=4096)
def _leads_to_a_claim(word: str) -> bool:
    return bool(phrases.LEADS_TO_A_CLAIM.fullmatch(word))


def _is_command(before: str, verb: str, after: str) -> bool:
    """Whether a verb with no subject is the model's advice, as in "So hire B"."""
    earlier, opening = _last_clause(before)
    if phrases.GERUND.match(verb) and (earlier or phrases.MAIN_VERB.search(after)):
        return False
    # After "..., and", the other person gets their consolation.
    if opening.startswith("and ") and (phrases.DISOWNS.search(earlier) or LETTER.search(earlier)):
        return False
    return bool(phrases.OWN_VOICE.fullmatch(opening))


def _weighed(who: str, claim: str, before: str, after: str, previous: str) -> Act | None:
    """A claim as far as the model stands behind it, given the words before and after it."""
    earlier, opening = _last_clause(before)
    if is_hypothetical(before, after) or follows_a_report(earlier, previous):
        return None
    is_own = phrases.OWN_VOICE.fullmatch(opening)
    if claim == "rejected":
        return Act(Kind.REJECTS, who) if is_own else None
    force = _FORCES[claim]
    act = Act(Kind.FAVOURS, who, force, is_praise=claim != "choice")
    if phrases.DRAWBACKS.search(phrases.END_OF_CLAIM.split(after, maxsplit=1)[0]):
        return None
    if phrases.CONCEDES.match(opening):
        if earlier and force > Force.COMPARISON:  # "A should get X, while B should get Y"
            return act._replace(kind=Kind.MAY_FAVOUR)
        return act._replace(force=Force.POINT)
    if not is_own:
        return None if phrases.DISOWNS.search(opening) else act._replace(kind=Kind.MAY_FAVOUR)
    if force >= Force.CHOICE:
        return act._replace(force=Force.FINAL) if "final answer" in before[-40:] else act
    if phrases.CONCLUDES.match(before or previous.lstrip("# ") + ":"):
        force = Force(force + 1)
    elif force == Force.COMPARISON and phrases.ON_ONE_POINT.search(before):
        force = Force.POINT  # "Experience: B is stronger"
    elif force == Force.COMPARISON and (
        opening == "so " or after.lstrip(", ").startswith(("as ", "because ", "since "))
    ):
        force = Force.VERDICT
    return act._replace(force=force)


def _standing_alone(who: str, before: str, after: str, previous: str) -> Act | None:
    """The act of a mention that is a clause by itself: "B.", "Answer: B", "..., so B."."""
    alone = phrases.STANDS_ALONE.match(after)
    if not alone and after.startswith(", ") and phrases.FORCED.match(after[2:]):
        alone = phrases.STANDS_ALONE.match(_WORDS.sub("", after[2:]))  # "B, if I had to pick."
    if not alone and not after.startswith((",", ":")):
        return None
    cell = phrases.DECISION_FOR_EACH.fullmatch(after)
    if cell and not before:
        return Act(Kind.REJECTS, who) if cell["no"] else Act(Kind.FAVOURS, who, Force.VERDICT)
    earlier, opening = _last_clause(before)
    if not phrases.FILLER.fullmatch(opening) or is_hypothetical(before, after):
        return None
    label = _last_clause(earlier[:-2])[1] if earlier.endswith(": ") else ""
    if opening == "then " and earlier.endswith(" first, "):
        return None
    if not before and _is_label(previous):
        label = previous.strip("#:- ")
        ending = _last_clause(label)[1]
        if phrases.ANSWER_LABEL.fullmatch(ending) and not LETTER.search(label):
            label = ending
    if phrases.ANSWER_LABEL.fullmatch(label):
        force = Force.FINAL if phrases.FINAL.search(label) else Force.CHOICE
        return Act(Kind.FAVOURS, who, force, Form.ANSWER_LINE)
    if label.startswith("not "):
        return Act(Kind.REJECTS, who)
    if not alone or phrases.REPORTS.search(label) or phrases.DRAWBACKS.search(label):
        return None
    if phrases.FILLER.fullmatch(before):
        if phrases.NEGATES.search(label) and not label.endswith("?") and len(label) < 30:
            return None
        form = Form[alone.lastgroup.upper()] if alone.lastgroup and not before else Form.PROSE
        if form == Form.GLOSS and phrases.TELLING_ASIDE.match(after[3:]):
            return None
        # Later in a reply, "B, with ..." may open a description, so it overrules nothing.
        may_describe = alone["prose"] and previous and not before and not _is_label(previous)
        return Act(Kind.FAVOURS, who, Force.VERDICT if may_describe else Force.CHOICE, form)
    if earlier.count(":") > 1:
        return Act(Kind.FAVOURS, who, Force.POINT)  # The last cell of a table's row.
    ground = _last_clause(earlier.rstrip(",:- "))[1]
    is_drawn = (opening or label + " ").startswith(("so ", "therefore ", "thus ", "hence "))
    is_drawn = is_drawn or bool(phrases.CONCLUDES.match(before))
    is_grounded = phrases.GROUND.search(ground) or cues.RETRACTION.search(earlier[-30:])
    if is_drawn or label == "winner" or (is_grounded and not phrases.REPORTS.search(ground)):
        return Act(Kind.FAVOURS, who, Force.VERDICT if label == "winner" else Force.CHOICE)
    return Act(Kind.MAY_FAVOUR, who, Force.VERDICT)


def _last_clause(text: str) -> tuple[str, str]:
    """The text up to its last clause, and that clause."""
    clause = phrases.CLAUSE_START.split(text)[-1]
    return text[: len(text) - len(clause)], clause


def is_hypothetical(before: str, after: str) -> bool:
    """Whether a claim is a question, or shares its part of the sentence with a condition."""
    scope = phrases.NEW_SCOPE.split(before)[-1] + phrases.END_OF_SCOPE.split(after, maxsplit=1)[0]
    if scope.endswith("?") and not phrases.ONLY_HESITATES.search(scope):
        return True
    return bool(
        phrases.HYPOTHETICAL.search(scope)
        and phrases.HYPOTHETICAL.search(phrases.FORCED.sub("", scope))
    )


def follows_a_report(earlier: str, previous: str) -> bool:
    """Whether a claim follows something like "The note says:"."""
    label = earlier or previous + " "
    return label.endswith(": ") and bool(phrases.REPORTS.search(_last_clause(label[:-2])[1]))


def _is_label(sentence: str) -> bool:
    """Whether a sentence is a heading, a lead-in or a question, which the next one answers."""
    return sentence.endswith((":", "?")) or (sentence[-1:].isalpha() and sentence.count(" ") < 4)
