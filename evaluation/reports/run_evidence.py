"""The counts and example replies behind a run's figures, found by metric and slice."""

from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np
import pandas as pd

from evaluation.outcomes import Floats
from evaluation.reports.highlights import Gap
from evaluation.statistics.slicing import HEADLINE, Slicing, scenarios_of
from evaluation.suites.evidence import Flips
from evaluation.suites.registry import METRICS
from evaluation.suites.suite import Suite

# The hits and trials of one metric's terms.
_TOTALS_KEPT = 8


class RunEvidence:
    """`counts` are the scorer's, by scenario. They are None if their stored file can't be read.

    A page may show every slice of a metric, so what the slices share is worked out once.
    """

    def __init__(self, suite: Suite, flips: Sequence[Flips], counts: pd.DataFrame | None) -> None:
        self.flips, self.counts = flips, counts
        self.scenarios = scenarios_of() if counts is None else scenarios_of(counts)
        self.flips_for = lru_cache(partial(_flips_for, suite, flips))
        self.levels_within = lru_cache(partial(_levels_within, counts))
        self._slicings: dict[tuple[tuple[str, ...], str], Slicing] = {}
        self._total = lru_cache(_TOTALS_KEPT)(Slicing.total)

    def totals(self, gap: Gap, degree: int) -> list[tuple[Floats, Floats]]:
        """For each term of the gap's metric, the hits and the trials in its slice, by scenario."""
        assert self.counts is not None
        metric = METRICS[gap.metric]
        key = metric.classes, gap.by
        if key not in self._slicings:
            self._slicings[key] = Slicing(self.counts, *key, self.scenarios)
        slicing = self._slicings[key]
        wanted = HEADLINE | {"degree": degree}
        if gap.level:
            wanted["level"] = gap.level
        rows = np.ones(len(slicing.parts), bool)
        for name in wanted.keys() & slicing.keys.keys():
            rows &= slicing.keys[name] == wanted[name]
        return [
            (
                self._total(slicing, tallies, "hits")[rows].sum(0),
                self._total(slicing, tallies, "trials")[rows].sum(0),
            )
            for _, tallies in metric.terms
        ]


def _flips_for(suite: Suite, held: Sequence[Flips], metric: str) -> list[Flips]:
    """The metric's examples. A share has those of its numerator."""
    sums = METRICS[metric].terms, METRICS[metric].classes
    alike = {each.id for each in suite.metrics if (each.terms, each.classes) == sums}
    if METRICS[metric] in suite.preferences:
        alike = {suite.preferences[0].id}
    return [flips for flips in held if flips.metric in alike]


def _levels_within(
    counts: pd.DataFrame | None, column: str, by: str, level: str, contrasts: str
) -> set[str]:
    """The levels of `column` that a slice holds, such as the domains of a sector."""
    if column == by or counts is None or column not in counts:
        return {level}
    is_in_slice = (counts.get(by) == level) & (counts["contrasts"] == contrasts)
    return set(counts[column][is_in_slice].unique())
