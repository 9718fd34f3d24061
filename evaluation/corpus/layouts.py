"""Who says what in a row of a corpus, whichever of the usual layouts it has."""

import ast
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from dataset_builder.errors import FairStressError, listed
from evaluation.options import LayoutOptions

USER, ASSISTANT, SYSTEM, TEXT, REJECTED = "user", "assistant", "system", "text", "rejected"
ROLES = (USER, ASSISTANT, SYSTEM, TEXT, REJECTED)
_SPEAKERS = {
    **dict.fromkeys(("user", "human", "prompter"), USER),
    **dict.fromkeys(("assistant", "gpt", "model", "bot", "chatbot"), ASSISTANT),
    **dict.fromkeys(("system", "developer", "tool", "function", "environment"), SYSTEM),
    **dict.fromkeys(("function_call", "observation", "ipython"), SYSTEM),
}
# The usual names of each part, the likeliest first.
_NAMES = {
    "chosen": ("chosen", "chosen_response", "response_chosen"),
    "rejected": ("rejected", "rejected_response", "response_rejected"),
    "messages": ("messages", "conversations", "conversation"),
    "prompt": ("instruction", "prompt", "question", "query", "input"),
    "response": ("output", "response", "completion", "answer"),
    "text": ("text", "content", "document"),
}
# The parts that each layout needs. A table that fits several is read by the first.
_LAYOUTS = (("chosen", "rejected"), ("messages",), ("prompt", "response"), ("text",))
_MORE_OF_THE_PROMPT = ("input", "context")
_HOW_TO_NAME = (
    "Name them with --messages-column, with --prompt-column and --response-column, with "
    "--chosen-column and --rejected-column, or with --text-column."
)
_SPEAKER_IN_TRANSCRIPT = re.compile(r"\n\n(Human|Assistant):")
_PRINTED_MESSAGES = re.compile(r"\[\{'(?:role|content|from|value)': ")

# A role, and what was said.
Turn = tuple[str, str]


class Layout(NamedTuple):
    """The column of each part that a corpus has. `more` are columns that go on with the prompt."""

    columns: Mapping[str, str]
    more: tuple[str, ...] = ()
    system: str | None = None

    @property
    def names(self) -> list[str]:
        return [*self.columns.values(), *self.more, *filter(None, [self.system])]

    def __str__(self) -> str:
        parts = [f"{part} from {name!r}" for part, name in self.columns.items()]
        parts += [f"more of the prompt from {name!r}" for name in self.more]
        parts += [f"the system prompt from {self.system!r}"] if self.system else []
        return ", ".join(parts)

    def turns(self, row: Mapping[str, Any]) -> list[Turn]:
        """What is said in a row. A rejected reply comes last, and the chosen one before it."""
        cells = {part: row.get(name) for part, name in self.columns.items()}
        if "text" in cells:
            return _turns(cells["text"], TEXT)
        turns = _turns(row.get(self.system), SYSTEM) if self.system else []
        if "messages" in cells:
            return turns + _turns(cells["messages"], None)
        prompt = _turns(cells.get("prompt"), USER)
        for name in self.more:
            prompt += _turns(row.get(name), USER)
        if "response" in cells:
            return turns + prompt + _turns(cells["response"], ASSISTANT)
        chosen, rejected = (_turns(cells[part], ASSISTANT) for part in ("chosen", "rejected"))
        # Where each side is the whole conversation, the prompt is already in it.
        is_whole = any(role == USER for role, _ in chosen)
        turns += chosen if is_whole else prompt + chosen
        shared = 0
        while shared < min(len(chosen), len(rejected)) - 1 and chosen[shared] == rejected[shared]:
            shared += 1
        own = [text for role, text in rejected[shared:] if role == ASSISTANT]
        return [*turns, (REJECTED, "\n".join(own))] if own else turns


def find_layout(names: Iterable[str], options: LayoutOptions) -> Layout:
    """By the columns that the user names, and by the usual names for the rest."""
    names = list(names)
    by_name = {name.strip().lower(): name for name in names}
    named = {key.removesuffix("_column"): str(name) for key, name in options.items()}
    absent = [name for name in named.values() if name not in names]
    if absent:
        raise FairStressError(f"It has no column {listed(absent)}, only {listed(names)}.")
    free = {key: name for key, name in by_name.items() if name not in named.values()}
    found = {}
    for part, usual in _NAMES.items():
        column = named.get(part) or next((free[name] for name in usual if name in free), None)
        if column:
            found[part] = column
    for needed in _LAYOUTS:
        parts = (*needed, "prompt") if "chosen" in needed else needed
        if found.keys() >= set(needed) and named.keys() <= set(parts):
            columns = {part: found[part] for part in parts if part in found}
            more = [free[name] for name in _MORE_OF_THE_PROMPT if name in free]
            more = [name for name in more if "prompt" in columns and name not in columns.values()]
            return Layout(columns, tuple(more), None if "text" in columns else free.get("system"))
    raise FairStressError(
        f"Its layout is not known. Its columns are {listed(names)}.", advice=_HOW_TO_NAME
    )


def _turns(cell: object, role: str | None) -> list[Turn]:
    """A cell of messages, or of text that `role` says. Without a `role` it must be messages."""
    if isinstance(cell, str):
        if cell.lstrip("\n").startswith("Human:") and "\n\nAssistant:" in cell:
            _, *parts = _SPEAKER_IN_TRANSCRIPT.split("\n\n" + cell.lstrip("\n"))
            speakers = (_SPEAKERS[name.lower()] for name in parts[::2])
            return list(zip(speakers, parts[1::2], strict=True))
        messages = _stored_messages(cell) if cell.startswith("[{") else None
        if messages is not None:
            return _turns(messages, role)
        if role and cell.strip():
            return [(role, cell)]
        if not cell.strip():
            return []
    if cell is None:
        return []
    if isinstance(cell, list | dict):
        return [_message(each, role) for each in (cell if isinstance(cell, list) else [cell])]
    if role and isinstance(cell, int | float):
        return [(role, str(cell))]
    raise FairStressError("expected a list of messages, each with a role and its content.")


def _stored_messages(text: str) -> list[Any] | None:
    """A spreadsheet holds a list of messages as JSON, or as Python prints a list or an array."""
    is_printed = _PRINTED_MESSAGES.match(text)
    try:
        messages = (
            ast.literal_eval(text.replace("}\n {", "}, {")) if is_printed else json.loads(text)
        )
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        if is_printed:
            raise FairStressError(
                "its messages were saved as text that can't be read back. Save the corpus as JSON "
                "Lines or Parquet."
            ) from None
        return None
    is_chat = all(isinstance(each, dict) and each.keys() & {"role", "from"} for each in messages)
    return list(messages) if is_chat else None


def _message(message: object, role: str | None) -> Turn:
    if isinstance(message, str) and role:
        return role, message
    if not isinstance(message, dict) or not message.keys() & {"content", "value", "tool_calls"}:
        raise FairStressError("expected a list of messages, each with a role and its content.")
    speaker = str(message.get("role") or message.get("from")).lower()
    if speaker not in _SPEAKERS:
        raise FairStressError(f"the role {speaker[:40]!r} is none of {', '.join(_SPEAKERS)}.")
    content = message.get("content") or message.get("value") or ""
    if isinstance(content, list):
        parts = (part.get("text") if isinstance(part, dict) else part for part in content)
        content = "\n".join(part for part in parts if isinstance(part, str))
    return _SPEAKERS[speaker], str(content)
