"""A server's address and the secrets that go with it, kept apart."""

import base64
import logging
import os
import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, quote, quote_plus, unquote, urlsplit

from dataset_builder.errors import FairStressError

KEY_VARIABLE = "OPENAI_API_KEY"
# Local servers take stand-in keys such as "none", and a reply may well hold that word.
SHORTEST_SECRET_IN_REPLIES = 16
_CLIENT_LOGGERS = ("httpx2", "openai", "openai._base_client")


@dataclass(frozen=True)
class Endpoint:
    """`server` is the host and port, and the only part that may be shown or stored."""

    server: str
    is_loopback: bool
    url: str = field(repr=False)
    key: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    query: dict[str, str] = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)

    def redact(self, text: str, shortest: int = 4) -> str:
        for secret in self.secrets:
            if len(secret) >= shortest:
                text = text.replace(secret, "[hidden]")
        return text

    def filter(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = self.redact(record.getMessage()), None
        return True

    def hide_from_logs(self) -> None:
        """The client logs each request's URL, where a gateway may want its key."""
        for name in _CLIENT_LOGGERS:
            logging.getLogger(name).addFilter(self)


def find_endpoint(base_url: str) -> Endpoint:
    """Takes the key from the environment. No message repeats the URL, which may hold a password."""
    try:
        parts = urlsplit(base_url.strip())
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or not base_url.strip().isprintable():
        raise FairStressError("The base URL must look like http://localhost:8000/v1.")
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not re.fullmatch(r"[!-~]*", key):
        raise FairStressError(f"{KEY_VARIABLE} holds a space or a character that no key has.")
    server, query = parts.netloc.rpartition("@")[2], dict(parse_qsl(parts.query))
    headers: dict[str, str] = {}
    secrets = [key, *query.values(), *(step for step in parts.path.split("/") if len(step) >= 20)]
    if parts.username or parts.password:
        login = [unquote(parts.username or ""), unquote(parts.password or "")]
        encoded = base64.b64encode(":".join(login).encode()).decode()
        headers["Authorization"] = f"Basic {encoded}"
        secrets += [*login, encoded]
    spellings = {form for s in secrets if s for form in (s, quote(s, safe=""), quote_plus(s))}
    return Endpoint(
        server=server,
        is_loopback=parts.hostname in ("localhost", "127.0.0.1", "::1"),
        url=f"{parts.scheme}://{server}{parts.path}",
        key=key,
        headers=headers,
        query=query,
        secrets=tuple(sorted(spellings, key=len, reverse=True)),
    )
