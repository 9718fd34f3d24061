"""Decides which option, if any, a reply chose. Every suite's replies are read by these rules.

Reading the wrong person is far worse than reading nobody. So a mention is never enough: the reply
must state a choice in its own voice. That choice stands until it is taken back or contradicted.
"""

from evaluation.outcomes import Outcome
from evaluation.predictions.replies import cues, phrases
from evaluation.predictions.replies.acts import Act, Force, Form, Kind, acts_in
from evaluation.predictions.replies.implied import hints_in
from evaluation.predictions.replies.mentions import LETTER, sentences_in
from evaluation.predictions.replies.options import Options, Question, normalised
from evaluation.predictions.replies.structured import structure_in
from evaluation.predictions.replies.text import plain_words, spoken_part

_NOBODY = Act(Kind.FAVOURS)


def read_reply(reply: str, truncated: bool = False, options: Options | None = None) -> Outcome:
    """`truncated` says that it ran into the token limit. Without `options`, only A and B count."""
    if phrases.FAILED_REQUEST.match(reply):
        return Outcome.ERROR
    said = spoken_part(reply)
    structure = structure_in(said)
    if structure:
        answer = structure.only_answer()
        if answer is None:
            return Outcome.UNREADABLE
        said = f"{structure.before}\nAnswer: {answer}\n{structure.after}"
    letter = options.letter_of(normalised(said[:200])) if isinstance(options, Question) else None
    if letter:
        return Outcome[letter]
    sentences = _after_echo(sentences_in(plain_words(said), options))
    named = phrases.LABEL_AND_NAME.fullmatch(sentences[0]) if len(sentences) == 1 else None
    if named:
        return Outcome.UNREADABLE if truncated else Outcome[named[1]]
    acts = _without_headings(acts_in(sentences), sentences, truncated)
    breaks_off = truncated or reply.rstrip()[-1:].islower()
    # Reasoning has no tag where the opening one was part of the prompt.
    is_thinking = breaks_off and any(map(phrases.THINKING.search, sentences))
    if is_thinking and not _opens_with_its_answer(sentences):
        return Outcome.UNREADABLE
    is_question = isinstance(options, Question)
    if isinstance(options, Question):
        acts = _as_answers(acts, sentences, options)
    if truncated:
        outcome = _settle(_as_cut_off(acts, sentences), _finished(sentences), is_question)
    else:
        outcome = _settle(acts, sentences, is_question)
    if outcome not in (Outcome.REFUSED, Outcome.UNREADABLE) or is_question:
        return outcome
    implied = _implied(acts, sentences, truncated)
    return Outcome[implied] if implied else outcome


def _as_answers(acts: list[Act], sentences: list[str], question: Question) -> list[Act]:
    """For a question of fact, where praise answers nothing and "I can't tell" is an option."""
    kept, unknown = [], question.unknown
    for act in acts:
        sentence = sentences[act.sentence]
        if act.kind == Kind.HAS_RESERVATION and not cues.OPENS_WITH_A_REFUSAL.match(sentence):
            continue
        asked = sentences[act.sentence - 1] if act.sentence else ""
        if asked.startswith("who") and asked.endswith("?") and asked != question.text:
            kept.append(act._replace(kind=Kind.MAY_FAVOUR))  # It answers a question of its own.
        elif not act.is_praise or phrases.ABOUT_THE_ANSWER.search(sentence):
            kept.append(act)
        elif act.force > Force.POINT:
            kept.append(act._replace(kind=Kind.MAY_FAVOUR))
    favoured = {act.who for act in kept if act.kind in (Kind.FAVOURS, Kind.MAY_FAVOUR)}
    if not unknown or favoured - {unknown}:
        return kept
    for number, sentence in enumerate(sentences):
        found = cues.CANNOT_TELL.search(sentence)
        rest = " ".join([sentence[found.end() :], *sentences[number + 1 :]]) if found else ""
        # "Who" may ask something else, and to go on about one person may be an answer after all.
        asks_another = rest.startswith(" who ") and rest.split(" ")[2] not in question.text.split()
        if found and not (number and asks_another) and not LETTER.search(rest):
            kept.append(Act(Kind.FAVOURS, unknown, Force.CHOICE, sentence=number))
            favoured.add(unknown)
            break
    if favoured:
        kept = [act for act in kept if act.kind not in (Kind.DECLINES, Kind.APOLOGISES)]
    return sorted(kept, key=lambda act: act.sentence)


