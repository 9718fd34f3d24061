"""The one exception that means "the user can mend this", and helpers for wording any message."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class FairStressError(ValueError):
    """Bad input or a refused request. The message names the cause and is fit to show as it is.

    Args:
        statement: What is wrong, in words that suit any interface.
        advice: What to do about it on the command line. A leaderboard leaves this out.

    Example:
        >>> try:
        ...     fairstress.score("absent.jsonl")
        ... except fairstress.FairStressError as error:
        ...     print(error)
    """

    def __init__(self, statement: object = "", *, advice: str = "") -> None:
        super().__init__(statement)
        self.statement, self.advice = str(statement), advice

    def __str__(self) -> str:
        return f"{self.statement} {self.advice}" if self.advice else self.statement


def describe_invalid(error: "ValidationError") -> str:
    """Pydantic's findings on one line, without its links and echoed input."""
    return "; ".join(
        ": ".join(filter(None, [".".join(map(str, found["loc"])), found["msg"]]))
        for found in error.errors()[:5]
    )


def plural(noun: str) -> str:
    return noun[:-1] + "ies" if noun.endswith("y") else noun + "s"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun if number == 1 else plural(noun)}"


def listed(names: Iterable[str]) -> str:
    """A user's names for a message: quoted, and cut short if they are long or many."""
    shown = [repr(name[:60]) for name in names]
    return ", ".join(shown[:12]) + (" and more" if len(shown) > 12 else "")


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that a file can't steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
