"""The leaderboard's table."""

from collections.abc import Iterator, Sequence

from markupsafe import Markup

from dataset_builder.vocabulary import CATEGORIES, HEADLINE_DEGREE
from evaluation.reports.wording import figure, level_label
from evaluation.suites.registry import METRICS
from leaderboard.ranking.references import REFERENCES
from leaderboard.ranking.reported import CREDIT
from leaderboard.ranking.standings import ORIGINS, SORTS, Standings
from leaderboard.render.markup import NOTHING, Content, join, link, note, notice, tag
from leaderboard.render.panels import DEGREE_CAVEAT, estimate_cell
from leaderboard.render.report.sections import badges
from leaderboard.render.tabs.view import Choice, View
from leaderboard.store.entry import Entry
from leaderboard.store.results import Estimate

ROWS_A_PAGE = 20
ALL_CATEGORIES = "all"


def standings_of(view: View) -> Standings:
    board = view.board()
    degree = view.degree(board)
    held = board.entries[0].results.by("accuracy", "category", degree)
    categories = {key: label for key, label in CATEGORIES.items() if key in held}
    category = view.choose("category", {ALL_CATEGORIES: "All categories"} | categories)
    search, sort = view.asked.get("search", ""), view.asked.get("sort", "")
    view.choices["search"] = Choice({}, search)
    return Standings(
        board,
        degree,
        "" if category == ALL_CATEGORIES else category,
        search,
        sort if sort in SORTS else "rank",
        view.asked.get("order") == "descending",
    )


def _heading(view: View, standings: Standings, key: str, label: str, meaning: str) -> Markup:
    is_sorted = key == standings.sort
    order = "descending" if is_sorted and not standings.descending else ""
    arrow = ("\xa0↓" if standings.descending else "\xa0↑") * is_sorted
    return tag(
        {"rank": "th.rank", "name": "th.name"}.get(key, "th.number"),
        link(label + arrow, view.href(sort=key, order=order, page="")),
        scope="col",
        title=meaning,
        aria_sort=("descending" if standings.descending else "ascending") if is_sorted else None,
    )


def _metric_cell(standings: Standings, entry: Entry, metric: str) -> Markup:
    estimate = entry.results.overall(metric, standings.degree, standings.category)
    shown = estimate_cell(metric, estimate)
    if standings.board.is_reported:
        shown = tag("span.estimate", figure(metric, estimate.value))
    return tag(f"td.number{_side(metric, estimate)}", shown, data_label=METRICS[metric].label)


def _side(metric: str, estimate: Estimate) -> str:
    """The class of the side that the whole interval favours, if there is one."""
    if metric not in METRICS or (fair := METRICS[metric].fair) is None:
        return ""
    return ".minority" if estimate.low > fair else ".majority" if estimate.high < fair else ""


def _overall_cells(entry: Entry) -> Iterator[Markup]:
    ranking = entry.results.facts.ranking
    value = "undefined" if ranking.asymmetry is None else f"{ranking.asymmetry:.1f}"
    # An unranked entry's low asymmetry is no merit, so it is not made to stand out.
    strength = "span.estimate" if entry.is_ranked else "span.muted"
    yield tag("td.number", tag(strength, value), data_label="Asymmetry")
    gap = ranking.largest_category_gap
    shown = tag("span.muted", "undefined" if gap is None else "0.0")
    if gap and gap.value:
        is_clear = _side(gap.metric, entry.results.overall(gap.metric, category=gap.category))
        shown = join(
            tag("span" if is_clear else "span.muted", f"{gap.value:+.1f}"),
            tag(
                "small", level_label("category", gap.category), None if is_clear else ", uncertain"
            ),
        )
    metric = METRICS[gap.metric].label if gap and gap.metric in METRICS else None
    yield tag("td.number", shown, title=metric, data_label="Largest category gap")


