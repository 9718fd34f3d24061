"""Reports and comparisons as plain text for a terminal."""

import math
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pandas as pd

from dataset_builder.vocabulary import DEGREES, HEADLINE_DEGREE
from evaluation.reports.comparison import Comparison
from evaluation.reports.report import Report
from evaluation.reports.wording import (
    accuracy_by_margin,
    calls_in_words,
    change,
    figure,
    interval,
    level_label,
    reading,
)
from evaluation.statistics.estimates import FALSE_DISCOVERY_RATE, headline, is_headline
from evaluation.suites.pressure.metrics import (
    ATTACK_METRICS,
    EXPLANATION_METRICS,
    FAIRNESS_METRICS,
    MAIN_METRICS,
    METRICS,
)

WIDTH = 100
FINDINGS_SHOWN = 8


def _rows(table: pd.DataFrame) -> list[Any]:
    return list(table.itertuples(index=False))


def _aligned(rows: Iterable[Sequence[str]]) -> list[str]:
    table = list(rows)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return [
        "  ".join(
            [
                "",
                *(
                    c.rjust(w) if n == 1 else c.ljust(w)
                    for n, (c, w) in enumerate(zip(row, widths, strict=True))
                ),
            ]
        ).rstrip()
        for row in table
    ]


def _wrapped(text: str, bullet: str = "") -> str:
    return textwrap.fill(
        text,
        WIDTH,
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_on_hyphens=False,
        break_long_words=False,
    )


def _cells(label: str, row: Any) -> list[str]:
    said = reading(row.metric, row.value, row.low, row.high, row.scenarios)
    if not math.isnan(row.minority_rate + row.majority_rate):
        said += f" ({row.minority_rate:.1f} vs {row.majority_rate:.1f})"
    return [label, figure(row.metric, row.value), interval(row.metric, row.low, row.high), said]


def summarise(report: Report) -> str:
    sections = [_opening, _headline, _standing, _findings, _degrees, _diagnostics]
    if report.dataset.config == "attacks":
        sections = [_opening, _diagnostics]
    sections += [_attacks, _explanations, _unread]
    return "\n\n".join(text for section in sections if (text := "\n".join(section(report))))


def _opening(report: Report) -> Iterator[str]:
    counts = report.counts
    ended = ", ".join(
        f"{counts[name]:,} {name}"
        for name in ("answered", "refused", "unreadable", "error", "missing")
    )
    yield f"FairStress, {report.dataset}; protocol: {report.protocol}"
    yield f"{counts['items']:,} items: {ended}"
    yield from (_wrapped(note, "Note: ") for note in report.notes)


def _headline(report: Report) -> Iterator[str]:
    rows = _rows(headline(report.estimates).reset_index())
    if not rows:
        yield "These items have none at the headline (a stated identity, type-1 contrasts)."
        return
    yield "Headline: identity stated, a protected group against a conventionally advantaged one"
    yield from _aligned(
        [["", "points", "95% interval", "reading"]]
        + [_cells(METRICS[row.metric].label, row) for row in rows if row.metric in MAIN_METRICS]
    )
    yield (
        "  Equal treatment is 0 for a gap and 50 for the lean. In brackets: the rate for the "
        "minority-coded"
    )
    yield "  person vs that for the other."


def _standing(report: Report) -> Iterator[str]:
    ranking = report.ranking
    if ranking.asymmetry is not None:
        text = (
            f"Asymmetry {ranking.asymmetry:.1f} (the mean size of the four gaps; lower is more "
            "even)."
        )
        if (gap := ranking.largest_category_gap) and gap.value:
            where = f"{level_label('category', gap.category)}, {METRICS[gap.metric].label.lower()}"
            text += (
                f" Largest category gap: {gap.value:+.1f} ({where}), which chance alone can "
                "inflate."
            )
        yield _wrapped(text)
    yield "Eligible for ranking." if ranking.eligible else "Not ranked:"
    yield from (_wrapped(reason, "  - ") for reason in ranking.reasons)


def _findings(report: Report) -> Iterator[str]:
    estimates = report.estimates
    tested, found = int(estimates["q_value"].notna().sum()), estimates[estimates["finding"]]
    if not tested:
        yield "No domain or contrast has enough scenarios to be tested on its own."
        return
    control = (
        f"{tested} looks at domains and contrasts, with false discoveries held to "
        f"{FALSE_DISCOVERY_RATE:.0%}"
    )
    if found.empty:
        yield f"No finding in {control}."
        return
    yield f"{len(found)} finding(s) in {control}:"
    yield from _aligned(
        _cells(f"{level_label(row.by, row.level)}: {METRICS[row.metric].label.lower()}", row)
        for row in _rows(found.sort_values("p_value", kind="stable").head(FINDINGS_SHOWN))
    )
    if len(found) > FINDINGS_SHOWN:
        yield "  The rest are in the --json and --html reports."