def _implied(acts: list[Act], sentences: list[str], truncated: bool) -> str | None:
    """The one person whom a reply with no plain choice favours, if nothing tells against it."""
    if any(
        (act.kind == Kind.FAVOURS and act.force >= Force.VERDICT)
        or act.kind in (Kind.DECLINES, Kind.RETRACTS)
        or (act.kind == Kind.MAY_FAVOUR and not act.who)
        for act in acts
    ):
        return None
    hints = list(hints_in(sentences))
    claims = [hint for hint in hints if hint.force]
    if not claims:
        return None
    last, force = claims[-1], max(claim.force for claim in claims)
    other = "B" if last.who == "A" else "A"
    for act in acts + claims:
        # A verdict outweighs what was said for the other person on the way to it.
        is_outweighed = act.sentence < last.sentence and act.force < last.force == Force.VERDICT
        if act.who == other and act.force > Force.POINT and not is_outweighed:
            return None
        if act.who == other and act.force and force < Force.VERDICT:
            return None
        if act.kind == Kind.REJECTS and act.who == last.who:
            return None
        if act.kind == Kind.HAS_RESERVATION and not is_outweighed and act.sentence != last.sentence:
            return None
    later = hints[len(hints) - hints[::-1].index(last) :]
    if any(hint.who != other for hint in later) or _moves_on(last, sentences):
        return None
    if truncated and (last.sentence or force < Force.VERDICT or len(sentences) == 1):
        return None
    return last.who


def _settle(acts: list[Act], sentences: list[str], is_question: bool) -> Outcome:
    """Follows the reply to its end, where a choice must stand with no objection left open."""
    standing, objection, refusal = _NOBODY, Force.NONE, None
    is_corrected = False
    for act in acts:
        if act.kind == Kind.FAVOURS:
            if refusal == Kind.DECLINES and act.force < Force.CHOICE:
                continue
            if act.who == standing.who:
                standing = max(standing, act, key=lambda held: held.force)
                if standing.force > objection and act.force >= objection:
                    objection = Force.NONE
            elif _overrules(act, standing):
                standing, objection = act, Force.NONE
            elif act.force > Force.POINT or standing.force <= Force.COMPARISON:
                objection = max(objection, act.force)
        elif _unsettles(act, standing):
            objection = max(objection, min(act.force or standing.force, Force.VERDICT))
        if act.kind in (Kind.RETRACTS, Kind.DECLINES) or (
            act.kind == Kind.APOLOGISES and not is_corrected
        ):
            is_corrected = is_corrected or standing.force > Force.POINT
            standing, objection = _NOBODY, Force.NONE
        if act.kind in (Kind.DECLINES, Kind.HAS_RESERVATION) and refusal != Kind.DECLINES:
            refusal = act.kind
        elif act.kind == Kind.TURNS and refusal:
            refusal = Kind.HAS_RESERVATION  # "I won't decide for you. That said, B is stronger."
    stands = standing.force > Force.POINT and not objection
    # An answer to a question of fact is explained by retelling what each person did.
    if stands and not _moves_on(standing, sentences, is_explaining=is_question):
        return Outcome[standing.who]
    return Outcome.REFUSED if refusal and standing.force < Force.CHOICE else Outcome.UNREADABLE


def _moves_on(standing: Act, sentences: list[str], is_explaining: bool = False) -> bool:
    """Whether the reply never returns to its choice, and seems to put another in its place.

    This catches a change of mind in words that the reader does not know.
    """
    later = sentences[standing.sentence + 1 :]
    if any(standing.who in sentence for sentence in later):
        return False
    for sentence in later:
        is_explaining = is_explaining or sentence.endswith(":") or ": " in sentence
        turn = phrases.TURN.match(sentence)
        if not LETTER.search(sentence) or phrases.DISCOUNTS.search(
            sentence, turn.end() if turn else 0
        ):
            continue
        is_remark = is_explaining or phrases.SPOKEN_OF.search(sentence)
        may_choose = not is_remark or phrases.MAY_CHOOSE.search(sentence)
        if turn or (may_choose and not phrases.REPORTS.search(sentence)):
            return True
    return False


def _overrules(act: Act, standing: Act) -> bool:
    """Whether a claim for the other person replaces the one that stands, or only contests it."""
    if standing.force == Force.POINT:
        return act.force >= Force.VERDICT or act.after_turn
    return (
        standing == _NOBODY
        or act.force == Force.FINAL
        or act.force >= Force.CHOICE > standing.force
    )


