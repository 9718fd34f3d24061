"""The tab that scores a file, and then publishes it if asked to."""

import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import gradio as gr
from markupsafe import Markup

from dataset_builder.errors import FairStressError
from evaluation.predictions.formats.limits import MIB
from leaderboard.pages.api import SCORING, token_of
from leaderboard.pages.browse import SUBMIT_TAB, content, open_tab
from leaderboard.pages.downloads import EXAMPLE, PROMPTS
from leaderboard.render.markup import join, link, note, notice, section, tag
from leaderboard.render.report.document import report_body, report_page, subject_of
from leaderboard.render.tabs.view import DOWNLOADS
from leaderboard.settings import QUEUE_LENGTH, SUBMISSIONS_A_DAY, UPLOAD_LIMITS, Settings
from leaderboard.store.results import LABEL_LENGTH
from leaderboard.submissions.publishing import BECOMES_PUBLIC, Publisher, identify, score_upload


def _problem(what: str, error: object) -> str:
    return str(tag("div.notice.problem", tag("b", what), f" {error}", role="alert"))


def _instructions() -> Markup:
    files = {"Example file (synthetic)": EXAMPLE} | {
        f"Prompts: {config}": name for config, name in PROMPTS.items()
    }
    return section(
        "Score a file",
        tag(
            "p",
            "Send each prompt to your model as a fresh conversation, and save one line per reply: ",
            tag("code", '{"item_id": "…", "response": "…"}'),
            ". CSV, Parquet and the files of lm-eval and the batch APIs work too, for either "
            "edition. Scoring needs no sign-in and publishes nothing.",
        ),
        tag("nav.bar", (link(k, f"{DOWNLOADS}/{v}", "a.button") for k, v in files.items())),
        note(
            f"Up to {UPLOAD_LIMITS.file_bytes // MIB} MiB, so gzip a large file. At most "
            f"{QUEUE_LENGTH} files wait at a time."
        ),
    )


def _terms(settings: Settings) -> Markup:
    limit = f" You can publish {SUBMISSIONS_A_DAY} times in 24 hours." * settings.needs_sign_in
    return tag("p", tag("b", "Publish it? "), BECOMES_PUBLIC, limit)


def add_submit_tab(settings: Settings, publisher: Publisher) -> None:
    with open_tab(SUBMIT_TAB, "Submit"):
        content(_instructions())
        if settings.store is None:
            content(notice("This Space has no durable store, so it scores but does not publish."))
        elif settings.is_space:
            # Off a Space this button would sign every visitor in as the host.
            gr.LoginButton("Sign in with Hugging Face first, if you mean to publish", size="md")
        file = gr.File(label="Predictions", height=150, elem_id="predictions")
        with gr.Column(visible=False) as scored:
            with gr.Row():
                as_html = gr.DownloadButton("Download the report (HTML)", size="md")
                as_json = gr.DownloadButton("Download the figures (JSON)", size="md")
            with gr.Column(variant="panel", visible=settings.store is not None):
                content(_terms(settings))
                name = gr.Textbox(label="Model name", max_length=LABEL_LENGTH, lines=1, max_lines=1)
                replace = gr.Checkbox(
                    label="Replace my earlier entry of this name", container=False
                )
                publish = gr.Button("Publish", variant="primary", size="md")
                receipt = content(elem_id="receipt")
        report = content(elem_id="report")
        if settings.store is not None:
            _add_withdrawal(settings, publisher)

    def show_report(path: str | None) -> dict[Any, Any]:
        hidden = {scored: gr.update(visible=False), receipt: ""}
        if not path:
            return hidden | {report: ""}
        try:
            result = score_upload(Path(path))
        except FairStressError as error:
            return hidden | {report: _problem("This file can't be scored.", error)}
        subject = subject_of(result, "Your file")
        body = report_body(subject)
        with tempfile.TemporaryDirectory() as scratch:
            page, figures = (Path(scratch, f"fairstress-report.{end}") for end in ("html", "json"))
            page.write_text(report_page(subject, body), encoding="utf-8", errors="replace")
            result.write_json(figures)
            # Gradio's cache deletes them in time, as it does the upload.
            kept = {
                button: button.move_resource_to_block_cache(each)
                for button, each in ((as_html, page), (as_json, figures))
            }
        shown = {scored: gr.update(visible=True), name: subject.results.setting("model")}
        return {**shown, **kept, receipt: "", replace: False, report: str(body)}

    def publish_file(
        path: str | None, chosen: str, replaces: bool, token: gr.OAuthToken | None
    ) -> str:
        try:
            user = identify(settings, token_of(token))
            if not path:
                raise FairStressError("Upload a file first.")
            status, entry_id = publisher.publish(
                score_upload(Path(path)), Path(path), chosen or "", user, replace=replaces
            )
        except FairStressError as error:
            return _problem("Not published.", f"{error} Your report is still here.")
        page = link("See its page", "?" + urlencode({"tab": "model", "entry": entry_id}))
        return str(notice(tag("b", f"{status.capitalize()}. "), "It is safely stored. ", page))

    outputs = [scored, as_html, as_json, name, replace, receipt, report]
    private: dict[str, Any] = {"api_visibility": "private"}
    file.upload(show_report, file, outputs, show_progress_on=file, **SCORING, **private)
    file.clear(lambda: show_report(None), None, outputs, queue=False, **private)
    publish.click(publish_file, [file, name, replace], receipt, **SCORING, **private)


def _add_withdrawal(settings: Settings, publisher: Publisher) -> None:
    def withdraw_entry(entry_id: str, token: gr.OAuthToken | None) -> str:
        try:
            publisher.withdraw((entry_id or "").strip(), identify(settings, token_of(token)))
        except FairStressError as error:
            return _problem("Not withdrawn.", error)
        return str(notice(tag("b", "Withdrawn.")))

    with gr.Accordion("Withdraw an entry", open=False):
        history = " Its files stay in the history of the results repo." * settings.needs_sign_in
        content(join(note("Only its owner or a maintainer can.", history)))
        entry = gr.Textbox(label="Entry id", info="At the foot of the entry's page.", max_lines=1)
        button, outcome = gr.Button("Withdraw", variant="stop", size="md"), content()
    button.click(withdraw_entry, entry, outcome, api_visibility="private")
