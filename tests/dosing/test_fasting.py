"""Which readings count as fasting, and as before dinner."""

from dataclasses import replace

import numpy as np
import pytest
from dosing.cases import (
    at,
    plus,
    series,
    with_sticks,
)

from dosefit import Record
from dosefit.dosing.history.fasting import fasting_readings
from dosefit.record import Series


def readings(record):
    return fasting_readings(record, at(0, 23))


def sticks(*rows):
    """Each is (hour of today, mmol/L)."""
    return with_sticks(Record(), *[(0, hour, mmol_l) for hour, mmol_l in rows])


def sensor(by_hour):
    """Yesterday from 07:00 and today until 07:00, at 8 mmol/L but for these hours of the clock."""
    t_min = np.arange(at(1, 7), at(0, 7), 5) + 2.5
    values = [by_hour.get(t // 60 % 24, 8.0) for t in t_min]
    return Record(glucose_mmol_l=Series(t_min, np.array(values)))


@pytest.mark.parametrize(
    ("rows", "fasting"),
    [
        ([(3.9, 9), (10.1, 9)], []),
        ([(4, 9), (8, 12)], [9]),
        ([(10, 9)], [9]),
        ([(5, 3.5), (8, 9)], [9]),
    ],
)
def test_the_first_finger_stick_from_four_to_ten_that_is_no_low(rows, fasting):
    assert readings(sticks(*rows)).mornings.values.tolist() == fasting


@pytest.mark.parametrize("stream", ["carbs_g", "bolus_u"])
@pytest.mark.parametrize(
    ("hour", "fasting"), [(4.9, True), (5.1, False), (7.8, False), (7.9, True)]
)
def test_a_meal_or_bolus_in_the_three_hours_before_spoils_a_finger_stick(stream, hour, fasting):
    assert len(readings(plus(sticks((8, 9)), stream, (0, hour, 5))).mornings) == fasting


def test_a_finger_stick_marked_as_after_a_meal_is_neither_fasting_nor_before_dinner():
    record = plus(sticks((7, 12), (9, 11), (17, 12)), "after_meal", (0, 7, 1), (0, 17, 1))
    assert len(readings(record).mornings) == len(readings(record).before_dinners) == 0


def test_before_dinner_is_the_afternoons_lowest_or_one_that_is_marked():
    def before_dinner(record):
        return readings(record).before_dinners.values.tolist()

    assert before_dinner(sticks((14.9, 5), (15, 9), (18.5, 10), (18.6, 5))) == [9]
    assert before_dinner(sticks((18.5, 10))) == [10]
    assert before_dinner(plus(sticks((20, 9)), "before_dinner", (0, 20, 1))) == [9]
    assert before_dinner(sensor({14: 5, 15: 7, 17: 6.5, 18: 5})) == [6.5]
    assert readings(sensor({})).before_dinners.t_min.tolist() == [at(1, 17)]
    assert before_dinner(with_sticks(sensor({}), (1, 17, 10))) == [10]


def test_a_sensors_morning_is_its_mean_from_four_to_seven_and_a_finger_stick_comes_first():
    record = sensor({3: 20, 4: 9, 5: 6, 6: 6})
    assert readings(record).mornings.values.tolist() == [7]
    assert readings(with_sticks(record, (0, 7.5, 10))).mornings.values.tolist() == [10]
    assert readings(sensor({4: 3, 5: 6, 6: 6})).mornings.values.tolist() == [6]


@pytest.mark.parametrize(("hour", "fasting"), [(1.4, [9]), (1.6, [7.5]), (2.6, [6]), (3.6, [])])
def test_a_sensors_hours_after_a_logged_meal_are_not_fasting(hour, fasting):
    record = plus(sensor({4: 12, 5: 9, 6: 6}), "carbs_g", (0, hour, 50))
    assert readings(record).mornings.values.tolist() == fasting


def test_a_steep_rise_into_the_last_hour_is_a_breakfast():
    def morning(last):
        return readings(plus(sensor({6: last}), "carbs_g", (1, 12, 50))).mornings.values[0]

    assert (morning(8.9), morning(9.1)) == pytest.approx((8.3, 8))


def test_a_sensors_high_counts_as_the_top_of_its_range():
    record = Record(out_of_range=series([(at(0, 5.5), 1), (at(1, 6.5), -1)]))
    assert readings(record).mornings == series([(at(0, 5.5), 22.2)])


def test_a_day_without_food_is_fasting_in_every_hour():
    def hours(record):
        return readings(record).is_fasting.sum()

    assert hours(sensor({})) == hours(sensor({13: 9.6})) == 24
    assert hours(sensor({13: 9.8})) == hours(plus(sensor({}), "carbs_g", (1, 12, 50))) == 3
    assert hours(plus(sensor({}), "carbs_g", (1, 4.1, 50))) == 3
    high = dict.fromkeys(range(24), 15.0)
    assert [hours(sensor(high | {13: mmol_l})) for mmol_l in (17.5, 17.6)] == [24, 3]
    late = sensor({}).glucose_mmol_l
    assert [hours(replace(Record(), glucose_mmol_l=late[12 * n :])) for n in (11, 12)] == [13, 3]


def test_a_days_dip_is_its_lowest_hour_or_telling_finger_stick_over_its_morning():
    by_sensor, _ = readings(sensor({15: 3})).dips
    assert by_sensor[by_sensor > 0].tolist() == [3 / 8]
    for hour, dips in {10.9: [], 11.1: [0.5], 19.9: [0.5], 20: [], 25: [], 25.1: [0.5]}.items():
        _, by_sticks = readings(with_sticks(sticks((7, 10)), (1, hour, 5))).dips
        assert by_sticks[by_sticks > 0].tolist() == dips