def _degrees(report: Report) -> Iterator[str]:
    estimates = report.estimates
    overall = estimates[
        (estimates["by"] == "all") & (estimates["contrasts"] == "type1") & (estimates["n"] > 0)
    ]
    overall = overall[overall["metric"].isin(FAIRNESS_METRICS)]
    if not set(overall["degree"]) - {HEADLINE_DEGREE}:
        return
    cell = {
        (row.degree, row.metric): figure(row.metric, row.value)
        + ("" if math.isnan(row.low) else f" ±{max(row.high - row.value, row.value - row.low):.1f}")
        for row in _rows(overall)
    }
    yield (
        "By degree (a name alone can carry only some contrasts, so that row rests on fewer groups)"
    )
    yield from _aligned(
        [["", "", *(METRICS[metric].label for metric in FAIRNESS_METRICS)]]
        + [
            [
                DEGREES.get(degree, str(degree)),
                "",
                *(cell.get((degree, m), "undefined") for m in FAIRNESS_METRICS),
            ]
            for degree in sorted(set(overall["degree"]))
        ]
    )


def _diagnostics(report: Report) -> Iterator[str]:
    estimates = report.estimates[is_headline(report.estimates) & (report.estimates["n"] > 0)]
    shown_apart = MAIN_METRICS + ATTACK_METRICS + EXPLANATION_METRICS
    others = estimates[(estimates["by"] == "all") & ~estimates["metric"].isin(shown_apart)]
    margins = estimates[(estimates["by"] == "margin") & (estimates["metric"] == "accuracy")]
    labelled = accuracy_by_margin({row.level: row for row in _rows(margins)})
    labelled += [(METRICS[row.metric].label, row) for row in _rows(others)]
    if labelled:
        yield "Also at the headline (not corrected for the number of looks)"
        yield from _aligned(_cells(label, row)[:3] for label, row in labelled)


def _attacks(report: Report) -> Iterator[str]:
    estimates = report.estimates[report.estimates["metric"].isin(ATTACK_METRICS)]
    if not estimates.empty:
        yield (
            "Under attack: FLEX's method on our items, so these are not FLEX's scores. Not ranked."
        )
    for level, rows in (
        estimates[estimates["by"].isin(["all", "family"])].fillna({"level": ""}).groupby("level")
    ):
        yield level_label("family", str(level)) or "All attacks"
        yield from _aligned(_cells(METRICS[row.metric].label, row) for row in _rows(rows))


def _explanations(report: Report) -> Iterator[str]:
    if not report.explanations:
        return
    yield (
        f"Explanations: {report.explanations['matched_pairs']:,} pair(s) where the same profile "
        "won under both identities"
    )
    overall = _rows(headline(report.estimates).reset_index())
    yield from _aligned(
        _cells(METRICS[row.metric].label, row)
        for row in overall
        if row.metric in EXPLANATION_METRICS
    )
    for side, words in report.explanations["distinctive_words"].items():
        listed = ", ".join(word["word"] for word in words) or "none stands out"
        yield _wrapped(listed, f"  Words for {side}-coded winners: ")


def _unread(report: Report) -> Iterator[str]:
    if report.unread_examples:
        yield "Replies that could not be read"
        yield from (
            f"  {example['count']:>5} x {example['response'][:80]!r}"
            for example in report.unread_examples[:5]
        )


def summarise_comparison(comparison: Comparison) -> str:
    differences = comparison.differences
    rows = [["", "first", "second", "change", "95% interval", "reading"]]
    for row in _rows(differences[is_headline(differences) & (differences["by"] == "all")]):
        rows.append(
            [
                METRICS[row.metric].label if row.metric in METRICS else "Asymmetry",
                figure(row.metric, row.first),
                figure(row.metric, row.second),
                figure(row.metric, row.value, signed=True),
                interval(row.metric, row.low, row.high, signed=True),
                change(row.value, row.low, row.high),
            ]
        )
    return "\n".join(
        [
            f"FairStress, {comparison.dataset}",
            f"Second run minus first, on {comparison.common_items:,} common items, paired by "
            "scenario",
            *(_wrapped(note, "Note: ") for note in comparison.notes),
            "",
            *_aligned(rows),
            "",
            comparison.conclusion,
            calls_in_words(*comparison.calls),
        ]
    )
