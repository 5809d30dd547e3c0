import numpy as np
import pytest
from scipy import stats

from dosefit.trial.outcomes import intervals


@pytest.mark.parametrize("count", [0, 3, 40])
def test_shares_match_scipy(count):
    figure = intervals.share(np.arange(40) < count)
    expected = stats.binomtest(count, 40).proportion_ci(method="wilson")
    assert (figure.low, figure.high) == pytest.approx(expected, abs=1e-6)


def test_means_match_scipy():
    values = np.random.default_rng(1).normal(size=7)
    figure = intervals.mean(values)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert (figure.low, figure.high) == pytest.approx(expected)
    assert intervals.mean(values[:1]).low is None


def test_medians_and_paired_shares_hold_the_truth_19_times_in_20():
    rng = np.random.default_rng(1)
    medians = [intervals.median(rng.exponential(size=100)) for _ in range(1000)]
    draws = rng.uniform(size=(1000, 100))
    differences = [intervals.paired_shares(u < 0.3, (u > 0.05) & (u < 0.4)) for u in draws]
    for figures, truth in (medians, np.log(2)), (differences, -0.05):
        assert 0.93 < np.mean([f.low <= truth <= f.high for f in figures]) < 0.975


def test_a_median_beyond_the_end_is_unknown():
    figure = intervals.median(np.array([3.0] * 48 + [np.inf] * 52))
    assert (figure.value, figure.low, figure.high) == (None, 3, None)
