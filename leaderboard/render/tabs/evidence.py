"""One figure of one entry, with the counts that add up to it and replies that it counts."""

from functools import lru_cache
from typing import NamedTuple

import pandas as pd
from markupsafe import Markup

from dataset_builder.errors import FairStressError
from dataset_builder.vocabulary import DEGREES, HEADLINE_DEGREE
from evaluation.reports.report import SCORER_VERSION
from evaluation.reports.wording import figure, in_order, level_label
from evaluation.suites.pressure.flips import Flips, can_list
from evaluation.suites.registry import METRICS
from leaderboard.ranking.boards import Board
from leaderboard.ranking.highlights import Gap, largest_metric, notable_gaps
from leaderboard.render import panels
from leaderboard.render.markup import NOTHING, join, link, note, notice, tag
from leaderboard.render.report import evidence
from leaderboard.render.report.subject import Subject
from leaderboard.render.tabs.view import View
from leaderboard.store.entry import Entry
from leaderboard.store.results import Results

# Listing items means reading the raw predictions again, which a visitor should not wait long for.
MOST_ITEMS_LISTED = 100_000


@lru_cache(maxsize=16)
def counts_of(entry: Entry) -> pd.DataFrame:
    return entry.counts()


@lru_cache(maxsize=16)
def _flips(entry: Entry) -> list[Flips]:
    return entry.flips()


def subject_of(view: View, board: Board, entry: Entry) -> Subject:
    try:
        return Subject(entry.name, view.shown(board, entry), _flips(entry), counts_of(entry))
    except FairStressError as error:
        view.swaps["files"] = f"The counts and replies can't be shown. {error}"
        return Subject(entry.name, view.shown(board, entry), [], None)


def _slices(results: Results, metric: str, degree: int) -> dict[str, Gap]:
    return {
        panels.slice_key(by, level): Gap(metric, by, level, estimates[level])
        for by in results.slices(metric, degree)
        for estimates in [results.by(metric, by, degree)]
        for level in in_order(by, estimates)
        if estimates[level].is_defined
    }


class Asked(NamedTuple):
    """`chosen` is a key of `slices`, unless the metric is undefined in all of them."""

    board: Board
    entry: Entry
    metric: str
    degree: int
    slices: dict[str, Gap]
    chosen: str


def asked_of(view: View) -> Asked:
    board = view.board(measured=True)
    entry = view.entry(board)
    results, degree = entry.results, view.degree([entry])
    held = (metric.id for metric in board.suite.metrics if results.slices(metric.id, degree))
    metric = view.metric(board, [*dict.fromkeys((*board.metrics, *held))], largest_metric(results))
    slices = _slices(results, metric, degree)
    by = next(iter(panels.row_choices([results], metric, degree)), "all")
    usual = (panels.slice_key(g.by, g.level) for g in notable_gaps(results, by, [metric], degree))
    chosen = view.choose("slice", {key: _label(g) for key, g in slices.items()}, next(usual, None))
    return Asked(board, entry, metric, degree, slices, chosen)


def lists_items(view: View, asked: Asked) -> bool:
    """Whether the raw predictions, read again, give rows that add up to the stored figure."""
    entry, metric = asked.entry, METRICS[asked.metric]
    whole = view.snapshot.entries.get(entry.whole_id or "", entry)
    return bool(
        asked.slices
        and entry.record
        and entry.record.predictions
        and entry.results.facts.scorer == SCORER_VERSION
        and whole.results.facts.counts["items"] <= MOST_ITEMS_LISTED
        and can_list(asked.board.suite, metric)
    )


def _label(gap: Gap) -> str:
    where = f"{gap.by.capitalize()}: {level_label(gap.by, gap.level)}" if gap.level else "Overall"
    return f"{where} ({figure(gap.metric, gap.estimate.value)})"


def _replies_elsewhere(subject: Subject, gap: Gap, degree: int) -> Markup:
    """Examples are kept for the gaps, so another metric points to those that count its items."""
    if evidence.flips_for(subject, gap.metric):
        return NOTHING
    kept, key = {flips.metric for flips in subject.flips}, panels.slice_key(gap.by, gap.level)
    links = [
        link(metric.label, href, "a.button")
        for metric in subject.results.suite.fairness_metrics
        if metric.id in kept
        and set(metric.classes) & set(METRICS[gap.metric].classes)
        and key in _slices(subject.results, metric.id, degree)
        and (href := subject.shown.link(metric.id, key, degree))
    ]
    return tag("nav.bar", tag("span.muted", "Replies to these items:"), links) if links else NOTHING


def render(view: View) -> Markup:
    board, entry, metric, degree, slices, chosen = asked = asked_of(view)
    subject, dataset = subject_of(view, board, entry), entry.results.facts.dataset
    together = view.drawn_with(chosen, list(slices)) if slices else []
    named = {"entry": entry.id, "metric": metric, "slice": chosen, "degree": str(degree)}
    items = view.live_download("items.csv", **named) if lists_items(view, asked) else None

    def scenario_link(name: str) -> str | None:
        query = {"tab": "dataset", "version": dataset.version, "scenario": name}
        is_ours = dataset.edition == "independent" and subject.flips
        return view.address(query | {"degree": str(degree)}) if is_ours else None

    def shown(key: str) -> Markup:
        gap = slices[key]
        return tag(
            "section.slice.chosen" if key == chosen else "section.slice",
            evidence.heading(subject, gap, degree),
            evidence.counts(subject, gap, degree),
            tag("p", link("Every item that it counts (CSV)", items, "a.button")) if items else None,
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
