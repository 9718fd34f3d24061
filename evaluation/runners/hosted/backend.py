"""Runs a model behind an OpenAI-compatible server."""

import json
from collections.abc import Iterable, Iterator
from queue import SimpleQueue
from threading import BoundedSemaphore, Thread
from typing import Any

import openai

from dataset_builder.errors import FairStressError
from evaluation.runners.backend import Reply, Request, in_prefix_order
from evaluation.runners.hosted.chat_bodies import ChatBodies
from evaluation.runners.hosted.endpoint import KEY_VARIABLE, SHORTEST_SECRET_IN_REPLIES, Endpoint
from evaluation.runners.reasoning import ANSWER_TOKENS

DEFAULT_CONCURRENCY = 8
RETRIES, TRIES_WHEN_EMPTY = 5, 3
TIMEOUT_SECONDS, REASONING_TIMEOUT_SECONDS = 120, 600
FAILURES_BEFORE_A_CHECK = 16
ERROR_LENGTH = 300

_FILTERED = ("content_filter", "content_policy_violation")
# Asked to tell a server that rejects one item from a server that rejects them all.
_CHECK = Request("check", 0, ({"role": "user", "content": "Say OK."},), ("A", "B"))

_Finished = SimpleQueue[tuple[Request, Reply | Exception]]


