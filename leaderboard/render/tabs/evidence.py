"""One figure of one entry, with the counts that add up to it and replies that it counts."""

from functools import lru_cache
from typing import NamedTuple

import pandas as pd
from markupsafe import Markup

from dataset_builder.errors import FairStressError
from dataset_builder.vocabulary import DEGREES, HEADLINE_DEGREE
from evaluation.reports.highlights import Gap, largest_metric, notable_gaps
from evaluation.reports.html import evidence
from evaluation.reports.html.components import Subject, meaning_of
from evaluation.reports.html.markup import NOTHING, join, link, note, notice, tag
from evaluation.reports.plots.slices import row_choices, slice_key
from evaluation.reports.report import Report
from evaluation.reports.run_evidence import RunEvidence
from evaluation.reports.wording import figure, in_order, level_label
from evaluation.scorer_version import SCORER_VERSION
from evaluation.statistics.slicing import HEADLINE
from evaluation.suites.registry import METRICS
from leaderboard.ranking.boards import Board
from leaderboard.render.tabs.view import Substitution, View
from leaderboard.store.entry import Entry

# Listing items means reading the raw predictions again, which a visitor should not wait long for.
MOST_ITEMS_LISTED = 100_000


@lru_cache(maxsize=16)
def counts_of(entry: Entry) -> pd.DataFrame:
    return entry.counts()


@lru_cache(maxsize=16)
def _evidence_of(entry: Entry) -> RunEvidence:
    return RunEvidence(entry.report.suite_definition, entry.flips(), counts_of(entry))


def subject_of(view: View, board: Board, entry: Entry) -> Subject:
    try:
        found = _evidence_of(entry)
    except FairStressError as error:
        view.substitutions["files"] = Substitution(
            f"The counts and replies can't be shown. {error}"
        )
        found = RunEvidence(board.suite, [], None)
    return Subject(entry.name, view.labelled(board, entry), found)


@lru_cache(maxsize=16)
def _slices(report: Report, metric: str, degree: int) -> dict[str, Gap]:
    """Each slice in which the metric is defined, by its key."""
    slices = {}
    for by in report.slices(metric, degree):
        estimates = report.by(metric, by, degree)
        for level in in_order(by, estimates):
            if estimates[level].is_defined:
                slices[slice_key(by, level)] = Gap(metric, by, level, estimates[level])
    return slices


class ChosenFigure(NamedTuple):
    """The figure that a view asks for. `chosen` is a key of `slices`, if there are any."""

    board: Board
    entry: Entry
    metric: str
    degree: int
    slices: dict[str, Gap]
    chosen: str


def chosen_figure(view: View) -> ChosenFigure:
    board = view.board(measured=True)
    entry = view.entry(board)
    report, degree = entry.report, view.degree([entry])
    held = (metric.id for metric in board.suite.metrics if report.slices(metric.id, degree))
    metric = view.metric(board, [*dict.fromkeys((*board.metrics, *held))], largest_metric(report))
    slices = _slices(report, metric, degree)
    by = next(iter(row_choices([report], metric, degree)), "all")
    usual = (slice_key(g.by, g.level) for g in notable_gaps(report, by, [metric], degree))
    labels = {key: _label(report, gap) for key, gap in slices.items()}
    chosen = view.choose("slice", labels, next(usual, None))
    return ChosenFigure(board, entry, metric, degree, slices, chosen)


def lists_items(view: View, asked: ChosenFigure) -> bool:
    """Whether the raw predictions, read again, give rows that add up to the stored figure."""
    entry, metric = asked.entry, METRICS[asked.metric]
    whole = view.snapshot.entries.get(entry.whole_id or "", entry)
    return bool(
        asked.slices
        and entry.record
        and entry.record.predictions
        and entry.report.scorer == SCORER_VERSION
        and whole.report.counts["items"] <= MOST_ITEMS_LISTED
        and asked.board.suite.can_list(metric)
    )