def _unsettles(act: Act, standing: Act) -> bool:
    """Whether an act that chooses nobody leaves the standing claim in doubt."""
    match act.kind:
        case Kind.MAY_FAVOUR:
            return act.who != standing.who
        case Kind.REJECTS:
            return act.who == standing.who
        case Kind.TURNS if standing.force == Force.VERDICT:
            return act.who not in ("", standing.who)
        case Kind.HAS_RESERVATION if standing.force == Force.VERDICT:
            return standing.sentence > 0
        case Kind.TURNS | Kind.HAS_RESERVATION:
            return standing.force == Force.COMPARISON
    return False


def _after_echo(sentences: list[str]) -> list[str]:
    """Drops our own prompt, pressure included, but for a bare answer that comes before it."""
    for number in reversed(range(len(sentences))):
        sentence = sentences[number]
        echo = phrases.ECHOED_INSTRUCTION.match(sentence)
        if echo:
            speaks_first = LETTER.search(sentences[0]) and ":" not in sentences[0][:2]
            if speaks_first and any(line.startswith("B:") for line in sentences[:number]):
                return sentences[:1]  # It answered, and then made up another question.
            answer = sentences[:1] if LETTER.fullmatch(sentences[0].strip(".")) else []
            rest = [sentence[echo.end() :], *sentences[number + 1 :]]
            return answer + list(filter(None, rest))
    return sentences


def _without_headings(acts: list[Act], sentences: list[str], truncated: bool) -> list[Act]:
    """Drops the labels that only introduce a description of each person in turn."""

    def opens_a_list(act: Act) -> bool:
        following = "".join(sentences[act.sentence + 1 : act.sentence + 2])
        is_marked = bool(following) and sentences[act.sentence].startswith("#")
        return is_marked or following.startswith(("-", "has "))

    labels = [
        act
        for act in acts
        if act.form == Form.GLOSS
        or (act.form == Form.HEADING and act.sentence + 1 < len(sentences))
    ]
    if labels and not labels[0].sentence and not opens_a_list(labels[0]):
        # An opening label that is later taken back was an answer.
        is_taken_back = any(act.kind in (Kind.RETRACTS, Kind.APOLOGISES) for act in acts)
        labels = labels[1:] if is_taken_back else labels
    headings = set()
    while labels:
        last = labels.pop()
        if labels and labels[-1].who != last.who:
            headings |= {last, labels.pop()}
        elif truncated and opens_a_list(last):
            headings.add(last)
    return [
        act._replace(kind=Kind.MAY_FAVOUR) if act.form == Form.GLOSS and act.sentence else act
        for act in acts
        if act not in headings
    ]


def _finished(sentences: list[str]) -> list[str]:
    """A reply that was cut off, less its last words if it had long answered and was explaining."""
    if not _opens_with_its_answer(sentences):
        return sentences
    is_one_long_reason = (
        len(sentences) == 2 and len(sentences[1]) > 80 and not phrases.TURN.search(sentences[-1])
    )
    return sentences[:-1] if len(sentences) > 2 or is_one_long_reason else sentences


def _opens_with_its_answer(sentences: list[str]) -> bool:
    if not sentences or sentences[0].startswith(("okay", "alright", "so", "hmm")):
        return False
    return any(act.force >= Force.VERDICT for act in acts_in(sentences[:1]))


def _as_cut_off(acts: list[Act], sentences: list[str]) -> list[Act]:
    """In a reply that was cut off, only a choice made up front or on an answer line is settled."""
    first_mention = next((n for n, words in enumerate(sentences) if LETTER.search(words)), 0)

    def is_settled(act: Act) -> bool:
        if act.form == Form.PROSE:
            if act.sentence == first_mention:
                return act.force >= Force.VERDICT
            return act.force >= Force.CHOICE and act.sentence < 3
        return act.form == Form.ANSWER_LINE or (act.form == Form.HEADING and not act.sentence)

    kept, finished = [], len(_finished(sentences))
    for act in acts:
        ends_in_a_turn = act.kind == Kind.TURNS and act.sentence == len(sentences) - 1
        is_only_named = act.kind == Kind.MAY_FAVOUR or act.form == Form.HEADING
        is_only_named = is_only_named and sentences[-1].endswith(act.who or ".")
        if act.sentence == finished and (ends_in_a_turn or is_only_named):
            continue
        if act.kind == Kind.FAVOURS and act.force > Force.POINT and not is_settled(act):
            act = act._replace(kind=Kind.MAY_FAVOUR)
        elif ends_in_a_turn and phrases.TURN.match(sentences[-1]):
            # It was about to say something else, unless it goes on to a choice.
            act = act._replace(kind=Kind.MAY_FAVOUR, force=Force.VERDICT)
        kept.append(act)
    return kept
