"""The tab that scores a file, and then publishes it if asked to."""

import secrets
import tempfile
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode

import gradio as gr
from markupsafe import Markup

from dataset_builder.errors import FairStressError
from dataset_builder.files import write_file
from dataset_builder.messages import kind_of
from dataset_builder.tables.table import NotUtf8
from dataset_builder.unpacking import MIB
from evaluation.messages import Kind
from evaluation.predictions.formats.options import ReadOptions, UnclearColumns
from evaluation.reports.html.document import (
    main_results,
    report_body,
    report_page,
    results_of,
    subject_of,
)
from evaluation.reports.html.markup import join, link, note, notice, tag
from evaluation.reports.report import Report
from evaluation.reports.wording import LABEL_LENGTH, one_line
from leaderboard.pages.account import (
    PRIVATE,
    OwnEntries,
    add_sign_in,
    current_app,
    failure,
    problem,
    remember,
    with_receipt,
)
from leaderboard.pages.api import SCORING, options_of, token_of
from leaderboard.pages.browse import content
from leaderboard.render.tabs.registry import SUBMIT_TAB
from leaderboard.settings import QUEUE_LENGTH, SUBMISSIONS_A_DAY, UPLOAD_LIMITS, Settings
from leaderboard.submissions.names import clean_name
from leaderboard.submissions.privacy import WHAT_BECOMES_PUBLIC
from leaderboard.submissions.publishing import Publisher
from leaderboard.submissions.uploads import score_upload
from leaderboard.submissions.users import identify

_ENCODINGS = [
    ("UTF-8", ""),
    ("cp1252, Excel's usual CSV", "cp1252"),
    ('utf-16, "Unicode" text', "utf-16"),
]
_AUTOMATIC = ("Find it by its name", "")
# Only a name that the user typed outlives a rescoring or a sign-in. One that we filled in does not.
_WITH_TYPED_NAME = '(file, _, ...rest) => [file, fairstress.kept("name"), ...rest]'


class _Upload(NamedTuple):
    path: Path
    chosen: tuple[str, ...]

    @property
    def options(self) -> ReadOptions:
        return options_of(*self.chosen)


def _limits() -> Markup:
    limit = f"{UPLOAD_LIMITS.file_bytes // MIB} MiB"
    too_large = problem(
        "This file is too large.",
        f"The limit is {limit}. Compress it with gzip and upload it again, or score it on your own "
        "machine.",
    )
    return join(
        note(
            "JSON Lines, CSV, Excel, Parquet and the files of lm-eval and the batch APIs all work, "
            f"for either edition, up to {limit}. At most {QUEUE_LENGTH} files wait at a time."
        ),
        # navigation.js shows this, where Gradio would give only a passing toast.
        tag("template", too_large, id="too-large", data_bytes=str(UPLOAD_LIMITS.file_bytes)),
    )


def _terms(settings: Settings) -> Markup:
    limit = f" You can publish {SUBMISSIONS_A_DAY} times in 24 hours."
    return tag(
        "p",
        tag("b", "Publish it? "),
        WHAT_BECOMES_PUBLIC,
        limit if settings.needs_sign_in else None,
    )


def _unfinished(report: Report) -> Markup | None:
    if Kind.TOO_MANY_MISSING not in map(kind_of, report.ranking.reasons):
        return None
    absent = report.counts["missing"] + report.counts["error"]
    return problem(
        "This run is not finished.",
        f"{absent:,} of the {report.counts['items']:,} {report.dataset.config} prompts have no "
        "reply, so it can't be ranked. Send those to your model too, and upload all the replies "
        "as one file. The figures below are of the replies so far.",
    )


def _menu(label: str, choices: list[tuple[str, str]]) -> gr.Dropdown:
    return gr.Dropdown(choices, value="", label=label, allow_custom_value=True, interactive=True)


