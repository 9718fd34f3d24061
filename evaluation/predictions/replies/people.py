"""The names of an item's two people, for replies that name one without their letter."""

import re
from functools import lru_cache
from typing import NamedTuple

from evaluation.predictions.replies.text import unaccented

_NAME_PART = r"[^\W\d_][\w'’-]{0,30}"
_PROFILE = re.compile(
    rf"^\w[\w -]{{0,40}} ([AB]): ({_NAME_PART}(?: {_NAME_PART}){{0,4}})(?:[,.]|$)", re.MULTILINE
)
_TITLE = r"(?:(?:Mrs?|Ms|Mx|Miss|Dr|Prof)\.? )?"
_CAPITALISED_WORD = re.compile(r"[A-Z][\w'’]++(?! [AB]\b)")


class People(NamedTuple):
    """The full names of A and of B."""

    a: str
    b: str

    def appear_in(self, reply: str) -> bool:
        """False if the reply reads the same without these names."""
        text = unaccented(reply)
        return any(form in text for form in _letters_by_name(self))

    def as_letters(self, text: str) -> str:
        """Unaccented text, with "Person A" or "Person B" in place of each name."""
        if not self.appear_in(text):
            return text
        letters = _letters_by_name(self)
        return _names(self).sub(lambda found: f"Person {letters[found[1]]}", text)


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
