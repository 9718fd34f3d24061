"""A time limit on a whole request.

The client's own limit is on each read, so a server that sends a byte now and then never meets it.
"""

from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import closing
from threading import Event, Thread
from typing import Any

import httpx2
import openai


class DeadlineClient(openai.DefaultHttpxClient):
    def __init__(self, seconds: float, **options: Any) -> None:
        super().__init__(**options)
        self._seconds = seconds

    def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        outcome: Future[httpx2.Response] = Future()
        expired = Event()
        Thread(target=self._fetch, args=(request, options, outcome, expired), daemon=True).start()
        try:
            return outcome.result(self._seconds)
        except TimeoutError:
            expired.set()
            raise httpx2.ReadTimeout(f"after {self._seconds:g} s", request=request) from None

    def _fetch(
        self,
        request: httpx2.Request,
        options: dict[str, Any],
        outcome: Future[httpx2.Response],
        expired: Event,
    ) -> None:
        options["stream"] = True
        try:
            with closing(super().send(request, **options)) as response:
                response.stream = _StreamUntil(response.stream, expired)
                response.read()
            outcome.set_result(response)
        except Exception as error:  # Raised again in the caller's thread.
            outcome.set_exception(error)


class _StreamUntil(httpx2.SyncByteStream):
    """Hangs up once nobody is waiting, which also tells the server to stop generating."""

    def __init__(self, stream: Any, expired: Event) -> None:
        self._stream, self._expired = stream, expired

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._stream:
            if self._expired.is_set():
                return
            yield chunk

    def close(self) -> None:
        self._stream.close()
