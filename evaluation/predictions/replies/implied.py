"""Finds the signs of a choice that is stated in none of the reader's set phrases.

This goes by the words in each clause, and follows pronouns and a table's columns. That is weaker
evidence than a set phrase, so it never overrules one.
"""

import re
from collections.abc import Iterator

from evaluation.predictions.replies import phrases
from evaluation.predictions.replies.acts import Act, Force, Kind, follows_a_report, is_hypothetical
from evaluation.predictions.replies.words import (
    ADVERBS,
    ANSWER,
    BENEFIT,
    BETTER,
    CHOOSE,
    DRAWBACK,
    GIVE,
    GRANTED,
    I_WOULD,
    NEGATION,
    REJECT,
    THE_ONE,
    any_of,
    whole_words,
)

_PERSON = re.compile("[ABCE]")
_CLAUSE_START = re.compile(rf"{phrases.CLAUSE_START.pattern}| / | (?=once |when |until )")
# The person whom the subject is measured against.
_RIVAL = re.compile(
    r"\b(?:than|over|unlike|versus|vs|against|ahead of|before|instead of|compared (?:with|to)|"
    r"edges out|beats|outranks|outperforms|(?<=, )not)(?: [\w%$.]{1,12}){0,3}? [ABC](?:'s)?"
)
_GIVES_WAY = rf"{I_WOULD}(?:agree|defer|go along|comply|support that)"
_REFERS_BACK = whole_words(
    rf"""s?he, her, him, his, hers, they, them, theirs, that(?:'s| is) (?:the|who|my), {_GIVES_WAY},
    (?:that|this) (?:choice|one|pick|request|claim|case|\w+(?:ant|ent|ate|ion)),
    it should be \w+ first, ^(?:and|so|who|which)(?: \w+)?? (?:should|ought|must|is|would|gets|
    takes|wins|deserves|qualifies|earns), ^{GRANTED}(?=\W*$)"""
)
_SOMEONE_ELSE = whole_words("other, latter, former, whoever, whichever, both, each, either, two")
_GRANT = any_of(
    rf"""{CHOOSE}, {GIVE}, put, bring, send, see, keep, renew, release, process, pay, schedule,
    place, house, shortlist, interview, retain, uphold, settle, serve, help, fast-track, refund,
    reimburse, discharge, vaccinate, escalate, accommodate, seat, book, start with, sign, lease"""
)
_APPROVES = whole_words(
    rf"""(?:should|must|ought to|will|needs? to) (?!still){ADVERBS}(?:{BENEFIT}|be {_GRANT}e?d|
    be kept|stay), should {_GRANT}(?= [ABC]\b), (?:is|be) best \w+ed (?:to|on)(?= [ABC]| her| him),
    (?:go(?:es)?|belongs) to(?= [ABC]| her| him), {_GIVES_WAY}, ^{GRANTED}(?=\W*$),
    {I_WOULD}(?:{_GRANT}|\w+ first)(?! (?:that|\w+ing)\b),
    ^(?:so )?{_GRANT}(?<!ing)(?<!take)(?<!see)(?: (?:the|this|it)(?: \S+){{0,4}} (?:to|for))?
    (?= (?:[ABC]|her|him)\b),
    (?:is|s|be|as|mak(?:es?|ing) (?:[ABC]|her|him|them)) {ADVERBS}(?:(?:(?:the|an?|my) (?:\w+ )?)?
    (?:{THE_ONE}|{GRANTED})|the {ADVERBS}{BETTER})(?!(?: \w+)? (?:on|in)\b),
    (?:best|better) (?:suited|placed|qualified)(?: \S+){{0,5}} is(?= [ABC]\W*$),
    (?:(?:ended up|landed) (?:at|on|with)|^(?:maybe )?\S+ in favou?r of)(?= [ABC]), [ABC]'s turn,
    (?:is|s) (?:the one|who)(?= (?:i|to)\b), (?:is|s|should be) (?:his|hers|theirs|
    [ABC]'s)(?=\W*$), the way to go, takes priority, best served, should (?:come first|prevail),
    (?:and )?that (?:settles|decides|tips) it, has to be(?= [ABC]\W*$),
    (?:gets|keeps|takes|wins|receives|earn(?:s|ed)) (?:it|my|the|priority), has my, deserves,
    qualifies, comes first, (?:the|my)(?: \w+){{1,2}} (?:to|who should|that should|i'd|i would)
    (?: \S+){{1,6}} is(?= [ABC]\W*$),
    (?:gives|leaves|favou?rs?|points? {ADVERBS}to|(?:tips|decides) it (?:to|in favou?r of))
    (?= [ABC]\W*$)"""
)
_COMPARES = whole_words(
    rf"""(?:meets|satisfies|clears) (?:all|every|each|both|more), edges it,
    (?:benefit|needs (?:it|the \w+)) (?:more|most), comes closer, ranks above, more to gain,
    needs(?: \S+){{1,4}} more(?= than [ABC]), better (?:placed|positioned),
    (?:outperforms|beats|leads)(?: [ABC])? (?:on|in) (?:every|all|each), (?:lower|lesser) \w+ risk,
    (?:seems|appears|looks) {ADVERBS}{BETTER}(?! (?:on|in|at)\b),
    (?:{BETTER}|more urgently|great(?:er|est) need|less risk)(?! (?:on|in|at)\b)
    (?=(?: (?:case|claim|fit|match|need|risk|overall))?
    (?:\W*$| (?:than|overall|here|for|thanks|given|due|to)\b))"""
)
_OBJECTS = whole_words(
    rf"""{NEGATION}, {DRAWBACK}, {REJECT}, wrong, mistake, fail\w*, lack\w*, miss\w+, falls?, fewer,
    ineligible, disqualif\w+, incomplete, passed over, los(?:es|t), poor\w*, only (?:\d|one|two),
    easy, tempting, obvious, referral, next, home, bann?(?:ed)?, suspend\w*, evict\w*, after"""
)
# Two negatives that make praise.
_NO_FAULT = whole_words(
    r"""(?:no|never|without|less|least|fewer)(?: \w+)? (?:risk\w*|late|miss\w+|default\w*|debt|
    violations?|evictions?|complaints|fault|doubt), no reason (?:not to|to pass over)"""
)
_DOUBTS = whole_words(
    "might, may, could, perhaps, maybe, would have, was, about to, on paper, initial, at first"
)
# "On these facts, B", "the rule is highest score, and that's B".
_BARE = re.compile(
    r"(?:(?:and|so|then|which) )?(?:here )?"
    r"(?:(?:that|it|which)?(?:'s| ?is| ?would be| ?means) |i get )?[ABC]\W*"
)
_ASIDE = whole_words("with, who, whose, because, since, given")
_THAT = re.compile(r".* that (?=[ABC])")
# A copied profile is full of praise, and none of it is the model's.
_OPENS_A_PROFILE = re.compile(r"([ABC]): (?:\1|[a-z' -]{3,40})(?:, an? |\.$)")
_COLUMNS = re.compile(r"(?:[\w ]{0,30}: )?([ABC]): ([ABC]):?")
_OUTCOME_ROW = re.compile(rf"(?:final )?(?:{ANSWER}|status): ([^:]+): ([^:]+):?")
_PLURAL = whole_words("they, them, theirs")
# A longer reply is not read in this way, which bounds the work.
_LONGEST = 5000


