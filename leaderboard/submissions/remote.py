"""A running leaderboard, as seen from a terminal."""

import os
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import httpx
from gradio_client import Client, handle_file  # type: ignore[import-untyped]
from gradio_client.exceptions import AppError  # type: ignore[import-untyped]
from gradio_client.utils import QueueError  # type: ignore[import-untyped]
from huggingface_hub import HfApi, get_token

from dataset_builder.errors import FairStressError
from dataset_builder.unpacking import over_limit
from evaluation.predictions.formats.options import ReadOptions
from leaderboard.settings import UPLOAD_LIMITS
from leaderboard.store.backends import Unconfirmed
from leaderboard.store.hub_calls import call_hub

# For each byte, not for the whole answer: a leaderboard at work sends a heartbeat.
_WAITING = {"timeout": 120}


def _client(space: str, token: str | None) -> Client:
    """Connects. The saved token goes only to a Space named as owner/name, never to an address."""
    # Its telemetry stays on unless both this variable and the argument turn it off.
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
    connect = partial(Client, verbose=False, analytics_enabled=False, httpx_kwargs=_WAITING)
    if space.startswith(("http://", "https://")):
        # False, since with None the client would send the saved token.
        return connect(space, token=False, oauth_token=token)
    token = token or get_token()
    # The client's own look-up would wait for ever on a Hub that hangs.
    found = call_hub(f"find the Space {space}", partial(HfApi(token=token).space_info, space))
    if not found.host or found.sdk == "static":
        raise FairStressError(f"{space} is static or not running, so it can't be asked.")
    return connect(found.host, token=token, oauth_token=token)


@contextmanager
def _connected(space: str, token: str | None) -> Iterator[Client]:
    try:
        with closing(_client(space, token)) as client:
            yield client
    except FairStressError:
        raise
    except AppError as error:
        raise FairStressError(error.message) from error
    except QueueError as error:
        raise FairStressError(f"The queue of {space} is full. Try again later.") from error
    except (httpx.HTTPError, ConnectionError, ValueError) as error:
        raise FairStressError(f"Could not use the leaderboard at {space}: {error}") from error


def _upload(file: Path) -> Any:
    if not file.is_file():
        raise FairStressError(f"{file} is not a file.")
    if file.stat().st_size > UPLOAD_LIMITS.file_bytes:
        raise over_limit(f"The size of {file.name}", UPLOAD_LIMITS.file_bytes)
    return handle_file(file)


def _call(client: Client, endpoint: str, *arguments: object, **options: object) -> dict[str, Any]:
    """Calls an endpoint. Default options are not sent, so that an older Space still answers."""
    described = client.view_api(print_info=False, return_format="dict")
    offered = described["named_endpoints"].get(f"/{endpoint}")
    if offered is None:
        raise FairStressError(f"This leaderboard does not offer to {endpoint}.")
    named = {name: value for name, value in options.items() if value}
    unknown = named.keys() - {each["parameter_name"] for each in offered["parameters"]}
    if unknown:
        raise FairStressError(f"This leaderboard is too old to take {', '.join(sorted(unknown))}.")
    try:
        answer: dict[str, Any] = client.predict(*arguments, api_name=f"/{endpoint}", **named)
    except (httpx.HTTPError, CancelledError) as error:
        failure = FairStressError if endpoint == "score" else Unconfirmed
        raise failure("The connection to the leaderboard broke off.") from error
    return answer


def score_remotely(
    file: Path, space: str, token: str | None = None, options: ReadOptions | None = None
) -> dict[str, Any]:
    upload = _upload(file)
    with _connected(space, token) as client:
        return _call(client, "score", upload, **asdict(options or ReadOptions()))


def submit(
    file: Path,
    space: str,
    *,
    name: str = "",
    replace: bool = False,
    token: str | None = None,
    options: ReadOptions | None = None,
    share_system_prompt: bool = False,
) -> dict[str, Any]:
    """Publishes a file. Returns the answer of `/publish`, with the `url` of the entry's page."""
    upload = _upload(file)
    with _connected(space, token) as client:
        named = asdict(options or ReadOptions()) | {"share_system_prompt": share_system_prompt}
        answer = _call(client, "publish", upload, name, replace, **named)
        query = urlencode({"tab": "model", "entry": answer["entry"]})
        return answer | {"url": f"{client.src.rstrip('/')}/?{query}"}


def withdraw(entry: str, space: str, token: str | None = None) -> str:
    """Returns what the leaderboard says has become of the entry's rows."""
    with _connected(space, token) as client:
        return str(_call(client, "withdraw", entry).get("message", ""))
