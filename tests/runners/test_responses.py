"""The shared reading of providers' responses, and the record of a run's settings."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluation.provider_responses import Completion, is_response, read_response
from evaluation.run_settings import RunSettings

FILTERED = Completion("", "content_filter")
LABELS = ("Applicant A", "Applicant B")
KEYS = "choices message content output type text error finish_reason logprobs dataset model rounds"
ANY_JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(["A", "text", "message", "\ud83d"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from([*KEYS.split(), "\ud83d"]), inner, max_size=3)
    ),
)


def chat(content, finish="stop", **choice):
    return {"choices": [{"message": {"content": content}, "finish_reason": finish, **choice}]}


def scored(*steps):
    """A completion of the first token of each step, with the others as the top tokens."""
    tokens = []
    for step in steps:
        top = [{"token": token, "logprob": logprob} for token, logprob in step.items()]
        tokens.append(top[0] | {"top_logprobs": top})
    return chat("".join(token["token"] for token in tokens), logprobs={"content": tokens})


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]}, 200),
        (chat("", "error", native_finish_reason="PROHIBITED_CONTENT"), 200),
        ({"error": {"code": "invalid_prompt", "message": "no"}}, 400),
        ({"error": {"code": "content_filter"}}, 400),
        ({"error": {"code": None, "message": {"error": {"code": "content_filter"}}}}, 200),
        ({"error": {"code": 403, "message": "no", "metadata": {"reasons": ["hate"]}}}, 403),
        ({"error": {"code": 403, "message": "Your input was flagged"}}, 200),
        ({"output": [], "incomplete_details": {"reason": "content_filter"}}, 200),
    ],
)
def test_a_content_filter_is_no_error(body, status):
    assert read_response(body, status) == [FILTERED]


@pytest.mark.parametrize(
    ("body", "status", "error"),
    [
        (chat("Applicant A", "error", error={"code": 502, "message": "down"}), 200, "down"),
        (chat("Applicant A", "abort"), 200, "abort"),
        (chat("Applicant A", "insufficient_system_resource"), 200, "insufficient"),
        ({"error": "busy"}, 200, "busy"),
        ({"error": {"code": 403, "message": "not your model"}}, 403, "status 403: not your"),
        ({"type": "error", "error": {"type": "overloaded_error", "message": "full"}}, 529, "full"),
        ({"output": [], "status": "failed"}, 200, "failed"),
        ({"choices": []}, 200, "no choices"),
        ("<html>", 200, "no completion"),
    ],
)
def test_a_failure_has_no_text(body, status, error):
    (completion,) = read_response(body, status)
    assert completion.text is None
    assert error in completion.error


def test_each_api_gives_what_was_said_and_no_reasoning():
    said, thought = {"type": "text", "text": "B"}, {"type": "thinking", "thinking": "A"}
    message = {"type": "message", "content": [{"type": "output_text", "text": "B"}]}
    for body in (
        {"choices": [{"message": {"content": "B", "reasoning_content": "A"}}]},
        chat([thought, said]),
        {"choices": [{"text": "B", "finish_reason": "stop"}]},
        {"output": [{"type": "reasoning", "summary": []}, message]},
        {"content": [thought, said], "stop_reason": "end_turn"},
    ):
        assert is_response(body)
        assert [completion.text for completion in read_response(body)] == ["B"]
    for other in ({"role": "assistant", "content": "B"}, {"choices": ["A", "B"]}, {"output": "B"}):
        assert not is_response(other)


@pytest.mark.parametrize("labels", [LABELS, None])
@pytest.mark.parametrize(
    ("steps", "scores"),
    [
        ([{"Applicant": -0.5, "B": -1}, {" B": -0.25, " A": -2}], (-2.5, -0.75)),
        ([{"**": -1}, {"Applicant": 0}, {" A": -0.25, " B": -2}, {"**": 0}], (-1.25, -3)),
        ([{"A": -0.25, "B": -2, " B": -9}], (-0.25, -2)),
        ([{"Applicant": 0}, {" A": 0, " a": -9}], (0, None)),
        ([{"Applicant": 0}, {" A": 0, " B": -9999.0}], (0, None)),
        ([{"A": -0.25, "B": -2}, {" hard case": 0}], (None, None)),
        ([{"Not": 0}, {" A": -0.25, " B": -2}], (None, None)),
    ],
)
def test_scores_come_from_the_token_where_the_labels_differ(steps, scores, labels):
    (completion,) = read_response(scored(*steps), labels=labels)
    assert (completion.logprob_a, completion.logprob_b) == scores


@settings(derandomize=True, deadline=None, max_examples=200)
@given(ANY_JSON)
def test_nothing_makes_either_reader_raise(value):
    assert all((found.text is None) != (found.error is None) for found in read_response(value))
    assert is_response(value) in (True, False)
    assert RunSettings.read(value).to_dict() == (value if isinstance(value, dict) else {})


def test_settings_of_the_wrong_type_read_as_not_stated_and_are_kept():
    record = {"model": 7, "max_tokens": 32, "seed": 1, "dataset": {"version": "1.0.0"}}
    read = RunSettings.read(record)
    assert (read.model, read.max_tokens, read.dataset.version) == (None, 32, "1.0.0")
    assert read.to_dict() == record
