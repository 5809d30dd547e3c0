"""From a diary to the fitted model: its inputs, and the priors that the person's habits set."""

from dataclasses import dataclass

import numpy as np

from dosefit.arrays import Bools, Floats
from dosefit.errors import NoAnswerError
from dosefit.record.units import MIN_PER_DAY
from dosefit.response.diary import BIN_MIN, BINS_PER_DAY, Diary, convolve
from dosefit.response.kernels import FOOD_KERNELS, insulin_kernels
from dosefit.response.model import INPUTS, MODEL
from dosefit.statespace import Data, Fit, Named, Stop, fit

BINS_PER_STEP = 3
ENOUGH_INDEPENDENCE = 0.02

_ISF_TIMES_DAILY_U = 38.0  # mmol/L
_CARBS_OVER_DAILY_U = 450.0  # g
_USUAL_DAILY_U = (8.0, 300.0)
_ISF_LOG_SD, _ISF_LOG_SD_WITHOUT_TOTAL = 0.4, 0.7
_RATIO_LOG_SD, _RATIO_LOG_SD_WITHOUT_HABIT = 0.25, 0.6
_MISCOUNT = 0.22
_MEAL_REACH_BINS, _SKIP_REACH_BINS = 9, 21


@dataclass(frozen=True)
class Learned:
    diary: Diary
    fit: Fit
    insulin_kernels: Floats
    fasting: Named
    """The model's food inputs while nothing is eaten."""
    isf_log_sd: float
    """Of the population, given what is known of the daily insulin."""
    independence: float
    """The share of the variation in insulin that food does not account for."""
    habitual_ratio_g_per_u: float | None


def learn(diary: Diary, insulin: str) -> Learned:
    bolus_u_per_day = diary.per_day(diary.bolus_u)
    logged_u_per_day = bolus_u_per_day + (diary.background_u_per_day or bolus_u_per_day)
    daily_u = float(np.clip(logged_u_per_day, *_USUAL_DAILY_U))
    total_known = diary.background_u_per_day and daily_u == logged_u_per_day
    isf_log_sd = _ISF_LOG_SD if total_known else _ISF_LOG_SD_WITHOUT_TOTAL

    habitual_ratio = _habitual_ratio(diary)
    ratio = habitual_ratio or _CARBS_OVER_DAILY_U / daily_u
    food_g = _food_inputs(diary, ratio)
    logged_g, excess_g, lone_g, *_ = food_g
    kernels = insulin_kernels(insulin)
    independence = _independence(diary, logged_g, lone_g / ratio, kernels[1])
    # Where insulin only ever follows food, the two differ in nothing but their assumed shapes.
    # That is too little to go on, so the fit then stays near the expected sensitivity.
    freedom = np.clip(np.sqrt(independence / ENOUGH_INDEPENDENCE), 0.2, 1)
    error_variance = _MISCOUNT**2 * (logged_g @ logged_g)
    settings = {
        "mean_glucose": float(np.nanmean(diary.glucose_mmol_l)),
        "mean_insulin": max(daily_u, diary.per_day(diary.insulin_u)) / MIN_PER_DAY,
        "expected_isf": _ISF_TIMES_DAILY_U / daily_u,
        "isf_log_sd": isf_log_sd * freedom,
        "expected_ratio": ratio,
        "ratio_log_sd": _RATIO_LOG_SD if habitual_ratio else _RATIO_LOG_SD_WITHOUT_HABIT,
        "count_shrinkage": min(0.9, error_variance / (excess_g @ excess_g + 1e-9)),
    }
    fitted = fit(MODEL, _data(diary, kernels, food_g), settings, tolerance=tolerance(diary))
    if fitted.stop is Stop.NOT_FINITE:
        raise NoAnswerError(
            "no_fit", "The model cannot follow this record. Check the units of doses and carbs."
        )
    resting = -np.repeat(food_g[:, diary.used].mean(axis=1), len(FOOD_KERNELS)) / BIN_MIN
    fasting = Named(**dict(zip(INPUTS[len(kernels) :], resting, strict=False)))
    return Learned(diary, fitted, kernels, fasting, isf_log_sd, independence, habitual_ratio)


def tolerance(diary: Diary) -> float:
    """In log-likelihood. It grows with the record, whose intervals soon stop narrowing."""
    return max(0.1, diary.days / 150)


def _around(amounts: Floats, reach_bins: int = _MEAL_REACH_BINS) -> Floats:
    return np.convolve(amounts, np.ones(2 * reach_bins + 1), "same")


