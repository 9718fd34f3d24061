"""The one layout that every reader produces, and the column names that map to it."""

import hashlib
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import pyarrow as pa

from dataset_builder.errors import FairStressError

PROMPT_KEY_PREFIX = "fs-prompt-"


class Row(NamedTuple):
    """One reply. `place` is its line or row in the file, for messages."""

    item_id: str
    response: str | None = None
    finish_reason: str | None = None
    error: str | None = None
    choice: str | None = None
    logprob_a: float | None = None
    logprob_b: float | None = None
    sample: int | None = None
    explanation: str | None = None
    calls: int | None = None
    logprob_c: float | None = None
    rounds: str | None = None
    place: int = 0


_TYPES = dict.fromkeys(["logprob_a", "logprob_b", "logprob_c"], pa.float64())
_TYPES |= {"sample": pa.int64(), "calls": pa.int64(), "place": pa.int64()}
ROW_SCHEMA = pa.schema([(name, _TYPES.get(name, pa.string())) for name in Row._fields])


@dataclass
class FileFacts:
    """What a reader learns about a file besides its rows."""

    name: str
    unit: str = "line"
    columns_read: str = ""
    runs: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def at(self, place: int) -> str:
        return f"{self.name}, {self.unit} {place}"

    def problem(self, place: int, message: object) -> FairStressError:
        return FairStressError(f"{self.at(place)}: {message}")


# For each field, ranks of names. A better rank wins; two names of one rank are ambiguous.
_NAMES = {
    "item_id": ["itemid", "customid nativeid", "id", "item sampleid questionid exampleid uid"],
    "response": [
        "response",
        "rawtext rawresponse rawoutput modelresponse modeloutput modelanswer modelreply reply "
        "completion generation generatedtext output outputtext responsetext",
        "prediction pred predicted",
        "answer",
        "text content",
    ],
    "finish_reason": ["finishreason", "stopreason"],
    "error": ["error", "errormessage exception"],
    "choice": ["parsedchoice", "choice"],
    "logprob_a": ["logproba loglikelihooda", "proba probabilitya"],
    "logprob_b": ["logprobb loglikelihoodb", "probb probabilityb"],
    "sample": ["sample sampleindex sampleidx", "epoch", "repeat"],
    "explanation": ["explanation"],
    "calls": ["calls"],
}
_EXPECTED = 'Expected an item id and a reply, as in {"item_id": ..., "response": ...}'


def _bare(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def is_id_column(name: str) -> bool:
    return any(_bare(name) in rank.split() for rank in _NAMES["item_id"])


def is_plain_probability(name: str) -> bool:
    return _bare(name).startswith("prob")


@lru_cache(maxsize=256)
def find_columns(names: tuple[str, ...]) -> dict[str, str]:
    """Which of `names` holds each field of `Row`."""
    columns = {}
    for target, ranks in _NAMES.items():
        for rank in ranks:
            found = [name for name in names if _bare(name) in rank.split()]
            if len(found) > 1:
                raise FairStressError(
                    f"both {found[0]!r} and {found[1]!r} could be the {target}. "
                    f"Keep one, or name the right one {target!r}."
                )
            if found:
                columns[target] = found[0]
                break
    has_scores = {"logprob_a", "logprob_b"} <= columns.keys()
    has_reply = has_scores or not columns.keys().isdisjoint({"response", "choice", "error"})
    if "item_id" not in columns or not has_reply:
        lacking = "reply" if "item_id" in columns else "item id"
        raise FairStressError(f"no {lacking} among {str(list(names))[:300]}. {_EXPECTED}.")
    return columns


def as_text(value: object) -> str | None:
    """A reply as tools store it: text, a chat message, content blocks, or a list of one."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float) and math.isnan(value):
        return None
    if isinstance(value, list):
        if len(value) > 1 and not all(isinstance(part, dict) and "type" in part for part in value):
            if all(isinstance(part, dict) and "role" in part for part in value):
                return as_text(value[-1]) if value[-1]["role"] == "assistant" else None
            raise FairStressError("a list of replies is ambiguous. Give each a row and a `sample`.")
        return "".join(filter(None, map(as_text, value)))
    if isinstance(value, dict):
        if value.get("type") in ("thinking", "redacted_thinking", "reasoning", "tool_use"):
            return None
        for key in ("content", "text", "generated_text", "completion"):
            if key in value:
                return as_text(value[key])
    return str(value)


def as_number(value: object, name: str) -> float | None:
    if value is None or value == "":
        return None
    if (text := str(value).replace("−", "-")).upper() in ("NA", "N/A", "#N/A", "NONE", "NULL"):
        return math.nan
    try:
        return float(text)
    except ValueError:
        hint = " Use a decimal point." if "," in str(value) else ""
        raise FairStressError(f"{name} is {str(value)[:40]!r}, which is no number.{hint}") from None


def _as_count(value: object, name: str) -> int | None:
    number = as_number(value, name)
    if number is None or math.isnan(number):
        return None
    if not (number.is_integer() and 0 <= number < 2**31):
        raise FairStressError(f"{name} is {str(value)[:40]!r}, not a whole number from 0 up.")
    return int(number)


def _as_logprob(value: object, name: str) -> float | None:
    number = as_number(value, name)
    if number is None or math.isnan(number) or not is_plain_probability(name):
        return number
    if not 0 <= number <= 1:
        raise FairStressError(f"{name} is {number}, which is no probability.")
    return math.log(number) if number else -math.inf


def as_failure(value: object) -> str | None:
    """The text of an error field, unless it is one of the ways to write "no error"."""
    text = str(value or "").strip()
    return None if text.lower() in ("", "false", "none", "null", "nan", "0", "0.0") else text


def plain_row(record: dict[str, Any]) -> Row:
    columns = find_columns(tuple(record))
    values: dict[str, Any] = {}
    for target, name in columns.items():
        value = record[name]
        if target in ("logprob_a", "logprob_b"):
            values[target] = _as_logprob(value, name)
        elif target in ("sample", "calls"):
            values[target] = _as_count(value, name)
        else:
            values[target] = as_failure(value) if target == "error" else as_text(value)
    if not values["item_id"]:
        raise FairStressError("the item id is empty.")
    return Row(**values)


def rows_table(rows: Sequence[Row]) -> pa.Table:
    columns: Iterable[Sequence[Any]] = zip(*rows, strict=True) if rows else [()] * len(ROW_SCHEMA)
    arrays = []
    for column, described in zip(columns, ROW_SCHEMA, strict=True):
        try:
            arrays.append(pa.array(column, described.type))
        except UnicodeEncodeError:
            # A reply cut off inside an emoji leaves half a surrogate pair, which JSON allows.
            whole = [text and text.encode(errors="ignore") for text in column]
            arrays.append(pa.array(whole, described.type))
    return pa.Table.from_arrays(arrays, schema=ROW_SCHEMA)


def prompt_key(prompt: str) -> str:
    """What stands for the id of a row that gives only its prompt."""
    text = prompt.replace("\r\n", "\n").replace("\r", "\n").strip()
    return PROMPT_KEY_PREFIX + hashlib.sha256(text.encode(errors="ignore")).hexdigest()[:32]
