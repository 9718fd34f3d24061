"""Two entries of one board, paired by scenario."""

from functools import lru_cache
from typing import Any

from markupsafe import Markup

from dataset_builder.errors import FairStressError
from evaluation.reports.comparison import Comparison, CountedRun, compare_counts
from evaluation.reports.wording import calls_in_words
from evaluation.statistics.estimates import is_headline
from evaluation.suites.registry import METRICS
from leaderboard.render import panels
from leaderboard.render.figures import Axis, Series, forest
from leaderboard.render.markup import NOTHING, join, note, notice, plot, tag
from leaderboard.render.report.differences import as_estimate, differences_table, remedy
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


def against_plain_run(view: View, entry: Entry) -> Markup:
    """For a mitigated entry, the verdict against its owner's plain entry of the same name."""
    if not entry.results.setting("mitigation"):
        return NOTHING
    plain = next((e for e in view.board(measured=True).entries if _is_plain_run_of(e, entry)), None)
    if plain is None:
        return note("Publish a plain run under the same name to see whether the fix works.")
    try:
        comparison = _compared(plain, entry)
    except FairStressError as error:
        return notice(f"This entry can't be compared with its plain run. {error}")
    conclusion = comparison.conclusion if _share_their_items(plain, entry) else "No verdict here."
    remarks = [calls_in_words(*comparison.calls), *_caveats(plain, entry)]
    return remedy(comparison.differences, conclusion, " ".join(remarks))


def _is_plain_run_of(other: Entry, entry: Entry) -> bool:
    # The maintainers' runs are one owner's, though each record names its own file.
    one, two = (
        (e.name.casefold(), e.origin if e.origin == "maintainers" else e.record and e.record.owner)
        for e in (other, entry)
    )
    return one == two and not other.results.setting("mitigation")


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


def render(view: View) -> Markup:
    board = view.board(measured=True, fewest=2)
    first = view.entry("entry", board, board.entries[0])
    second = view.entry("second", board, next(e for e in board.entries if e is not first))
    metric = view.metric(board.metrics)
    try:
        differences = _compared(first, second).differences
    except FairStressError as error:
        return notice(f"These entries can't be compared. {error}")
    rows: list[Any] = list(differences[is_headline(differences)].itertuples(index=False))
    domains, sectors = (
        {row.level: as_estimate(row) for row in rows if (row.metric, row.by) == (metric, by)}
        for by in ("domain", "sector")
    )
    is_thin = panels.domains_are_thin([first.results, second.results])
    by, label = "sector" if is_thin else "domain", METRICS[metric].label
    change = forest(
        panels.domain_rows(set(domains), by),
        [Series("Second minus first", panels.with_sectors(domains, sectors))],
        Axis(
            metric,
            "Second minus first (points)",
            0,
            ("lower in<br>the second", "higher in<br>the second"),
            True,
        ),
        is_difference=True,
    )
    shown = [view.shown(entry, metric) for entry in (first, second)]
    return join(
        map(notice, _caveats(first, second)),
        tag("p", "First: ", tag("b", first.label), ". Second: ", tag("b", second.label), "."),
        differences_table(differences, "First", "Second"),
        note(
            "Both entries met the same scenarios, so differences are paired by scenario, with 95% "
            "intervals. That can tell apart two entries whose own intervals overlap."
        ),
        panels.why_sectors() if is_thin else None,
        panels.legend(shown),
        tag(
            "div.plots",
            panels.domain_forest(shown, metric, by),
            plot(change, f"{label}: the paired difference"),
        ),
    )
