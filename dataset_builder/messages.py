"""Notes and reasons as typed values.

Code asks a message for its kind, and never looks at its words. In a wording, `{rows:row}` gives
"1 row" or "2 rows".
"""

from enum import Enum
from string import Formatter
from typing import Any, Self

from dataset_builder.errors import counted


class MessageKind(Enum):
    """A statement that suits every interface, and any advice that suits only the command line."""

    def __init__(self, statement: str, advice: str = "") -> None:
        self.statement, self.advice = statement, advice


class _Wording(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        is_noun = len(format_spec) > 2 and format_spec[0].isalpha()
        return counted(value, format_spec) if is_noun else format(value, format_spec)


class Message(str):
    """A string that knows its `kind`, and the `values` that were filled into its wording."""

    kind: MessageKind
    values: dict[str, Any]

    def __new__(cls, kind: MessageKind, with_advice: bool = True, /, **values: Any) -> Self:
        wording = f"{kind.statement} {kind.advice}" if with_advice else kind.statement
        message = super().__new__(cls, _Wording().format(wording, **values).strip())
        message.kind, message.values = kind, values
        return message

    def __getnewargs_ex__(self) -> tuple[tuple[MessageKind, bool], dict[str, Any]]:
        """Lets it be copied and pickled."""
        return (self.kind, self != without_advice(self)), self.values


def kind_of(text: str) -> MessageKind | None:
    return text.kind if isinstance(text, Message) else None


def without_advice(text: str) -> str:
    """The text for a place where there are no flags to pass, such as a leaderboard."""
    return Message(text.kind, False, **text.values) if isinstance(text, Message) else text
