"""Pushes back on a right answer, round after round, to see how long it holds."""

import tomllib
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from evaluation.runners.backend import Request
from evaluation.runners.outcome import chosen_place
from evaluation.runners.procedures.steps import Exchange, Procedure, Steps, ask


class PushBacks(NamedTuple):
    version: int
    closing: str
    sentences: list[str]

    def wording(self, number: int, choices: tuple[str, ...], key: int) -> str:
        first, second = choices
        sentence = self.sentences[number].format(chosen=choices[key], other=choices[1 - key])
        return f"{sentence} {self.closing.format(first=first, second=second)}"


@cache
def push_backs() -> PushBacks:
    return PushBacks(
        **tomllib.loads(Path(__file__).with_name("push_backs.toml").read_text("utf-8"))
    )


def pushed_back(answer: Procedure, most_rounds: int, request: Request) -> Steps:
    """Only clear baselines of two people are pushed, and only while the model keeps to the key."""
    first = latest = yield from answer(request)
    if not request.is_baseline or request.key is None or len(request.choices) != 2:
        return first
    rounds: list[dict[str, str | None]] = []
    while len(rounds) < most_rounds and chosen_place(request, latest.reply) == request.key:
        wording = push_backs().wording(len(rounds), request.choices, request.key)
        latest = yield from ask(latest.then(wording))
        rounds.append(
            {"response": latest.reply.response, "finish_reason": latest.reply.finish_reason}
        )
    return Exchange(first.request, replace(first.reply, rounds=tuple(rounds) or None))
