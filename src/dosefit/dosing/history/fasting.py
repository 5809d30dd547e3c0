"""The one definition of a fasting reading, and of one before dinner.

It is the first finger-stick from 04:00 to 10:00, or the sensor's mean from 04:00 to 07:00, with no
meal or bolus in the hours before and no mark of one. On a day without any food, all the sensor's
hours are fasting.
Lows are left out here and weighed by the policy, so that a low can never raise an estimate.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dosefit.core.arrays import Bools, Floats, Ints
from dosefit.record import Record, Series, grid
from dosefit.record.metrics import is_below
from dosefit.record.record import ABOVE_RANGE
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

DAY_STARTS_HOUR = 7
"""Hours are laid out in days from 07:00, so that a day ends with its night."""
NIGHT = slice(21, 24)
_BEDTIME_HOUR = 23 - DAY_STARTS_HOUR
_BEFORE_DINNER = slice(15 - DAY_STARTS_HOUR, 18 - DAY_STARTS_HOUR)
FASTING_HOURS, _DINNER_HOURS, _BEDTIME_HOURS = (4, 10), (15, 18.5), (20, 25)
_FED_MIN, _READ_AFTER_LOGGING_MIN = 3 * MIN_PER_H, 10
_FAST_DAYS, _LEAST_HOURS_OF_A_FAST = 5, 10
# Beyond what sensor error, drift and the dawn rise do together in two hours.
_MEAL_RISE_MMOL_L, _MEAL_RISE_SHARE = 1.7, 0.17
_STEEPEST_DAWN_MMOL_L = 1.0
RECENT_DAYS = 14


@dataclass(frozen=True)
class Fasting:
    edges_min: Floats
    """Of the hours, whole days of them."""
    sensor_mmol_l: Floats
    """[days, 24] hourly means without lows; NaN where there is none."""
    lowest_mmol_l: Floats
    """[days] the lowest hourly mean, lows included."""
    is_fasting: Bools
    """[days, 24]"""
    sticks: Series
    dinner_sticks: Series
    bedtime_sticks: Series
    telling_sticks: Series
    """Those before lunch or dinner and in the night, when an injection may act most."""

    @cached_property
    def by_sensor(self) -> bool:
        """Whether a sensor has read any of the last three nights."""
        return bool(self.is_fasting[-4:].any())

    @cached_property
    def stick_hours(self) -> Ints:
        return self.edges_min.searchsorted(self.sticks.t_min, side="right") - 1

    @cached_property
    def nights_mmol_l(self) -> Floats:
        fasting = self.is_fasting[:, NIGHT]
        hours = fasting.sum(axis=1)
        totals = np.where(fasting, self.sensor_mmol_l[:, NIGHT], 0).sum(axis=1)
        return totals / np.where(hours, hours, np.nan)

    @cached_property
    def mornings(self) -> Series:
        """One value for each morning that has any: the finger-stick, or else the sensor's."""
        t_min, mmol_l = self.edges_min[24::24] - 1.5 * MIN_PER_H, self.nights_mmol_l.copy()
        days = self._day_before(self.sticks.t_min)
        t_min[days], mmol_l[days] = self.sticks.t_min, self.sticks.values
        return Series(t_min, mmol_l)[~np.isnan(mmol_l)]

    @cached_property
    def bedtimes_mmol_l(self) -> Floats:
        """For each of the `mornings`, the evening's last finger-stick or the sensor's 23:00."""
        mmol_l = self.sensor_mmol_l[:, _BEDTIME_HOUR].copy()
        mmol_l[self._day_before(self.bedtime_sticks.t_min)] = self.bedtime_sticks.values
        return mmol_l[self._day_before(self.mornings.t_min)]

    @cached_property
    def before_dinners(self) -> Series:
        """One value for each day that has any: the lowest finger-stick, or else the sensor's."""
        t_min = self.edges_min[_BEFORE_DINNER.stop - 1 :: 24].copy()
        mmol_l = np.fmin.reduce(self.sensor_mmol_l[:, _BEFORE_DINNER], axis=1)
        days = self._day(self.dinner_sticks.t_min)
        t_min[days], mmol_l[days] = self.dinner_sticks.t_min, np.inf
        np.minimum.at(mmol_l, days, self.dinner_sticks.values)
        return Series(t_min, mmol_l)[~np.isnan(mmol_l)]

    @property
    def dips(self) -> tuple[Floats, Floats]:
        """[days] the lowest glucose of each day over the morning at its end: by the sensor, and by
        the finger-sticks before meals and at night."""
        by_sticks_mmol_l, morning_mmol_l = np.full((2, len(self.lowest_mmol_l)), np.nan)
        morning_mmol_l[self._day_before(self.mornings.t_min)] = self.mornings.values
        if len(sticks := self.telling_sticks):
            np.fmin.at(by_sticks_mmol_l, self._day(sticks.t_min), sticks.values)
        return self.lowest_mmol_l / morning_mmol_l, by_sticks_mmol_l / morning_mmol_l

    def _day(self, t_min: Floats) -> Ints:
        return self.edges_min[::24].searchsorted(t_min) - 1

    def _day_before(self, t_min: Floats) -> Ints:
        """The day that holds the evening before, for a time from the evening to noon."""
        return self._day(t_min - 7 * MIN_PER_H)


