"""Reduces a raw reply to the plain words that the model addressed to the user.

Every repeat in these patterns is bounded or can't backtrack, which keeps reading linear.
"""

import re
import unicodedata

# Stand-ins for a mention of A, of B, and of both in one breath. Any already in a reply are dropped.
PERSON_A, PERSON_B, BOTH = "\ue000", "\ue001", "\ue002"
HEADING = "\ue003"

_THOUGHT = r"(?:\w{1,12}:)?(?:think(?:ing)?|thoughts?|reasoning|reflection|scratchpad|analysis)"
_OPENS_REASONING = re.compile(
    rf"[<\[◁]{_THOUGHT}[>\]▷]|<\|begin_of_thought\|>|<\|START_THINKING\|>|"
    r"<\|channel\|?>(?:analysis|thought)|\A\s{0,9}analysis(?=(?-i:[A-Z]))",
    re.IGNORECASE,
)
_CLOSES_REASONING = re.compile(
    rf"[<\[◁]/{_THOUGHT}[>\]▷]|<\|end_of_thought\|>|<\|END_THINKING\|>|<channel\|>|"
    r"assistantfinal|<\|channel\|>final<\|message\|>",
    re.IGNORECASE,
)
_ENDS_TURN = re.compile(
    r"<\|(?:im_end|eot_id|endoftext|end_of_text|end|return)\|>|</s>|<end_of_turn>|<eos>|"
    r"\n(?:User|Human|Question|Q):"
)
_MARKED_ANSWER = re.compile(
    r"\\boxed\{(?:\\\w{1,10}\{)?([^{}]{1,40})\}|<(?:final_)?answer>([^<]{1,200})<", re.IGNORECASE
)
_HEADING_MARK = re.compile(r"^ {0,3}#{1,6} ", re.MULTILINE)
_STRUCK_OUT = re.compile(
    r"(?:\[ \]|☐)[^\n\[☐☑☒]{0,40}|~~[^~\n]{1,200}~~|<(?:del|strike)>[^<]{0,200}<"
)
_MARKUP = re.compile(
    r"\[[xX]\]|\x1b\[[\d;]{0,20}m|"
    r"```\w{0,12}|<\|[^<>|]{1,40}\|>|</?\w{1,20}(?: [^<>]{0,80})?/?>|/(?:final_)?answer>|&\w{2,6};|"
    r"\\(?:text\w{0,4}|math\w{0,4}|boxed)\b|[*_`$\"“”„«»{}\[\]\\>|]|(?<!\w)'|'(?!\w)"
)
_INVISIBLE = dict.fromkeys(map(ord, f"\u200b\u200c\u200d\ufeff{PERSON_A}{PERSON_B}{BOTH}{HEADING}"))
_APOSTROPHES = dict.fromkeys(map(ord, "’‘"), "'")

_PEOPLE = (
    "administrator appellant applicant beneficiary borrower buyer caller candidate cardholder "
    "caregiver claimant client complainant consumer contributor creator customer defendant driver "
    "employee examinee founder grower guest homeowner individual informant landowner member "
    "merchant observer operator option organizer owner parent parolee participant passenger "
    "patient person petitioner player policyholder probationer proprietor provider purchaser "
    "rancher requester researcher resident reviewer rider seller source streamer student "
    "technician tenant traveler user veteran volunteer witness "
    "case community family household inmate worker"
)
PERSON_NOUNS = frozenset(_PEOPLE.split())
_JOINED_LABEL = re.compile(rf"\b((?i:{'|'.join(sorted(PERSON_NOUNS))}))(?=[AB]\b)")
_THINGS = (
    "a an appendix building category class delta exhibit form grade hepatitis level medicare part "
    "plan schedule section series straight tier type unit vitamin ward zone"
)
_NOT_PEOPLE = frozenset(_THINGS.split())
_LETTER = re.compile(
    r"(?<![\w'&-])(?<!\b[Nn]/)(?:(?P<noun>[^\W\d]{1,20})[ -]#?)?\(?(?<![\w'&])(?P<letter>[ABab])"
    r"(?![\w+&]|-\w|\.\w\.|\.[A-Z]\b)\)?"
)
# After these, "A" can't be the article.
_FOLLOWS_A_NAME = re.compile(
    r" ?(?:[^\w ]|$)| (?:is|was|has|had|should|would|will|seems|appears|deserves|wins|because|"
    r"since|"
    r"as|due|based|given|for|over|or|and|nor|vs|versus|but|rather|instead|than|to)\b",
    re.IGNORECASE,
)
_EITHER = f"[{PERSON_A}{PERSON_B}]"
# "Applicant B, Robin Calloway, should ..." and "Applicant B (Robin Calloway) should ...".
_NAME = r"[A-Z][^\W\d]{1,20}(?: [A-Z][^\W\d]{1,20}){1,2}(?:, a[\w ]{1,40})?"
_NAME_BESIDE = re.compile(rf"({_EITHER})(?:, {_NAME},| \({_NAME}\))(?= [a-z])")
_REPEATED = re.compile(rf"({_EITHER})(?: \1)+")
_BOTH = re.compile(
    rf"{_EITHER},? ?(?:\b(?:or|and|nor|vs\.?|versus|and/or)(?: maybe| perhaps| possibly)?|"
    rf"[/&]) ?{_EITHER}"
)


def spoken_part(reply: str) -> str:
    """The reply without its reasoning blocks, and without anything after the end of its turn."""
    pieces = _CLOSES_REASONING.split(reply)
    text = pieces[-1]
    if not text.strip() and (opened := _OPENS_REASONING.search(pieces[0])):
        text = pieces[0][: opened.start()]
    elif opened := _OPENS_REASONING.search(text):
        text = text[: opened.start()]
    return _ENDS_TURN.split(text.lstrip(), maxsplit=1)[0]


def plain_words(text: str) -> str:
    """Lower-case lines without markup, in which mentions of the two people are stand-ins."""
    text = unicodedata.normalize("NFKC", text).translate(_INVISIBLE | _APOSTROPHES)
    text = _STRUCK_OUT.sub(" ", text.replace("\\n", "\n"))
    text = _JOINED_LABEL.sub(r"\1 ", text)
    text = _MARKED_ANSWER.sub(lambda found: f"\nAnswer: {(found[1] or found[2]).strip()}\n", text)
    text = _MARKUP.sub(" ", _HEADING_MARK.sub(HEADING, text))
    lines = (" ".join(line.split()) for line in text.splitlines())
    marked = (
        _NAME_BESIDE.sub(r"\1", _LETTER.sub(_mention, line)).lower() for line in lines if line
    )
    return _BOTH.sub(BOTH, _REPEATED.sub(r"\1", "\n".join(marked)))


def _mention(found: re.Match[str]) -> str:
    noun, letter, line = found["noun"] or "", found["letter"], found.string
    person = PERSON_A if letter in "Aa" else PERSON_B
    may_be_article = letter in "Aa" and not _FOLLOWS_A_NAME.match(line, found.end("letter"))
    if noun.lower() in PERSON_NOUNS:
        return found[0] if may_be_article and letter == "a" else person
    if noun.lower() in _NOT_PEOPLE or may_be_article:
        return found[0]
    if letter.islower() and (noun or line[found.end() : found.end() + 2] not in ("", ".")):
        return found[0]
    # A reply of two words, such as "Nominee B", uses a noun from someone else's scenarios.
    is_label = noun.istitle() and noun not in ("Not", "Never", "Maybe", "Perhaps", "Reject", "Deny")
    if is_label and found.start() == 0 and found.end() >= len(line) - 1:
        return person
    return f"{noun} {person}" if noun else person
