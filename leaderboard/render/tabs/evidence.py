"""One figure of one entry, with the counts that add up to it and replies that it counts."""

from functools import lru_cache

import pandas as pd
from markupsafe import Markup

from dataset_builder.errors import FairStressError
from dataset_builder.vocabulary import DEGREES, HEADLINE_DEGREE
from evaluation.reports.wording import figure, in_order, level_label
from evaluation.suites.pressure.flips import Flips
from evaluation.suites.registry import METRICS
from leaderboard.ranking.boards import Board
from leaderboard.ranking.highlights import Gap, gaps_of, largest_metric
from leaderboard.render import panels
from leaderboard.render.markup import NOTHING, join, link, note, notice, tag
from leaderboard.render.report import evidence
from leaderboard.render.report.subject import Subject
from leaderboard.render.tabs.view import View, metrics_of
from leaderboard.store.entry import Entry
from leaderboard.store.results import Results

# The slices that pages link to, beside those in which a suite seeks findings.
_LINKED = ("all", "sector", "domain", "category", "family")


@lru_cache(maxsize=16)
def _stored(entry: Entry) -> tuple[list[Flips], pd.DataFrame]:
    return entry.flips(), entry.counts()


def subject_of(view: View, board: Board, entry: Entry) -> Subject:
    try:
        return Subject(entry.name, view.shown(board, entry), *_stored(entry))
    except FairStressError as error:
        view.swaps["files"] = f"The counts and replies can't be shown. {error}"
        return Subject(entry.name, view.shown(board, entry), [], None)


def _slices(results: Results, metric: str, degree: int) -> dict[str, Gap]:
    rows = panels.row_choices([results], metric, degree)
    return {
        panels.slice_key(by, level): Gap(metric, by, level, estimates[level])
        for by in results.slices(metric, degree)
        if by in (*_LINKED, *results.suite.tested, *rows)
        for estimates in [results.by(metric, by, degree)]
        for level in in_order(by, estimates)
        if estimates[level].is_defined
    }


def _label(gap: Gap) -> str:
    where = f"{gap.by.capitalize()}: {level_label(gap.by, gap.level)}" if gap.level else "Overall"
    return f"{where} ({figure(gap.metric, gap.estimate.value)})"


def _replies_elsewhere(subject: Subject, gap: Gap, degree: int) -> Markup:
    """Examples are kept for the gaps, so another metric points to those that count its items."""
    kept, key = {flips.metric for flips in subject.flips}, panels.slice_key(gap.by, gap.level)
    links = [
        link(metric.label, href, "a.button")
        for metric in subject.results.suite.fairness_metrics
        if gap.metric not in kept
        and metric.id in kept
        and set(metric.classes) & set(METRICS[gap.metric].classes)
        and key in _slices(subject.results, metric.id, degree)
        and (href := subject.shown.link(metric.id, key, degree))
    ]
    return tag("nav.bar", tag("span.muted", "Replies to these items:"), links) if links else NOTHING


def render(view: View) -> Markup:
    board = view.board(measured=True)
    entry = view.entry(board)
    results, degree = entry.results, view.degree([entry])
    metric = view.metric(board, metrics_of(board, [entry], degree), largest_metric(results))
    subject, slices = subject_of(view, board, entry), _slices(results, metric, degree)
    by = next(iter(panels.row_choices([results], metric, degree)), "all")
    usual = (panels.slice_key(by, gap.level) for gap in gaps_of(results, by, [metric], degree))
    chosen = view.choose("slice", {key: _label(g) for key, g in slices.items()}, next(usual, None))
    together = view.drawn_with(chosen, list(slices)) if slices else []

    def scenario_link(name: str) -> str | None:
        is_ours = results.facts.dataset.edition == "independent" and subject.flips
        return view.address({"tab": "dataset", "scenario": name}) if is_ours else None

    def shown(key: str) -> Markup:
        gap = slices[key]
        return tag(
            "section.slice.chosen" if key == chosen else "section.slice",
            evidence.heading(subject, gap, degree),
            evidence.counts(subject, gap, degree),
            evidence.replies(subject, gap, degree, most=2 if len(together) == 1 else 1),
            _replies_elsewhere(subject, gap, degree),
            evidence.by_scenario(subject, gap, degree, scenario_link) if key == chosen else None,
            id=key,
        )

    return join(
        tag("h2.subject", link(subject.shown.label, view.page_of(entry))),
        panels.meaning_of(metric),
        note(f"Degree: {DEGREES.get(degree, degree)}.") if degree != HEADLINE_DEGREE else None,
        tag("div", map(shown, together), id="replies"),
        None if slices else notice("This metric is undefined here: it has no items to judge by."),
    )
