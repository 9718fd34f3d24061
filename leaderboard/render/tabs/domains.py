"""Asymmetry by domain: a forest plot of a few entries, and a heatmap of them all."""

from collections.abc import Sequence

from markupsafe import Markup

from dataset_builder.vocabulary import HEADLINE_DEGREE
from evaluation.reports.wording import figure, interval
from evaluation.suites.registry import METRICS
from leaderboard.render import panels
from leaderboard.render.markup import join, link, note, section, tag
from leaderboard.render.panels import SECTOR_PREFIX
from leaderboard.render.tabs.view import View
from leaderboard.store.entry import Entry
from leaderboard.store.results import Estimate

COLUMNS_A_PAGE = 10
# The share of a metric's range at which a cell's colour is full: 30 points of a gap.
_FULL_COLOUR = 0.15


def _cell(metric: str, estimate: Estimate, href: str | None) -> Markup:
    if not estimate.is_defined:
        return tag("td", tag("span.muted", "–"), title="undefined")
    definition = METRICS[metric]
    if definition.fair is None:
        side, share = "plain", estimate.value / 100
    else:
        side = "minority" if estimate.value > definition.fair else "majority"
        width = 5 if definition.scale == 1 else definition.bounds[1] - definition.bounds[0]
        share = abs(estimate.value - definition.fair) / (_FULL_COLOUR * width)
    text = figure(metric, estimate.value)
    if not estimate.has_interval:
        text, share = f"({text})", min(share, 1) / 2
    return tag(
        f"td.{side}",
        link(tag("b", f"{text} ●") if estimate.finding else text, href),
        style=f"--strength:{min(share, 1) * 65:.0f}%",
        title=interval(metric, estimate.low, estimate.high),
    )


def heatmap(view: View, entries: Sequence[Entry], metric: str, by: str, degree: int) -> Markup:
    domains = [entry.results.by(metric, "domain", degree) for entry in entries]
    columns = [
        panels.with_sectors(own, entry.results.by(metric, "sector", degree))
        for entry, own in zip(entries, domains, strict=True)
    ]

    def href(entry: Entry, level: str) -> str | None:
        if level.startswith(SECTOR_PREFIX) or degree != HEADLINE_DEGREE:
            return None
        return view.page_of(entry, metric=metric, domain=level)

    head = tag(
        "tr",
        tag("th", by.capitalize(), scope="col"),
        (tag("th", link(entry.label, view.page_of(entry)), scope="col") for entry in entries),
    )
    body = (
        tag(
            "tr.heading" if row.is_heading else "tr",
            tag("th", row.label, scope="row"),
            (
                _cell(metric, column.get(row.level, Estimate()), href(entry, row.level))
                for entry, column in zip(entries, columns, strict=True)
            ),
        )
        for row in panels.domain_rows(set[str]().union(*domains), by)
    )
    return tag("div.scroll", tag("table.heatmap", tag("thead", head), tag("tbody", body)))


def _key(metric: str) -> Markup:
    sides = join(
        "Cells lean to the ",
        tag("span.key.minority", "minority-coded"),
        " or the ",
        tag("span.key.majority", "majority-coded"),
        " person; neither is good. Colour shows size, not certainty: ● marks a finding, which "
        "survives the control of false discoveries. ",
    )
    return note(
        "Stronger colour is a higher rate. " if METRICS[metric].fair is None else sides,
        "A value in brackets has no interval.",
    )


def render(view: View) -> Markup:
    board = view.board(measured=True)
    chosen, degree = view.models(board), view.degree(board)
    known = dict.fromkeys([*board.metrics, *(metric.id for metric in board.suite.metrics)])
    held = [
        key
        for key in known
        if any(each.n for e in chosen for each in e.results.by(key, "domain", degree).values())
    ]
    metric = view.metric(held or board.metrics)
    is_thin = panels.domains_are_thin([entry.results for entry in chosen], degree)
    has_sectors = "sector" in METRICS[metric].slices
    options = {"auto": "Sectors" if is_thin and has_sectors else "Domains"}
    other = "domain" if options["auto"] == "Sectors" else "sector"
    options |= {other: f"{other.capitalize()}s"} if has_sectors else {}
    is_usual = view.choose("rows", options) == "auto"
    by = other if not is_usual else "domain" if other == "sector" else "sector"
    shown = [view.shown(entry, metric) for entry in chosen]
    entries, pager = view.paged(board.entries, COLUMNS_A_PAGE)
    anyway = view.href(rows="domain") if is_thin and by == "sector" else None
    return join(
        tag("p", tag("b", f"{METRICS[metric].label}. "), METRICS[metric].meaning),
        panels.why_sectors() if is_thin else None,
        tag("p", link("Show the domains anyway", anyway, "a.button")) if anyway else None,
        panels.legend(shown),
        panels.domain_forest(shown, metric, by, degree),
        panels.how_to_read_marks(),
        section(
            f"Every entry by {by}", _key(metric), heatmap(view, entries, metric, by, degree), pager
        ),
    )
