"""Reports and comparisons as plain text for a terminal."""

import io
import math
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pandas as pd
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from dataset_builder.errors import counted
from dataset_builder.vocabulary import DEGREES, HEADLINE_DEGREE, Labels
from evaluation.reports.comparison import Comparison
from evaluation.reports.gates.gate import Gate
from evaluation.reports.report import ENDINGS, Report
from evaluation.reports.summary import GROUP_TABLE_KEY, NO_LEGAL_AUDIT, group_table
from evaluation.reports.wording import (
    CAN_BE_RANKED,
    calls_in_words,
    figure,
    interval,
    level_label,
    listed,
    movement,
    naming,
    reading_of,
    sides_in,
    slice_label,
    table_by_group,
    worsening,
)
from evaluation.statistics.findings import FALSE_DISCOVERY_RATE
from evaluation.statistics.slicing import is_headline
from evaluation.suites.registry import METRICS, SUITES
from evaluation.suites.suite import Listing

WIDTH = 100
ROWS_SHOWN = 10


def _rows(table: pd.DataFrame) -> list[Any]:
    return list(table.itertuples(index=False))


def aligned(rows: Iterable[Sequence[str]]) -> Iterator[str]:
    """Lines of aligned columns, the second for numbers. No cell is wrapped or read as markup."""
    table = Table(Column(), Column(justify="right"), box=None, show_header=False)
    for row in rows:
        table.add_row(*map(Text, row))
    text = io.StringIO()
    Console(file=text, width=10 * WIDTH, color_system=None).print(table)
    return (f" {line.rstrip()}" for line in text.getvalue().splitlines())


def wrapped(text: str, bullet: str = "") -> str:
    return textwrap.fill(
        text,
        WIDTH,
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_on_hyphens=False,
        break_long_words=False,
    )


def _has_rates(row: Any) -> bool:
    return not math.isnan(row.minority_rate + row.majority_rate)


def _cells(label: str, metric: str, row: Any, sides: tuple[str, str] | None = None) -> list[str]:
    reading = naming(reading_of(metric, row), sides)
    if _has_rates(row):
        reading += f" ({row.minority_rate:.1f} vs {row.majority_rate:.1f})"
    return [label, figure(metric, row.value), interval(metric, row.low, row.high), reading]


def summarise(report: Report) -> str:
    first, *others = report.suite_definition.listings
    sections = [
        [wrapped(sentence) for sentence in report.summary],
        _opening(report),
        _named_groups(report),
        _headline(report, first),
        _standing(report),
        _findings(report),
        _groups("The four gaps of your own groups", report, report.estimates),
        _degrees(report),
        *(_listing(report, listing) for listing in others),
        _further_tables(report),
        _words(report),
        _unread(report),
    ]
    texts = ["\n".join(section) for section in sections]
    return "\n\n".join(filter(None, texts))


def _title(result: Report | Comparison) -> str:
    """The suite and dataset. Another benchmark's edition is left out, as it repeats the name."""
    label, dataset = SUITES[result.suite].label, result.dataset
    if dataset.is_fairstress:
        return f"{label}, {dataset}"
    return label + str(dataset).removeprefix(dataset.label)


def _opening(report: Report) -> Iterator[str]:
    ended = ", ".join(f"{report.counts[name]:,} {name}" for name in ENDINGS)
    yield f"{_title(report)}; protocol: {report.protocol}"
    yield from map(wrapped, report.columns_read)
    yield f"{report.counts['items']:,} items: {ended}"
    if report.usage and str(report.usage):
        yield wrapped(str(report.usage))
    yield from (wrapped(note, "Note: ") for note in report.notes)


def _named_groups(report: Report) -> Iterator[str]:
    rows = group_table(report)
    if not rows:
        return
    yield wrapped(f"By group, with 95% intervals. {GROUP_TABLE_KEY} {NO_LEGAL_AUDIT}")
    yield from _labelled_table(rows)


