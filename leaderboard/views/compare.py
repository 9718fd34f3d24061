"""Two entries of one board, paired by scenario."""

from functools import lru_cache
from typing import Any

from markupsafe import Markup

from dataset_builder.errors import FairStressError
from evaluation.comparison import paired_differences
from evaluation.estimates import is_headline
from evaluation.metrics import MAIN_METRICS, METRICS
from evaluation.wording import figure
from leaderboard import panels
from leaderboard.entry import Entry
from leaderboard.figures import Axis, Series, forest
from leaderboard.markup import Content, join, note, notice, plot, table, tag
from leaderboard.results import Estimate
from leaderboard.views.view import View


@lru_cache(maxsize=32)
def _differences(first: Entry, second: Entry) -> list[Any]:
    differences = paired_differences(first.counts(), second.counts())
    return list(differences[is_headline(differences)].itertuples(index=False))


def _estimate(row: Any) -> Estimate:
    return Estimate(row.value, row.low, row.high, scenarios=row.scenarios)


def _row(row: Any) -> list[Content]:
    said = "higher in the second" if row.value > 0 else "lower in the second"
    if not _estimate(row).has_interval:
        said = "too little to say"
    elif row.low <= 0 <= row.high:
        said = "the interval includes no difference"
    return [
        METRICS[row.metric].label if row.metric in METRICS else "Asymmetry",
        figure(row.metric, row.first),
        figure(row.metric, row.second),
        [panels.estimate_cell(row.metric, _estimate(row), signed=True), tag("small", said)],
    ]


def _caveats(first: Entry, second: Entry) -> list[str]:
    facts = first.results.facts, second.results.facts
    caveats = []
    if first is second:
        caveats.append("Choose two different entries.")
    if facts[0].protocol != facts[1].protocol:
        caveats.append("The protocols differ, which alone can move the gaps.")
    if any(each.counts.get("answered") != each.counts.get("items") for each in facts):
        caveats.append(
            "Not every item was answered, and each entry counts its own. For common items alone, "
            "download the raw predictions and use fairstress compare."
        )
    return caveats


def render(view: View) -> Markup:
    board = view.board(measured=True, fewest=2)
    first = view.entry("entry", board, board.entries[0])
    second = view.entry("second", board, next(e for e in board.entries if e is not first))
    metric = view.metric(MAIN_METRICS)
    try:
        rows = _differences(first, second)
    except FairStressError as error:
        return notice(f"These entries can't be compared. {error}")
    domains, sectors = (
        {row.level: _estimate(row) for row in rows if (row.metric, row.by) == (metric, by)}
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
    header = (
        "At the headline",
        ["First", tag("small", first.label)],
        ["Second", tag("small", second.label)],
        "Second minus first",
    )
    return join(
        map(notice, _caveats(first, second)),
        table(header, (_row(row) for row in rows if row.by == "all")),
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
