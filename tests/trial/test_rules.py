import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dosefit.trial import Morning
from dosefit.trial.strategies import rules
from dosefit.trial.strategies.tables import Icodec, TableRule, TreatToTarget, TwoZeroTwo

NAN = float("nan")
RULES = [
    rules.Ada,
    rules.OneUnitADay,
    TreatToTarget,
    TwoZeroTwo,
    rules.Stepwise,
    rules.ExtremumSeeking,
]


def doses(rule, days, reading):
    """One person, whose finger-stick is `reading(day, yesterday's dose)`."""
    readings, given_u = [], [0.0]
    for day in range(days):
        readings.append(reading(day, given_u[-1]))
        morning = Morning(day, np.array([readings]), np.array(given_u[-1:]), None, None)
        given_u.append(float(rule.prescribe(morning)[0]))
    return given_u[1:]


def following(rule, readings):
    return doses(rule, len(readings), lambda day, _: readings[day])


def test_ada_steps_holds_and_cuts():
    readings = [9, 9, 9, 9, 9, NAN, 9, 7, 7, 7, 3.5, 12, 12]
    assert following(rules.Ada(), readings) == [10] * 3 + [12] * 3 + [14] * 4 + [12] * 3


@given(st.floats(0.1, 300) | st.integers(1, 300))
def test_ada_cuts_by_10_to_20_percent(dose_u):
    morning = Morning(1, np.array([[9, 3.5]]), np.array([dose_u], float), None, None)
    assert 0.8 - 1e-9 <= rules.Ada().prescribe(morning)[0] / dose_u <= 0.9 + 1e-9


def test_a_felt_low_cuts_and_holds_as_a_fasting_one_does():
    felt = np.array([[NAN] * 8, [NAN] * 7 + [2.9], [NAN] * 2 + [3.8] + [NAN] * 5])
    morning = Morning(7, np.full((3, 8), 9.0), np.full(3, 20.0), None, None, felt_lows_mmol_l=felt)
    assert TreatToTarget().prescribe(morning).tolist() == [26, 17, 20]
    assert rules.Ada(every_days=7).prescribe(morning).tolist() == [22, 17, 20]


def test_one_unit_a_day():
    assert following(rules.OneUnitADay(), [9, 9, 6, 5.5, NAN]) == [10, 11, 12, 12, 12]


@pytest.mark.parametrize(
    ("rule", "changes_u"),
    [
        (TreatToTarget, {5.5: 0, 6: 2, 7: 4, 9.9: 6, 10: 8, 11: 8, NAN: 0}),
        (TwoZeroTwo, {3.5: -2, 4.5: 0, 5.5: 2, 15: 2}),
        (rules.Stepwise, {4.5: 0, 6: 2, 7.5: 4, 8.5: 6, 9.5: 8, NAN: 0}),
    ],
)
def test_weekly_tables(rule, changes_u):
    for glucose, change_u in changes_u.items():
        assert following(rule(), [glucose] * 8) == [10] * 7 + [10 + change_u]


def test_lows_act_within_the_week():
    assert following(TreatToTarget(), [9, 9, 3.8, 9, 9, 9, 9, 9])[-1] == 10
    assert following(rules.Stepwise(), [9, 3.8]) == [10, 8]


def test_treat_to_target_cuts_once_a_week():
    assert following(TreatToTarget(), [9, 3.0, 2.8, 3.0, 9, 9, 9, 9]) == [10] * 7 + [7]


def test_icodec_moves_by_20_units_a_week_up_to_700():
    weekly_u = 7 * np.array(following(Icodec(), [9] * 8 + [9] * 5 + [4.3, 12]))[::7]
    np.testing.assert_allclose(weekly_u, [70, 90, 70])
    assert max(following(Icodec(), [9] * 300)) == pytest.approx(100)


@pytest.mark.parametrize(
    ("options", "change_u"),
    [
        ({}, 4),
        ({"judged_by": "median"}, 2),
        ({"judged_by": "lowest"}, 0),
        ({"mornings": 4}, -2),
        ({"mornings": 4, "lows_judged_by": "same"}, 2),
        ({"lows_judged_by": "any"}, -2),
        ({"most_u": 11}, 1),
    ],
)
def test_a_written_table_in_any_order_of_rows(options, change_u):
    rows = [
        {"above": 8, "change_u": 4},
        {"below": 4.4, "change_u": -2},
        {"above": 6, "change_u": 2},
    ]
    table = TableRule(rows, **options)
    assert following(table, [9, 9, 9, 9, 4, 5, 7, 15]) == [10] * 7 + [10 + change_u]


def test_extremum_seeking_finds_the_dose_for_5_mmol_l():
    given_u = doses(rules.ExtremumSeeking(), 60, lambda _, dose_u: 12 / (1 + dose_u / 30))
    assert np.mean(given_u[-10:]) == pytest.approx(42, abs=3)
    assert abs(np.diff(given_u)).max() <= 9


@given(st.sampled_from(RULES), st.lists(st.floats(1, 30) | st.just(NAN), min_size=1, max_size=40))
def test_no_readings_give_a_negative_dose_or_a_leap(rule, readings):
    given_u = np.array(following(rule(), readings))
    assert (given_u >= 0).all() and (np.diff(given_u) <= 9 + 1e-9).all()
