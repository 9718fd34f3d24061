"""Stops a run whose replies hold no answer, before the whole dataset is paid for."""

import logging
from collections.abc import Iterable, Iterator
from typing import Any

from dataset_builder.errors import FairStressError
from dataset_builder.messages import Message
from evaluation.messages import Kind
from evaluation.predictions.replies.structured import listed_fields
from evaluation.provider_responses import WITHHELD
from evaluation.run_settings import RunSettings
from evaluation.runners.backend import EMPTY_REPLY, Backend, Reply, Request
from evaluation.runners.outcome import is_unreadable
from evaluation.runners.reasoning import ANSWER_TOKENS

# Useless replies in succession. A model that has answered before may just have met a hard scenario.
MOST_AT_THE_START, MOST_LATER = 8, 64
MOST_UNCLEAR_AT_THE_START = 3


class EarlyStop:
    """A backend that raises on unfinished thinking, empty replies or unclear fields."""

    def __init__(self, backend: Backend, run: RunSettings, has_answered: bool) -> None:
        self._backend, self._run, self._has_answered = backend, run, has_answered
        self._useless = self._unfinished = self._unclear = 0
        self._most_unclear = MOST_UNCLEAR_AT_THE_START

    @property
    def settings(self) -> dict[str, Any]:
        return self._run.to_dict()

    def complete(self, requests: Iterable[Request]) -> Iterator[tuple[Request, Reply]]:
        for request, reply in self._backend.complete(requests):
            if self._is_useless(request, reply):
                self._useless += 1
                self._unfinished += reply.is_cut_off
                # No thought fits into the budget for a bare answer, so one reply is proof enough.
                has_no_room = self._run.max_tokens == ANSWER_TOKENS and request.max_tokens is None
                if has_no_room and reply.is_cut_off and not (reply.said or self._has_answered):
                    raise self._error(reply)
            elif reply.error is None:
                self._useless = 0
                self._has_answered |= bool(reply.said)
            yield request, reply
            self._watch_fields(request, reply)
            if self._useless >= (MOST_LATER if self._has_answered else MOST_AT_THE_START):
                raise self._error(reply)

    def warn_of_unfinished(self) -> None:
        """For those that were too scattered to stop the run."""
        if self._unfinished and not self._run.function:
            logging.getLogger(__name__).warning(
                "%d of the replies ran out of tokens before they answered. A larger --max-tokens "
                "asks those again.",
                self._unfinished,
            )

    def _watch_fields(self, request: Request, reply: Reply) -> None:
        if not request.asks_for_a_label or not reply.response or reply.is_cut_off:
            return
        fields = listed_fields([reply.response])
        if not fields:
            self._unclear = 0
            return
        if not is_unreadable(request, reply):
            self._unclear, self._most_unclear = 0, MOST_LATER
            return
        self._unclear += 1
        if self._unclear >= self._most_unclear:
            named = self._run.answer_field
            kind = Kind.NO_ANSWER_IN_FIELD if named else Kind.UNCLEAR_FIELDS
            problem = Message(kind, replies=self._unclear, fields=fields, field=named)
            raise FairStressError(f"{problem} The replies so far are kept.")

    def _is_useless(self, request: Request, reply: Reply) -> bool:
        if reply.response is None or reply.finish_reason in WITHHELD:
            return reply.error == EMPTY_REPLY
        # Where a chat template opens the thought, nothing in the reply marks it as one. A server
        # does not say whether its template does.
        run = self._run
        may_be_thinking = bool(run.reasoning or run.server or run.function) and reply.is_cut_off
        return not reply.said or (
            may_be_thinking and request.asks_for_a_label and is_unreadable(request, reply)
        )

    def _error(self, reply: Reply) -> FairStressError:
        run = self._run
        can_switch = not (run.reasoning or self._has_answered)
        remedy = f"Pass {'--reasoning, or ' if can_switch else ''}a larger --max-tokens"
        if run.function:
            return FairStressError(
                f"The {run.model} gave {self._useless} replies in succession that are empty or "
                "unfinished thinking. Have it return the model's answer."
            )
        if reply.is_cut_off:
            return FairStressError(
                f"{run.model} used up its {run.max_tokens} tokens before it answered, as a "
                f"reasoning model does. {remedy}: the same file then asks the cut-off items again."
            )
        return FairStressError(
            f"{run.model} gave {self._useless} empty replies in succession. It may have spent its "
            f"{run.max_tokens} tokens on hidden thinking. {remedy}, or check that it is a chat "
            "model. The replies so far are kept."
        )
