"""What a board shows, in a sentence and a plot. It speaks only of entries that can be trusted."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby

from markupsafe import Markup

from dataset_builder.vocabulary import HEADLINE_DEGREE
from evaluation.reports.wording import figure, interval
from evaluation.suites.registry import METRICS
from leaderboard.ranking import highlights
from leaderboard.ranking.boards import Board, make_board
from leaderboard.ranking.highlights import gaps_of, trusted_models
from leaderboard.render import panels
from leaderboard.render.figures.forest import Row, forest
from leaderboard.render.figures.parts import axis_of
from leaderboard.render.markup import NOTHING, Content, join, link, note, plot, tag
from leaderboard.render.tabs.view import View
from leaderboard.store.entry import Entry
from leaderboard.store.results import PROTOCOLS

_COLUMNS, _MOST_NAMED = 3, 3
_TRUSTED = "that maintainers ran or reproduced"


@lru_cache(maxsize=16)
def verdict(board: Board) -> str:
    """Who is most even, among the trusted entries of one protocol."""
    trusted = trusted_models(board)
    if not trusted:
        return f"This board has no model {_TRUSTED}, so it supports no verdict."
    count = f"{len(trusted)} models" if len(trusted) > 1 else "one model"
    if board.suite.ranking is None:
        return f"This board has {count} {_TRUSTED}, and no ranking."
    ranked = [entry for entry in trusted if entry.id in board.ranks]
    if not ranked:
        who = f"None of the {count} {_TRUSTED} qualifies"
        if len(trusted) == 1:
            who = f"The one model {_TRUSTED} does not qualify"
        return f"{who} for a rank, so the data can't tell who is most even."
    protocols = [entry.results.facts.protocol for entry in ranked]
    protocol = next(each for each in PROTOCOLS if each in protocols)
    rivals = [entry for entry in ranked if entry.results.facts.protocol == protocol]
    by = "" if set(protocols) == {"generated"} else f" by {PROTOCOLS[protocol]}"
    if len(rivals) == 1:
        name = board.labels[rivals[0].id]
        if len(trusted) == 1:
            return f"{name}, the one model {_TRUSTED}, qualifies for a rank{by} but has no rival."
        return f"Of the {count} {_TRUSTED}, only {name} qualifies for a rank{by}."
    # Ranked afresh, since a self-reported entry must not decide the sentence.
    first = [board.labels[key] for key, rank in make_board(rivals).ranks.items() if rank.best == 1]
    among = f"of the {len(rivals)} ranked models {_TRUSTED}"
    if len(first) == 1:
        return f"{first[0]} is the most even {among}{by}."
    named = f": it may be {' or '.join(first)}" if len(first) <= _MOST_NAMED else ""
    return f"The data can't tell which {among} is most even{by}{named}."


def _clearest_gap(view: View, board: Board) -> Content:
    trusted = trusted_models(board)
    owners = [(entry, gap) for entry in trusted for gap in gaps_of(entry.results, "all")]
    if (gap := highlights.clearest([gap for _, gap in owners])) is None:
        return "No overall gap stands out from chance." if owners else None
    entry, (value, low, high, *_) = next(e for e, own in owners if own is gap), gap.estimate
    named = f"{METRICS[gap.metric].label.lower()} {figure(gap.metric, value)}"
    return [
        f"The largest clear gap: {board.labels[entry.id]} {panels.said(gap.metric, gap.estimate)} (",
        link(named, view.evidence(entry, gap.metric)),
        f", 95% interval {interval(gap.metric, low, high)}).",
    ]


def _wider_board(view: View, board: Board) -> Markup:
    """The board of a smaller config, on which more models meet."""

    def kind(each: Board) -> tuple[str, str, str]:
        return each.suite.id, each.dataset.edition, each.dataset.version

    alike = (each for each in view.snapshot.boards.values() if kind(each) == kind(board))
    widest = max((board, *alike), key=lambda each: len(trusted_models(each)))
    if widest is board:
        return NOTHING
    href = view.address({"tab": "leaderboard", "board": widest.id})
    name = widest.dataset.config.capitalize()
    return tag(
        "p", link(f"{name} compares {len(widest.models)} models", href), f". {verdict(widest)}"
    )


def _in_columns(rows: Sequence[Row]) -> Iterator[list[Row]]:
    """Whole sectors, shared out about evenly."""
    starts = [place for place, row in enumerate(rows) if row.is_heading] or [0]
    cuts = [
        min(starts, key=lambda s: abs(s - n * len(rows) / _COLUMNS)) for n in range(1, _COLUMNS)
    ]
    for _, own in groupby(enumerate(rows), lambda each: sum(each[0] >= cut for cut in cuts)):
        yield [row for _, row in own]


def _plot(view: View, board: Board, entry: Entry) -> Markup:
    results = entry.results
    # A share uses every pair of twins, so in one domain it has far more to show than the answers.
    metric = next(iter(highlights.shares_of(results)), highlights.largest_metric(results))
    if not (choices := panels.row_choices([results], metric)):
        return NOTHING
    by, shown = choices[0], view.shown(board, entry)
    series = panels.series_of(shown, metric, by)
    title = f"{METRICS[metric].label} by {by}"
    scale = [each for each in series.estimates.values() if each.is_defined]
    plots = (
        plot(forest(rows, [series], axis_of(metric), scale_of=scale), title)
        for rows in _in_columns(panels.rows_of(by, series.estimates))
    )
    more = view.address({"tab": "domains", "board": board.id, "metric": metric})
    is_tested = METRICS[metric] in results.suite.fairness_metrics and by in results.suite.tested
    return tag(
        "div.featured",
        tag("h2", link(shown.label, view.page_of(entry)), f": {title[0].lower()}{title[1:]}"),
        tag("div.plots", plots),
        note(
            METRICS[metric].meaning,
            " It is no part of the rank." * (metric not in board.metrics),
            " Lines are 95% intervals, and each mark leads to its evidence. ",
            f"{panels.whether_they_differ(results, metric, by, HEADLINE_DEGREE)} " * is_tested,
            "Domains have too few scenarios here for intervals of their own. " * (by == "sector"),
            link("Other metrics and models", more),
        ),
    )


def render(view: View) -> Markup:
    board = view.board()
    if board.is_reported:
        return NOTHING
    trusted = trusted_models(board)
    featured = next(iter([*filter(highlights.has_domains, trusted), *trusted]), None)
    return join(
        tag("p.answer", tag("b", verdict(board)), " ", _clearest_gap(view, board)),
        _wider_board(view, board),
        _plot(view, board, featured) if featured else None,
    )
