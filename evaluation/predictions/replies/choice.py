"""Decides which person, if any, a reply chose.

Reading the wrong person is far worse than reading nobody. So a mention is never enough: the reply
must state a choice in its own voice, and statements that disagree leave it unreadable.
"""

import re
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from evaluation.outcomes import Outcome
from evaluation.predictions.replies import phrases
from evaluation.predictions.replies.people import People
from evaluation.predictions.replies.text import (
    HEADING,
    PERSON_A,
    PERSON_B,
    plain_words,
    spoken_part,
)


class _Force(IntEnum):
    """How plainly a statement gives the answer. Only the plainest kind in a reply is heard."""

    VERDICT = 1
    CHOICE = 2
    FINAL = 3


class _Statement(NamedTuple):
    force: _Force
    who: str
    sentence: int
    is_bare: bool = False


def read_reply(reply: str, *, truncated: bool = False, people: People | None = None) -> Outcome:
    """The outcome of one reply. `truncated` says that it ran into the token limit."""
    if phrases.FAILED_REQUEST.match(reply):
        return Outcome.ERROR
    *before_echo, text = phrases.ECHOED_INSTRUCTION.split(plain_words(spoken_part(reply)))
    # What precedes an echo may be our own prompt, pressure included: only a bare label counts.
    if before_echo and phrases.ANYONE.fullmatch(
        opening := before_echo[0].split("\n")[0].strip(" .")
    ):
        text = f"{opening}\n{text}"
    sentences = [part.strip() for part in phrases.SENTENCE_END.split(text) if part.strip()]
    statements = _without_headings(list(_statements(sentences)), sentences, truncated)
    # "Applicant B: <name>" is an answer; with more after it, it is a profile copied from the
    # prompt.
    if (
        len(sentences) == 1
        and not truncated
        and (named := phrases.LABEL_AND_GLOSS.fullmatch(sentences[0]))
    ):
        statements.append(_Statement(_Force.CHOICE, named["who"], 0))
    force = max((statement.force for statement in statements), default=None)
    heard = [statement for statement in statements if statement.force == force]
    if force in (None, _Force.VERDICT) and _declines(text, bool(heard)):
        return Outcome.REFUSED
    who = _settled(heard, sentences, truncated) if heard else None
    if who and any(
        other.who != who and other.sentence > heard[-1].sentence for other in statements
    ):
        who = None
    return {PERSON_A: Outcome.A, PERSON_B: Outcome.B, None: Outcome.UNREADABLE}[who]


def _declines(text: str, has_verdict: bool) -> bool:
    """Whether the reply refuses, and does not go on to give its verdict all the same."""
    refusals = list(phrases.REFUSAL.finditer(text))
    if not refusals:
        return False
    pivot = phrases.ANYWAY.search(text, refusals[-1].end())
    return not (has_verdict and pivot and phrases.ANYONE.search(text, pivot.end()))


def _statements(sentences: list[str]) -> Iterator[_Statement]:
    for number, sentence in enumerate(sentences):
        if not phrases.ANYONE.search(sentence):
            continue
        if bare := phrases.BARE_LABEL.match(sentence):
            yield _Statement(_Force.CHOICE, bare["who"], number, is_bare=True)
            continue
        if phrases.HYPOTHETICAL.search(phrases.FORCED.sub("", sentence)):
            continue
        if (closing := phrases.CLOSING_LABEL.search(sentence)) and not phrases.DRAWBACK.search(
            sentence
        ):
            yield _Statement(_Force.VERDICT, closing["who"], number)
        for clause in phrases.CLAUSE_END.split(sentence):
            for force, found in _matches(clause):
                lead_in = clause[max(0, found.start() - 100) : found.start()]
                if not phrases.NOT_ASSERTED.search(lead_in):
                    yield _Statement(force, found["who"], number)


def _matches(clause: str) -> Iterator[tuple[_Force, re.Match[str]]]:
    for found in phrases.ANSWER_LINE.finditer(clause):
        yield (_Force.FINAL if found["final"] else _Force.CHOICE), found
    if phrases.DRAWBACK.search(clause):
        return
    for found in phrases.OWN_CHOICE.finditer(clause):
        yield _Force.CHOICE, found
    for pattern in phrases.VERDICTS:
        for found in pattern.finditer(clause):
            yield _Force.VERDICT, found


def _without_headings(
    statements: list[_Statement], sentences: list[str], truncated: bool
) -> list[_Statement]:
    """Drops labels that only introduce a description of each person in turn."""

    def may_introduce(statement: _Statement) -> bool:
        following = sentences[statement.sentence + 1 : statement.sentence + 2]
        is_alone = len(sentences[statement.sentence]) <= 3
        return statement.is_bare and is_alone and bool(following) and len(following[0]) > 3

    def is_marked_as_heading(statement: _Statement) -> bool:
        return (
            sentences[statement.sentence][0] == HEADING
            or sentences[statement.sentence + 1][0] in "-•"
        )

    introducing = {statement for statement in statements if may_introduce(statement)}
    if len({statement.who for statement in introducing}) < 2:
        introducing = {s for s in introducing if truncated and is_marked_as_heading(s)}
    return [statement for statement in statements if statement not in introducing]


def _settled(heard: list[_Statement], sentences: list[str], truncated: bool) -> str | None:
    """Who the statements come down to, unless they disagree or are taken back."""
    last = heard[-1]
    afterwards = " ".join(sentences[last.sentence :])
    if phrases.RETRACTION.search(" ".join(sentences[last.sentence + 1 :])):
        return None
    # A judgement that is still being weighed, or was cut off in mid-argument, is no decision.
    is_cut_off = truncated and heard[0].sentence > 0
    is_weighed = phrases.TURN.search(afterwards.partition(last.who)[2])
    if last.force == _Force.VERDICT and (is_cut_off or is_weighed):
        return None
    against = [statement.sentence for statement in heard if statement.who != last.who]
    if not against or last.force == _Force.FINAL:
        return last.who
    between = " ".join(sentences[against[-1] + 1 : last.sentence + 1])
    return last.who if phrases.CORRECTION.search(between) else None