def _habitual_ratio(diary: Diary) -> float | None:
    """Grams per unit at the person's usual meal."""
    bolus_u = _around(diary.bolus_u)
    meals = diary.used & (diary.carbs_g > 0) & (bolus_u > 0)
    if meals.sum() < 3:
        return None
    return float(np.median(_around(diary.carbs_g)[meals] / bolus_u[meals]))


def _food_inputs(diary: Diary, ratio_g_per_u: float) -> Floats:
    """In grams: food as logged, its excess over the usual, and what boluses would have covered.

    A lone bolus comes with no logged meal and no high glucose to explain it. Extra is the rest
    of the bolus insulin, less what the logged food accounts for. Skipped is the food that is
    usual at that time of day, when nothing shows within two hours.
    """
    covered_g, uncounted = diary.bolus_u * ratio_g_per_u, diary.uncounted_meals > 0
    unknown_size_g = _around(covered_g)[uncounted].mean() if uncounted.any() else 0.0
    logged_g = diary.carbs_g + unknown_size_g * uncounted
    high = np.clip((_filled(diary.glucose_mmol_l) - 7) / 3, 0, 1)
    lone_g = covered_g * (_around(logged_g) == 0) * (1 - high)
    counted = np.sign(diary.carbs_g)
    usual_g, usual_meals = (_daily_pattern(diary, x, 80) for x in (diary.carbs_g, counted))
    excess_g = counted * (diary.carbs_g - usual_g / np.maximum(usual_meals, 1e-12))
    skipped_g = _daily_pattern(diary, logged_g) * (
        _around(logged_g + lone_g, _SKIP_REACH_BINS) == 0
    )
    return np.array([logged_g, excess_g, lone_g, covered_g - lone_g - logged_g, skipped_g])


def _daily_pattern(diary: Diary, amounts: Floats, sd_min: float = 30) -> Floats:
    """The mean amount in the bins at about each bin's time of day."""
    slot = (diary.wall_min % MIN_PER_DAY // BIN_MIN).astype(int)
    angle = day_angle(np.arange(0, MIN_PER_DAY, BIN_MIN, dtype=np.float64))
    nearness = np.exp((np.cos(np.c_[angle] - angle) - 1) / day_angle(np.array(sd_min)) ** 2)
    total, bins = (nearness @ np.bincount(slot, x * diary.used, BINS_PER_DAY) for x in (amounts, 1))
    return (total / bins)[slot]


def _filled(glucose_mmol_l: Floats) -> Floats:
    known: Bools = ~np.isnan(glucose_mmol_l)
    return np.interp(np.arange(len(known)), np.flatnonzero(known), glucose_mmol_l[known])


def _independence(diary: Diary, logged_g: Floats, lone_u: Floats, kernel: Floats) -> float:
    def acting(amounts: Floats) -> Floats:
        return convolve(diary.centred(amounts), kernel)[diary.used]

    insulin, food = acting(diary.insulin_u), np.c_[acting(logged_g), acting(lone_u)]
    rest = insulin - food @ np.linalg.lstsq(food, insulin)[0]
    return float(rest @ rest / (insulin @ insulin))


def _data(diary: Diary, kernels: Floats, food_g: Floats) -> Data:
    def per_min(amounts: Floats) -> Floats:
        parts = (amounts[..., i::BINS_PER_STEP] for i in range(BINS_PER_STEP))
        return sum(parts, np.zeros(1)) / (BINS_PER_STEP * BIN_MIN)

    glucose = diary.glucose_mmol_l[::BINS_PER_STEP]
    # People eat, mostly unlogged, when glucose is low or will be in half an hour.
    heading = glucose + 2 * np.minimum(np.diff(glucose, prepend=np.nan), 0)
    angle = day_angle(diary.wall_min[1::BINS_PER_STEP])
    logged_g, _, lone_g, extra_g, skipped_g = food_g
    meal_squared = logged_g**2 + (lone_g + extra_g * (_around(logged_g) == 0)) ** 2
    meal_squared += skipped_g * _around(skipped_g, _SKIP_REACH_BINS)
    return Data.at_knots(
        diary.t_min[::BINS_PER_STEP],
        glucose,
        *per_min(convolve(diary.centred(diary.insulin_u), kernels)),
        *(row for grams in food_g for row in per_min(convolve(diary.centred(grams), FOOD_KERNELS))),
        per_min(meal_squared),
        per_min(np.maximum(convolve(meal_squared, FOOD_KERNELS[1:6].mean(axis=0)), 0)),
        np.nan_to_num(np.clip((5 - heading) / 1.5, 0, 1)),
        np.sin(angle),
        np.cos(angle),
    )


def day_angle(wall_min: Floats) -> Floats:
    return 2 * np.pi * wall_min / MIN_PER_DAY
