"""Which models think before they answer, and the budget that this takes."""

import re
from dataclasses import dataclass

from dataset_builder.errors import FairStressError
from evaluation.runners.backend import Request

ANSWER_TOKENS, THINKING_TOKENS = 32, 8192

# A name only suggests a budget. A run finds out the rest from the server.
_OPENAI = re.compile(r"(?:^|/)(?:o\d(?:-|$)|gpt-(?:[5-9]|[12]\d)(?![\d.]*-chat)(?:[.-]|$))", re.I)
_OTHERS = re.compile(
    r"(?<!non-)(?:think|reason)|deepseek-r\d|qwq|qwen3(?!.*(?:instruct|coder|base))|gpt-oss"
    r"|magistral|gemini-(?:2\.5|[3-9])",
    re.I,
)


def is_reasoning_model(name: str) -> bool:
    return bool(_OPENAI.search(name) or _OTHERS.search(name))


def may_refuse_greedy(name: str) -> bool:
    """Whether it is named like one of OpenAI's reasoning models, most of which do."""
    return bool(_OPENAI.search(name))


@dataclass(frozen=True)
class Budget:
    """`max_tokens` is for a bare answer, with the thinking before it if there is any."""

    max_tokens: int
    reasoning: bool

    @classmethod
    def choose(cls, max_tokens: int | None, reasoning: bool) -> "Budget":
        if max_tokens is not None and max_tokens < 1:
            raise FairStressError("The token budget must be 1 or more.")
        return cls(max_tokens or (THINKING_TOKENS if reasoning else ANSWER_TOKENS), reasoning)

    def of(self, request: Request) -> int:
        """A request's own budget is for what is said aloud, so thinking comes on top."""
        if request.max_tokens is None:
            return self.max_tokens
        return request.max_tokens + (self.max_tokens if self.reasoning else 0)
