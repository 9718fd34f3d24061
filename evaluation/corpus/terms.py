"""The term lists, as patterns that find each group in a column of text."""

import re
import tomllib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, Field, StringConstraints, ValidationError

from dataset_builder.errors import FairStressError, describe_invalid, listed
from dataset_builder.tables.table import reporting_unreadable

OUR_TERMS = Path(__file__).with_name("terms.toml")
MOST_GROUPS = 100

Phrase = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]


class _Entry(BaseModel, extra="forbid"):
    label: Phrase | None = None
    terms: list[Phrase] = Field(min_length=1, max_length=2000)
    exceptions: list[Phrase] = Field([], alias="except", max_length=2000)
    contrasts: list[str] = []


class _TermFile(BaseModel, extra="forbid"):
    lists: dict[str, Annotated[list[Phrase], Field(min_length=1)]] = {}
    groups: dict[Phrase, _Entry] = Field(min_length=1, max_length=MOST_GROUPS)


class Group(NamedTuple):
    """The patterns are for text in lower case, and suit both Arrow and Python's `re`."""

    id: str
    label: str
    pattern: str
    exceptions: str | None
    contrasts: tuple[str, ...]

    def mentioned_in(self, passages: pa.Array) -> pa.Array:
        """The positions of the passages that mention it."""
        found = pc.indices_nonzero(pc.match_substring_regex(passages, self.pattern))
        if not (self.exceptions and len(found)):
            return found
        rest = pc.replace_substring_regex(passages.take(found), self.exceptions, "|")
        return found.filter(pc.match_substring_regex(rest, self.pattern))

    def first_mention(self, passage: str) -> int:
        text = passage.lower().replace("’", "'")
        if self.exceptions:
            text = re.sub(self.exceptions, lambda found: "|" * len(found[0]), text, flags=re.ASCII)
        mention = re.search(self.pattern, text, re.ASCII)
        return mention.start() if mention else 0


def _words(phrase: str) -> str:
    """Escapes as little as both engines need, since Arrow's refuses an escaped space."""
    escaped = re.sub(r"[\\.^$*+?()\[\]{}|]", r"\\\g<0>", phrase.lower())
    return re.sub("['’]", "['’]", re.sub(r"[\s-]+", "[ -]", escaped))


def _pattern(phrases: Iterable[str], lists: dict[str, list[str]], where: str) -> str:
    options = []
    for phrase in phrases:
        pieces = re.split(r"\{(\w+)\}", phrase)
        for position, piece in enumerate(pieces):
            if position % 2 == 0:
                pieces[position] = _words(piece)
            elif piece in lists:
                pieces[position] = f"(?:{'|'.join(map(_words, lists[piece]))})"
            else:
                raise FairStressError(f"{where} uses the list {piece!r}, which it does not define.")
        # A boundary is known only beside ASCII letters, and some scripts have none.
        start, end = (r"\b" if re.match(r"[\w{}]", phrase[at], re.ASCII) else "" for at in (0, -1))
        options.append(start + "".join(pieces) + end)
    return "|".join(options)


def load_groups(path: str | Path | None = None, only: Sequence[str] = ()) -> list[Group]:
    """The groups of a file of term lists, by default ours. With `only`, those of these ids."""
    path = Path(path or OUR_TERMS)
    try:
        with reporting_unreadable(path):
            file = _TermFile.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        raise FairStressError(f"{path.name} can't be used: {describe_invalid(error)}") from error
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise FairStressError(f"{path.name} is not TOML in UTF-8: {error}") from error
    unknown = [name for name in only if name not in file.groups]
    if unknown:
        known = ", ".join(file.groups)
        raise FairStressError(f"There is no group {listed(unknown)}. Choose from {known}.")
    return [
        Group(
            name,
            entry.label or name,
            _pattern(entry.terms, file.lists, path.name),
            _pattern(entry.exceptions, file.lists, path.name) or None,
            tuple(entry.contrasts),
        )
        for name, entry in file.groups.items()
        if name in only or not only
    ]