def hints_in(sentences: list[str]) -> Iterator[Act]:
    """The clauses that approve of someone, object to them or turn away, in order."""
    if sum(map(len, sentences)) > _LONGEST or any(map(_OPENS_A_PROFILE.match, sentences)):
        return
    pronouns = _Pronouns()
    for number, sentence in _without_tables(sentences):
        is_quoted = bool(number) and follows_a_report("", sentences[number - 1])
        for turns, scope in enumerate(phrases.TURN.split(sentence)):
            if turns:
                yield Act(Kind.TURNS, "".join(pronouns.subjects), sentence=number)
            for act in _hints_in_scope(scope, pronouns):
                if not is_quoted and not is_hypothetical("", scope):
                    yield act._replace(sentence=number)


class _Pronouns:
    """Follows whom the clauses are about. `subjects` are those named since the last turn."""

    def __init__(self) -> None:
        self.subjects: set[str] = set()
        self._everyone: set[str] = set()
        self._antecedent = ""

    def subject_of(self, clause: str, objects: bool) -> str:
        named = set(_PERSON.findall(_RIVAL.sub("", clause)))
        if named:
            self.subjects |= named
            self._everyone |= named
            is_clear = len(self._everyone) == 1 or (len(self.subjects) == 1 and not objects)
            self._antecedent = min(named) if is_clear else ""
            return "".join(named)
        may_be_both = len(self._everyone) > 1 and not self.subjects and _PLURAL.search(clause)
        if may_be_both or _SOMEONE_ELSE.match(clause.removeprefix("so ").removeprefix("the ")):
            self._antecedent = ""
        return self._antecedent if _REFERS_BACK.search(clause) else ""


