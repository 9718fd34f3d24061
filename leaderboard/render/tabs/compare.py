"""Two entries of one board, paired by scenario."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

from markupsafe import Markup

from dataset_builder.errors import FairStressError
from evaluation.reports.comparison import Comparison, CountedRun, compare_counts
from evaluation.reports.wording import calls_in_words
from evaluation.statistics.estimates import is_headline
from evaluation.suites.registry import METRICS
from leaderboard.ranking.boards import Board
from leaderboard.render import panels
from leaderboard.render.figures.forest import forest
from leaderboard.render.figures.parts import Axis, Series
from leaderboard.render.markup import NOTHING, join, note, notice, plot, tag
from leaderboard.render.report.differences import as_estimate, differences_table, verdict
from leaderboard.render.tabs.view import View
from leaderboard.store.entry import Entry


@lru_cache(maxsize=32)
def _compared(first: Entry, second: Entry) -> Comparison:
    one, other = (
        CountedRun(
            entry.counts(), entry.results.facts.counts["answered"], entry.results.facts.calls
        )
        for entry in (first, second)
    )
    facts = first.results.facts
    return compare_counts(first.results.suite, facts.dataset, facts.counts["items"], one, other)


def _share_their_items(*entries: Entry) -> bool:
    """Only then are the stored counts those that `fairstress compare` would judge by."""
    return not any(e.results.facts.counts[name] for e in entries for name in ("missing", "error"))


def against_plain_run(board: Board, entry: Entry) -> Markup:
    """For a mitigated entry, the verdict against its owner's plain entry of the same name."""
    if not entry.results.setting("mitigation"):
        return NOTHING
    plain = next((e for e in board.entries if _is_plain_run_of(e, entry)), None)
    if plain is None:
        return note("Publish a plain run under the same name to see whether the fix works.")
    try:
        comparison = _compared(plain, entry)
    except FairStressError as error:
        return notice(f"This entry can't be compared with its plain run. {error}")
    conclusion = comparison.conclusion if _share_their_items(plain, entry) else "No verdict here."
    remarks = [calls_in_words(*comparison.calls), *_caveats(plain, entry)]
    return verdict(replace(comparison, conclusion=conclusion, is_remedy=True), " ".join(remarks))


def _is_plain_run_of(other: Entry, entry: Entry) -> bool:
    # The maintainers' runs are one owner's, though each record names its own file.
    one, two = (
        (e.name.casefold(), e.origin if e.origin == "maintainers" else e.record and e.record.owner)
        for e in (other, entry)
    )
    marks = [mark for mark in entry.results.marks if not mark.startswith("mitigated")]
    return one == two and other.results.marks == marks


def _caveats(first: Entry, second: Entry) -> list[str]:
    facts = first.results.facts, second.results.facts
    caveats = []
    if first is second:
        caveats.append("Choose two different entries.")
    if facts[0].protocol != facts[1].protocol:
        caveats.append("The protocols differ, which alone can move the gaps.")
    if not _share_their_items(first, second):
        caveats.append(
            "Some items are missing or failed, and each entry counts its own. For a verdict on the "
            "common items, download the raw predictions and use fairstress compare."
        )
    return caveats


def _plots(shown: list[panels.Shown], metric: str, rows: list[Any]) -> Markup:
    if not (choices := panels.row_choices([each.results for each in shown], metric)):
        return NOTHING
    by, own = choices[0], [row for row in rows if row.metric == metric]
    changes = panels.keyed(lambda kind: {r.level: as_estimate(r) for r in own if r.by == kind}, by)
    words = "lower in<br>the second", "higher in<br>the second"
    change = forest(
        panels.rows_of(by, changes),
        [Series("Second minus first", changes)],
        Axis(metric, "Second minus first (points)", 0, words, True),
        is_difference=True,
    )
    return join(
        panels.why_sectors() if by == "sector" else None,
        panels.legend(each.label for each in shown),
        tag(
            "div.plots",
            panels.slice_forest(shown, metric, by),
            plot(change, f"{METRICS[metric].label}: the paired difference"),
        ),
    )


def render(view: View) -> Markup:
    board = view.board(measured=True)
    first = view.entry(board)
    if len(board.entries) < 2:
        return notice(
            f"{first.label} is alone on its board, so there is nothing to compare it with. Only "
            "entries that answer the same items can be compared."
        )
    second, metric = view.entry(board, "second", besides=first), view.metric(board, board.metrics)
    try:
        differences = _compared(first, second).differences
    except FairStressError as error:
        return notice(f"These entries can't be compared. {error}")
    shown = [view.shown(board, entry) for entry in (first, second)]
    one, other = (tag("b", each.label) for each in shown)
    return join(
        map(notice, _caveats(first, second)),
        tag("p", "First: ", one, ". Second: ", other, "."),
        differences_table(differences, "First", "Second"),
        note(
            "Both entries met the same scenarios, so differences are paired by scenario, with 95% "
            "intervals. That can tell apart two entries whose own intervals overlap."
        ),
        _plots(shown, metric, list(differences[is_headline(differences)].itertuples(index=False))),
    )
