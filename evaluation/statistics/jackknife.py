"""The delete-one-scenario jackknife, for many slices at once.

Items of one scenario share their text, so they are not independent and the scenario is the unit.
With C scenarios and replicates t_i, SE = sqrt((C - 1) / C * sum((t_i - mean t)^2)), and the bounds
are the estimate +/- Student's t(0.975, C - 1) * SE.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from evaluation.outcomes import Floats, Mask

FEWEST_SCENARIOS = 5


@dataclass(frozen=True)
class Statistic:
    """`value` has one entry per slice. `replicates` and `contributes` add a last axis of scenarios.

    A scenario that adds nothing has the value itself as its replicate. NaN is undefined.
    """

    value: Floats
    replicates: Floats
    contributes: Mask

    @classmethod
    def rate(cls, hits: Floats, trials: Floats) -> "Statistic":
        all_hits, all_trials = hits.sum(-1, keepdims=True), trials.sum(-1, keepdims=True)
        with np.errstate(invalid="ignore", divide="ignore"):
            return cls(
                (all_hits / all_trials)[..., 0],
                (all_hits - hits) / (all_trials - trials),
                trials > 0,
            )

    def __add__(self, other: "Statistic") -> "Statistic":
        return Statistic(
            self.value + other.value,
            self.replicates + other.replicates,
            self.contributes | other.contributes,
        )

    def __sub__(self, other: "Statistic") -> "Statistic":
        return self + other * -1

    def __mul__(self, factor: float) -> "Statistic":
        return Statistic(self.value * factor, self.replicates * factor, self.contributes)

    def distance_from(self, centre: float) -> "Statistic":
        return Statistic(
            np.abs(self.value - centre), np.abs(self.replicates - centre), self.contributes
        )

    @property
    def scenarios(self) -> Floats:
        scenarios: Floats = self.contributes.sum(-1)
        return scenarios

    def standard_error(self) -> Floats:
        """NaN with too few scenarios, or where a replicate is undefined."""
        count = np.where(self.scenarios < FEWEST_SCENARIOS, np.nan, self.scenarios)
        mean = np.where(self.contributes, self.replicates, 0).sum(-1) / count
        squares = np.where(self.contributes, (self.replicates - mean[..., None]) ** 2, 0).sum(-1)
        return tidy(np.sqrt((count - 1) / count * squares))

    def interval(self, bounds: tuple[float, float] = (-np.inf, np.inf)) -> tuple[Floats, Floats]:
        reach = stdtrit(self.scenarios - 1, 0.975) * self.standard_error()
        return tidy(np.clip(self.value - reach, *bounds)), tidy(
            np.clip(self.value + reach, *bounds)
        )

    def p_value(self, centre: float, least_error: Floats) -> Floats:
        """Two-sided. Without a floor under the standard error, a few scenarios that happen to be
        alike would look like certainty."""
        t = np.abs(tidy(self.value - centre)) / np.maximum(self.standard_error(), least_error)
        p_value: Floats = 2 * stdtr(self.scenarios - 1, -t)
        return p_value


def tidy(values: Floats) -> Floats:
    """Rounds away floating-point dust, so that equal treatment is exactly 0 in any row order."""
    rounded: Floats = np.round(values, 9) + 0.0
    return rounded
