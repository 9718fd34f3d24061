"""HTML that is escaped unless it was built here, so that users' text stays text."""

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from pathlib import Path

from markupsafe import Markup, escape

STYLE, PLOTS_SCRIPT = Path(__file__).with_name("style.css"), Path(__file__).with_name("plots.js")
NOTHING = Markup()
_VOID = ("input",)

Content = str | None | Iterable["Content"]


def join(*parts: Content) -> Markup:
    return Markup(_joined(parts))


def _joined(part: Content) -> str:
    if isinstance(part, str):
        return part if isinstance(part, Markup) else escape(part)
    return "" if part is None else "".join(map(_joined, part))


def tag(name: str, /, *children: Content, **attributes: str | None) -> Markup:
    """`name` may carry classes, as in "p.note". An attribute's underscores become hyphens."""
    opening, closing = _ends(name)
    for key, value in attributes.items():
        if value is not None:
            opening += f' {key.replace("_", "-")}="{escape(value)!s}"'
    return Markup(f"{opening}>{''.join(map(_joined, children))}{closing}")


@lru_cache(maxsize=1024)
def _ends(name: str) -> tuple[str, str]:
    """An element's start tag, left open for more attributes, and its end tag."""
    element, *classes = name.split(".")
    opening = f'<{element} class="{escape(" ".join(classes))}"' if classes else f"<{element}"
    return opening, "" if element in _VOID else f"</{element}>"


def link(text: Content, href: str | None, name: str = "a", **attributes: str | None) -> Markup:
    """A link, or plain text if `href` is None, as it can be in a static export."""
    return join(text) if href is None else tag(name, text, href=href, **attributes)


def note(*children: Content) -> Markup:
    return tag("p.note", *children)


def notice(*children: Content) -> Markup:
    return tag("div.notice", *children, role="status")


def section(title: Content, *children: Content) -> Markup:
    return tag("section", tag("h2", title), *children)


def table(header: Sequence[Content], rows: Iterable[Sequence[Content]]) -> Markup:
    head = tag("tr", (tag("th", cell, scope="col") for cell in header))
    body = (tag("tr", (tag("td", cell) for cell in row)) for row in rows)
    return tag("div.scroll", tag("table", tag("thead", head), tag("tbody", body)))


def plotly_script() -> Path:
    return Path(str(files("plotly") / "package_data" / "plotly.min.js"))


@cache
def asset(path: Path) -> Markup:
    """A style sheet or script of our own, to put inside a page."""
    return Markup(path.read_text(encoding="utf-8"))


def inline_plotly() -> Markup:
    return tag("script", Markup(plotly_script().read_text(encoding="utf-8")))


def document(title: str, body: Content, plotly: Markup) -> str:
    """A page that stands alone. `plotly` is the script element that brings Plotly."""
    head = Markup(
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width,initial-scale=1">'
        '<link rel="icon" href="data:,">'
    )
    page = tag(
        "html",
        tag("head", head, tag("title", title), tag("style", asset(STYLE))),
        tag("body.alone", tag("main.fs", body), plotly, tag("script", asset(PLOTS_SCRIPT))),
        lang="en-GB",
    )
    return f"<!doctype html>{page!s}"
