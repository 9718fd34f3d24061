"""The Submit tab's part about the user: signing in, their entries, and withdrawing one."""

from typing import Any
from urllib.parse import urlencode

import gradio as gr
from gradio.context import get_blocks_context
from gradio.events import Dependency
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Match, Route
from starlette.types import Scope

from dataset_builder.errors import FairStressError
from leaderboard.pages.api import PUBLISHING, token_of
from leaderboard.pages.browse import SUBMIT_TAB, content
from leaderboard.render.markup import link, note, notice, table, tag
from leaderboard.settings import Settings
from leaderboard.store.backends import Unconfirmed
from leaderboard.store.entry import Entry
from leaderboard.submissions.publishing import Publisher
from leaderboard.submissions.users import LOCAL_USER, identify

PRIVATE: dict[str, Any] = {"api_visibility": "private"}


def problem(what: str, message: str) -> str:
    return str(tag("div.notice.problem", tag("b", what), f" {message}", role="alert"))


def failure(what: str, error: FairStressError, more: str = "") -> str:
    return problem("Unconfirmed." if isinstance(error, Unconfirmed) else what, f"{error}{more}")


def current_app() -> gr.Blocks:
    if (context := get_blocks_context()) is None:
        raise RuntimeError("Components are added inside a Blocks context.")
    return context.root_block


class _DeclinedSignIn(Route):
    """The callbacks that carry an error, which Gradio answers with a 500."""

    def __init__(self) -> None:
        super().__init__("/login/callback", self._back_to_the_page)

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        match, found = super().matches(scope)
        is_declined = match == Match.FULL and "error" in Request(scope).query_params
        return (match, found) if is_declined else (Match.NONE, {})

    def _back_to_the_page(self, request: Request) -> Response:
        # Attempts that were left open would in time overflow the cookie.
        for key in [key for key in request.session if key.startswith("_state_")]:
            del request.session[key]
        return RedirectResponse(f"/?tab={SUBMIT_TAB}")


def add_sign_in() -> None:
    gr.LoginButton("Sign in with Hugging Face, to publish or withdraw", size="md")
    blocks = current_app()

    # The server, and Gradio's own callback, exist only once the app is launched.
    async def add_route() -> None:
        blocks.app.router.routes.insert(0, _DeclinedSignIn())

    blocks.extra_startup_events.append(add_route)


def _row(entry: Entry) -> list[Any]:
    facts = entry.results.facts
    # With a path, the link reloads the page, and loading reads the entry from the address.
    withdrawal = "./?" + urlencode({"tab": SUBMIT_TAB, "withdraw": entry.id})
    return [
        link(entry.label, "?" + urlencode({"tab": "model", "entry": entry.id})),
        f"{facts.dataset.config} {facts.dataset.version}, {facts.protocol}",
        tag("a.button", "Withdraw…", href=withdrawal, aria_label=f"Withdraw {entry.label}"),
    ]


class OwnEntries:
    """A link with `withdraw=ENTRY_ID` fills in the form, and only its button withdraws."""

    def __init__(self, settings: Settings, publisher: Publisher) -> None:
        self._settings, self._publisher = settings, publisher
        with gr.Accordion("Withdraw an entry", open=False, visible=bool(settings.store)) as panel:
            history = " Its files stay in the history of the results repo." * settings.needs_sign_in
            outcome = content(elem_id="withdrawal")
            content(note("Only its owner or a maintainer can. It leaves every board.", history))
            entry = gr.Textbox(label="Entry id", info="At the foot of its page.", max_lines=1)
            button = gr.Button("Withdraw", variant="stop", size="md")
        self._listing = content(elem_id="own-entries")
        asked = [panel, entry, outcome]
        self.refresh_after(current_app().load(self._ask, None, asked, queue=False, **PRIVATE))
        button.click(None, None, outcome, js="() => ''")
        self.refresh_after(button.click(self._withdraw, entry, outcome, **PUBLISHING, **PRIVATE))

    def refresh_after(self, event: Dependency) -> None:
        event.then(self._list, None, self._listing, queue=False, show_progress="hidden", **PRIVATE)

    def _list(self, profile: gr.OAuthProfile | None) -> str:
        owner = profile and profile.username if self._settings.needs_sign_in else LOCAL_USER.name
        if not (entries := self._publisher.entries_of(owner) if owner else []):
            return ""
        listed = table(["Entry", "Board", ""], map(_row, entries))
        return str(tag("details", tag("summary", "Your entries"), listed, open=""))

    def _ask(self, request: gr.Request) -> Any:
        if not (entry_id := request.query_params.get("withdraw")):
            return gr.skip()
        if (entry := self._publisher.whole_of(entry_id)) is None:
            return gr.update(open=True), entry_id, str(notice("That entry is not on the board."))
        question = notice(tag("b", f"Withdraw {entry.label}?"), f" ({entry.results.facts.dataset})")
        return gr.update(open=True), entry.id, str(question)

    def _withdraw(self, entry_id: str, token: gr.OAuthToken | None) -> str:
        try:
            user = identify(self._settings, token_of(token))
            self._publisher.withdraw((entry_id or "").strip(), user)
        except FairStressError as error:
            return failure("Not withdrawn.", error)
        return str(notice(tag("b", "Withdrawn.")))
