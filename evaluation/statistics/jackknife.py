"""The delete-one-scenario jackknife, for many slices at once.

Items of one scenario share their text, so they are not independent and the scenario is the unit.
With C scenarios and replicates t_i, SE = sqrt((C - 1) / C * sum((t_i - mean t)^2)), and the bounds
are the estimate +/- Student's t(0.975, C - 1) * SE.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import fdtri, ndtri, stdtr, stdtrit

from dataset_builder import vocabulary
from evaluation.outcomes import Floats, Mask, Positions

FEWEST_SCENARIOS = vocabulary.FEWEST_SCENARIOS
ERROR_RATE = 0.05

Bounds = tuple[float, float]


@dataclass(frozen=True)
class Statistic:
    """`value` has one entry per slice. `replicates` and `contributes` add a last axis of scenarios.

    A scenario that adds nothing has the value itself as its replicate. NaN is undefined.

    Attributes:
        step: How far one changed answer can move the value, where that is known.
        chance_variance: The variance if every answer were independent, where they are yes or no.
        typical: For an adjusted value, that at the median level of what it is adjusted for.
        pooled: A standard error and its degrees of freedom, in place of the slice's own.
    """

    value: Floats
    replicates: Floats
    contributes: Mask
    step: Floats | float = 0
    chance_variance: Floats | float = 0
    typical: Floats | None = None
    pooled: tuple[Floats, Floats] | None = None

    @classmethod
    def rate(cls, hits: Floats, trials: Floats, answers_per_trial: float = 0) -> "Statistic":
        """`answers_per_trial` is stated for hits that count answers, and is over 1 for samples."""
        all_hits, all_trials = hits.sum(-1, keepdims=True), trials.sum(-1, keepdims=True)
        step = 1 / np.maximum(all_trials[..., 0] * max(answers_per_trial, 1), 1)
        with np.errstate(invalid="ignore", divide="ignore"):
            value = (all_hits / all_trials)[..., 0]
            replicates = (all_hits - hits) / (all_trials - trials)
        chance_variance = value * (1 - value) * step if answers_per_trial else 0
        return cls(value, replicates, trials > 0, step, chance_variance)

    def __getitem__(self, slices: Positions | Mask) -> "Statistic":
        step, chance_variance = (
            np.broadcast_to(each, self.value.shape)[slices]
            for each in (self.step, self.chance_variance)
        )
        own = self.value[slices], self.replicates[slices], self.contributes[slices]
        return Statistic(*own, step, chance_variance)

    def __add__(self, other: "Statistic") -> "Statistic":
        return Statistic(
            self.value + other.value,
            self.replicates + other.replicates,
            self.contributes | other.contributes,
            np.maximum(self.step, other.step),
            self.chance_variance + other.chance_variance,
        )

    def __sub__(self, other: "Statistic") -> "Statistic":
        return self + other * -1

    def __mul__(self, factor: float) -> "Statistic":
        return Statistic(
            self.value * factor,
            self.replicates * factor,
            self.contributes,
            self.step * abs(factor),
            self.chance_variance * factor**2,
            None if self.typical is None else self.typical * factor,
        )

    def per(self, unit: "Statistic", where: Mask) -> "Statistic":
        """The ratio, undefined but `where`. Scenarios that add only to `unit` still move it."""
        with np.errstate(invalid="ignore", divide="ignore"):
            return Statistic(
                np.where(where, self.value / unit.value, np.nan),
                np.where(where[..., None], self.replicates / unit.replicates, np.nan),
                self.contributes,
            )

    def minus(self, centre: float) -> "Statistic":
        return replace(self, value=self.value - centre, replicates=self.replicates - centre)

    def size(self) -> "Statistic":
        return replace(self, value=np.abs(self.value), replicates=np.abs(self.replicates))

    @cached_property
    def scenarios(self) -> Floats:
        scenarios: Floats = self.contributes.sum(-1)
        return scenarios

    @property
    def freedom(self) -> Floats:
        return self.scenarios - 1 if self.pooled is None else self.pooled[1]

    def standard_error(self) -> Floats:
        """NaN with too few scenarios, or where a replicate is undefined.

        A few scenarios can be much alike by luck. So one more scenario is counted, whose answers
        are independent, wherever that makes the error larger.
        """
        if self.pooled is not None:
            return self.pooled[0]
        own, count = self._jackknife_error, np.maximum(self.scenarios, 1)
        with_one_more = np.sqrt(((count - 1) * own**2 + self.chance_variance) / count)
        return tidy(np.where(own > 0, np.maximum(own, with_one_more), own))

    @cached_property
    def _jackknife_error(self) -> Floats:
        moved = np.where(self.contributes, 0, self.replicates - self.value[..., None])
        error = np.sqrt(self._variance_within(self.contributes) + (moved**2).sum(-1))
        return tidy(np.where(self.scenarios < FEWEST_SCENARIOS, np.nan, error))

    def with_pooled_error(self, parts: Positions) -> "Statistic":
        """Each slice takes its own error or the one pooled over its part, whichever is larger.

        Ten scenarios say little of their own spread, and pooling gives the degrees of freedom that
        a test among many needs. A slice that clearly varies more than the rest keeps its own.
        """
        error, sizes = self._jackknife_error, np.maximum(self.scenarios, 1)
        own_freedom = np.where(np.isnan(error), 0, sizes - 1)
        part = np.unique(parts, return_inverse=True)[1]
        freedom = np.bincount(part, own_freedom)[part]
        squares = np.bincount(part, own_freedom * sizes * np.nan_to_num(error) ** 2)[part]
        variance = squares / np.maximum(freedom, 1) / sizes
        varies_more = error**2 > variance * fdtri(own_freedom, freedom, 1 - ERROR_RATE)
        pooled = tidy(np.maximum(error, np.sqrt(variance)))
        return replace(self, pooled=(pooled, np.where(varies_more, own_freedom, freedom)))

    def reach(self, strata: Positions | None = None) -> Floats:
        """Half the interval's width. `strata` number each scenario's stratum.

        The design fixes the strata's sizes, so what differs between them is no sampling error.
        A slice in which some stratum has a single scenario is taken as unstratified.
        """
        error, freedom = self.standard_error(), self.freedom
        if strata is not None:
            members = [self.contributes & (strata == stratum) for stratum in np.unique(strata)]
            sizes = np.array([each.sum(-1) for each in members])
            applies = (sizes != 1).all(axis=0) & ~np.isnan(error)
            # Leaving one out of all C moves the estimate as leaving one out of a stratum does,
            # but for these factors.
            variance = (
                sum(
                    self._variance_within(each) * (size / np.maximum(size - 1, 1)) ** 2
                    for each, size in zip(members, sizes, strict=True)
                )
                * (freedom / np.maximum(self.scenarios, 1)) ** 2
            )
            error = np.where(applies, tidy(np.sqrt(variance)), error)
            freedom = np.where(applies, self.scenarios - (sizes > 0).sum(axis=0), freedom)
        return np.asarray(stdtrit(freedom, 1 - ERROR_RATE / 2) * error, dtype=float)

    def _variance_within(self, members: Mask) -> Floats:
        count = np.maximum(members.sum(-1), 1)
        mean = np.where(members, self.replicates, 0).sum(-1) / count
        squares = np.where(members, (self.replicates - mean[..., None]) ** 2, 0).sum(-1)
        variance: Floats = (count - 1) / count * squares
        return variance

    def interval(self, bounds: Bounds = (-np.inf, np.inf)) -> tuple[Floats, Floats]:
        reach = self.reach()
        return self._bounded(self.value - reach, self.value + reach, bounds)

    def rate_interval(self, strata: Positions | None = None) -> tuple[Floats, Floats]:
        """For a percentage: Wilson's interval, at the sample size that gives the jackknife's error.

        A slice that happens to have few misses also seems to have little spread, so a symmetric
        interval would be too narrow just where it is too high. That sample size is never more than
        the number of answers (Korn and Graubard, 1998).
        """
        share, reach = self.value / 100, self.reach(strata) / 100
        independent = ndtri(1 - ERROR_RATE / 2) * np.sqrt(self.chance_variance) / 100
        reach = np.where(reach > 0, np.maximum(reach, independent), reach)
        with np.errstate(invalid="ignore", divide="ignore"):
            pull = np.where(reach == 0, 0, reach**2 / (share * (1 - share)))
        centre, half = share + pull / 2, np.sqrt(reach**2 + pull**2 / 4)
        low, high = (100 * end / (1 + pull) for end in (centre - half, centre + half))
        return self._bounded(low, high, (0, 100))

    def _all_but_agree(self, bounds: Bounds) -> Mask:
        """Spread of under half an answer comes from unequal denominators, not from the answers."""
        error = self._jackknife_error if self.pooled is None else self.pooled[0]
        agree: Mask = (error < self.step / 2) & np.isfinite(bounds).all()
        return agree

    def _bounded(self, low: Floats, high: Floats, bounds: Bounds) -> tuple[Floats, Floats]:
        """Where all scenarios agree the jackknife sees no spread, though others might differ.

        A share of up to 1 - 0.05^(1/C) could have been missed (the rule of three), and might lie
        at either bound. So without bounds there is then no interval.
        """
        missed = 1 - ERROR_RATE ** (1 / np.maximum(self.scenarios, 1))
        agree = (low == high) | self._all_but_agree(bounds)
        ends = []
        for end, bound, outer in zip((low, high), bounds, (np.minimum, np.maximum), strict=True):
            unseen = self.value + missed * (bound - self.value) if np.isfinite(bound) else np.nan
            ends.append(tidy(np.clip(np.where(agree, outer(end, unseen), end), *bounds)))
        return ends[0], ends[1]

    def p_value(self, centre: float, bounds: Bounds, least_error: Floats | float = 0) -> Floats:
        """The two-sided test that matches `interval`. Without a floor under the standard error,
        a few scenarios that happen to be much alike would look like certainty."""
        distance, error = tidy(self.value - centre), self.standard_error()
        beyond = np.where(distance > 0, centre - bounds[0], bounds[1] - centre)
        with np.errstate(invalid="ignore", divide="ignore"):
            by_spread = 2 * stdtr(self.freedom, -np.abs(distance) / np.maximum(error, least_error))
            by_unanimity = (beyond / (beyond + np.abs(distance))) ** self.scenarios
        by_both = np.where(self._all_but_agree(bounds), np.fmax(by_spread, by_unanimity), by_spread)
        p_value = np.where(error == 0, by_unanimity, by_both)
        if self.typical is None:
            return p_value
        # A gap that comes from a few levels of the other column says nothing of this slice.
        offset = self.typical - self.value
        at_median = replace(self, value=self.typical, typical=None)
        at_median = replace(at_median, replicates=self.replicates + offset[..., None])
        is_same_side = distance * (self.typical - centre) > 0
        return np.maximum(
            p_value, np.where(is_same_side, at_median.p_value(centre, bounds, least_error), 1)
        )


def tidy(values: Floats) -> Floats:
    """Rounds away floating-point dust, so that equal treatment is exactly 0 in any row order."""
    rounded: Floats = np.round(values, 9) + 0.0
    return rounded
