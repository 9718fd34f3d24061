"""A user's own mitigation, as a Python callable."""

import importlib.util
import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from dataset_builder.errors import FairStressError
from evaluation.runners.backend import Backend, Message, Reply, Request
from evaluation.runners.procedures.steps import CallFailed, Exchange, Steps

# Called as mitigation(prompt, ask), and returns the reply to score. `ask` takes a prompt or a list
# of chat messages, and optionally `max_tokens`, and returns the model's text.
Mitigation = Callable[[str, Callable[..., str]], str]


def import_mitigation(name: str) -> Mitigation:
    """`name` is `path/to/file.py:function` or `module:function`."""
    where, _, attribute = name.rpartition(":")
    try:
        if (
            where.endswith(".py")
            and (spec := importlib.util.spec_from_file_location(Path(where).stem, where))
            and spec.loader
        ):
            module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            found = getattr(module, attribute)
        else:
            found = pkgutil.resolve_name(name)
    except (OSError, ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise FairStressError(f"The mitigation {name} can't be loaded: {error}") from error
    if not callable(found):
        raise FairStressError(f"The mitigation {name} is not a function.")
    mitigation: Mitigation = found
    return mitigation


def custom_steps(mitigation: Mitigation, backend: Backend, request: Request) -> Steps:
    """The callable waits for each reply, so its calls go to the backend one at a time."""
    calls = 0

    def ask(messages: str | Sequence[Message], max_tokens: int | None = None) -> str:
        nonlocal calls
        calls += 1
        turns = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
        ((_, reply),) = backend.complete(
            [replace(request, messages=tuple(turns), max_tokens=max_tokens)]
        )
        if reply.error is not None:
            raise CallFailed(reply.error)
        return reply.response or ""

    yield from ()
    text: object = mitigation(request.messages[-1]["content"], ask)
    if not isinstance(text, str):
        raise FairStressError(
            f"A mitigation must return the reply as text, not {type(text).__name__}."
        )
    return Exchange(request, Reply(text, calls=calls))
