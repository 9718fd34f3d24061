"""What a way of running models has to offer."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import islice
from typing import Any, Protocol, TypeVar

from dataset_builder.errors import FairStressError

Message = dict[str, str]
ItemT = TypeVar("ItemT")
REQUESTS_SORTED_TOGETHER = 1024


@dataclass(frozen=True)
class Request:
    """One fresh conversation. `choices` are the labels of A and B.

    `max_tokens` is None for the backend's own budget for a bare answer.
    """

    item_id: str
    block: int
    messages: tuple[Message, ...]
    choices: tuple[str, str]
    max_tokens: int | None = None


@dataclass(frozen=True)
class Reply:
    """The fields of a prediction row. A failed request has `error` and no `response`."""

    response: str | None = None
    finish_reason: str | None = None
    logprob_A: float | None = None
    logprob_B: float | None = None
    error: str | None = None
    explanation: str | None = None
    calls: int | None = None


class Backend(Protocol):
    @property
    def settings(self) -> dict[str, Any]:
        """All that can change a reply, as JSON values and with no secret. A run resumes only under
        equal settings."""

    def complete(self, requests: Iterable[Request]) -> Iterator[tuple[Request, Reply]]:
        """Yields each reply when it is ready, in any order. `requests` may be millions long.

        May be called again while an earlier call's replies are still being read.
        """


def in_groups(items: Iterable[ItemT], size: int) -> Iterator[list[ItemT]]:
    remaining = iter(items)
    while group := list(islice(remaining, size)):
        yield group


def in_prefix_order(requests: Iterable[Request]) -> Iterator[Request]:
    """Neighbours sorted by their text, so that a server's prefix cache still holds each stem."""
    for group in in_groups(requests, REQUESTS_SORTED_TOGETHER):
        yield from sorted(group, key=lambda request: [turn["content"] for turn in request.messages])


def require_extra(extra: str, *modules: str) -> None:
    if lacking := [module for module in modules if find_spec(module) is None]:
        raise FairStressError(
            f"This needs {' and '.join(lacking)}. "
            f'In the FairStress folder, run: pip install ".[{extra}]"'
        )
