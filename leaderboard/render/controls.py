"""The menus and boxes that change a view. Each sets one key of the query."""

from markupsafe import Markup

from evaluation.reports.html.markup import NOTHING, tag
from leaderboard.render.tabs.view import MOST_MODELS, NO_MODELS, Choice

_ITEM = ("pressure", "item")
# A change to a control forgets these, which were chosen within its old value.
_FORGETS = {
    "board": ("entry", "second", "models", "plot", "size"),
    "version": ("config", "scenario", "contrast", *_ITEM),
    "config": ("scenario", "degree", "contrast", "pair", *_ITEM),
    "domain": ("scenario", "contrast", *_ITEM),
    "scenario": ("contrast", *_ITEM),
    "degree": ("contrast", *_ITEM),
    "contrast": _ITEM,
    "pair": _ITEM,
    "pressure": ("item",),
}
_WIDE = ("board", "entry", "second", "plot", "scenario", "contrast", "pressure", "item")


def _checkboxes(key: str, label: str, choice: Choice) -> Markup:
    is_full = len([value for value in choice.value if value]) == MOST_MODELS
    boxes = (
        tag(
            "label.button",
            tag(
                "input",
                type="checkbox",
                id=f"{key}-{value}",
                name=key,
                value=value,
                checked="" if value in choice.value else None,
                disabled="" if is_full and value not in choice.value else None,
            ),
            text,
        )
        for value, text in (choice.options or {}).items()
    )
    clear = tag(
        "button.button", "Clear all", type="button", id=f"clear-{key}", name=key, value=NO_MODELS
    )
    return tag(
        "fieldset",
        tag("legend", f"{label} (up to {MOST_MODELS})"),
        tag("div.bar", boxes, clear),
        data_none=NO_MODELS,
        data_chosen=",".join(choice.value),
    )


def control(key: str, label: str, choice: Choice | None) -> Markup:
    if choice is None:
        return NOTHING
    if isinstance(choice.value, list):
        return _checkboxes(key, label, choice)
    named = {"id": f"control-{key}", "name": key, "data_forgets": " ".join(_FORGETS.get(key, ()))}
    if choice.options is None:
        field = tag("input", type="search", value=choice.value, autocomplete="off", **named)
    elif len(choice.options) < 2 and key not in _WIDE:
        return NOTHING
    else:
        options = (
            tag("option", text, value=value, selected="" if value == choice.value else None)
            for value, text in choice.options.items()
        )
        field = tag("select", options, **named)
    return tag(
        "div.field.wide" if key in _WIDE else "div.field",
        tag("label", label, **{"for": named["id"]}),
        field,
    )