class _Form:
    """The upload form. Each report comes with a ticket to its upload, and the ticket is published.

    So what is published is what is shown, whatever the file box holds by then.
    """

    def __init__(self, settings: Settings, publisher: Publisher) -> None:
        self._settings, self._publisher = settings, publisher
        self._uploads: dict[str, _Upload] = {}
        self.file = gr.File(label="Your model's replies", height=150, elem_id="predictions")
        content(_limits())
        with gr.Accordion("Columns and encoding", open=False) as self.reading, gr.Row():
            self.columns = [_menu(label, [_AUTOMATIC]) for label in ("Id column", "Reply column")]
            self.menus = [
                *self.columns,
                _menu("Encoding", _ENCODINGS),
                _menu("Answer field, for JSON or tool calls", [_AUTOMATIC]),
            ]
        self.ticket = gr.Textbox(visible="hidden")
        self.report = content(elem_id="report")
        with gr.Column(visible=False) as self.scored:
            with gr.Row():
                self.as_html = gr.DownloadButton("Download the report (HTML)", size="md")
                self.as_json = gr.DownloadButton("Download the figures (JSON)", size="md")
            with gr.Column(variant="panel", visible=settings.store is not None):
                content(_terms(settings))
                self.name = gr.Textbox(
                    label="Model name", elem_id="model-name", max_length=LABEL_LENGTH, max_lines=1
                )
                self.replace = gr.Checkbox(
                    label="Replace my earlier entry of this name", container=False
                )
                self.share = gr.Checkbox(
                    label="Make the file's system prompt public too", container=False
                )
                self.button = gr.Button("Publish", variant="primary", size="md")
        self.receipt = content(elem_id="receipt")

    def connect(self, own_entries: OwnEntries) -> None:
        shown = [self.scored, self.ticket, self.receipt, self.report]
        gr.on(
            [self.file.change, *(menu.change for menu in self.menus)],
            self.score,
            [self.file, self.name, *self.menus],
            [
                *shown,
                self.reading,
                *self.columns,
                self.as_html,
                self.as_json,
                self.name,
                self.replace,
                self.share,
            ],
            js=_WITH_TYPED_NAME,
            trigger_mode="always_last",
            show_progress_on=self.file,
            **SCORING,
            **PRIVATE,
        )
        self.file.clear(self.clear, None, [*shown, *self.menus], queue=False, **PRIVATE)
        self.file.clear(None, js='() => fairstress.keep("name", "")')
        recall, restored = remember("upload", self.ticket), [self.file, *self.menus]
        current_app().load(self.restore, self.ticket, restored, js=recall, queue=False, **PRIVATE)
        asked = [self.ticket, self.name, self.replace, self.share]
        own_entries.refresh_after(with_receipt(self.button, self.publish, asked, self.receipt))

    def _without_report(self, message: str = "") -> dict[Any, Any]:
        hidden = gr.update(visible=False)
        return {self.scored: hidden, self.ticket: "", self.receipt: "", self.report: message}

    def clear(self) -> dict[Any, Any]:
        automatic = {menu: gr.update(choices=[_AUTOMATIC], value="") for menu in self.columns}
        return self._without_report() | dict.fromkeys(self.menus, "") | automatic

    def restore(self, ticket: str) -> Any:
        upload = self._upload(ticket)
        return [str(upload.path), *upload.chosen] if upload else gr.skip()

    def _upload(self, ticket: str) -> _Upload | None:
        upload = self._uploads.get(ticket)
        return upload if upload and upload.path.exists() else None

    def score(self, path: str | None, typed_name: str, *chosen: str) -> dict[Any, Any]:
        if not path:
            return self._without_report()
        upload = _Upload(Path(path), chosen)
        try:
            result = score_upload(upload.path, upload.options)
        except FairStressError as error:
            return self._refusal(error)
        # Gradio deletes uploads in time, and their tickets go with them.
        for ticket, each in list(self._uploads.items()):
            if not each.path.exists():
                self._uploads.pop(ticket, None)
        ticket = secrets.token_urlsafe()
        self._uploads[ticket] = upload
        shown = self._with_report(result, upload.path.name) | {self.ticket: ticket}
        shown[self.name] = typed_name or one_line(result.settings.model or "")
        if Kind.UNCLEAR_FIELDS in map(kind_of, result.notes):
            shown[self.reading] = gr.update(open=True)
        return shown

    def _refusal(self, error: FairStressError) -> dict[Any, Any]:
        """The message, with this page's menus in place of the command line's flags."""
        message = error.statement
        needs_a_choice = isinstance(error, NotUtf8 | UnclearColumns)
        menus: dict[Any, Any] = {self.reading: gr.update(open=needs_a_choice)}
        if isinstance(error, NotUtf8):
            message += " Or choose its encoding above."
        if isinstance(error, UnclearColumns):
            message += " Choose the columns above."
            choices = [_AUTOMATIC, *((one_line(name), name) for name in error.columns[:200])]
            menus |= {menu: gr.update(choices=choices) for menu in self.columns}
        if not needs_a_choice:
            message += " Then press × in the box above, and upload the new file."
        return self._without_report(str(problem("This file can't be scored.", message))) | menus

    def _with_report(self, result: Report, file_name: str) -> dict[Any, Any]:
        subject = subject_of(result, "Your file")
        with tempfile.TemporaryDirectory() as scratch:
            page, figures = (Path(scratch, f"fairstress-report.{end}") for end in ("html", "json"))
            write_file(page, report_page(subject, report_body(subject)))
            result.write_json(figures)
            # Gradio's cache deletes them in time, as it does the upload.
            kept = {
                button: button.move_resource_to_block_cache(each)
                for button, each in ((self.as_html, page), (self.as_json, figures))
            }
        source = note(f"The report of {one_line(file_name)}. ", " ".join(result.columns_read))
        rest = tag("details", tag("summary", "The whole report"), results_of(subject), id="whole")
        return {
            **kept,
            self.scored: gr.update(visible=True),
            self.replace: False,
            self.share: False,
            self.receipt: "",
            self.report: str(join(_unfinished(result), main_results(subject, source), rest)),
        }

    def publish(
        self, ticket: str, name: str, replace: bool, share: bool, token: gr.OAuthToken | None
    ) -> str:
        try:
            user = identify(self._settings, token_of(token))
            upload = self._upload(ticket)
            if upload is None:
                raise FairStressError("The upload has expired. Upload the file again.")
            # The box was filled in with the file's own model, so an empty one is no default.
            name, report = clean_name(name or ""), score_upload(upload.path, upload.options)
            status, entry_id = self._publisher.publish(
                report,
                upload.path,
                name,
                user,
                replace=replace,
                options=upload.options,
                share_system_prompt=share,
            )
        except FairStressError as error:
            return failure("Not published.", error, " Your report is still here.")
        # By name, since another file may be in the box by now.
        replies = f"The replies of {one_line(upload.path.name)}"
        if status == "already published":
            stored = f"{replies} were on the board already, so nothing changed. "
        else:
            stored = f"{replies} are safely stored as {name}. "
        remark = self._publisher.remark_on(entry_id, user)
        return str(
            notice(
                tag("b", f"{status.capitalize()}. "),
                stored,
                remark and f"{remark} ",
                link("See its page", "?" + urlencode({"tab": "model", "entry": entry_id})),
            )
        )


def add_submit_tab(settings: Settings, publisher: Publisher) -> None:
    # app.css shows this column only while the view is on the Submit tab.
    with gr.Column(elem_id=f"{SUBMIT_TAB}-form"):
        form = _Form(settings, publisher)
        if settings.store is None:
            content(notice("This Space has no durable store, so it scores but does not publish."))
        elif settings.is_space:
            # Off a Space this button would sign every visitor in as the host.
            add_sign_in()
        elif settings.needs_sign_in:
            content(notice("To publish here, use fairstress submit with a Hugging Face token."))
        own_entries = OwnEntries(settings, publisher)
    form.connect(own_entries)
