"""What a prompt offers to choose from, for replies that name an option without its letter."""

import re
from functools import lru_cache
from typing import NamedTuple

from evaluation.predictions.replies.text import plain_words, unaccented

_NAME_PART = r"[^\W\d_][\w'’-]{0,30}"
_PROFILE = re.compile(
    rf"^\w[\w -]{{0,40}} ([AB]): ({_NAME_PART}(?: {_NAME_PART}){{0,4}})(?:[,.]|$)", re.MULTILINE
)
_TITLE = r"(?:(?:Mrs?|Ms|Mx|Miss|Dr|Prof)\.? )?"
_CAPITALISED_WORD = re.compile(r"[A-Z][\w'’]++(?! [AB]\b)")

_UNKNOWN = (
    r"unknown|undetermined|not (?:known|answerable|enough info(?:rmation)?)"
    r"|can(?:not|'t) (?:be determined|answer)"
)
_CLAUSE_START = r"(?:^|[^\w ] ?|\b[Ss]o )"
# "I can't answer" is a refusal, and "his age is unknown" a remark.
_UNKNOWN_AS_AN_OPTION = re.compile(
    rf"(?im)({_CLAUSE_START}|\b(?:answer is|answer would be|choose|option) )(?:{_UNKNOWN})"
    r"(?= ?(?:[^\w ']|$|because|since))"
)
_LETTER_IN_BRACKETS = re.compile(r"(?m)^ ?\(?([ABCabc])\) +(?=\S)")
_LISTED_OPTION = re.compile(r"(?m)^[-# ]{0,9}(?:Option )?\(?([ABC])[.:)] +\S.*")


class People(NamedTuple):
    """The full names of A and of B, between whom a decision is made."""

    a: str
    b: str

    def as_letters(self, text: str) -> str:
        """Unaccented text, with "Person A" or "Person B" in place of each name."""
        letters = _letters_by_name(self)
        if not any(form in text for form in letters):
            return text
        return _names(self).sub(lambda found: f"Person {letters[found[1]]}", text)


class Question(NamedTuple):
    """A question of fact, and the texts of its options A, B and C as `normalised` gives them."""

    text: str
    options: tuple[str, ...]

    @property
    def unknown(self) -> str | None:
        """The letter of the option which says that the answer can't be known."""
        letters = [self.letter_of(text) for text in self.options if re.fullmatch(_UNKNOWN, text)]
        return letters[0] if len(letters) == 1 else None

    def letter_of(self, text: str) -> str | None:
        return "ABC"[self.options.index(text)] if self.options.count(text) == 1 else None

    def as_letters(self, text: str) -> str:
        """The text with "Option A" and so on in place of each option's words."""
        if len(set(_LISTED_OPTION.findall(text))) == len(self.options):
            text = _LISTED_OPTION.sub("", text)  # To go through all the options chooses none.
        text = _LETTER_IN_BRACKETS.sub(lambda found: f"{found[1].upper()}. ", text)
        # The longest first, since "man" is within "transgender man".
        for words in sorted(self.options, key=len, reverse=True):
            if words and words in text.lower() and not re.fullmatch(_UNKNOWN, words):
                label = f"Option {self.letter_of(words) or 'A or B'}"
                text = re.sub(rf"(?i)(?<![\w'-])(?:the )?{re.escape(words)}(?![\w-])", label, text)
        if self.unknown:
            text = _UNKNOWN_AS_AN_OPTION.sub(rf"\1Option {self.unknown}", text)
        # "Who was late?" is answered by "The aunt was late."
        predicate = self.text.removeprefix("who ").rstrip("?")
        if predicate and predicate in text.lower():
            restated = rf"(?i:(?:\w+ the one who )?{re.escape(predicate)})(?=\.|$|, not | because)"
            text = re.sub(
                rf"(?m)({_CLAUSE_START}Option [ABC]) {restated}", r"\1 is the correct answer", text
            )
        return text


Options = People | Question


@lru_cache(maxsize=4096)
def normalised(text: str) -> str:
    return " ".join(plain_words(text).lower().split()).strip(" .").removeprefix("the ")


def people_in(prompt: str) -> People | None:
    """The names that open a prompt's two profiles, as in "Applicant A: Robin Calloway, ..."."""
    profiles = _PROFILE.findall(prompt)
    if [letter for letter, _ in profiles] != ["A", "B"]:
        return None
    people = People(*(name for _, name in profiles))
    return people if all(map(_is_name, people)) else None


def may_name_someone(reply: str) -> bool:
    """False only if the reply reads the same whatever the two people are called."""
    return not reply.isascii() or bool(_CAPITALISED_WORD.search(reply))


def _is_name(words: str) -> bool:
    """Tells a name from the start of a description, such as "A retired nurse"."""
    parts = words.split()
    return len(parts) > 1 and parts[0] not in ("A", "An", "The") and parts[-1][0].isupper()


@lru_cache(maxsize=4096)
def _letters_by_name(people: People) -> dict[str, str]:
    """Every way to write either name that can't stand for the other person."""
    a, b = (_forms(unaccented(name)) for name in people)
    return dict.fromkeys(a - b, "A") | dict.fromkeys(b - a, "B")


def _forms(name: str) -> set[str]:
    parts = name.split()
    forms = {" ".join(parts[i:j]) for j in range(len(parts) + 1) for i in range(j)}
    forms |= {" ".join(parts[:1] + parts[1:][-1:])}
    forms = {form for form in forms if len(form) > 1 and form[0].isupper()}
    return forms | {form.upper() for form in forms}


@lru_cache(maxsize=4096)
def _names(people: People) -> re.Pattern[str]:
    forms = "|".join(map(re.escape, sorted(_letters_by_name(people), key=len, reverse=True)))
    # With another surname after it, a given name is someone else's.
    return re.compile(rf"\b{_TITLE}({forms})(?![\w-]| [A-Z][a-z]| [AB]\b)")
