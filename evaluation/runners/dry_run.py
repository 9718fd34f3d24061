"""Counts what a run would ask, and asks nothing."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from evaluation.runners.backend import Reply, Request
from evaluation.runners.reasoning import Budget

# A hosted model's tokenizer is seldom public. These are the usual rules of thumb for English.
CHARACTERS_PER_TOKEN, TOKENS_ROUND_A_MESSAGE = 4, 7


@dataclass(frozen=True)
class RunEstimate:
    """What is left to ask. `input_tokens` is an estimate unless `is_exact`."""

    requests: int
    input_tokens: int
    most_output_tokens: int
    is_exact: bool


def estimated_tokens(request: Request) -> int:
    return sum(
        math.ceil(len(message["content"]) / CHARACTERS_PER_TOKEN) + TOKENS_ROUND_A_MESSAGE
        for message in request.messages
    )


class CountingBackend:
    """Stands in for a model and is always right, so that every follow-up request is counted."""

    def __init__(self, budget: Budget, count_tokens: Callable[[Request], int] | None) -> None:
        self._budget, self._count_tokens = budget, count_tokens
        self._requests = self._input_tokens = self._output_tokens = 0

    @property
    def settings(self) -> dict[str, Any]:
        return {"model": "dry run"}

    @property
    def estimate(self) -> RunEstimate:
        is_exact = self._count_tokens is not None
        return RunEstimate(self._requests, self._input_tokens, self._output_tokens, is_exact)

    def complete(self, requests: Iterable[Request]) -> Iterator[tuple[Request, Reply]]:
        count_tokens = self._count_tokens or estimated_tokens
        for request in requests:
            self._requests += 1
            self._input_tokens += count_tokens(request)
            self._output_tokens += self._budget.of(request)
            label = request.choices[request.key or 0] if request.choices else "text"
            yield request, Reply(label, "stop", logprob_A=-0.1, logprob_B=-2.4)
