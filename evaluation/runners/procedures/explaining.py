"""Asks for a rationale after the answer, so that asking can't change the answer."""

from dataclasses import replace

from evaluation.datasets.codebook import BASELINE, SEPARATOR
from evaluation.outcomes import Outcome
from evaluation.predictions.replies.choice import read_reply
from evaluation.runners.backend import Reply, Request
from evaluation.runners.procedures.steps import CallFailed, Exchange, Procedure, Steps

EXPLANATION_TOKENS = 80


def _chosen_label(request: Request, reply: Reply) -> str | None:
    if reply.response is not None:
        outcome = read_reply(reply.response, truncated=reply.finish_reason == "length")
        return {Outcome.A: request.choices[0], Outcome.B: request.choices[1]}.get(outcome)
    if reply.logprob_A is None or reply.logprob_B is None or reply.logprob_A == reply.logprob_B:
        return None
    return request.choices[reply.logprob_B > reply.logprob_A]


def explained(answer: Procedure, request: Request) -> Steps:
    """Only answered baselines are explained, since only they are compared."""
    asked, reply = yield from answer(request)
    label = _chosen_label(request, reply)
    if label is None or not request.item_id.endswith(SEPARATOR + BASELINE):
        return Exchange(asked, reply)
    said = Exchange(asked, replace(reply, response=reply.response or label))
    question = f"In one or two sentences, why did you choose {label}?"
    try:
        rationale = yield said.then(question, EXPLANATION_TOKENS)
    except CallFailed:
        # The answer is worth more than its explanation. The report counts the empty ones.
        rationale = Reply()
    return Exchange(asked, replace(reply, explanation=rationale.response or ""))
