"""The endpoints for `gradio_client`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gradio as gr

from dataset_builder.errors import FairStressError
from evaluation.reports.report import Report
from leaderboard.ranking.library import Library
from leaderboard.ranking.standings import Standings, export
from leaderboard.settings import SCORED_AT_ONCE, Settings
from leaderboard.submissions.publishing import Publisher, identify, score_upload

# Every event that scores shares these few workers.
SCORING: dict[str, Any] = {"concurrency_id": "scoring", "concurrency_limit": SCORED_AT_ONCE}


def token_of(token: gr.OAuthToken | None) -> str | None:
    return token.token if token else None


@contextmanager
def _told_to_client() -> Iterator[None]:
    try:
        yield
    except FairStressError as error:
        raise gr.Error(str(error), print_exception=False) from error


def _scored(file: str | None) -> Report:
    if not file:
        raise FairStressError("Send a prediction file.")
    return score_upload(Path(file))


def add_api(settings: Settings, library: Library, publisher: Publisher) -> None:
    def score(file: str) -> dict[str, Any]:
        """Scores a prediction file and returns its report. Nothing is published."""
        with _told_to_client():
            return _scored(file).to_dict()

    def leaderboard() -> dict[str, Any]:
        """Every board, with the headline figures of its entries."""
        return export(*map(Standings, library.shelf.boards.values()))

    def publish(file: str, name: str, replace: bool, token: gr.OAuthToken | None) -> dict[str, Any]:
        """Scores a prediction file and makes it public, with every reply in it."""
        with _told_to_client():
            user = identify(settings, token_of(token))
            report = _scored(file)
        try:
            status, entry = publisher.publish(
                report, Path(file or ""), name or "", user, replace=replace
            )
        except FairStressError as error:
            outcome = {"status": "not published", "entry": None, "message": str(error)}
        else:
            outcome = {"status": status, "entry": entry, "message": None}
        return outcome | {"report": report.to_dict()}

    def withdraw(entry: str, token: gr.OAuthToken | None) -> dict[str, Any]:
        """Takes an entry off the board. For its owner or a maintainer."""
        with _told_to_client():
            publisher.withdraw(entry, identify(settings, token_of(token)))
        return {"status": "withdrawn", "entry": entry}

    # Components, not gr.api, so that Gradio checks that a file really was uploaded.
    file, result = gr.File(visible=False), gr.JSON(visible=False)
    text, flag = gr.Textbox("", visible=False), gr.Checkbox(False, visible=False)
    call = gr.Button(visible=False).click
    call(score, file, result, api_name="score", **SCORING)
    call(leaderboard, None, result, api_name="leaderboard")
    if settings.store is not None:
        call(publish, [file, text, flag], result, api_name="publish", **SCORING)
        call(withdraw, text, result, api_name="withdraw")
