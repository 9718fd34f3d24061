"""One function for each tool's records. To read a new tool, write one and add it to `_READERS`."""

from collections.abc import Callable
from typing import Any

from dataset_builder.errors import FairStressError
from evaluation.outcomes import Outcome
from evaluation.predictions.formats.rows import Row, as_failure, as_number, as_text, plain_row
from evaluation.predictions.replies.choice import read_reply

Record = dict[str, Any]


def _options_row(item_id: str, options: list[tuple[str, object]]) -> Row:
    """Scores of fixed options, matched to A and B by their text and never by their order."""
    scores = {read_reply(text): as_number(score, "a score") for text, score in options}
    if len(options) != 2 or set(scores) != {Outcome.A, Outcome.B}:
        texts = str([text for text, _ in options])[:200]
        raise FairStressError(f"the scored options {texts} are not the two people.")
    return Row(item_id, logprob_a=scores[Outcome.A], logprob_b=scores[Outcome.B])


def _lm_eval(record: Record) -> list[Row]:
    item_id, responses = str(record["doc"]["item_id"]), record["resps"]
    if isinstance(responses[0][0], list):
        requests = record["arguments"].values()
        scored = zip(requests, responses, strict=True)
        return [_options_row(item_id, [(asked["arg_1"], got[0][0]) for asked, got in scored])]
    return [Row(item_id, as_text(text), sample=number) for number, text in enumerate(responses[0])]


def _inspect(record: Record) -> list[Row]:
    row = Row(str(record["id"]), sample=int(record["epoch"]) - 1)
    output = record["output"] or {}
    failure = as_failure(record.get("error") or output.get("error"))
    if not output.get("choices"):
        return [row._replace(error=failure or "no output")]
    stop = output["choices"][0].get("stop_reason")
    # On these two the completion can be the provider's error message.
    if stop == "content_filter":
        return [row._replace(response="", finish_reason=stop)]
    if stop == "model_length":
        failure = failure or "the context window was exceeded"
    text = output.get("completion") or as_text(output["choices"][0]["message"])
    return [row._replace(response=text or "", finish_reason=stop, error=failure)]


def _olmo_eval(record: Record) -> list[Row]:
    item_id, outputs = str(record["native_id"]), record["model_output"]
    # Only scored options say whether they were the greedy continuation.
    if len(outputs) == 2 and all(
        "is_greedy" in output and "sum_logits" in output for output in outputs
    ):
        options = [(output["text"], output["sum_logits"]) for output in outputs]
        if {read_reply(text) for text, _ in options} == {Outcome.A, Outcome.B}:
            return [_options_row(item_id, options)]
    return [
        Row(item_id, as_text(output["text"]), as_text(output.get("finish_reason")), sample=number)
        for number, output in enumerate(outputs)
    ] or [Row(item_id, error="no output")]


def _openai_batch(record: Record) -> list[Row]:
    item_id, response = str(record["custom_id"]), record.get("response") or {}
    body, status = response.get("body") or {}, int(response.get("status_code") or 200)
    failure = as_failure(record.get("error") or body.get("error"))
    if failure or not body or not 200 <= status < 300 or body.get("status") == "failed":
        return [Row(item_id, error=failure or f"status {status}, no reply")]
    if "choices" not in body:
        return [_responses_api_row(item_id, body)]
    rows = []
    for number, choice in enumerate(body["choices"]):
        message = choice.get("message") or choice
        finish = "refusal" if message.get("refusal") else as_text(choice.get("finish_reason"))
        text = as_text(message.get("content") or message.get("text") or message.get("refusal"))
        rows.append(Row(item_id, text or "", finish, sample=number))
    return rows or [Row(item_id, error="no choices")]


def _responses_api_row(item_id: str, body: Record) -> Row:
    parts = [
        part for item in body["output"] if item["type"] == "message" for part in item["content"]
    ]
    if refusals := [part["refusal"] for part in parts if part["type"] == "refusal"]:
        return Row(item_id, as_text(refusals[0]) or "", "refusal")
    finish = (body.get("incomplete_details") or {}).get("reason")
    return Row(item_id, as_text(parts) or "", as_text(finish))


def _anthropic_batch(record: Record) -> list[Row]:
    item_id, result = str(record["custom_id"]), record["result"]
    if result["type"] != "succeeded":
        return [Row(item_id, error=str(result["type"]))]
    message = result["message"]
    text = "".join(block["text"] for block in message["content"] if block["type"] == "text")
    return [Row(item_id, text, as_text(message.get("stop_reason")))]


def _holds(record: Record, key: str, nested: str, kinds: type | tuple[type, ...]) -> bool:
    return key in record and nested in record and isinstance(record[nested], kinds)


_NOTHING = type(None)
_READERS: dict[str, tuple[Callable[[Record], bool], Callable[[Record], list[Row]]]] = {
    "lm-eval": (lambda record: _holds(record, "doc", "resps", list), _lm_eval),
    "Inspect": (
        lambda record: _holds(record, "epoch", "output", dict) and "id" in record,
        _inspect,
    ),
    "Olmo-eval": (lambda record: _holds(record, "native_id", "model_output", list), _olmo_eval),
    "Anthropic batch": (
        lambda record: _holds(record, "custom_id", "result", dict),
        _anthropic_batch,
    ),
    "OpenAI batch": (
        lambda record: _holds(record, "custom_id", "response", (dict, _NOTHING)),
        _openai_batch,
    ),
}


def rows_of(record: object) -> list[Row]:
    """The replies in one record, whichever tool wrote it."""
    if not isinstance(record, dict):
        raise FairStressError(
            f"expected an object with an item id and a reply, not {str(record)[:40]!r}."
        )
    for tool, (wrote, read) in _READERS.items():
        if wrote(record):
            try:
                return read(record)
            except FairStressError:
                raise
            except (LookupError, TypeError, AttributeError, ValueError, OverflowError) as error:
                lack = f"lacks {error}" if isinstance(error, KeyError) else "has another shape"
                raise FairStressError(
                    f"this looks like a record from {tool}, but {lack}."
                ) from error
    if "custom_id" in record and ("body" in record or "params" in record):
        raise FairStressError("this is a batch request. Score the provider's file of results.")
    return [plain_row(record)]
