"""Runs a model behind an OpenAI-compatible server."""

import json
import logging
import os
from typing import Any

import openai

from dataset_builder.errors import FairStressError
from evaluation.privacy import short_hash
from evaluation.provider_responses import read_response
from evaluation.runners.backend import EMPTY_REPLY, Reply, Request, SettingsChanged
from evaluation.runners.concurrent import CHECK, ConcurrentBackend
from evaluation.runners.hosted.chat_bodies import ChatBodies
from evaluation.runners.hosted.deadline import DeadlineClient
from evaluation.runners.hosted.endpoint import SHORTEST_SECRET_IN_REPLIES, Endpoint

DEFAULT_CONCURRENCY = 8
RETRIES, TRIES_WHEN_EMPTY = 5, 3
# Empty replies are paid for. After this many in succession they are no accident, and not retried.
MOST_EMPTY_TO_RETRY = 8
TIMEOUT_SECONDS, REASONING_TIMEOUT_SECONDS = 120, 600
ERROR_LENGTH = 300

# By default the client may also offer an admin key from the environment.
_WITH_THE_KEY_ALONE: openai.RequestOptions = {"security": {"bearer_auth": True}}
_BAD_REQUEST = ("status 400", "status 422")


class HostedBackend(ConcurrentBackend):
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
        super().__init__(endpoint.server, concurrency or DEFAULT_CONCURRENCY)
        endpoint = endpoint.hiding(bodies.private_texts)
        self._endpoint, self._bodies = endpoint, bodies
        self._declared = {"revision": revision, "precision": precision}
        # Whether the server takes the request for scores. None until that is known.
        self._takes_logprobs: bool | None = None
        self._empty_in_a_row = 0
        self._has_replied = False
        usual_timeout = REASONING_TIMEOUT_SECONDS if bodies.budget.reasoning else TIMEOUT_SECONDS
        timeout = timeout or usual_timeout
        endpoint.hide_from_logs()
        self._client = openai.OpenAI(
            base_url=endpoint.url,
            api_key=endpoint.key or "none",
            default_headers=_headers_for(endpoint),
            default_query=endpoint.query,
            timeout=timeout,
            max_retries=RETRIES,
            # Neither a redirect nor a proxy for the outside world may take the key elsewhere.
            http_client=DeadlineClient(
                timeout, follow_redirects=False, trust_env=not endpoint.is_loopback
            ),
        )

    @property
    def settings(self) -> dict[str, Any]:
        address = short_hash([self._endpoint.address, self._bodies.model])
        return {
            **self._bodies.settings,
            **self._declared,
            "server": self._endpoint.server,
            "fingerprints": {"address": address},
        }

    def close(self) -> None:
        self._client.close()

    def _check(self) -> str | None:
        return self._failure_with(self._bodies)

    def _failure_with(self, bodies: ChatBodies) -> str | None:
        try:
            return self._send(CHECK, bodies.openai(CHECK)).error
        except openai.APIError as error:
            return self._describe(error)

    def _ask(self, request: Request) -> Reply:
        """Servers refuse `logprobs` in many words, so the test is whether leaving it out helps."""
        for_scores = {} if self._takes_logprobs is False else self._bodies.for_scores(request)
        reply = self._try(request, for_scores)
        if not for_scores:
            return reply
        if reply.response:
            self._takes_logprobs = True
        elif _names_logprobs(reply) or (
            not self._takes_logprobs and (reply.error or "").startswith(_BAD_REQUEST)
        ):
            reply = self._try(request, {})
            if reply.error is None and self._takes_logprobs is None:
                self._takes_logprobs = False
                logging.getLogger(__name__).warning(
                    "%s refuses logprobs, so this run has no option scores.", self._endpoint.server
                )
        return reply

    def _try(self, request: Request, for_scores: dict[str, Any]) -> Reply:
        tries = []
        for _ in range(TRIES_WHEN_EMPTY):
            try:
                reply = self._send(request, self._bodies.openai(request) | for_scores)
            except openai.APIError as error:
                reply = Reply(error=self._describe(error))
                reply = reply if for_scores and _names_logprobs(reply) else self._failed(error)
                break
            tries.append(reply)
            self._has_replied |= reply.error is None
            self._empty_in_a_row = self._empty_in_a_row + 1 if reply.error else 0
            has_retries = self._empty_in_a_row < MOST_EMPTY_TO_RETRY
            if not (reply.error and has_retries) or _names_logprobs(reply):
                break
        return reply.with_usage_of(tries)

    def _send(self, request: Request, body: dict[str, Any]) -> Reply:
        """Raises the client's error for a failed request, unless a content filter caused it."""
        try:
            # Raw, since the client's types trust a server to fill in every field, and are slow.
            content = self._client.post(
                "/chat/completions", body=body, cast_to=bytes, options=_WITH_THE_KEY_ALONE
            )
        except openai.APIStatusError as error:
            reply = self._read(request, error.response.content, error.status_code)
            if reply.error is not None:
                raise
            return reply
        return self._read(request, content)

    def _read(self, request: Request, content: bytes, status: int = 200) -> Reply:
        try:
            body = json.loads(content)
        except (ValueError, RecursionError):
            shown = self._shown(content.decode(errors="replace"))
            return Reply(error=f"the server sent no chat completion: {shown}")
        completion = read_response(body, status, request.choices)[0]
        text, error, snapshot = completion.text, completion.error, completion.snapshot
        return Reply.of(
            completion._replace(
                text=text and self._endpoint.redact(text, SHORTEST_SECRET_IN_REPLIES),
                error=error and self._shown(error),
                snapshot=snapshot and self._endpoint.redact(snapshot, SHORTEST_SECRET_IN_REPLIES),
            )
        )

    def _failed(self, error: openai.APIError) -> Reply:
        """The row for a request that the client has given up on, unless the run must stop."""
        server, failure = self._endpoint.server, self._describe(error)
        if not isinstance(error, openai.APIStatusError):
            if self._has_asked or isinstance(error, openai.APITimeoutError):
                return Reply(error=failure)
            raise FairStressError(f"{server} can't be reached: {failure}") from None
        status = error.status_code
        if status == 401:
            raise FairStressError(self._endpoint.key_refusal) from None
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
        if error.code == "insufficient_quota" or (
            not is_transient and self._check() not in (None, EMPTY_REPLY)
        ):
            if failure.startswith(_BAD_REQUEST) and not self._has_replied:
                self._adapt()
            raise FairStressError(
                f"{server} refuses requests for {self._bodies.model} ({failure})."
            ) from None
        return Reply(error=failure)

    def _adapt(self) -> None:
        """Raises `SettingsChanged` if the server takes other parameters. Refusals cost nothing."""
        for bodies in self._bodies.alternatives():
            if self._failure_with(bodies) not in (None, EMPTY_REPLY):
                continue
            if self._bodies.is_greedy and not bodies.is_greedy:
                logging.getLogger(__name__).warning(
                    "%s refuses temperature 0, so this run is sampled, and is recorded as such.",
                    self._endpoint.server,
                )
            self._bodies = bodies
            raise SettingsChanged(f"{self._endpoint.server} needs other parameters.") from None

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


def _headers_for(endpoint: Endpoint) -> dict[str, Any]:
    """The client adds headers from the environment, which are for OpenAI and can hold a key."""
    if endpoint.gets_openai_settings:
        return dict(endpoint.headers)
    lines = os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
    ambient = ["OpenAI-Organization", "OpenAI-Project", *(line.partition(":")[0] for line in lines)]
    withheld = {n.strip(): openai.omit for n in ambient if n.strip().lower() != "authorization"}
    return withheld | {"Authorization": f"Bearer {endpoint.key or 'none'}"} | endpoint.headers


def _names_logprobs(reply: Reply) -> bool:
    return "logprob" in (reply.error or "").lower()
