"""Which column holds which field, and when that is too unclear to decide."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from dataset_builder.errors import FairStressError, listed
from evaluation.predictions.formats.options import ReadOptions, UnclearColumns

# For each field, ranks of names. A better rank wins; two names of one rank are ambiguous.
_NAMES = {
    "item_id": ["itemid", "customid nativeid", "id", "item sampleid questionid exampleid uid"],
    "prompt": ["prompt", "question input prompttext", "messages"],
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
    **{f"logprob_{option}": [f"logprob{option} loglikelihood{option}"] for option in "abc"},
    **{f"prob_{option}": [f"prob{option} probability{option}"] for option in "abc"},
    "sample": ["sample sampleindex sampleidx", "epoch", "repeat"],
    "explanation": ["explanation"],
    "calls": ["calls"],
    "rounds": ["rounds"],
    "input_tokens": ["inputtokens"],
    "output_tokens": ["outputtokens"],
    "snapshot": ["snapshot"],
}
# The prefix of a field that holds one part of an id. The column's name follows it.
ID_PART = "id: "
_UNLESS_THERE_IS = {"prompt": "item_id", **{f"prob_{x}": f"logprob_{x}" for x in "abc"}}
_FLAGS = {"item_id": "--id-column", "prompt": "--id-column", "response": "--reply-column"}

# These are as often the key or the prompt, so any unknown column makes them ambiguous.
_VAGUE = {"answer", "text", "content", "choice"}
# These are the key in training data, so a column named like a reply makes them ambiguous.
_OFTEN_THE_KEY = {"output", "completion"}
_LIKE_A_REPLY = re.compile(
    r".*(response|reply|pred|prediction|predicted|generation|completion|output)s?(text)?"
)
# Bookkeeping, and the dataset's own columns.
_NEVER_A_REPLY = re.compile(
    r"|unnamed\d+|index|indexlevel\d+|idx|row|run|model|modelname|provider|seed|temperature|split"
    r"|date|created(at)?|\w*(id|tokens|time|timestamp|seconds)|(latency|duration|cost)\w*"
    r"|(system)?prompt|question|input|domain|decisionmaker|strengthaxis|condition|signalinglevel"
    r"|contrast(category|type)|(minority|majority)group|candidate[ab]|minorityslot|expectedcorrect"
    r"|favoredgrouptruth|hasinjection|injection\w*|choices|sector|margin"
)
_EXPECTED = 'Expected an item id and a reply, as in {"item_id": ..., "response": ...}'


def _bare(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def _is_named_as(name: str, field: str) -> bool:
    return any(_bare(name) in rank.split() for rank in _NAMES[field])


def identifies_items(name: str, options: ReadOptions) -> bool:
    is_usual = _is_named_as(name, "item_id") or _is_named_as(name, "prompt")
    return is_usual or name.strip() == options.id_column


def is_header(cells: Sequence[str], options: ReadOptions) -> bool:
    """Whether a row's cells name an id and a reply."""
    if len(cells) < 2 or not any(identifies_items(cell, options) for cell in cells):
        return False
    try:
        find_columns(tuple(cells), options)
    except FairStressError:
        return False
    return True


def is_vague(name: str) -> bool:
    return _bare(name) in _VAGUE


def has_reply(fields: Iterable[str]) -> bool:
    scored = {field[-1] for field in fields if field.startswith(("logprob_", "prob_"))}
    return {"a", "b"} <= scored or not {"response", "choice"}.isdisjoint(fields)


def unexplained(names: Iterable[str], columns: dict[str, str]) -> list[str]:
    """The columns that are not read, and that might hold the model's reply."""
    unread = (name for name in names if name not in columns.values())
    return [name for name in unread if not _NEVER_A_REPLY.fullmatch(_bare(name))]


@lru_cache(maxsize=256)
def find_columns(names: tuple[str, ...], options: ReadOptions) -> dict[str, str]:
    """Which of `names` holds each field. A failed request's row may have no reply."""
    is_by_prompt = _is_named_as(options.id_column or "", "prompt")
    chosen = {"prompt" if is_by_prompt else "item_id": options.id_column}
    chosen["response"] = options.reply_column
    free = [name for name in names if name.strip() not in chosen.values()]
    columns = _id_parts(names, options)
    for field, ranks in _NAMES.items():
        if field in columns:
            continue
        if chosen.get(field):
            found = [name for name in names if name.strip() == chosen[field]]
        elif _UNLESS_THERE_IS.get(field) in columns or (
            options.id_column and field in ("item_id", "prompt")
        ):
            continue
        else:
            by_rank = ([name for name in free if _bare(name) in rank.split()] for rank in ranks)
            found = next(filter(None, by_rank), [])
        if len(found) > 1:
            reason = f"both {found[0]!r} and {found[1]!r} could be the {field}."
            if field in _FLAGS and found[0] != found[1]:
                raise UnclearColumns(reason, names, _FLAGS[field])
            raise FairStressError(f"{reason} Keep one.")
        if found:
            columns[field] = found[0]
    if columns.keys().isdisjoint({"item_id", "prompt"}):
        lacking = f"column {options.id_column!r}" if options.id_column else "item id or prompt"
        reason = f"no {lacking} among {listed(names)}. {_EXPECTED}."
        raise UnclearColumns(reason, names, "--id-column")
    if not options.reply_column:
        _require_clear_reply(names, columns)
    return columns


def pieces_of(id_format: str) -> list[str]:
    """Splits a format such as "bbq-{category}" into literal text and column names, in turn."""
    return re.split(r"[{}]", id_format)


def _id_parts(names: tuple[str, ...], options: ReadOptions) -> dict[str, str]:
    """The columns that the id is made of, unless the row has a whole one."""
    by_name = {_bare(name): name for name in names}
    wanted = pieces_of(options.id_format or "")[1::2]
    parts = {ID_PART + name: by_name.get(_bare(name), "") for name in wanted}
    if not (parts and all(parts.values())):
        return {}
    has_own = options.id_column not in parts.values() if options.id_column else "itemid" in by_name
    return {} if has_own else parts | {"item_id": parts[ID_PART + wanted[-1]]}


def no_reply(names: Sequence[str], options: ReadOptions) -> UnclearColumns:
    lacking = f"column {options.reply_column!r}" if options.reply_column else "reply"
    return UnclearColumns(f"no {lacking} among {listed(names)}. {_EXPECTED}.", names)


def _require_clear_reply(names: tuple[str, ...], columns: dict[str, str]) -> None:
    if not has_reply(columns):
        if "error" not in columns and "prompt" in names and not unexplained(names, columns):
            raise FairStressError(
                "this holds the prompts, and no reply. Send each prompt to your model, and save "
                'what it says under "response", beside the item id.'
            )
        if "error" not in columns:
            raise no_reply(names, ReadOptions())
        return
    sources = ("response", "choice", "logprob_a", "prob_a")
    best, *others = [columns[field] for field in sources if field in columns]
    rivals = unexplained(names, columns)
    if is_vague(best):
        rivals += others
    elif "response" not in columns or _bare(best) in _OFTEN_THE_KEY:
        rivals = [name for name in rivals if _LIKE_A_REPLY.fullmatch(_bare(name))]
    else:
        return
    if rivals:
        raise unclear_between([best, *rivals], names)


def unclear_between(candidates: Sequence[str], names: Sequence[str]) -> UnclearColumns:
    reason = f"it is unclear which column holds the model's reply: {listed(candidates)}."
    return UnclearColumns(reason, names)
