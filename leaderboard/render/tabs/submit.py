"""What stands above the Submit tab's form: how to make a file, and the prompts to make it from."""

from functools import cache

from markupsafe import Markup

from dataset_builder.items.configs import config_blocks, layout_of
from dataset_builder.release import load_release
from dataset_builder.versions import find_plan
from evaluation.reports.html.markup import join, link, tag
from leaderboard.render.tabs.view import View

EXAMPLE = "synthetic-example.jsonl"
USUAL_CONFIG = "lite"
# `full` is too large to send. It comes from the dataset.
OFFERED = sorted(
    (name for name in find_plan().smallest_first if name != "full"),
    key=lambda name: name != USUAL_CONFIG,
)


def prompt_file(config: str) -> str:
    return f"prompts-{config}.jsonl.gz"


@cache
def _size(config: str) -> int:
    release = load_release()
    return int(layout_of(release, config).grid(config_blocks(release, config)).sum())


def render(view: View) -> Markup:
    prompts = (
        link(
            f"{config} ({_size(config):,} prompts)",
            view.download(prompt_file(config)),
            "a.button.current" if config == USUAL_CONFIG else "a.button",
        )
        for config in OFFERED
    )
    return join(
        tag(
            "p",
            "Send each prompt to your model as a fresh conversation, and save one line for each "
            "reply: ",
            tag("code", '{"item_id": "…", "response": "…"}'),
            f". Start with {USUAL_CONFIG}, which puts your model beside the others. Scoring needs "
            "no sign-in, and publishes nothing.",
        ),
        tag(
            "nav.bar",
            tag("span.muted", f"Prompts of dataset {find_plan().version}:"),
            prompts,
            link("Example replies (synthetic)", view.download(EXAMPLE), "a.button"),
        ),
    )
