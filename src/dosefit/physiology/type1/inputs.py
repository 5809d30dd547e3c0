"""From bins to the rows of the filter, with the food that the logs only hint at."""

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.physiology.type1.diary import Diary
from dosefit.physiology.type1.intake import (
    BIN_MIN,
    BINS_PER_DAY,
    BINS_PER_STEP,
    FOOD_KERNELS,
    STEP_MIN,
    Intake,
    around,
    convolve,
    per_min,
)
from dosefit.physiology.type1.model import FOOD_INPUTS, INPUTS
from dosefit.record.units import MIN_PER_DAY, SENSOR_RANGE_MMOL_L
from dosefit.statespace import Data
from dosefit.statespace.data import FIRST_INPUT, IS_OBSERVED

_MEAL_NOISE = [INPUTS.index(name) for name in ("meal_squared", "digesting_squared")]
LOW_INPUTS = [INPUTS.index(name) for name in ("falling", "low")]
_TREATMENT_REACH_BINS, _SKIP_REACH_BINS = 4, 21


def day_angle(wall_min: Floats) -> Floats:
    return 2 * np.pi * wall_min / MIN_PER_DAY


def habitual_ratio(diary: Diary) -> float | None:
    """Grams per unit at the person's usual meal."""
    bolus_u = around(diary.bolus_u)
    food_g = diary.carbs_g if diary.has_counted_carbs else diary.food_g
    meals = diary.used & (food_g > 0) & (bolus_u > 0)
    if meals.sum() < 3:
        return None
    return float(np.median(around(food_g)[meals] / bolus_u[meals]))


def food_inputs(diary: Diary, ratio_g_per_u: float) -> Floats:
    """In grams: food as logged, its excess over the usual, and what boluses would have covered.

    A lone bolus comes with no logged meal and no high glucose to explain it. Extra is the rest
    of the bolus insulin, less what the logged food accounts for. Skipped is the food that is
    usual at that time of day, when nothing shows within two hours.
    """
    covered_g, logged_g = diary.bolus_u * ratio_g_per_u, diary.food_g
    high = np.clip((diary.filled_mmol_l - 7) / 3, 0, 1)
    lone_g = covered_g * (around(logged_g) == 0) * (1 - high)
    # Food without a bolus is mostly for a low. Its count is small, but not for being an error.
    counted = np.sign(diary.carbs_g * around(diary.bolus_u))
    usual_g, usual_meals = (
        _daily_pattern(diary, x, 80) for x in (counted * diary.carbs_g, counted)
    )
    excess_g = counted * (diary.carbs_g - usual_g / np.maximum(usual_meals, 1e-12))
    skipped_g = _daily_pattern(diary, logged_g) * (around(logged_g + lone_g, _SKIP_REACH_BINS) == 0)
    return np.array([logged_g, excess_g, lone_g, covered_g - lone_g - logged_g, skipped_g])


def _daily_pattern(diary: Diary, amounts: Floats, sd_min: float = 30) -> Floats:
    """The mean amount in the bins at about each bin's time of day."""
    slot = (diary.wall_min % MIN_PER_DAY // BIN_MIN).astype(int)
    angle = day_angle(np.arange(0, MIN_PER_DAY, BIN_MIN, dtype=np.float64))
    nearness = np.exp((np.cos(np.c_[angle] - angle) - 1) / day_angle(np.array(sd_min)) ** 2)
    total, bins = (nearness @ np.bincount(slot, x * diary.used, BINS_PER_DAY) for x in (amounts, 1))
    return (total / bins)[slot]


def data_without_more_food(
    intake: Intake, wall_min: Floats, glucose_mmol_l: Floats, now: int
) -> Data:
    """Rows in which only logged food is eaten from bin `now` on, and none is presumed before."""
    food_g = np.zeros((len(FOOD_INPUTS), len(wall_min)))
    food_g[FOOD_INPUTS.index("logged")] = intake.food_g
    data = filter_data(intake, food_g, wall_min, glucose_mmol_l)
    later = data.rows[now // BINS_PER_STEP :, FIRST_INPUT:]
    later[:, [*_MEAL_NOISE, *LOW_INPUTS]] = 0
    later[:, INPUTS.index("fasting")] = 1
    return data


def within_sensor_range(data: Data) -> Data:
    """Without the readings at a sensor's limits, which would flatten the largest swings."""
    rows, (floor, ceiling) = data.rows.copy(), SENSOR_RANGE_MMOL_L
    top = max(np.nanmax(data.readings), ceiling)  # some sensors reach higher
    rows[(data.readings < floor + 0.05) | (data.readings > top - 0.05), IS_OBSERVED] = 0
    return Data(data.t_min, rows)


def with_exact_meals(data: Data) -> Data:
    """The rows without the noise of miscounted and unevenly digested meals."""
    rows = data.rows.copy()
    rows[:, FIRST_INPUT:][:, _MEAL_NOISE] = 0
    return Data(data.t_min, rows)


def filter_data(intake: Intake, food_g: Floats, wall_min: Floats, glucose_mmol_l: Floats) -> Data:
    """A row for every 15 minutes. `food_g` is as `food_inputs` gives it; all are by bin."""
    glucose = glucose_mmol_l[::BINS_PER_STEP]
    # People eat, mostly unlogged, when glucose is low or will be in half an hour.
    heading = glucose + 2 * np.minimum(np.diff(glucose, prepend=np.nan), 0)
    # What they eat for a low takes hours to digest. A loop stops at the same lows, so a fit that
    # missed this food would put the rise down to the lack of insulin.
    earlier = (np.r_[np.full(lag, np.nan), glucose_mmol_l[:-lag]] for lag in (1, 2))
    lowest = np.fmin.reduce([glucose_mmol_l, *earlier])[::BINS_PER_STEP]
    unlogged = around(intake.food_g, _TREATMENT_REACH_BINS)[::BINS_PER_STEP] == 0
    angle = day_angle(wall_min[1::BINS_PER_STEP])
    logged_g, _, lone_g, extra_g, skipped_g = food_g
    meal_squared = logged_g**2 + (lone_g + extra_g * (around(logged_g) == 0)) ** 2
    meal_squared += skipped_g * around(skipped_g, _SKIP_REACH_BINS)
    digesting_squared = np.maximum(convolve(meal_squared, FOOD_KERNELS[1:6].mean(axis=0)), 0)
    none = np.zeros((len(FOOD_KERNELS), len(logged_g)))
    absorbed_g = [convolve(grams, FOOD_KERNELS) if grams.any() else none for grams in food_g]
    return Data.at_knots(
        np.arange(0, STEP_MIN * len(glucose), STEP_MIN, dtype=np.float64),
        glucose,
        *per_min(np.array([intake.fast_u, intake.long_acting_u]), BINS_PER_STEP),
        np.sin(angle),
        np.cos(angle),
        *per_min(np.vstack([*absorbed_g, meal_squared, digesting_squared]), BINS_PER_STEP),
        np.nan_to_num(np.clip((5 - heading) / 1.5, 0, 1)),
        np.nan_to_num(np.clip(4.6 - lowest, 0, 1)) * unlogged,
        np.zeros_like(glucose),
    )
