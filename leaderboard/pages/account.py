"""The Submit tab's part about the user: signing in, their entries, and withdrawing one."""

import json
import logging
from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

import gradio as gr
from gradio.context import get_blocks_context
from gradio.events import Dependency
from markupsafe import Markup
from starlette.responses import RedirectResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from dataset_builder.errors import FairStressError
from evaluation.reports.html.markup import link, note, notice, table, tag
from leaderboard.pages.api import PUBLISHING, token_of
from leaderboard.pages.browse import content
from leaderboard.render.tabs.registry import SUBMIT_TAB
from leaderboard.settings import Settings
from leaderboard.store.backends import HubStore, Unconfirmed
from leaderboard.store.entry import Entry
from leaderboard.submissions.publishing import Publisher, part_of_a_larger_run
from leaderboard.submissions.users import LOCAL_USER, SignInRefused, identify

# Unnamed, an event would take its function's name away from the endpoint that has the same.
PRIVATE: dict[str, Any] = {"api_visibility": "private", "api_name": "page"}
_SIGN_IN = "sign-in"
_SCROLL_TO_WITHDRAWAL = """() => {
  if (new URLSearchParams(location.search).has("withdraw"))
    document.getElementById("withdrawal")?.scrollIntoView({ block: "center" });
}"""
_SIGN_IN_AGAIN = "Your sign-in has expired. Press Logout on this page, sign in, and try again."

_log = logging.getLogger(__name__)


def problem(what: str, message: str) -> Markup:
    return tag("div.notice.problem", tag("b", what), f" {message}", role="alert")


def failure(what: str, error: FairStressError, more: str = "") -> str:
    if isinstance(error, SignInRefused):
        return str(problem(what, f"{_SIGN_IN_AGAIN}{more}"))
    return str(
        problem("Unconfirmed." if isinstance(error, Unconfirmed) else what, f"{error}{more}")
    )


def current_app() -> gr.Blocks:
    context = get_blocks_context()
    if context is None:
        raise RuntimeError("Components are added inside a Blocks context.")
    return context.root_block


def remember(key: str, box: gr.Textbox) -> str:
    """Keeps what a box holds when signing in reloads the page. Returns a script that recalls it."""
    box.change(None, box, js=f"(text) => fairstress.keep('{key}', text)")
    return f"() => fairstress.kept('{key}')"


def with_receipt(
    button: gr.Button, change: Callable[..., str], inputs: list[Any], receipt: gr.HTML
) -> Dependency:
    """Runs `change` on a click and shows its answer in `receipt`, or a notice until then."""
    waiting = notice(
        tag("b", "Waiting for the answer."), " If none comes, it is safe to try again."
    )
    # First, since the listeners of one click run in turn.
    button.click(None, None, receipt, js=f"() => {json.dumps(str(waiting))}")
    event: Dependency = button.click(
        change, inputs, receipt, show_progress="hidden", **PUBLISHING, **PRIVATE
    )
    return event