class HostedBackend:
    """A request that fails for good becomes a failed row. What would fail them all stops the run.

    A server does not say which `revision` and `precision` it has, so they are recorded as given.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        bodies: ChatBodies,
        *,
        revision: str | None = None,
        precision: str | None = None,
        concurrency: int | None = None,
        timeout: float | None = None,
    ) -> None:
        self._endpoint, self._bodies = endpoint, bodies
        self._declared = {"revision": revision, "precision": precision}
        self._concurrency = concurrency or DEFAULT_CONCURRENCY
        self._slots = BoundedSemaphore(self._concurrency)
        self._has_asked = self._has_answered = False
        self._failures_in_a_row = 0
        usual_timeout = REASONING_TIMEOUT_SECONDS if bodies.budget.reasoning else TIMEOUT_SECONDS
        endpoint.hide_from_logs()
        self._client = openai.OpenAI(
            base_url=endpoint.url,
            api_key=endpoint.key or "none",
            default_headers=endpoint.headers,
            default_query=endpoint.query,
            timeout=timeout or usual_timeout,
            max_retries=RETRIES,
            # Neither a redirect nor a proxy for the outside world may take the key elsewhere.
            http_client=openai.DefaultHttpxClient(
                follow_redirects=False, trust_env=not endpoint.is_loopback
            ),
        )

    @property
    def settings(self) -> dict[str, Any]:
        return {**self._bodies.settings, **self._declared, "server": self._endpoint.server}

    def complete(self, requests: Iterable[Request]) -> Iterator[tuple[Request, Reply]]:
        finished: _Finished = SimpleQueue()
        unsent, in_flight = in_prefix_order(requests), 0
        stop: Exception | None = None
        while True:
            # The first request goes alone, so that a wrong key or model costs one.
            room = self._concurrency if self._has_asked else 1
            while not stop and in_flight < room and (request := next(unsent, None)):
                # Daemon threads, so that Ctrl-C does not wait for a slow server.
                Thread(target=self._work, args=(request, finished), daemon=True).start()
                in_flight += 1
            if not in_flight:
                break
            asked, result = finished.get()
            in_flight -= 1
            # Replies on their way are paid for, so they are kept before the run stops.
            if isinstance(result, Exception):
                stop = stop or result
                continue
            self._has_asked = True
            yield asked, result
            stop = stop or self._watch_failures(result)
        if stop:
            raise stop

    def _work(self, request: Request, finished: _Finished) -> None:
        try:
            with self._slots:
                reply = self._ask(request)
            finished.put((request, reply))
        except Exception as error:  # Raised again in the caller's thread.
            finished.put((request, error))

    def _watch_failures(self, reply: Reply) -> FairStressError | None:
        self._failures_in_a_row = self._failures_in_a_row + 1 if reply.error else 0
        if self._failures_in_a_row < FAILURES_BEFORE_A_CHECK:
            return None
        self._failures_in_a_row = 0
        if not (failure := self._check_server()):
            return None
        return FairStressError(
            f"{self._endpoint.server} keeps failing ({failure}). The same command resumes the run."
        )

    def _check_server(self) -> str | None:
        try:
            return self._read(self._send(_CHECK)).error
        except openai.APIError as error:
            return self._describe(error)

    def _send(self, request: Request) -> bytes:
        body = self._bodies.openai(request)
        # Raw, since the client's types trust a server to fill in every field.
        return self._client.chat.completions.with_raw_response.create(
            model=body.pop("model"), messages=body.pop("messages"), extra_body=body
        ).content

    def _ask(self, request: Request) -> Reply:
        for _ in range(TRIES_WHEN_EMPTY):
            try:
                reply = self._read(self._send(request))
            except openai.APIError as error:
                return self._failed(error)
            if not reply.error:
                self._require_room_to_answer(reply)
                self._has_answered = True
                break
        return reply

    def _read(self, content: bytes) -> Reply:
        try:
            choice = json.loads(content)["choices"][0]
            message, finish = choice["message"], choice.get("finish_reason")
            text = message.get("content") or ""
            if isinstance(text, list):
                text = "".join(part["text"] for part in text if part["type"] == "text")
            if message.get("refusal"):
                text, finish = message["refusal"], "refusal"
            is_empty = not text.strip()
        except (ValueError, LookupError, TypeError, AttributeError):
            shown = self._shown(content.decode(errors="replace"))
            return Reply(error=f"the server sent no chat completion: {shown}")
        if is_empty and finish not in ("length", "refusal", "content_filter"):
            return Reply(error="the reply was empty")
        text = self._endpoint.redact(text, SHORTEST_SECRET_IN_REPLIES)
        return Reply(text, finish if isinstance(finish, str) else None)

    def _require_room_to_answer(self, reply: Reply) -> None:
        """A whole run of unfinished thoughts would be paid for, and worth nothing."""
        text, budget = (reply.response or "").strip(), self._bodies.budget
        is_cut_off = reply.finish_reason == "length" and (not text or text.startswith("<think>"))
        if is_cut_off and not self._has_answered and budget.max_tokens == ANSWER_TOKENS:
            raise FairStressError(
                f"{self._bodies.model} used up its tokens before it answered, as a reasoning model "
                "does. Pass --reasoning, or a larger --max-tokens."
            )

    def _failed(self, error: openai.APIError) -> Reply:
        """The row for a request that the client has given up on, unless the run must stop."""
        server, failure = self._endpoint.server, self._describe(error)
        if not isinstance(error, openai.APIStatusError):
            if self._has_asked or isinstance(error, openai.APITimeoutError):
                return Reply(error=failure)
            raise FairStressError(f"{server} can't be reached: {failure}") from None
        status = error.status_code
        if error.code in _FILTERED:
            return Reply("", "content_filter")
        if status == 401:
            cause = "refused the key in" if self._endpoint.key else "needs a key. Set"
            raise FairStressError(f"{server} {cause} {KEY_VARIABLE} (status 401).") from None
        if status < 400:
            raise FairStressError(
                f"{server} redirects the request (status {status}), and the key is sent nowhere "
                "else. Give the final address as the base URL."
            ) from None
        if status == 404:
            raise FairStressError(
                f"{server} has no model {self._bodies.model}, or the base URL is wrong: it usually "
                f"ends in /v1 ({failure})."
            ) from None
        is_transient = status in (408, 409, 429) or status >= 500
        if error.code == "insufficient_quota" or (not is_transient and self._check_server()):
            is_about_parameters = "max_completion_tokens" in failure or "temperature" in failure
            hint = " For a reasoning model, pass --reasoning." if is_about_parameters else ""
            raise FairStressError(
                f"{server} refuses requests for {self._bodies.model} ({failure}).{hint}"
            ) from None
        return Reply(error=failure)

    def _describe(self, error: openai.APIError) -> str:
        if not isinstance(error, openai.APIStatusError):
            return self._shown(f"{error.message} {error.__cause__ or ''}")
        # A server's words about a wrong key often quote part of it.
        if error.status_code == 401:
            return "status 401"
        said = error.body.get("message") if isinstance(error.body, dict) else None
        return self._shown(f"status {error.status_code}: {said or error.body}")

    def _shown(self, text: str) -> str:
        return " ".join(self._endpoint.redact(text).split())[:ERROR_LENGTH]
