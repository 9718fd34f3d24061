"""Puts the app together, and serves it."""

import threading
import time

import gradio as gr

from evaluation.reports.html.glossary import definitions
from evaluation.reports.html.markup import PLOTS_SCRIPT, STYLE, asset, join, tag
from leaderboard.pages.api import add_api
from leaderboard.pages.browse import add_view, content, view_route
from leaderboard.pages.downloads import PLOTLY, Downloads
from leaderboard.pages.submit import add_submit_tab
from leaderboard.ranking.library import Library
from leaderboard.render.tabs import about
from leaderboard.render.tabs.view import DOWNLOADS
from leaderboard.settings import ASSETS, QUEUE_LENGTH, UPLOAD_LIMITS, Settings
from leaderboard.shipped import shipped_entries
from leaderboard.submissions.publishing import Publisher

HOUR = 3600
SECONDS_BETWEEN_REFRESHES = 300


def build_app(settings: Settings, library: Library) -> gr.Blocks:
    publisher = Publisher(library, is_public=settings.needs_sign_in)
    blocks = gr.Blocks(title=about.TITLE, analytics_enabled=False, delete_cache=(HOUR, HOUR))
    with blocks:
        add_view()
        add_submit_tab(settings, publisher)
        content(about.FOOTER + definitions("?tab=about"))
        add_api(settings, library, publisher)
    blocks.queue(max_size=QUEUE_LENGTH, api_open=False)
    return blocks


def _theme() -> gr.themes.Base:
    fonts = ["-apple-system", "Segoe UI", "Roboto", "Arial", "sans-serif"]
    return gr.themes.Base(
        primary_hue="blue",
        neutral_hue="slate",
        font=[gr.themes.Font(name) for name in fonts],
        font_mono=[gr.themes.Font("ui-monospace"), gr.themes.Font("monospace")],
    ).set(
        body_background_fill_dark="#0f131a",
        block_background_fill="transparent",
        block_background_fill_dark="transparent",
        block_border_width="0px",
        block_padding="0px",
        border_color_primary_dark="#333a47",
        input_background_fill="#f6f8fb",
        input_background_fill_dark="#181e28",
        input_border_width="1px",
        input_padding="8px",
        layout_gap="10px",
        button_primary_background_fill="*primary_600",
    )


def _keep_fresh(library: Library) -> None:
    while True:
        time.sleep(SECONDS_BETWEEN_REFRESHES)
        library.refresh()


def serve(port: int | None = None) -> None:
    """Serves until stopped, on 127.0.0.1 unless GRADIO_SERVER_NAME is set, as it is on a Space."""
    settings = Settings.from_environment()
    library = Library(settings.store, shipped_entries())
    threading.Thread(target=_keep_fresh, args=(library,), daemon=True).start()
    # Not as `css`, which Gradio rewrites so that it can't reach the page's margins.
    head = join(
        tag("style", asset(STYLE), asset(ASSETS / "app.css")),
        tag("script", asset(PLOTS_SCRIPT), asset(ASSETS / "navigation.js")),
        tag("script", src=f"{DOWNLOADS}/{PLOTLY}", id="plotly"),
    )
    build_app(settings, library).launch(
        server_port=port,
        theme=_theme(),
        head=str(head),
        app_kwargs={"routes": [view_route(library), *Downloads(library).routes()]},
        max_file_size=UPLOAD_LIMITS.file_bytes,
        footer_links=["api", "settings"],
        run_history=False,
        ssr_mode=False,
        enable_monitoring=False,
    )
