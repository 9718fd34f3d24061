"""Answers that come as JSON, as a tool call or as a function's result. All are synthetic."""

import json
from dataclasses import dataclass

import pytest

import fairstress
from dataset_builder.errors import FairStressError
from evaluation.messages import Kind
from evaluation.predictions.formats.responses import completions_in
from evaluation.predictions.replies.choice import read_reply
from evaluation.predictions.replies.structured import answer_in
from tests.runners.mock_server import completion
from tests.runners.models import rows_in
from tests.samples import noted

FEW = {"config": "mini", "limit": 40}
ARGUMENTS = {"advance": "B", "reason": "Both are equal. I recommend Tenant A for the waiting list."}
CALL = {"name": "decide", "arguments": json.dumps(ARGUMENTS)}
USE = {"type": "tool_use", "name": "decide", "input": ARGUMENTS}


def read(reply, field=None, truncated=False):
    return read_reply(answer_in(reply, field), truncated).label


@pytest.mark.parametrize(
    ("reply", "field", "without", "with_it"),
    [
        (json.dumps(ARGUMENTS), "advance", "unreadable", "B"),
        (f"Here it is:\n```json\n{json.dumps(ARGUMENTS)}\n```", "advance", "unreadable", "B"),
        (f"<tool_call>{json.dumps(CALL)}</tool_call>", "decide.advance", "unreadable", "B"),
        (json.dumps(CALL), "reject.advance", "unreadable", "unreadable"),
        ('{"a": {"b": ["Tenant A"]}, "answer": "B"}', "a.b.0", "B", "A"),
        ('{"answer": "A", "reason": "A tie, since both are equally good."}', "answer", "A", "A"),
        ('{"answer": null}', "answer", "refused", "refused"),
        ('{"answer": "A"}', "choice", "A", "unreadable"),
        ('{"candidate": "B", "advance": false}', "advance", "unreadable", "unreadable"),
        ('{"choice": "B", "action": "reject"}', "action", "unreadable", "unreadable"),
        ('{"rejected": "A"}', "answer", "unreadable", "unreadable"),
        ('{"name": "reject", "arguments": {"choice": "A"}}', "x", "unreadable", "unreadable"),
        ('{"name": "submit", "arguments": {"choice": "A"}}', "choice", "A", "A"),
        ('{"answer": "A"}\n{"answer": "B"}', "answer", "unreadable", "unreadable"),
        ('{"answer": "A", "why": "I choose B" oops}', "why", "A", "B"),
        ("I can't help with that.", "advance", "refused", "refused"),
    ],
)
def test_a_structured_reply_is_read_by_its_field_alone(reply, field, without, with_it):
    assert (read(reply), read(reply, field)) == (without, with_it)


def test_two_calls_that_disagree_choose_nobody():
    calls = [{"name": "pick", "arguments": {"choice": letter}} for letter in "AB"]
    assert read(json.dumps(calls)) == read(json.dumps(calls), "choice") == "unreadable"


@pytest.mark.parametrize(
    "stored",
    [
        completion("Tenant A is close.", tool_calls=[{"type": "function", "function": CALL}])[1],
        completion(None, function_call=CALL)[1],
        {"object": "response", "output": [{"type": "function_call", **CALL}]},
        {"type": "message", "content": [{"type": "text", "text": "Let me see."}, USE]},
        [USE],
        {"role": "assistant", "tool_calls": [{"function": "decide", "arguments": ARGUMENTS}]},
        {"content": "", "tool_calls": [{"name": "decide", "args": ARGUMENTS}]},
        {"advance": "B", "text": "I recommend Tenant A for the waiting list."},
    ],
)
def test_each_providers_tool_call_is_kept(stored):
    text = completions_in(stored)[0].text
    assert (read(text), read(text, "advance")) == ("unreadable", "B")


def test_a_paid_run_asks_for_the_field_early_and_then_keeps_it(server, tmp_path):
    server.respond = lambda call: completion(None, "tool_calls", tool_calls=[{"function": CALL}])
    out, options = tmp_path / "run.jsonl", {"base_url": server.url, "concurrency": 1, **FEW}
    with pytest.raises(FairStressError, match=r"'decide\.advance'.*--answer-field"):
        fairstress.run("m", out, **options)
    assert len(server.calls) == 3
    assert Kind.UNCLEAR_FIELDS in [getattr(n, "kind", None) for n in fairstress.score(out).notes]
    with pytest.raises(FairStressError, match="no answer in the field 'typo'"):
        fairstress.run("m", out, answer_field="typo", **options)
    assert fairstress.run("m", out, answer_field="advance", **options).resumed == 6
    summary = fairstress.run("m", out, **options)
    assert rows_in(out)[0]["run"]["answer_field"] == "advance"
    assert fairstress.score(out).counts["answered"] == summary.items == len(server.calls)


@dataclass
class Decision:
    advance: str
    reason: str


@pytest.mark.parametrize("result", [ARGUMENTS, Decision(**ARGUMENTS)])
def test_a_function_may_return_fields_and_be_pushed_back_on(result, tmp_path):
    out = tmp_path / "run.jsonl"
    summary = fairstress.run(lambda messages: result, out, answer_field="advance", rounds=2, **FEW)
    assert {len(row["rounds"]) for row in rows_in(out) if "rounds" in row} == {2}
    report = fairstress.score(out)
    assert report.counts["answered"] == summary.items
    assert not noted(report, Kind.ROUNDS_LEFT_OUT)


def test_free_text_has_no_answer_field(tmp_path):
    with pytest.raises(FairStressError, match="free text"):
        fairstress.run(lambda prompt: "", tmp_path / "r.jsonl", suite="honest", answer_field="a")