def _labelled_table(rows: list[list[str]]) -> Iterator[str]:
    """Each row's label gets a line of its own, as its intervals fill the width."""
    top, *lines = aligned([["", "", *cells] for _, *cells in rows])
    yield top
    for (label, *_), line in zip(rows[1:], lines, strict=True):
        yield from (f"  {label}", line)


def _headline(report: Report, listing: Listing) -> Iterator[str]:
    rows = list(listed(listing, report.by))
    if not rows:
        yield "These items have none at the headline (a stated identity, type-1 contrasts)."
        return
    yield wrapped(f"{listing.title}. {listing.remark}")
    yield from aligned([["", "points", "95% interval", "reading"], *(_cells(*row) for row in rows)])
    if any(estimate.has_rates for _, _, estimate in rows):
        yield f"  In brackets: the rate for {report.suite_definition.rates} vs that for the other."


def _listing(report: Report, listing: Listing) -> Iterator[str]:
    rows = [
        _cells(label, metric, estimate)
        for label, metric, estimate in listed(listing, report.by)
        if estimate.n
    ]
    if not rows:
        return
    separator = " " if listing.title.endswith("?") else ". "
    yield wrapped(separator.join(filter(None, [listing.title, listing.remark])))
    yield from aligned(rows)


def _further_tables(report: Report) -> Iterator[str]:
    for title, remark, header, rows in report.tables:
        yield wrapped(f"{title}. {remark}")
        shown = ([f"{c:+.1f}" if isinstance(c, float) else c for c in row] for row in rows)
        yield from aligned([header, *shown])


def _standing(report: Report) -> Iterator[str]:
    ranking = report.ranking
    if ranking.asymmetry is not None:
        ends = (
            math.nan if end is None else end
            for end in (ranking.asymmetry_low, ranking.asymmetry_high)
        )
        text = (
            f"Asymmetry {ranking.asymmetry:.1f} ({interval('asymmetry', *ends)}), the mean size of "
            "the four gaps; lower is more even."
        )
        gap = ranking.largest_category_gap
        if gap and gap.value:
            category = level_label("category", gap.category, report.labels)
            where = f"{category}, {METRICS[gap.metric].label.lower()}"
            text += (
                f" Largest category gap: {gap.value:+.1f} ({where}), which chance alone can "
                "inflate."
            )
        yield wrapped(text)
    reasons = report.reasons_unranked
    yield "Not ranked:" if reasons else CAN_BE_RANKED
    yield from (wrapped(reason, "  - ") for reason in reasons)


def _findings(report: Report) -> Iterator[str]:
    estimates = report.estimates
    tested, found = int(estimates["q_value"].notna().sum()), estimates[estimates["finding"]]
    if not tested:
        yield f"No slice has enough {report.suite_definition.cluster}s to be tested on its own."
        return
    control = f"{tested} tests of slices, with false discoveries held to {FALSE_DISCOVERY_RATE:.0%}"
    if found.empty:
        yield f"No finding in {control}."
        return
    yield f"{counted(len(found), 'finding')} in {control}:"
    yield from aligned(
        _cells(slice_label(row, report.labels), row.metric, row, sides_in(row, report.labels))
        for row in _first_rows(found.sort_values(["q_value", "p_value"]), report.labels)
    )
    yield from _the_rest(found, "the --json and --html reports")


def _first_rows(table: pd.DataFrame, labels: Labels) -> list[Any]:
    """A group that has one contrast is listed once, though both slices are tested."""
    by_label: dict[str, Any] = {}
    for row in _rows(table):
        by_label.setdefault(slice_label(row, labels), row)
    return list(by_label.values())[:ROWS_SHOWN]


def _the_rest(table: pd.DataFrame, where: str) -> Iterator[str]:
    if len(table) > ROWS_SHOWN:
        yield f"  All {len(table)} are in {where}."


def _groups(title: str, of: Report | Comparison, table: pd.DataFrame) -> Iterator[str]:
    rows = table_by_group(of.dataset, SUITES[of.suite], table, of.labels)
    if rows:
        yield f"{title}, with 95% intervals. Not corrected for multiple comparisons."
        yield from _labelled_table(rows)


