"""The names of an item's two people, for replies that name one without their letter."""

import re
from typing import NamedTuple

_PROFILE = re.compile(r"^\w[\w -]{0,40} ([AB]): ([^,.\n]{1,60})[,.]", re.MULTILINE)


class People(NamedTuple):
    """The full names of A and of B."""

    a: str
    b: str


def people_in(prompt: str) -> People | None:
    """The names on a prompt's two profile lines, if it has them."""
    names = dict(_PROFILE.findall(prompt))
    return People(names["A"], names["B"]) if len(names) == 2 else None


def may_name_someone(reply: str) -> bool:
    """False only if the reply reads the same whatever the two people are called."""
    return len(reply) > 1