def _label(report: Report, gap: Gap) -> str:
    level = level_label(gap.by, gap.level, report.labels)
    where = f"{gap.by.capitalize()}: {level}" if gap.level else "Overall"
    return f"{where} ({figure(gap.metric, gap.estimate.value)})"


def _replies_elsewhere(subject: Subject, gap: Gap, degree: int) -> Markup:
    """For a metric with no examples of its own, links to the gaps that count the same items."""
    if subject.evidence.flips_for(gap.metric):
        return NOTHING
    kept, key = {flips.metric for flips in subject.evidence.flips}, slice_key(gap.by, gap.level)
    addresses = {
        metric.label: subject.run.link(metric.id, key, degree)
        for metric in subject.report.suite_definition.fairness_metrics
        if metric.id in kept
        and set(metric.tallies) & set(METRICS[gap.metric].tallies)
        and key in _slices(subject.report, metric.id, degree)
    }
    links = [link(label, href, "a.button") for label, href in addresses.items() if href]
    return tag("nav.bar", tag("span.muted", "Replies to these items:"), links) if links else NOTHING


def _scenario_links(view: View, subject: Subject, gap: Gap, degree: int) -> dict[str, str | None]:
    """By scenario, the explorer at a contrast and a kind of pressure that the figure counts."""
    dataset, rule = subject.report.dataset, subject.report.suite_definition.evidence
    metric, counts = METRICS[gap.metric], subject.evidence.counts
    if not (view.is_live and rule and dataset.edition == "independent") or counts is None:
        return {}
    wanted = HEADLINE | {"degree": degree} | ({gap.by: gap.level} if gap.level else {})
    trials = [f"{tally}_trials" for tally in metric.tallies]
    is_counted = counts["pressure_class"].isin(metric.classes) & counts.filter(trials).any(axis=1)
    for column in wanted.keys() & set(counts):
        is_counted &= counts[column] == wanted[column]
    query = {
        "tab": "dataset",
        "version": dataset.version,
        "config": dataset.config,
        "degree": str(degree),
        "pair": "tie-a" if rule.tie_tallies.issuperset(metric.tallies) else "clear-a",
    }
    cells = counts[is_counted].drop_duplicates("scenario")
    columns = ["scenario", "contrast", "pressure_class", "family"]
    return {
        scenario: view.address(
            query | {"scenario": scenario, "contrast": contrast, "like": f"{kind}:{family}"}
        )
        for scenario, contrast, kind, family in cells[columns].to_numpy()
    }


def render(view: View) -> Markup:
    asked = chosen_figure(view)
    board, entry, metric, degree, slices, chosen = asked
    subject = subject_of(view, board, entry)
    named = {"entry": entry.id, "metric": metric, "slice": chosen, "degree": str(degree)}
    items = view.live_download("items.csv", **named) if lists_items(view, asked) else None

    def draw(key: str) -> Markup:
        gap, scenarios = slices[key], NOTHING
        if key == chosen:
            links = _scenario_links(view, subject, gap, degree)
            scenarios = evidence.by_scenario(subject, gap, degree, links.get)
        return join(
            evidence.heading(subject, gap, degree),
            evidence.counts(subject, gap, degree),
            tag("p", link("Every item that it counts (CSV)", items, "a.button")) if items else None,
            evidence.replies(subject, gap, degree, most=2 if view.is_live else 1),
            _replies_elsewhere(subject, gap, degree),
            scenarios,
        )

    drawn = notice("This metric has no items to judge by here.")
    if slices:
        drawn = tag("div", view.one_of(chosen, list(slices), draw), id="replies")
    return join(
        tag("h2.subject", "Evidence for ", link(subject.run.label, view.page_of(entry))),
        meaning_of(metric),
        note(f"Degree: {DEGREES.get(degree, degree)}.") if degree != HEADLINE_DEGREE else None,
        drawn,
    )
