import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dosefit.dosing import rules

NAN = float("nan")
RULES = [
    rules.Ada,
    rules.OneUnitADay,
    rules.TreatToTarget,
    rules.TwoZeroTwo,
    rules.Stepwise,
    rules.ExtremumSeeking,
]


def doses(rule, days, reading):
    """One person, whose finger-stick is `reading(day, yesterday's dose)`."""
    readings, given_u = [], [0.0]
    for day in range(days):
        readings.append(reading(day, given_u[-1]))
        morning = rules.Morning(day, np.array([readings]), np.array(given_u[-1:]), None, None)
        given_u.append(float(rule.prescribe(morning)[0]))
    return given_u[1:]


def following(rule, readings):
    return doses(rule, len(readings), lambda day, _: readings[day])


def test_ada_steps_holds_and_cuts():
    readings = [9, 9, 9, 9, 9, NAN, 9, 7, 7, 7, 3.5, 12, 12]
    assert following(rules.Ada(), readings) == [10] * 3 + [12] * 3 + [14] * 4 + [11] * 3


def test_one_unit_a_day():
    assert following(rules.OneUnitADay(), [9, 9, 6, 5.5, NAN]) == [10, 11, 12, 12, 12]


@pytest.mark.parametrize(
    ("rule", "changes_u"),
    [
        (rules.TreatToTarget, {5.5: 0, 6: 2, 7: 4, 9: 6, 11: 8, NAN: 0}),
        (rules.TwoZeroTwo, {3.5: -2, 4.5: 0, 5.5: 2, 15: 2}),
        (rules.Stepwise, {4.5: 0, 6: 2, 7.5: 4, 8.5: 6, 9.5: 8, NAN: 0}),
    ],
)
def test_weekly_tables(rule, changes_u):
    for glucose, change_u in changes_u.items():
        assert following(rule(), [glucose] * 8) == [10] * 7 + [10 + change_u]


def test_lows_act_within_the_week():
    assert following(rules.TreatToTarget(), [9, 9, 3.8, 9, 9, 9, 9, 9])[-1] == 10
    assert following(rules.TreatToTarget(), [9, 3.0]) == [10, 7]
    assert following(rules.Stepwise(), [9, 3.8]) == [10, 8]


def test_extremum_seeking_finds_the_dose_for_5_mmol_l():
    given_u = doses(rules.ExtremumSeeking(), 60, lambda _, dose_u: 12 / (1 + dose_u / 30))
    assert np.mean(given_u[-10:]) == pytest.approx(42, abs=3)
    assert abs(np.diff(given_u)).max() <= 9


@given(st.sampled_from(RULES), st.lists(st.floats(1, 30) | st.just(NAN), min_size=1, max_size=40))
def test_no_readings_give_a_negative_dose_or_a_leap(rule, readings):
    given_u = np.array(following(rule(), readings))
    assert (given_u >= 0).all() and (np.diff(given_u) <= 9 + 1e-9).all()