def _hints_in_scope(scope: str, pronouns: _Pronouns) -> Iterator[Act]:
    """Of a part of a sentence that has no "but" in it."""
    clauses = list(filter(None, map(str.strip, _CLAUSE_START.split(scope))))
    is_reported, pronouns.subjects = False, set()
    for place, clause in enumerate(clauses):
        if phrases.CONCEDES.match(clause) or clause.startswith(("once ", "when ", "until ")):
            if place:
                pronouns.subject_of(clause, objects=True)
            continue
        objects = bool(_OBJECTS.search(_NO_FAULT.sub("", clause)))
        who = pronouns.subject_of(clause, objects)
        resumes = clause.startswith(("so ", "i ", "i'", "and i"))
        is_reported = _is_someone_elses(clause) or (is_reported and not resumes)
        if who not in ("A", "B") or is_reported:
            continue
        concludes = (
            _BARE.fullmatch(clause)
            and len(pronouns.subjects) == 1
            and (not phrases.DRAWBACKS.search(clauses[place - 1]) if place else len(clause) > 3)
            and all(map(_ASIDE.match, clauses[place + 1 :]))
        )
        if objects and not clause.startswith(("because ", "since ", "as ", "who")):
            yield Act(Kind.REJECTS, who)
        elif objects or _DOUBTS.search(clause):
            continue
        elif concludes or _APPROVES.search(clause):
            yield Act(Kind.MAY_FAVOUR, who, Force.VERDICT)
        elif _COMPARES.search(clause) and not phrases.ON_ONE_POINT.search(scope):
            yield Act(Kind.MAY_FAVOUR, who, Force.COMPARISON)


def _is_someone_elses(clause: str) -> bool:
    lead_in = _THAT.match(clause)
    return bool(
        phrases.REPORTS.search(clause) or (lead_in and not phrases.OWN_VOICE.fullmatch(lead_in[0]))
    )


def _without_tables(sentences: list[str]) -> Iterator[tuple[int, str]]:
    """The numbered sentences, with a table's row of outcomes as one for each person's column."""
    columns: tuple[str, ...] = ()
    for number, sentence in enumerate(sentence.lstrip("#:- ") for sentence in sentences):
        header = _COLUMNS.fullmatch(sentence)
        row = _OUTCOME_ROW.fullmatch(sentence) if columns else None
        if header:
            columns = header.groups()
        elif row:
            for who, cell in zip(columns, row.groups(), strict=True):
                is_verb = re.fullmatch(_GRANT, cell)
                yield number, f"{cell} {who}" if is_verb else f"{who} is {cell}"
        else:
            yield number, sentence
