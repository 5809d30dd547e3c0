import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dosefit.readers.logs import basal
from dosefit.record import Boluses, Series, grid

minutes = st.integers(0, 300)
doses = st.lists(st.tuples(minutes, st.floats(0, 20), st.integers(0, 120)), min_size=1, max_size=15)
edges = st.sets(st.floats(1, 499), max_size=20).map(
    lambda inner: np.array([0, *sorted(inner), 500.0])
)


def series(*pairs):
    return Series(*np.array(pairs, float).T)


@given(doses, edges)
def test_boluses_are_conserved_on_any_grid(entries, edges_min):
    boluses = Boluses(*np.array(sorted(entries), float).T)
    by_edge = [
        sum(
            u * (np.clip((edge - t) / lasting, 0, 1) if lasting else edge > t)
            for t, u, lasting in entries
        )
        for edge in edges_min
    ]
    assert grid.bolus_u(boluses, edges_min) == pytest.approx(np.diff(by_edge), abs=1e-6)


@given(st.dictionaries(minutes, st.floats(0, 5)), edges)
def test_basal_is_conserved_on_any_grid(steps, edges_min):
    rates = series(*sorted(({0: 1.0} | steps).items()))
    by_minute_u = rates.held_at(np.arange(500.0)).sum() / 60
    assert grid.basal_u(rates, edges_min).sum() == pytest.approx(by_minute_u)


@given(doses)
def test_micro_boluses_are_conserved_as_rates(entries):
    t_min, dose_u, _ = np.array(entries, float).T
    rates = basal.overlay(series((0, 0)), basal.pulses(t_min, dose_u))
    assert grid.basal_u(rates, np.array([0, 500.0]))[0] == pytest.approx(dose_u.sum(), abs=1e-6)


def test_unknown_basal_is_not_zero_but_no_pump_is():
    edges_min = np.arange(0, 301, 60.0)
    rates = series((30, 1), (130, np.nan), (180, 2))
    np.testing.assert_equal(grid.basal_u(rates, edges_min), [np.nan, 1, np.nan, 2, 2])
    assert not grid.basal_u(Series(), edges_min).any()


def test_a_bin_holds_its_start_and_not_its_end():
    readings, edges_min = series((0, 4), (4, 6), (10, 9)), grid.even_edges(0, 10, 5)
    assert grid.counts(readings, edges_min).tolist() == [2, 0, 1]
    np.testing.assert_equal(grid.means(readings, edges_min), [5, np.nan, 9])
