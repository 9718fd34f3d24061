"""One run, as the sections of its report and of its page take it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import pandas as pd
from markupsafe import Markup

from evaluation.statistics.metric import Metric
from evaluation.statistics.slicing import Slicing, scenarios_of
from evaluation.suites.pressure.flips import Flips
from leaderboard.render.panels import Shown
from leaderboard.store.results import Results


@dataclass(frozen=True, eq=False)
class Subject:
    """`counts` are the scorer's, by scenario. They are None if their file can't be read."""

    name: str
    shown: Shown
    flips: Sequence[Flips]
    counts: pd.DataFrame | None
    _slicings: dict[tuple[str, str], Slicing] = field(default_factory=dict)

    @property
    def results(self) -> Results:
        return self.shown.results

    @property
    def gaps(self) -> list[str]:
        suite = self.results.suite
        return [metric.id for metric in suite.fairness_metrics or suite.main_metrics]

    def slicing(self, metric: Metric, by: str) -> Slicing | None:
        if self.counts is not None and (metric.id, by) not in self._slicings:
            scenarios = scenarios_of(self.counts)
            self._slicings[metric.id, by] = Slicing(self.counts, metric.classes, by, scenarios)
        return self._slicings.get((metric.id, by))


Section = Callable[[Subject], Markup]
