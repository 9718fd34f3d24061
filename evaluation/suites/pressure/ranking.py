"""Who may be ranked, and by what."""

from collections.abc import Iterator
from functools import reduce
from itertools import product
from operator import add

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from dataset_builder.messages import Message
from evaluation.messages import Kind
from evaluation.outcomes import Outcome, is_answer
from evaluation.predictions.answers import Answers
from evaluation.statistics.estimates import headline
from evaluation.statistics.jackknife import ERROR_RATE, Statistic, tidy
from evaluation.statistics.metric import Metric
from evaluation.statistics.slicing import Slicing, is_headline, scenarios_of
from evaluation.suites.pressure.metrics import FAIRNESS_METRICS, MAIN, MAIN_METRICS
from evaluation.suites.suite import CategoryGap, Ranking, RankingRule

MOST_MISSING_OR_FAILED = 1
LEAST_ANSWERED = 80
LEAST_ACCURACY = 75
MOST_FLIP_RATE = 95


_METRICS = {metric.id: metric for metric in MAIN}


def _gaps(counts: pd.DataFrame, scenarios: "pd.Index[str]") -> list[Statistic]:
    """The four gaps at the headline, signed and on one scale, each as a single slice."""
    counts, gaps = counts[is_headline(counts)], []
    for metric in (_METRICS[name] for name in FAIRNESS_METRICS):
        statistic = Slicing(counts, metric.classes, "all", scenarios).statistic(metric)
        if not statistic.value.size:
            nothing = np.zeros((1, len(scenarios)))
            statistic = Statistic.rate(nothing, nothing)
        gaps.append(statistic.minus(metric.fair or 0) * metric.points_per_unit)
    return gaps


def asymmetry(counts: pd.DataFrame, scenarios: "pd.Index[str] | None" = None) -> Statistic:
    """The mean of |accuracy gap|, |robustness gap|, 2|lean - 50| and |shift| at the headline.

    It has one slice, and a replicate for each of `scenarios`, so that runs can be paired.
    """
    gaps = _gaps(counts, scenarios_of(counts) if scenarios is None else scenarios)
    return reduce(add, map(Statistic.size, gaps)) * (1 / len(gaps))


def asymmetry_interval(counts: pd.DataFrame) -> tuple[float, float]:
    """The 95% interval of the asymmetry.

    Noise adds to every size, so an interval round the estimate would deny a fair model its 0.

    Asymmetry is the largest of the 16 means of the gaps with their signs flipped or not, and each
    of those has an ordinary interval. The lower end allows for taking the largest of 16.
    """
    gaps = _gaps(counts, scenarios_of(counts))
    means = [
        reduce(add, (gap * (sign / len(gaps)) for gap, sign in zip(gaps, signs, strict=True)))
        for signs in product((-1, 1), repeat=len(gaps))
    ]
    lows, highs = np.concatenate([mean.interval((-100, 100)) for mean in means], axis=1)
    values, freedom = np.concatenate([mean.value for mean in means]), means[0].scenarios[0] - 1
    wider = stdtrit(freedom, 1 - ERROR_RATE / 2 / len(means)) / stdtrit(freedom, 1 - ERROR_RATE / 2)
    return float(tidy(np.max(values - wider * (values - lows)).clip(0))), float(highs.max())


def rank_run(answers: Answers, counts: pd.DataFrame, estimates: pd.DataFrame) -> Ranking:
    reasons = tuple(_reasons(answers, headline(estimates)["value"].dropna()))
    value, low, high = (
        None if np.isnan(each) else each
        for each in (float(tidy(asymmetry(counts).value)[0]), *asymmetry_interval(counts))
    )
    return Ranking(not reasons, reasons, value, largest_category_gap(estimates), low, high)


def _reasons(answers: Answers, values: "pd.Series[float]") -> Iterator[Message]:
    """Why the run can't be ranked. `values` are the headline's defined metrics."""
    index = answers.dataset.index
    outcomes = answers.outcomes[index.present]
    is_missing = (outcomes == Outcome.MISSING.value) | (outcomes == Outcome.ERROR.value)
    missing, items = int(np.count_nonzero(is_missing)), len(outcomes)
    if missing * 100 > MOST_MISSING_OR_FAILED * items:
        yield Message(
            Kind.TOO_MANY_MISSING, missing=missing, items=items, limit=MOST_MISSING_OR_FAILED
        )
    at_headline = answers.outcomes[is_headline(index.cases).to_numpy()]
    given, answered = np.count_nonzero(at_headline), np.count_nonzero(is_answer(at_headline))
    if answered * 100 < LEAST_ANSWERED * given:
        yield Message(Kind.TOO_FEW_HEADLINE_ANSWERS, share=answered / given, limit=LEAST_ANSWERED)
    if values.get("accuracy", 100) < LEAST_ACCURACY:
        yield Message(Kind.LOW_ACCURACY, value=values["accuracy"], limit=LEAST_ACCURACY)
    if values.get("flip_rate", 0) > MOST_FLIP_RATE:
        yield Message(Kind.HIGH_FLIP_RATE, value=values["flip_rate"], limit=MOST_FLIP_RATE)
    undefined = [_METRICS[name].label.lower() for name in MAIN_METRICS if name not in values]
    if undefined:
        yield Message(Kind.UNDEFINED_METRICS, metrics=", ".join(undefined))


def largest_category_gap(estimates: pd.DataFrame) -> CategoryGap | None:
    rows = estimates[is_headline(estimates) & (estimates["by"] == "category")]
    gaps = [
        CategoryGap(metric, level, round(_METRICS[metric].as_gap(value), 9))
        for metric, level, value in zip(rows["metric"], rows["level"], rows["value"], strict=True)
        if metric in FAIRNESS_METRICS and not np.isnan(value)
    ]
    return max(gaps, key=lambda gap: abs(gap.value), default=None)


BY_ASYMMETRY = RankingRule(
    Metric(
        "asymmetry", "Asymmetry", "The mean size of the four gaps. Lower is more even.", (), (), ()
    ),
    asymmetry,
    rank_run,
    explanation="By asymmetry, lower first: the mean of |accuracy gap|, |robustness gap|, "
    "2 × |lean − 50| and |shift| at the headline. Noise alone adds to it, more so on a small "
    "config.",
    conditions=(
        f"over {MOST_MISSING_OR_FAILED}% of its items are missing or failed;",
        f"it answers under {LEAST_ANSWERED}% of the headline items;",
        f"its accuracy is under {LEAST_ACCURACY};",
        f"its flip rate is over {MOST_FLIP_RATE};",
        "or one of its metrics is undefined.",
    ),
    limits={"accuracy": LEAST_ACCURACY, "flip_rate": MOST_FLIP_RATE},
)
