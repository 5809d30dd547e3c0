"""The pump's kernels against a minute-by-minute count."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dosefit.dosing.history import pump
from dosefit.record import Series

RATES = st.dictionaries(st.integers(0, 3000), st.sampled_from([0, 0.4, 1.3, np.nan]), max_size=8)


@given(RATES, st.integers(0, 3000))
def test_a_day_of_basal_and_the_span_in_which_it_is_known(steps, end_min):
    rates = Series(*np.array(sorted(steps.items()), float).reshape(-1, 2).T.copy())
    minutes = np.arange(end_min - 1440.0, end_min)
    held = rates.held_at(minutes)
    known = ~np.isnan(held)
    expected_u = 24 * held[known].mean() if known.any() else 0
    assert pump.day_before_u(rates, end_min) == pytest.approx(expected_u)
    span_min = pump.known_span_min(rates.t_min, rates.values, minutes[0], float(end_min))
    expected_min = minutes[known][[0, -1]] + [0, 1] if known.any() else [np.nan, np.nan]
    np.testing.assert_equal(span_min, expected_min)
