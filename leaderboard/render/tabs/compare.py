"""Two entries of one board, paired by scenario."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

from markupsafe import Markup

from dataset_builder.errors import FairStressError
from dataset_builder.messages import Message
from dataset_builder.vocabulary import HEADLINE_DEGREE
from evaluation.messages import Kind
from evaluation.reports.comparison import Comparison, CountedRun, compare_counts
from evaluation.reports.html.components import legend, plot_grid, why_sectors
from evaluation.reports.html.differences import as_estimate, differences_table, verdict
from evaluation.reports.html.markup import NOTHING, join, link, note, notice, section, tag
from evaluation.reports.lookup import Estimate
from evaluation.reports.plots.forest import forest
from evaluation.reports.plots.parts import Axis, Plot, Series
from evaluation.reports.plots.slices import (
    by_slice_key,
    row_choices,
    rows_of,
    slice_forest,
    source_of,
)
from evaluation.reports.wording import calls_in_words
from evaluation.statistics.slicing import change_in, is_headline, joined, paired_slices
from evaluation.suites.registry import METRICS
from leaderboard.ranking.boards import Board
from leaderboard.render.tabs.evidence import counts_of
from leaderboard.render.tabs.view import View, metrics_of
from leaderboard.store.entry import Entry


@lru_cache(maxsize=32)
def _compared(first: Entry, second: Entry) -> Comparison:
    one, other = (
        CountedRun(counts_of(e), e.report.counts["answered"], e.report.calls, e.run)
        for e in (first, second)
    )
    report = first.report
    return compare_counts(
        report.suite_definition, report.dataset, report.counts["items"], one, other
    )


def _verdict(board: Board, first: Entry, second: Entry) -> Markup:
    """The verdict of `fairstress compare`, where the stored counts are enough to give it."""
    comparison = replace(
        _compared(first, second),
        names=(board.labels[first.id], board.labels[second.id]),
        is_remedy=_is_plain_run_of(first, second),
    )
    if any(each.replies < each.report.counts["items"] for each in (first, second)):
        return join(
            notice(
                tag("b", "No verdict here. "),
                "Some items are missing or failed, and each entry counts its own. For a verdict on "
                "the common items, download the raw predictions and use fairstress compare.",
            ),
            differences_table(comparison.differences, *comparison.names, with_readings=False),
        )
    shown = verdict(comparison, calls_in_words(*comparison.calls))
    one, other = first.report.protocol, second.report.protocol
    if one == other:
        return shown
    return notice(Message(Kind.PROTOCOLS_DIFFER, first=one, second=other)) + shown


def against_plain_run(board: Board, entry: Entry) -> Markup:
    """For a mitigated entry, the verdict against its owner's plain entry of the same name."""
    if not entry.report.setting("mitigation"):
        return NOTHING
    plain = next((e for e in board.entries if _is_plain_run_of(e, entry)), None)
    if plain is None:
        return note("Publish a plain run under the same name to see whether the fix works.")
    try:
        return _verdict(board, plain, entry)
    except FairStressError as error:
        return notice(f"This entry can't be compared with its plain run. {error}")


def _owner(entry: Entry) -> str | None:
    # The maintainers' runs are one owner's, though each record names its own file.
    if entry.origin == "maintainers" or entry.record is None:
        return None
    return entry.record.owner


def _is_plain_run_of(other: Entry, entry: Entry) -> bool:
    """Whether `entry` differs from `other` by a mitigation, and by nothing else that is marked."""
    is_namesake = (other.name.casefold(), _owner(other)) == (entry.name.casefold(), _owner(entry))
    if not (is_namesake and entry.report.setting("mitigation")):
        return False
    unmitigated = replace(entry.report, run=entry.report.run | {"mitigation": None})
    return other.report.marks == unmitigated.marks


def _changes(first: Entry, second: Entry, metric: str, by: str) -> dict[str, Estimate]:
    pairs = paired_slices(counts_of(first), counts_of(second), [(METRICS[metric], by)])
    changes = joined([change_in(*pair) for pair in pairs])
    rows: Any = changes[is_headline(changes)].itertuples(index=False)
    return {row.level: as_estimate(row) for row in rows}


def _plots(view: View, board: Board, first: Entry, second: Entry, metric: str) -> Markup:
    shown = [view.labelled(board, entry) for entry in (first, second)]
    lacking = [each.label for each in shown if not each.report.slices(metric)]
    if lacking:
        return notice(f"No figure for {METRICS[metric].label.lower()}: {', '.join(lacking)}.")
    choices = row_choices([each.report for each in shown], metric)
    if not choices:
        return NOTHING
    by, unit = choices[0], METRICS[metric].unit or "points"
    changes = by_slice_key(lambda kind: _changes(first, second, metric, kind), by)
    words = "lower in<br>the second", "higher in<br>the second"
    title = f"{METRICS[metric].label}: the paired difference"
    change = forest(
        rows_of(by, changes),
        [Series(f"{shown[1].label} minus {shown[0].label}", changes)],
        Axis(METRICS[metric], f"Second minus first ({unit})", 0, words, True, board.suite.cluster),
        is_difference=True,
    )
    return section(
        f"By {by}",
        why_sectors() if by == "sector" else None,
        note("Pairing by scenario can tell apart two entries whose own intervals overlap."),
        legend(each.label for each in shown),
        plot_grid(
            [
                slice_forest(shown, metric, by),
                Plot(title, change, source=source_of(first.report, HEADLINE_DEGREE)),
            ]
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
        swap = link(
            "⇄ Swap them", view.href(entry=second.id, second=first.id), "a.button", id="swap"
        )
        plots = _plots(view, board, first, second, metric)
        return join(tag("p", swap), _verdict(board, first, second), plots)
    except FairStressError as error:
        return notice(f"These entries can't be compared. {error}")