def _back_on_failure(step: ASGIApp) -> ASGIApp:
    """Returns to the Submit tab when a sign-in fails, where Gradio would answer with a 500."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await step(scope, receive, send)
        except Exception as error:
            _log.warning("A sign-in failed: %s", type(error).__name__)
            # Attempts that were left open would in time overflow the cookie.
            for key in [key for key in scope["session"] if key.startswith("_state_")]:
                del scope["session"][key]
            await RedirectResponse(f"/?tab={SUBMIT_TAB}&{_SIGN_IN}=failed")(scope, receive, send)

    return guarded


def add_sign_in() -> None:
    gr.LoginButton("Sign in with Hugging Face, to publish or withdraw", size="md")
    blocks = current_app()

    def outcome(request: gr.Request, profile: gr.OAuthProfile | None) -> str:
        if profile or _SIGN_IN not in request.query_params:
            return ""
        advice = "It was declined, or the Hub failed. Try again; scoring needs no sign-in."
        return str(problem("Not signed in.", advice))

    # The server, and Gradio's own routes, exist only once the app is launched.
    async def guard_routes() -> None:
        for route in blocks.app.routes:
            if isinstance(route, Route) and route.path.startswith("/login/"):
                route.app = _back_on_failure(route.app)

    blocks.load(outcome, None, content(elem_id="sign-in"), queue=False, **PRIVATE)
    blocks.extra_startup_events.append(guard_routes)


def _row(entry: Entry) -> list[Any]:
    dataset = entry.report.dataset
    # With a path, the link reloads the page, and loading reads the entry from the address.
    withdrawal = "./?" + urlencode({"tab": SUBMIT_TAB, "withdraw": entry.id})
    return [
        link(entry.label, "?" + urlencode({"tab": "model", "entry": entry.id})),
        f"{dataset.config} {dataset.version}, {entry.report.protocol}",
        tag("a.button", "Withdraw…", href=withdrawal, aria_label=f"Withdraw {entry.label}"),
    ]


class OwnEntries:
    """A link with `withdraw=ENTRY_ID` fills in the form, and only its button withdraws."""

    def __init__(self, settings: Settings, publisher: Publisher) -> None:
        self._settings, self._publisher = settings, publisher
        self._listing = content(elem_id="own-entries")
        with gr.Accordion("Withdraw an entry", open=False, visible=bool(settings.store)) as panel:
            terms = "Only its owner or a maintainer can."
            if isinstance(settings.store, HubStore):
                terms += " Its files stay in the history of the results repo."
            outcome = content(elem_id="withdrawal")
            content(note(terms))
            entry = gr.Textbox(label="Entry id", info="At the foot of its page.", max_lines=1)
            button = gr.Button("Withdraw", variant="stop", size="md")
        recall, asked = remember("withdraw", entry), [panel, entry, outcome]
        loaded = current_app().load(self._ask, entry, asked, js=recall, queue=False, **PRIVATE)
        loaded.then(None, js=_SCROLL_TO_WITHDRAWAL)
        self.refresh_after(loaded)
        self.refresh_after(with_receipt(button, self._withdraw, [entry], outcome))

    def refresh_after(self, event: Dependency) -> None:
        event.then(self._list, None, self._listing, queue=False, show_progress="hidden", **PRIVATE)

    def _list(self, profile: gr.OAuthProfile | None) -> str:
        owner: str | None = LOCAL_USER.name
        if self._settings.needs_sign_in:
            owner = profile.username if profile else None
        entries = self._publisher.entries_of(owner) if owner else []
        if not entries:
            return ""
        listed = table(["Entry", "Board", ""], map(_row, entries))
        return str(tag("details", tag("summary", "Your entries"), listed, open=""))

    def _ask(self, pending: str, request: gr.Request) -> Any:
        """Offers the entry that the address names, or the one in the box before a sign-in."""
        linked = request.query_params.get("withdraw")
        entry_id = linked or (pending or "").strip()
        entry = self._publisher.entry(entry_id)
        if not linked and (entry is None or entry.whole_id):
            return gr.skip()
        if entry is None:
            return gr.update(open=True), entry_id, str(notice("That entry is not on the board."))
        # A withdrawn entry's id can pass to a larger run, which this link must not offer.
        if entry.whole_id:
            return gr.update(open=True), "", str(notice(part_of_a_larger_run(entry)))
        question = notice(tag("b", f"Withdraw {entry.label}?"), f" ({entry.report.dataset})")
        return gr.update(open=True), entry.id, str(question)

    def _withdraw(self, entry_id: str, token: gr.OAuthToken | None) -> str:
        try:
            user = identify(self._settings, token_of(token))
            outcome = self._publisher.withdraw((entry_id or "").strip(), user)
        except FairStressError as error:
            return failure("Not withdrawn.", error)
        return str(notice(tag("b", "Withdrawn."), f" {outcome}"))
