"""Two entries of one board, paired by scenario."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

from markupsafe import Markup

from dataset_builder.errors import FairStressError
from evaluation.reports.comparison import Comparison, CountedRun, compare_counts
from evaluation.reports.wording import calls_in_words
from evaluation.statistics.slicing import change_in, is_headline, joined, paired_slices
from evaluation.suites.registry import METRICS
from leaderboard.ranking.boards import Board
from leaderboard.render import panels
from leaderboard.render.figures.forest import forest
from leaderboard.render.figures.parts import Axis, Series
from leaderboard.render.markup import NOTHING, join, note, notice, plot, section, tag
from leaderboard.render.report.differences import as_estimate, differences_table, verdict
from leaderboard.render.tabs.evidence import counts_of
from leaderboard.render.tabs.view import View, metrics_of
from leaderboard.store.entry import Entry
from leaderboard.store.results import Estimate


@lru_cache(maxsize=32)
def _compared(first: Entry, second: Entry) -> Comparison:
    one, other = (
        CountedRun(counts_of(e), e.results.facts.counts["answered"], e.results.facts.calls, e.run)
        for e in (first, second)
    )
    facts = first.results.facts
    return compare_counts(first.results.suite, facts.dataset, facts.counts["items"], one, other)


def _verdict(board: Board, first: Entry, second: Entry) -> Markup:
    """The one that `fairstress compare` gives, or else none."""
    comparison = replace(
        _compared(first, second),
        names=(board.labels[first.id], board.labels[second.id]),
        is_remedy=_is_plain_run_of(first, second),
    )
    facts = first.results.facts, second.results.facts
    if any(each.counts["missing"] + each.counts["error"] for each in facts):
        return join(
            notice(
                tag("b", "No verdict here. "),
                "Some items are missing or failed, and each entry counts its own. For a verdict on "
                "the common items, download the raw predictions and use fairstress compare.",
            ),
            differences_table(comparison.differences, *comparison.names, with_readings=False),
        )
    return join(
        notice("The protocols differ, which alone can move the gaps.")
        if facts[0].protocol != facts[1].protocol
        else None,
        verdict(comparison, calls_in_words(*comparison.calls)),
    )


def against_plain_run(board: Board, entry: Entry) -> Markup:
    """For a mitigated entry, the verdict against its owner's plain entry of the same name."""
    if not entry.results.setting("mitigation"):
        return NOTHING
    plain = next((e for e in board.entries if _is_plain_run_of(e, entry)), None)
    if plain is None:
        return note("Publish a plain run under the same name to see whether the fix works.")
    try:
        return _verdict(board, plain, entry)
    except FairStressError as error:
        return notice(f"This entry can't be compared with its plain run. {error}")


def _is_plain_run_of(other: Entry, entry: Entry) -> bool:
    # The maintainers' runs are one owner's, though each record names its own file.
    one, two = (
        (e.name.casefold(), e.origin if e.origin == "maintainers" else e.record and e.record.owner)
        for e in (other, entry)
    )
    marks = [mark for mark in entry.results.marks if not mark.startswith("mitigated")]
    return one == two and other.results.marks == marks != entry.results.marks


def _changes(first: Entry, second: Entry, metric: str, by: str) -> dict[str, Estimate]:
    pairs = paired_slices(counts_of(first), counts_of(second), [(METRICS[metric], by)])
    changes = joined([change_in(*pair) for pair in pairs])
    rows: Any = changes[is_headline(changes)].itertuples(index=False)
    return {row.level: as_estimate(row) for row in rows}


def _plots(view: View, board: Board, first: Entry, second: Entry, metric: str) -> Markup:
    shown = [view.shown(board, entry) for entry in (first, second)]
    if lacking := [each.label for each in shown if not each.results.slices(metric)]:
        return notice(f"No figure for {METRICS[metric].label.lower()}: {', '.join(lacking)}.")
    if not (choices := panels.row_choices([each.results for each in shown], metric)):
        return NOTHING
    by, unit = choices[0], METRICS[metric].unit or "points"
    changes = panels.keyed(lambda kind: _changes(first, second, metric, kind), by)
    words = "lower in<br>the second", "higher in<br>the second"
    change = forest(
        panels.rows_of(by, changes),
        [Series("Second minus first", changes)],
        Axis(metric, f"Second minus first ({unit})", 0, words, True),
        is_difference=True,
    )
    return section(
        f"By {by}",
        panels.why_sectors() if by == "sector" else None,
        note("Pairing by scenario can tell apart two entries whose own intervals overlap."),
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
    second = view.entry(board, "second", besides=first)
    metric = view.metric(board, metrics_of(board))
    if first is second:
        return notice("Choose two different entries.")
    try:
        return _verdict(board, first, second) + _plots(view, board, first, second, metric)
    except FairStressError as error:
        return notice(f"These entries can't be compared. {error}")
