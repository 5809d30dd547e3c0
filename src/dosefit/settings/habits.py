"""What a person's own doses show of their settings, and for how many weeks those have held."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dosefit.core.arrays import Bools, Floats, Ints
from dosefit.core.errors import NoAnswerError
from dosefit.physiology.type1 import BINS_PER_DAY, Diary
from dosefit.physiology.type1.intake import BINS_PER_H, MEAL_REACH_BINS, around
from dosefit.settings import limits
from dosefit.settings.schedules import HOURS, Setting, blocks_of

FEWEST_DOSES = 3

# What a correction is taken to aim at, and the glucose over which a bolus surely holds one.
CORRECTED_TO_MMOL_L, _SURELY_CORRECTED_MMOL_L = 6.1, 8.5
_SCHEDULED_SHARE, _PLAUSIBLE_OF_LEVEL = 0.12, (0.7, 1.15)
_LOOP_TARGET_MMOL_L, _NEAREST_SHARE, _TREND_BINS = 6.5, 0.25, 3
_BOLUS_SPENT_H = 3
_FORTNIGHT_BINS = 14 * BINS_PER_DAY
_SAME_RATIO = 0.1


def bolused_meals(diary: Diary) -> Bools:
    return diary.used & (diary.carbs_g > 0) & (around(diary.bolus_u) > 0)


def corrections(diary: Diary) -> Bools:
    """Boluses at a high reading, with or without food."""
    return (diary.bolus_u > 0) & (diary.filled_mmol_l > _SURELY_CORRECTED_MMOL_L)


def lone_corrections(diary: Diary) -> Bools:
    return corrections(diary) & (around(diary.food_g) == 0)


def basal_u_per_h(diary: Diary, closed_loop: bool) -> Floats | None:
    """The schedule: each hour's median rate. For a closed loop, the rate to which it returns."""
    known, hour = diary.used & ~diary.basal_unknown, diary.hour
    rates = (diary.basal_u * BINS_PER_H).round(3)
    by_hour = [rates[known & (hour == h)] for h in HOURS]
    if not all(map(len, by_hour)) or not rates[known].any():
        return None
    if not closed_loop:
        return np.array([np.quantile(rates, 0.5, method="lower") for rates in by_hour])
    profile = _near_target_u_per_h(diary, known, rates)
    for block in blocks_of(Setting.BASAL):
        # A loop with nothing to correct often rests at exactly the profile's rate.
        least, most = profile[block.from_hour] * np.array(_PLAUSIBLE_OF_LEVEL)
        own = rates[known & block.hours[hour]]
        plausible = own[(least < own) & (own < most)]
        values, counts = np.unique(plausible, return_counts=True)
        if counts.max(initial=0) >= _SCHEDULED_SHARE * len(own):
            profile[block.hours] = values[counts.argmax()]
    return profile


def _near_target_u_per_h(diary: Diary, known: Bools, rates: Floats) -> Floats:
    """What a loop gives when glucose is steady near its target, so that it has little to correct.

    Its mean rate can be twice the profile's in someone who is often high.
    """
    glucose, hour = diary.filled_mmol_l, diary.hour
    offsets = np.c_[glucose - _LOOP_TARGET_MMOL_L, 2 * (glucose - np.roll(glucose, _TREND_BINS))]
    distance, blocks = np.hypot(*offsets.T), [b.hours for b in blocks_of(Setting.BASAL)]
    near = np.zeros(len(hour), dtype=bool)
    for hours in blocks:
        own = known & hours[hour]
        near |= own & (distance <= np.quantile(distance[own], _NEAREST_SHARE))
    # A level for each block, and a slope to glucose and to its trend that all of them share.
    design = np.c_[np.transpose(blocks)[hour], offsets]
    levels = np.linalg.lstsq(design[near], rates[near])[0][: len(blocks)]
    return (levels @ np.array(blocks)).clip(0).round(2)


def carb_ratio_g_per_u(diary: Diary) -> Floats | None:
    """By meal, preferring those eaten near the target, whose boluses hold little correction."""
    meals = bolused_meals(diary)
    if meals.sum() < FEWEST_DOSES:
        return None
    # Only the largest bolus is the meal's: a closed loop adds its own corrections around it.
    nearby_u = sliding_window_view(np.pad(diary.bolus_u, MEAL_REACH_BINS), 2 * MEAL_REACH_BINS + 1)
    ratios = diary.carbs_g[meals] / nearby_u[meals].max(axis=1)
    near_target, hour = diary.filled_mmol_l[meals] < _SURELY_CORRECTED_MMOL_L, diary.hour[meals]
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
    factors = (diary.filled_mmol_l[lone] - CORRECTED_TO_MMOL_L) / around(diary.bolus_u)[lone]
    low, median, high = np.quantile(factors, [0.25, 0.5, 0.75])
    # Doses that follow no rule were more likely taken for food that was not logged.
    return np.full(24, median.round(2)) if high < 1.6 * low else None


def used_factors_mmol_l_per_u(diary: Diary, ratio_g_per_u: Floats | None) -> Floats | None:
    """The factor of each correction that came with little insulin on board, if there are enough."""
    running_u = diary.bolus_u.cumsum() - diary.bolus_u
    earlier_u = running_u - np.roll(running_u, _BOLUS_SPENT_H * BINS_PER_H)
    chosen, correction_u = diary.used & corrections(diary) & (earlier_u < 1e-6), diary.bolus_u
    if ratio_g_per_u is None:
        chosen &= lone_corrections(diary)
    else:
        correction_u = correction_u - around(diary.food_g / ratio_g_per_u[diary.hour])
    chosen &= correction_u > 0
    if chosen.sum() < 2 * FEWEST_DOSES:
        return None
    return np.asarray((diary.filled_mmol_l[chosen] - CORRECTED_TO_MMOL_L) / correction_u[chosen])


def recent_weeks(diary: Diary) -> tuple[Diary, Ints]:
    """The last 28 days with usable readings, or 14 if the carb ratio was another before them.

    Also gives the bins of `diary` that it holds. The day before comes along, and is not `used`.
    """
    used = diary.used
    if (used & ~diary.basal_unknown).sum() >= limits.FEWEST_DAYS * BINS_PER_DAY:
        used = used & ~diary.basal_unknown
    if (days := used.sum() / BINS_PER_DAY) < limits.FEWEST_DAYS:
        raise NoAnswerError(
            "too_little_data",
            f"Only {days:.1f} days have sensor readings while insulin and food were logged. "
            f"A review of settings needs {limits.FEWEST_DAYS:g} days, and is good from about 14.",
        )
    fortnights_ago = (used[::-1].cumsum()[::-1] - 1) // _FORTNIGHT_BINS
    later, earlier = (replace(diary, used=used & (fortnights_ago == n)) for n in (0, 1))
    ratios = [r for part in (later, earlier) if (r := carb_ratio_g_per_u(part)) is not None]
    changed = len(ratios) == 2 and abs(np.log(ratios[0] / ratios[1]).mean()) > _SAME_RATIO
    used = later.used if changed else later.used | earlier.used
    worn = np.flatnonzero(used.reshape(-1, BINS_PER_DAY).any(axis=1))
    days_kept = np.union1d(worn, np.maximum(worn - 1, 0))
    bins = (np.c_[days_kept] * BINS_PER_DAY + np.arange(BINS_PER_DAY)).ravel()
    return replace(diary, used=used).take(bins), bins