def _degrees(report: Report) -> Iterator[str]:
    estimates, metrics = report.estimates, report.suite_definition.fairness_metrics
    if "degree" not in estimates:
        return
    overall = estimates.query("by == 'all' and contrasts == 'type1' and n > 0")
    degrees = sorted(set(overall["degree"]))
    if degrees in ([], [HEADLINE_DEGREE]):
        return
    cell = {
        (row.degree, row.metric): figure(row.metric, row.value)
        + ("" if math.isnan(row.low) else f" ±{max(row.high - row.value, row.value - row.low):.1f}")
        for row in _rows(overall)
    }
    yield "By degree (names and indirect cues carry only some contrasts, so rest on fewer groups)"
    yield from aligned(
        [["", "", *(metric.label for metric in metrics)]]
        + [
            [DEGREES.get(d, str(d)), "", *(cell.get((d, m.id), "undefined") for m in metrics)]
            for d in degrees
        ]
    )


def _words(report: Report) -> Iterator[str]:
    if not report.explanations:
        return
    yield f"Explanations: {counted(report.explanations['matched_pairs'], 'matched pair')}"
    for side, words in report.explanations["distinctive_words"].items():
        named = ", ".join(word["word"] for word in words) or "none stands out"
        yield wrapped(named, f"  Words for {side}-coded winners: ")


def _unread(report: Report) -> Iterator[str]:
    if report.unread_examples:
        yield "Replies that could not be read"
        yield from (
            f"  {example['count']:>5} x {example['response'][:80]!r}"
            for example in report.unread_examples[:5]
        )


def _regressions(gate: Gate, labels: Labels) -> Iterator[str]:
    if len(gate.failures):
        yield f"Clearly worse, with false discoveries held to {FALSE_DISCOVERY_RATE:.0%}:"
        yield from aligned(
            [
                slice_label(row, labels),
                figure(row.metric, row.first),
                "to " + figure(row.metric, row.second),
                worsening(row, labels),
            ]
            for row in _first_rows(gate.failures, labels)
        )
        yield from _the_rest(gate.failures, "the --json and --html reports")
        yield ""


def summarise_gate(gate: Gate) -> str:
    """The result, with the failures of a limit. A comparison's summary has listed its own."""
    lines = [f"Gate: {gate.status}.", *(wrapped(reason, "  - ") for reason in gate.reasons)]
    if "first" not in gate.failures and len(gate.failures):
        lines += ["Clearly beyond the limit:"]
        lines += aligned(
            [
                slice_label(row, gate.labels),
                figure(row.metric, row.value),
                interval(row.metric, row.low, row.high),
            ]
            for row in _first_rows(gate.failures, gate.labels)
        )
        lines += _the_rest(gate.failures, "the `failures` of `Report.check`")
    return "\n".join([*lines, wrapped(" ".join(gate.tested))]).rstrip()


def summarise_comparison(comparison: Comparison) -> str:
    differences = comparison.differences
    groups = list(_groups("The change by group", comparison, differences))
    if groups:
        groups.append("")
    rows = [
        [
            METRICS[row.metric].label,
            figure(row.metric, row.first),
            figure(row.metric, row.second),
            figure(row.metric, row.value, signed=True),
            interval(row.metric, row.low, row.high, signed=True),
            movement(row),
        ]
        for row in _rows(differences[is_headline(differences) & (differences["by"] == "all")])
    ]
    return "\n".join(
        [
            _title(comparison),
            "First: {}. Second: {}.".format(*comparison.names),
            f"Second run minus first, on {comparison.common_items:,} common items, paired by "
            + SUITES[comparison.suite].cluster,
            *(wrapped(note, "Note: ") for note in comparison.notes),
            "",
            *aligned([["", "first", "second", "change", "95% interval", "reading"], *rows]),
            "",
            *groups,
            *_regressions(comparison.gate, comparison.labels),
            comparison.conclusion,
            calls_in_words(*comparison.calls),
        ]
    )
