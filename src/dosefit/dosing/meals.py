"""What was probably eaten: the logged meals, and those that the log leaves out."""

from dataclasses import dataclass, field

import numpy as np

from dosefit.arrays import Floats, Ints
from dosefit.record import Record, Series, grid
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

_BIN_MIN = 30
_RISE_BINS = 3
# Beyond what sensor error, drift and the dawn rise do together in an hour and a half.
_LEAST_RISE_MMOL_L = 1.8
_LEAST_RISE_SHARE = 0.16
_UNSIZED_G, _UNSIZED_CV, _COUNTED_CV = 40, 0.5, 0.27
_HABIT_G, _HABIT_CV = 30, 0.7
_WAKING_HOURS = (5.5, 21.5)


@dataclass(frozen=True, eq=False)
class Meals(Series):
    """The likeliest carbohydrate of each meal in g, and its standard deviation."""

    sd_g: Floats = field(default_factory=lambda: np.empty(0))

    def with_more(self, t_min: Floats, carbs_g: float, cv: float) -> "Meals":
        times_min, added_g = np.append(self.t_min, t_min), np.full(len(t_min), carbs_g)
        order = times_min.argsort()
        grams, sd_g = np.append(self.values, added_g), np.append(self.sd_g, cv * added_g)
        return Meals(times_min[order], grams[order], sd_g[order])


def rises(glucose_mmol_l: Series) -> Series:
    """When each meal-like rise began, and its size as a multiple of the smallest that counts."""
    if len(glucose_mmol_l) < 2:
        return Series()
    edges_min = grid.even_edges(glucose_mmol_l.t_min[0], glucose_mmol_l.t_min[-1], _BIN_MIN)
    level = grid.means(glucose_mmol_l, edges_min)
    padded = np.append(level, np.full(_RISE_BINS, np.nan))
    peak = np.fmax.reduce([padded[lag:][: len(level)] for lag in range(1, _RISE_BINS + 1)])
    size = (peak - level) / np.maximum(_LEAST_RISE_MMOL_L, _LEAST_RISE_SHARE * level)
    rising = np.flatnonzero(size > 1)
    if not len(rising):
        return Series()
    # Each run of bins that look ahead to a rise is one meal, eaten where the climb sets in.
    runs = np.split(rising, np.flatnonzero(np.diff(rising) > 1) + 1)
    onsets = [run[np.flatnonzero(size[run] >= 0.8 * size[run].max())[-1]] for run in runs]
    return Series(edges_min[onsets] + _BIN_MIN / 2, np.array([size[run].max() for run in runs]))


def probable_meals(record: Record, sensor: Series) -> Meals:
    logged = record.carbs_g[record.carbs_g.values > 0]
    meals = Meals(logged.t_min, logged.values, _COUNTED_CV * logged.values)
    unsized_min = record.carbs_g.t_min[np.isnan(record.carbs_g.values)]
    meals = meals.with_more(unsized_min, _UNSIZED_G, _UNSIZED_CV)

    # At night a small rise is more often the rebound from a dip than a meal.
    found = rises(sensor)
    hour = record.clock.minute_of_day(found.t_min) / MIN_PER_H
    awake = (hour > _WAKING_HOURS[0]) & (hour < _WAKING_HOURS[1])
    unexplained = counts_near(meals, found.t_min, 120, 60) == 0
    unlogged_min = found.t_min[unexplained & (awake | (found.values > 2))] - _BIN_MIN / 2
    meals = meals.with_more(unlogged_min, _UNSIZED_G, _UNSIZED_CV)

    # A slow gut leaves no sharp rise, so a meal is also suspected where the next or the last day
    # has one. If there was none, the filter finds its size to be near zero.
    for shift_min in (MIN_PER_DAY, -MIN_PER_DAY):
        habit_min = meals.t_min[np.diff(meals.t_min, prepend=-np.inf) > 120] + shift_min
        watched = counts_near(sensor, habit_min, 0, 60) > 0
        missing = counts_near(meals, habit_min, 150, 150) == 0
        meals = meals.with_more(habit_min[watched & missing], _HABIT_G, _HABIT_CV)
    return meals


def counts_near(series: Series, t_min: Floats, before_min: float, after_min: float) -> Ints:
    """How many entries lie in the window around each time."""
    times_min = series.t_min
    return times_min.searchsorted(t_min + after_min) - times_min.searchsorted(t_min - before_min)
