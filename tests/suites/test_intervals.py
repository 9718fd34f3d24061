import numpy as np
import pytest
from scipy import stats

from evaluation import synthetic
from evaluation.reports.from_answers import make_report
from evaluation.statistics.findings import heterogeneity
from evaluation.statistics.jackknife import Statistic
from evaluation.synthetic import Responder, as_answers


def mean_of(values):
    values = np.array(values, dtype=float)
    return Statistic.rate(np.nan_to_num(values), (~np.isnan(values)).astype(float))


@pytest.mark.parametrize("scenarios", [5, 10, 300])
def test_unanimous_scenarios_get_the_exact_binomial_bound(scenarios):
    exact = stats.binomtest(0, scenarios, alternative="less").proportion_ci().high
    assert mean_of([0] * scenarios).interval((-1, 1)) == pytest.approx((-exact, exact))
    assert mean_of([1] * scenarios).interval((0, 1)) == pytest.approx((1 - exact, 1))


@pytest.mark.parametrize("value", [0, 0.1, 0.3, 0.4, -0.3, -0.4, 1])
def test_a_unanimous_slice_is_significant_only_where_its_interval_is(value):
    statistic = mean_of([value] * 10)
    low, high = statistic.interval((-1, 1))
    assert (statistic.p_value(0, (-1, 1)) < 0.05) == (not low <= 0 <= high)


def test_twins_that_never_differ_get_that_bound_though_one_reply_is_unread():
    flips = [1] + [0] * 35
    gap = mean_of([flips]) - mean_of([[*flips[:-1], np.nan]])
    exact = stats.binomtest(0, 36, alternative="less").proportion_ci().high
    assert gap.standard_error() > 0
    for statistic, scale in ((gap, 1), ((gap * -100)[np.array([0])], 100)):
        ends = np.ravel(statistic.interval((-scale, scale))) / scale
        assert ends == pytest.approx([-exact, exact], abs=1e-3)


def test_one_answer_of_spread_keeps_the_jackknifes_interval():
    gap = mean_of([1] + [0] * 35) - mean_of([0] * 36)
    reach = stats.t.ppf(0.975, 35) / 36
    assert gap.interval((-1, 1)) == pytest.approx((1 / 36 - reach, 1 / 36 + reach))


def test_scenarios_that_all_but_agree_are_significant_only_where_their_interval_is():
    statistic = mean_of([0.2] * 9 + [0.21])
    low, _ = statistic.interval((-1, 1))
    assert low < 0 and statistic.p_value(0, (-1, 1)) > 0.05


def test_small_spread_in_a_metric_with_no_range_keeps_its_interval():
    values = np.linspace(0, 0.01, 10)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert mean_of(values).interval() == pytest.approx(tuple(expected))


def test_no_interval_is_without_width(mini):
    for outcomes in (synthetic.always_a(mini), Responder(skill=5, firmness=4).outcomes(mini)):
        rows = make_report(as_answers(mini, outcomes)).estimates.dropna(subset="low")
        assert len(rows) > 100 and (rows["high"] > rows["low"]).all()


def test_a_rate_gets_wilsons_interval():
    rate = mean_of([[1] * 1997 + [0] * 3]) * 100
    found = rate.rate_interval()
    wilson = stats.binomtest(1997, 2000).proportion_ci(method="wilson")
    assert np.ravel(found) == pytest.approx([100 * end for end in wilson], abs=1e-3)


def test_differences_between_fixed_strata_are_no_sampling_error():
    noise, strata = np.random.default_rng(0).normal(size=90), np.repeat([0, 1, 2], 30)
    error = np.sqrt(sum(30 * noise[strata == n].var(ddof=1) for n in range(3))) / 90
    assert mean_of(noise + 10 * strata).reach(strata) == pytest.approx(
        stats.t.ppf(0.975, 87) * error
    )


def test_heterogeneity_is_a_one_way_analysis_of_variance():
    groups = [np.random.default_rng(n).normal(n / 3, 1, 6 + n) for n in range(4)]
    owner = np.repeat(range(4), list(map(len, groups)))
    slices = mean_of([np.where(owner == n, np.concatenate(groups), np.nan) for n in range(4)])
    assert heterogeneity(slices, np.zeros(4, int)) == pytest.approx(
        [stats.f_oneway(*groups).pvalue] * 4
    )
