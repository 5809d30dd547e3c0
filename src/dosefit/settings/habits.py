"""What a person's own doses show of their settings."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dosefit.arrays import Bools, Floats, Ints
from dosefit.physiology.type1 import BIN_MIN, Diary
from dosefit.record.units import MIN_PER_H
from dosefit.settings.schedules import HOURS, Setting, blocks_of

BINS_PER_H = round(MIN_PER_H / BIN_MIN)
FEWEST_DOSES = 3

_MEAL_REACH_BINS = 9
_TARGET_MMOL_L, _CORRECTED_OVER_MMOL_L = 6.1, 8.5
_SCHEDULED_SHARE = 0.15


def hour_of(diary: Diary) -> Ints:
    return (diary.wall_min // MIN_PER_H % 24).astype(np.int64)


def around_meal(amounts: Floats) -> Floats:
    """The sum within 45 minutes of each bin."""
    return np.convolve(amounts, np.ones(2 * _MEAL_REACH_BINS + 1), "same")


def bolused_meals(diary: Diary) -> Bools:
    return diary.used & (diary.carbs_g > 0) & (around_meal(diary.bolus_u) > 0)


def lone_corrections(diary: Diary) -> Bools:
    """Boluses at a high reading, with no logged food near."""
    high = diary.filled_mmol_l > _CORRECTED_OVER_MMOL_L
    return (diary.bolus_u > 0) & high & (around_meal(diary.food_g) == 0)


def basal_u_per_h(diary: Diary, closed_loop: bool) -> Floats | None:
    """The schedule: each hour's median rate. For a closed loop, the rate to which it returns."""
    known, hour = diary.used & ~diary.basal_unknown, hour_of(diary)
    rates = (diary.basal_u * BINS_PER_H).round(3)
    by_hour = [rates[known & (hour == h)] for h in HOURS]
    if not all(map(len, by_hour)) or not rates[known].any():
        return None
    if not closed_loop:
        return np.array([np.quantile(rates, 0.5, method="lower") for rates in by_hour])
    commonest, shares = np.transpose([_commonest(rates) for rates in by_hour])
    if np.median(shares) >= _SCHEDULED_SHARE:
        return np.where(shares >= _SCHEDULED_SHARE / 2, commonest, np.median(commonest))
    typical = np.empty(24)
    for block in blocks_of(Setting.BASAL):
        typical[block.hours] = rates[known & block.hours[hour]].mean().round(2)
    return typical


def _commonest(rates: Floats) -> tuple[float, float]:
    """With its share. A loop also rests at its lowest and highest rate, so those do not count."""
    values, counts = np.unique(rates, return_counts=True)
    counts[0] *= values[0] > 0
    counts[-1] *= values[-1] < 1.5 * np.median(rates)
    return values[counts.argmax()], counts.max() / len(rates)


def carb_ratio_g_per_u(diary: Diary) -> Floats | None:
    """By meal, preferring those eaten near the target, whose boluses hold little correction."""
    meals = bolused_meals(diary)
    if meals.sum() < FEWEST_DOSES:
        return None
    # Only the largest bolus is the meal's: a closed loop adds its own corrections around it.
    nearby_u = sliding_window_view(
        np.pad(diary.bolus_u, _MEAL_REACH_BINS), 2 * _MEAL_REACH_BINS + 1
    )
    ratios = diary.carbs_g[meals] / nearby_u[meals].max(axis=1)
    near_target, hour = diary.filled_mmol_l[meals] < _CORRECTED_OVER_MMOL_L, hour_of(diary)[meals]
    habit = np.empty(24)
    for block in blocks_of(Setting.CARB_RATIO):
        choices = block.hours[hour] & near_target, block.hours[hour], hour >= 0
        chosen = next(choice for choice in choices if choice.sum() >= FEWEST_DOSES)
        habit[block.hours] = np.median(ratios[chosen]).round(1)
    return habit


def correction_mmol_l_per_u(diary: Diary, closed_loop: bool) -> Floats | None:
    """A closed loop's own boluses are each part of a correction, and so do not show the factor."""
    lone = diary.used & lone_corrections(diary)
    if closed_loop or lone.sum() < 2 * FEWEST_DOSES:
        return None
    factors = (diary.filled_mmol_l[lone] - _TARGET_MMOL_L) / around_meal(diary.bolus_u)[lone]
    low, median, high = np.quantile(factors, [0.25, 0.5, 0.75])
    # Doses that follow no rule were more likely taken for food that was not logged.
    return np.full(24, median.round(2)) if high < 1.6 * low else None
