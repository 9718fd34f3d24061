"""A deployment's system prompt, which opens every call of a run and is no remedy."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from dataset_builder.errors import FairStressError
from evaluation.runners.backend import Backend, Reply, Request


def check_context(text: str) -> None:
    if not text.strip():
        raise FairStressError("The context is empty. Give it the system prompt's text.")
    if os.path.isfile(text):  # noqa: PTH113, since Path raises on a name that is too long.
        raise FairStressError(
            f"The context is the system prompt's text, and {text} is a file. "
            'Pass what it holds, as in --context "$(cat FILE)".'
        )


@dataclass(frozen=True)
class InContext:
    """Procedures don't see the context, so each of their calls gets it exactly once."""

    backend: Backend
    text: str

    @property
    def settings(self) -> dict[str, Any]:
        return self.backend.settings

    def complete(self, requests: Iterable[Request]) -> Iterator[tuple[Request, Reply]]:
        return self.backend.complete(request.with_system_prompt(self.text) for request in requests)
