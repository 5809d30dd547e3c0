"""Which glucose readings the default method uses, and in what form."""

import numpy as np

from dosefit.arrays import Bools, Floats
from dosefit.dosing.meals import counts_near
from dosefit.record import Record, Series, grid
from dosefit.record.record import ABOVE_RANGE, SENSOR_RANGE_MMOL_L
from dosefit.record.units import MIN_PER_H

STEP_MIN = 30
"""Half-hour means lose little, since a sensor's error lasts about that long."""
_SENSOR_LAG_MIN = 10
_FASTING_HOURS = (3, 10)


def half_hour_means(record: Record, sensor: Series) -> Series:
    if not len(sensor):
        return sensor
    edges_min = grid.even_edges(sensor.t_min[0], sensor.t_min[-1], STEP_MIN)
    mean_mmol_l = grid.means(sensor, edges_min)
    # A sensor at its ceiling hides a fall, which would make insulin look weak.
    ceiling = sensor.values >= max(sensor.values.max(), SENSOR_RANGE_MMOL_L[1] - 0.05)
    high = record.out_of_range[record.out_of_range.values == ABOVE_RANGE]
    hidden = grid.counts(sensor[ceiling], edges_min) + grid.counts(high, edges_min) > 0
    centres_min = edges_min[:-1] + STEP_MIN / 2 - _SENSOR_LAG_MIN
    return Series(centres_min, mean_mmol_l)[~np.isnan(mean_mmol_l) & ~hidden]


def is_fasting_hour(record: Record, t_min: Floats) -> Bools:
    hour = record.clock.minute_of_day(t_min) / MIN_PER_H
    return (hour >= _FASTING_HOURS[0]) & (hour < _FASTING_HOURS[1])


def usable_sticks(
    record: Record, sticks: Series, meals: Series, sensor: Series
) -> tuple[Series, Bools]:
    """Finger-sticks that are fasting, or that calibrate a sensor; and which are fasting.

    Any other stick follows a meal that the model may know nothing about.
    """
    t_min = sticks.t_min
    morning = is_fasting_hour(record, t_min)
    is_first = counts_near(sticks[morning], t_min, 3 * MIN_PER_H, 0) == 0
    fasting = morning & is_first & (counts_near(meals, t_min, 4 * MIN_PER_H, -10) == 0)
    usable = fasting | (counts_near(sensor, t_min, STEP_MIN, STEP_MIN) > 0)
    return sticks[usable], fasting[usable]
