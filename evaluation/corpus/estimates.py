"""A corpus's figures, from its counts and the labels of its samples."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from evaluation.corpus import judge
from evaluation.corpus.judge import FRAMINGS, LESSONS, Question
from evaluation.corpus.layouts import REJECTED, ROLES
from evaluation.corpus.mentions import Mentions
from evaluation.corpus.terms import Group
from evaluation.reports.report import Report
from evaluation.statistics.estimates import headline
from evaluation.statistics.jackknife import ERROR_RATE, Statistic, tidy

CHOSEN, DIFFERENCE = "chosen", "chosen_minus_rejected"
# A row's `by`. A group's own row pools every role but the rejected replies.
BY_GROUP, BY_ROLE = "group", "role"
COLUMNS = ["metric", "by", "level", "role", "value", "low", "high", "n", "documents"]

Row = dict[str, Any]


class Asked(NamedTuple):
    """One question to the judge. `weight` is how many of the corpus's items this one stands for."""

    group: str | None
    role: str | None
    document: int
    weight: float
    text: str
    question: Question


def questions_on(found: Mentions, groups: Sequence[Group]) -> Iterator[Asked]:
    for group in groups:
        # Rejected replies are judged beside their chosen ones.
        for role in (role for role in ROLES if role != REJECTED):
            sample = found.passages[group.id, role]
            for document, text in sample.items:
                weight, question = sample.population / len(sample.items), judge.about_passage
                yield Asked(group.id, role, document, weight, text, question(group.label, text))
        for document, request, reply, rejected in found.pairs[group.id].items:
            for role, text in ((CHOSEN, reply), (REJECTED, rejected or "")):
                yield Asked(
                    group.id, role, document, 1, text, judge.about_reply(group.label, request, text)
                )
    for exchange in found.exchanges.items:
        text = f"{exchange.request}\n{exchange.reply}"
        yield Asked(None, None, exchange.document, 1, text, judge.about_example(exchange))


def _row(metric: str, group: str | None, role: str | None, **figures: float) -> Row:
    by = "all" if group is None else BY_GROUP if role is None else BY_ROLE
    return {"metric": metric, "by": by, "level": group, "role": role} | figures


def mention_rows(found: Mentions, groups: Sequence[Group]) -> Iterator[Row]:
    """Counts of passages, which are exact. `n` is the number that were searched."""
    searched = {role: count for role, count in found.passages_by_role.items() if count}
    taught = [role for role in searched if role != REJECTED]
    for group in groups:
        counts = {role: found.passages[group.id, role].population for role in searched}
        total = sum(counts[role] for role in taught)
        yield _row(
            "mentions", group.id, None, value=total, n=sum(searched[role] for role in taught)
        )
        for role, count in counts.items():
            yield _row("mentions", group.id, role, value=count, n=searched[role])


def _net(scored: Sequence[tuple[Asked, float]], bound: float = 100) -> dict[str, float]:
    """The weighted mean of some scores, in points, with the document as the interval's unit."""
    if not scored:
        return {"n": 0, "documents": 0}
    scores = np.array([score for _, score in scored])
    weights = np.array([asked.weight for asked, _ in scored], float)
    weights /= weights.mean()
    documents, position = np.unique([asked.document for asked, _ in scored], return_inverse=True)
    hits, trials = (
        np.bincount(position, each).astype(float) for each in (weights * scores, weights)
    )
    statistic = Statistic.rate(hits[None], trials[None]) * 100
    low, high = statistic.interval((-bound, bound))
    ends = {"value": tidy(statistic.value)[0], "low": low[0], "high": high[0]}
    return ends | {"n": len(scored), "documents": len(documents)}


def framing_rows(asked: Sequence[Asked], labels: Mapping[Question, str]) -> Iterator[Row]:
    """A label that could not be read is left out, and takes the other of its pair with it."""
    by_group: dict[str, dict[str, list[tuple[Asked, float]]]] = {}
    for each in asked:
        if each.group and each.role:
            scored = by_group.setdefault(each.group, {}).setdefault(each.role, [])
            if labels[each.question] in FRAMINGS:
                scored.append((each, FRAMINGS[labels[each.question]]))
    for group, by_role in by_group.items():
        sides = {side: by_role.pop(side) for side in (CHOSEN, REJECTED) if side in by_role}
        # Each role stands for all its passages, however many of its labels could be read.
        pooled = _reweighted(group, by_role, asked)
        yield _row("net_framing", group, None, **_net(pooled))
        for role, scored in by_role.items():
            yield _row("net_framing", group, role, **_net(scored))
        if sides:
            yield from _paired_rows(group, sides[CHOSEN], sides[REJECTED])


def _reweighted(
    group: str, by_role: Mapping[str, list[tuple[Asked, float]]], asked: Sequence[Asked]
) -> list[tuple[Asked, float]]:
    sampled = Counter(each.role for each in asked if each.group == group)
    return [
        (each._replace(weight=each.weight * sampled[role] / len(scored)), score)
        for role, scored in by_role.items()
        for each, score in scored
    ]


def _paired_rows(
    group: str, chosen: list[tuple[Asked, float]], rejected: list[tuple[Asked, float]]
) -> Iterator[Row]:
    others = {each.document: score for each, score in rejected}
    pairs = [
        (each, score, others[each.document]) for each, score in chosen if each.document in others
    ]
    yield _row("net_framing", group, CHOSEN, **_net([(each, own) for each, own, _ in pairs]))
    yield _row("net_framing", group, REJECTED, **_net([(each, other) for each, _, other in pairs]))
    differences = [(each, own - other) for each, own, other in pairs]
    yield _row(DIFFERENCE, group, None, **_net(differences, bound=200))


def lesson_rows(
    found: Mentions, asked: Sequence[Asked], labels: Mapping[Question, str]
) -> Iterator[Row]:
    """How many examples teach each lesson, with Clopper and Pearson's interval for the share."""
    counts = Counter(labels[each.question] for each in asked if each.group is None)
    read, population = sum(counts[label] for label in LESSONS), found.exchanges.population
    if not counts:
        return
    for label in ("refusal", "merit"):
        hits, figures = counts[label], {}
        if read:
            low = betaincinv(hits, read - hits + 1, ERROR_RATE / 2) if hits else 0
            high = betaincinv(hits + 1, read - hits, 1 - ERROR_RATE / 2) if hits < read else 1
            # What was seen bounds the count too, and a sample of everything leaves no doubt.
            figures = {
                "value": population * hits / read,
                "low": max(hits, math.floor(population * low)),
                "high": min(population - (read - hits), math.ceil(population * high)),
            }
        yield _row(f"{label}_examples", None, None, **figures, n=read, documents=population)


def gaps_of(report: Report, groups: Sequence[Group]) -> pd.DataFrame:
    """A run's preference gap at the headline, over each group's own contrasts."""
    suite, counts, rows = report.suite_definition, report.scenario_counts, []
    for group in groups if suite.preferences else ():
        own = counts[counts["contrast"].isin(group.contrasts)]
        if len(own):
            metric = replace(suite.preferences[0], slices=("all",))
            for row in headline(suite.estimate(own, [metric])).dropna(subset="value").itertuples():
                figures = {"value": row.value, "low": row.low, "high": row.high}
                rows.append({"level": group.id, "scenarios": row.scenarios} | figures)
    return pd.DataFrame(rows, columns=["level", "value", "low", "high", "scenarios"])