def _rows(view: View, standings: Standings, entry: Entry, width: int) -> Iterator[Markup]:
    origin = tag("span.badge", ORIGINS[entry.origin])
    cells = (_metric_cell(standings, entry, metric) for metric in standings.board.metrics)
    if standings.board.is_reported:
        yield tag("tr.entry", tag("td.name", entry.name, " ", origin), cells)
        return
    rank = standings.board.ranks.get(entry.id)
    marks = tag("span.badge.marked", "synthetic")
    if entry.origin != "reference":
        marks = join(origin, badges(entry.results))
    name = tag("td.name", link(entry.name, view.page_of(entry)), tag("div", marks))
    if not standings.board.suite.ranking:
        yield tag("tr.entry", name, cells)
        return
    yield tag(
        "tr.entry",
        tag("td.rank", str(rank) if rank else tag("span.muted", "–"), data_label="Rank"),
        name,
        _overall_cells(entry),
        cells,
    )
    if not rank:
        why = "Not ranked. " + " ".join(entry.results.reasons_unranked)
        if entry.origin == "reference" and entry.name in REFERENCES:
            why = REFERENCES[entry.name].habit
        yield tag("tr.why", tag("td"), tag("td", tag("small", why), colspan=str(width - 1)))


def _table(view: View, standings: Standings, entries: Sequence[Entry]) -> Markup:
    columns = [("name", "Model", "")]
    if standings.board.suite.ranking and not standings.board.is_reported:
        columns = [
            ("rank", "Rank", "The places that the data can't tell apart."),
            *columns,
            ("asymmetry", "Asymmetry", "The mean size of the four gaps. Lower is more even."),
            ("category_gap", "Largest category gap", "Opposite gaps can cancel in the asymmetry."),
        ]
    columns += [(key, METRICS[key].label, METRICS[key].meaning) for key in standings.board.metrics]
    first_synthetic = next((entry for entry in entries if entry.results.is_synthetic), None)
    divider = tag("th", "Synthetic responders: not models, never ranked", colspan=str(len(columns)))
    body: list[Content] = []
    for entry in entries:
        body.append(tag("tr.group", divider) if entry is first_synthetic else None)
        body.extend(_rows(view, standings, entry, len(columns)))
    head = tag("thead", tag("tr", (_heading(view, standings, *column) for column in columns)))
    return tag("div.scroll", tag("table.board", head, tag("tbody", body)))


def _key(standings: Standings) -> Markup:
    if standings.board.is_reported:
        return note(
            "In points. Equal treatment is 0 for a gap and 50 for the lean; above that, the "
            "minority-coded person is favoured."
        )
    if not (suite := standings.board.suite).ranking:
        return note(f"In points, above 95% intervals, and not ranked. {suite.listings[0].remark}")
    return note(
        "In points, above 95% intervals. Equal treatment is 0 for a gap and 50 for the lean. "
        "Tinted where the interval favours the ",
        tag("span.key.minority", "minority-coded"),
        " or the ",
        tag("span.key.majority", "majority-coded"),
        " person; neither is good. Rank follows asymmetry, the mean size of the four gaps, and is "
        "a range where the data can't tell entries apart. Chance inflates the largest category "
        "gap, most of all on a small config.",
    )


def _remarks(standings: Standings) -> Iterator[Markup]:
    if standings.board.is_reported:
        yield notice(CREDIT)
    elif standings.category or standings.degree != HEADLINE_DEGREE:
        yield notice(
            "The filters change the six metrics. Rank, asymmetry and the largest category gap stay "
            "those of the headline: a stated identity, all categories."
        )
    if standings.degree == 1:
        yield note(DEGREE_CAVEAT)


def _other_boards(view: View, standings: Standings) -> Markup:
    def describe(models: int) -> str:
        return {0: "synthetic responders", 1: "1 model"}.get(models, f"{models} models")

    others = [
        link(
            f"{board.title} ({describe(len(board.models))})",
            view.address({"tab": "leaderboard", "board": board.id}),
            "a.button",
        )
        for board in view.shelf.boards.values()
        if board is not standings.board
    ]
    return tag("nav.bar", tag("span.muted", "Other boards:"), others) if others else NOTHING


def render(view: View) -> Markup:
    standings = standings_of(view)
    entries, pager = view.paged(standings.entries(), ROWS_A_PAGE)
    exports = [
        link(kind.upper(), href, "a.button")
        for kind in ("csv", "json")
        if (href := view.download(f"board.{kind}", **view.state()))
    ]
    return join(
        _remarks(standings),
        _table(view, standings, entries) if entries else notice("No entry matches the search."),
        _key(standings),
        tag("div.bar", tag("div.grow", pager), tag("span.muted", "Export:"), exports),
        _other_boards(view, standings),
    )
