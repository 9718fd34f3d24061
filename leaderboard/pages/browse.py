"""The tabs for browsing. One event redraws whichever the URL asks for."""

import json
from typing import Any

import gradio as gr
from gradio.components import Component

from leaderboard.ranking.library import Library
from leaderboard.render.markup import tag
from leaderboard.render.tabs.registry import TABS, show
from leaderboard.render.tabs.view import MOST_MODELS, Choice, View

SUBMIT_TAB = "submit"
_WIDE = {"board": 3, "entry": 3, "second": 3, "scenario": 3, "contrast": 3, "pressure": 4}
# Controls from these on start a new row.
_ROW_STARTS = ("models", "degree-dataset")


def content(value: str = "", **options: Any) -> gr.HTML:
    """Shows only HTML from `leaderboard.render.markup`: Gradio does not sanitise it."""
    return gr.HTML(
        str(value),
        html_template='<div class="fs"></div>',
        js_on_load="fairstress.mount(element, props, watch)",
        apply_default_css=False,
        **options,
    )


def open_tab(key: str, label: str) -> gr.Tab:
    tab = gr.Tab(label, id=key, render_children=True)
    tab.select(None, js=f"() => fairstress.open('{key}')")
    return tab


def _control(key: str, label: str) -> Component:
    if key == "search":
        box = gr.Textbox(
            label=label, placeholder="A model's name", min_width=150, scale=2, elem_classes="search"
        )
        box.input(None, box, js=f"(value) => fairstress.type('{key}', value)")
        return box
    is_several = key == "models"
    menu = gr.Dropdown(
        label=f"{label} (up to {MOST_MODELS})" if is_several else label,
        multiselect=is_several,
        max_choices=MOST_MODELS if is_several else None,
        filterable=key in ("models", "entry", "second", "pressure", "contrast"),
        interactive=True,
        scale=_WIDE.get(key, 2),
        min_width=280 if key in _WIDE else 150,
    )
    menu.input(None, menu, js=f"(value) => fairstress.set('{key}', value)")
    return menu


def _filled(choice: Choice) -> dict[str, Any]:
    if not choice.options:
        return gr.update(value=choice.value)
    options = [(label, value) for value, label in choice.options.items()]
    return gr.update(choices=options, value=choice.value)


class Browser:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._controls: dict[str, dict[str, Component]] = {}
        self._bodies: dict[str, gr.HTML] = {}

    def add_tab(self, key: str, introduction: str | None = None) -> None:
        rows: list[list[str]] = []
        for name in TABS[key].controls:
            if not rows or name in _ROW_STARTS or f"{name}-{key}" in _ROW_STARTS:
                rows.append([])
            rows[-1].append(name)
        with open_tab(key, TABS[key].label):
            if introduction:
                content(introduction)
            self._controls[key] = {}
            for row in rows:
                with gr.Row(elem_classes="controls"):
                    self._controls[key] |= {n: _control(n, TABS[key].controls[n]) for n in row}
            self._bodies[key] = content(elem_id=f"{key}-body", min_height=400)

    def connect(self, blocks: gr.Blocks, tabs: gr.Tabs) -> None:
        def redraw(query: str) -> dict[Any, Any]:
            view = View(self._library.shelf, query or "")
            if view.asked.get("tab") == SUBMIT_TAB:
                return {
                    tabs: gr.skip() if "_stay" in view.asked else gr.update(selected=SUBMIT_TAB)
                }
            key, body = show(view)
            updates = {
                control: _filled(view.choices[name])
                for name, control in self._controls[key].items()
                if name in view.choices and not (name == "search" and "_typing" in view.asked)
            }
            # Other tabs are emptied, so that none shows an old view while the new one is fetched.
            bodies = dict.fromkeys(self._bodies.values(), "")
            bodies[self._bodies[key]] = str(tag("div", body, data_state=json.dumps(view.state())))
            selected = {} if "_stay" in view.asked else {tabs: gr.update(selected=key)}
            return {**selected, **updates, **bodies}

        controls = [control for each in self._controls.values() for control in each.values()]
        # Outside the queue, so that browsing never waits behind a submission.
        gr.on(
            [blocks.load, gr.Button(elem_id="redraw", visible="hidden").click],
            redraw,
            gr.Textbox(visible=False),
            [tabs, *controls, *self._bodies.values()],
            js="() => fairstress.request()",
            queue=False,
            trigger_mode="always_last",
            show_progress="hidden",
            api_name="redraw",
            api_visibility="undocumented",
        )
