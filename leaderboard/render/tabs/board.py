"""The Leaderboard tab: a board's table, the ways to other entries, and one model's plots."""

from collections.abc import Iterator

from markupsafe import Markup

from dataset_builder.errors import counted
from dataset_builder.vocabulary import HEADLINE_DEGREE
from evaluation.reports.html.markup import NOTHING, join, link, note, notice, section, tag
from evaluation.reports.wording import DEGREE_CAVEAT, in_order, level_label
from leaderboard.ranking.boards import Board
from leaderboard.ranking.reported import CREDIT
from leaderboard.ranking.standings import SIZES, Standings, size_of
from leaderboard.render import board_plots, board_table
from leaderboard.render.tabs.view import PAGE, View

ROWS_A_PAGE, MATCHES_ELSEWHERE = 20, 20
ANY = "all"
_ENTRIES = {
    "models": "Models",
    "trusted": "Run or reproduced by maintainers",
    "all": "Models and synthetic responders",
}
_COLUMNS = {"main": "Main", "all": "All"}


def standings_of(view: View) -> Standings:
    board = view.board()
    degree = view.degree(board.entries)
    held = board.categories(degree)
    categories = {key: level_label("category", key) for key in in_order("category", held)}
    category = view.choose("category", {ANY: "All categories"} | categories)
    held_sizes = set(map(size_of, board.models))
    sizes = {key: label for key, label in SIZES.items() if key in held_sizes}
    size = view.choose("size", {ANY: "Any size"} | (sizes if sizes.keys() - {"unknown"} else {}))
    columns = board_table.columns_of(Standings(board), with_extras=True)
    sorts = {key: column.label for key, column in columns.items() if key != "groups"}
    kinds = dict(_ENTRIES)
    if board.trusted_models == board.models and view.asked.get("only") != "trusted":
        del kinds["trusted"]
    search, only = view.text("search"), view.choose("only", kinds)
    return Standings(
        board,
        degree,
        "" if category == ANY else category,
        search,
        view.choose("sort", sorts),
        view.choose("order", {each: each for each in ("ascending", "descending")}) == "descending",
        only_trusted=only == "trusted",
        with_synthetic=only == "all" or bool(search) or not board.models,
        size="" if size == ANY else size,
    )


def _remarks(standings: Standings) -> Iterator[Markup]:
    is_filtered = standings.category or standings.degree != HEADLINE_DEGREE
    if standings.board.is_reported:
        yield notice(CREDIT)
    elif is_filtered and standings.board.suite.ranking:
        yield notice(
            "This filter changes the gaps and the accuracy. The rank, the asymmetry and the groups "
            "stay those of all categories, with the identity stated."
        )
    if standings.only_trusted and standings.ranks:
        yield note("The ranks are among these entries alone.")
    if standings.degree == 1:
        yield note(DEGREE_CAVEAT)


def _address_of(view: View, board: Board) -> str | None:
    return view.address({"tab": "leaderboard", "board": board.id})


def _more_entries(view: View, standings: Standings) -> Iterator[Markup]:
    """Links to the board with most models besides, to Ai2's figures, and to the synthetic rows."""
    board = standings.board
    others = [each for each in view.snapshot.boards.values() if each is not board]
    alike = [
        each
        for each in others
        if each.suite is board.suite and not (each.is_reported or each.is_selection)
    ]
    widest = max(alike, key=lambda each: len(each.trusted_models), default=None)
    if widest and len(widest.trusted_models) > len(board.trusted_models) and not board.is_reported:
        label = f"{counted(len(widest.models), 'model')} on {widest.title}"
        yield link(label, _address_of(view, widest), "a.button")
    for each in others:
        if each.is_reported:
            label = f"{len(each.models)} models as reported by Ai2, on its own edition"
            yield link(label, _address_of(view, each), "a.button")
    if not standings.with_synthetic and len(board.models) < len(board.entries):
        yield link("Synthetic responders", view.href(only="all"), "a.button", id="synthetic")


def _other_boards(view: View, current: Board) -> Markup:
    def describe(models: int) -> str:
        return counted(models, "model") if models else "synthetic responders"

    others = [
        link(f"{board.title} ({describe(len(board.models))})", _address_of(view, board), "a.button")
        for board in view.snapshot.boards.values()
        if board is not current and not board.is_selection
    ]
    if not others:
        return NOTHING
    return tag("details", tag("summary", "Other boards"), tag("nav.bar", others))


def _matches_elsewhere(view: View, standings: Standings) -> Markup:
    if not standings.search.strip():
        return NOTHING
    found = [
        (board, entry)
        for board in view.snapshot.boards.values()
        if board is not standings.board
        for entry in Standings(board, search=standings.search).entries()
    ]
    if not found:
        return NOTHING
    lines = []
    for board, entry in found[:MATCHES_ELSEWHERE]:
        href = view.address({"tab": "leaderboard", "board": board.id, "search": standings.search})
        lines.append(tag("li", link(board.labels[entry.id], href), " ", tag("small", board.title)))
    more = len(found) - len(lines)
    return section(
        "On other boards",
        note("These answer other prompts, so their figures can't be set beside this table's."),
        tag("ul", lines, id="elsewhere"),
        note(f"And {more:,} more. Type more of the name.") if more else None,
    )


def _columns_shown(view: View, standings: Standings) -> tuple[board_table.Columns, Markup]:
    """The table's columns, and a link that adds the rest or takes them away."""
    main = board_table.columns_of(standings, with_extras=False)
    every = board_table.columns_of(standings, with_extras=True)
    if main == every:
        return main, NOTHING
    if view.choose("columns", _COLUMNS) == "all" or standings.sort not in main:
        sort = standings.sort if standings.sort in main else ""
        shown, label, href = every, "Fewer columns", view.href(columns="", sort=sort)
    else:
        shown, label, href = main, "More columns", view.href(columns="all")
    return shown, link(label, href, "a.button", id="columns")


def render(view: View) -> Markup:
    standings = standings_of(view)
    # Every choice comes before the first link, since a link repeats them.
    plots = board_plots.render(view, standings.board)
    columns, toggle = _columns_shown(view, standings)
    entries, pager = view.paged(standings.entries(), ROWS_A_PAGE)
    query = {key: value for key, value in view.state().items() if key != PAGE}
    files = {kind: view.download(f"board.{kind}", **query) for kind in ("csv", "json")}
    exports = [link(kind.upper(), href, "a.button") for kind, href in files.items() if href]
    table = notice("No entry on this board matches.")
    if entries:
        table = board_table.table(view, standings, entries, columns)
    return join(
        _remarks(standings),
        table,
        pager,
        _matches_elsewhere(view, standings),
        tag("div.bar", tag("nav.bar.grow", _more_entries(view, standings)), toggle, exports),
        board_table.key(view, standings, columns),
        _other_boards(view, standings.board),
        plots,
    )
