"""Who is asking."""

from typing import NamedTuple

from huggingface_hub import HfApi
from huggingface_hub.errors import HfHubHTTPError

from dataset_builder.errors import FairStressError
from leaderboard.settings import Settings
from leaderboard.store.hub_calls import call_hub


class SignInRefused(FairStressError):
    """The Hub does not accept the token, as when it has expired."""


class User(NamedTuple):
    name: str
    is_maintainer: bool = False


# Whoever is on the app's own machine can change its folder anyway.
LOCAL_USER = User("local", is_maintainer=True)


def identify(settings: Settings, token: str | None) -> User:
    """Asks the Hub whose token this is: one from an API client arrives unchecked."""
    if not settings.needs_sign_in:
        return LOCAL_USER
    if not token:
        raise FairStressError("Sign in with Hugging Face first. Scoring alone needs no sign-in.")
    if not (token.isascii() and token.isprintable()) or " " in token:
        raise FairStressError("Could not check your sign-in: that is not a token.")
    try:
        name: str = call_hub("check your sign-in", lambda: HfApi().whoami(token))["name"]
    except FairStressError as error:
        cause = error.__cause__
        if isinstance(cause, HfHubHTTPError) and cause.response.status_code == 401:
            raise SignInRefused(error) from error
        raise
    return User(name, name.casefold() in settings.maintainers)