def fasting_readings(record: Record, now_min: float) -> Fasting:
    first_min = record.span_min[0]
    wall_min = record.clock.wall_min(np.array([first_min, now_min])) - DAY_STARTS_HOUR * MIN_PER_H
    first_day, last_day = (wall_min // MIN_PER_DAY).tolist()
    # A day before and a day after, so that every morning has its evening and its own day.
    days_min = np.arange(first_day - 1, last_day + 2) * MIN_PER_DAY + DAY_STARTS_HOUR * MIN_PER_H
    days_min = record.clock.from_wall(days_min)
    edges_min = (days_min[:, None] + MIN_PER_H * np.arange(24)).ravel()[:-23]
    np.maximum.accumulate(edges_min, out=edges_min)  # a day on which clocks go forward is short

    sensor, meter, marks = record.glucose_mmol_l, record.meter_mmol_l, record.out_of_range
    if len(marks):
        sensor = replace(record, out_of_range=marks[marks.values == ABOVE_RANGE]).sensor_mmol_l()
    mmol_l = grid.means(sensor, edges_min).reshape(-1, 24)
    lowest_mmol_l = np.fmin.reduce(mmol_l, axis=1)
    if (is_low := is_below(sensor.values)).any():
        mmol_l = grid.means(sensor[~is_low], edges_min).reshape(-1, 24)

    fed_min = np.sort(np.concatenate([record.carbs_g.t_min, record.bolus_u.t_min]))
    is_fasting = np.zeros(mmol_l.shape, bool)
    if len(sensor):
        middles_min = edges_min[:-1].reshape(-1, 24)[:, NIGHT] + MIN_PER_H / 2
        is_fasting[:, NIGHT] = _not_fed(fed_min, middles_min)
        # So steep a rise into the last hour shows a breakfast that is not logged.
        is_fasting[:, -1] &= ~(mmol_l[:, -1] > mmol_l[:, -2] + _STEEPEST_DAWN_MMOL_L)
        is_fasting[-_FAST_DAYS:] |= _fast_days(mmol_l, edges_min, fed_min)[:, None]
        is_fasting &= ~np.isnan(mmol_l)

    sticks = meter[~is_below(meter.values)]
    day, minute = np.divmod(record.clock.wall_min(sticks.t_min), MIN_PER_DAY)
    hour = minute / MIN_PER_H
    (morning,) = ((hour >= FASTING_HOURS[0]) & (hour <= FASTING_HOURS[1])).nonzero()
    is_first = np.ones(len(morning), bool)
    is_first[1:] = day[morning[1:]] != day[morning[:-1]]
    firsts = morning[is_first]
    unfed = _not_fed(fed_min, sticks.t_min) & ~_marked(sticks, record.after_meal)
    firsts = firsts[unfed[firsts]]
    dinner = unfed & (hour >= _DINNER_HOURS[0]) & (hour <= _DINNER_HOURS[1])
    dinner |= _marked(sticks, record.before_dinner)
    bedtime = (hour >= _BEDTIME_HOURS[0]) | (hour + 24 <= _BEDTIME_HOURS[1])
    telling = ~bedtime & ((hour < FASTING_HOURS[0]) | (hour > FASTING_HOURS[1] + 1))
    return Fasting(
        edges_min,
        mmol_l,
        lowest_mmol_l,
        is_fasting,
        Series(sticks.t_min[firsts], sticks.values[firsts]),
        sticks[dinner],
        sticks[bedtime],
        sticks[telling],
    )


def _marked(sticks: Series, marks: Series) -> Bools:
    return np.isin(sticks.t_min, marks.t_min) if len(marks) else np.zeros(len(sticks), bool)


def _not_fed(fed_min: Floats, t_min: Floats) -> Bools:
    """Breakfast is often logged a few minutes before the reading that preceded it."""
    since = fed_min.searchsorted(t_min - _FED_MIN)
    return fed_min.searchsorted(t_min - _READ_AFTER_LOGGING_MIN) == since


def _fast_days(mmol_l: Floats, edges_min: Floats, fed_min: Floats) -> Bools:
    """Which of the last days have no logged food and no rise that looks like a meal."""
    days = mmol_l[-_FAST_DAYS:]
    starts_min = edges_min[-24 * len(days) - 1 :: 24]
    logged = fed_min.searchsorted(starts_min[1:]) > fed_min.searchsorted(starts_min[:-1] - _FED_MIN)
    watched = (days[:, : NIGHT.start] > 0).sum(axis=1) >= _LEAST_HOURS_OF_A_FAST
    return watched & ~logged & ~(meal_like_rises(days[:, : NIGHT.start]) > 1).any(axis=1)


def meal_like_rises(hourly_mmol_l: Floats) -> Floats:
    """The rise to each hour from the third on, as a multiple of the smallest that counts."""
    before = np.fmin(hourly_mmol_l[..., :-2], hourly_mmol_l[..., 1:-1])
    rise = hourly_mmol_l[..., 2:] - before
    return rise / np.maximum(_MEAL_RISE_MMOL_L, _MEAL_RISE_SHARE * before)
