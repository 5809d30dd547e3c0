"""From a record to the fitted model, with the priors that the person's habits set.

Someone whose record is too short or too bare to fit gets the population's parameters.
"""

from dataclasses import dataclass

import numpy as np

from dosefit.compiled.threads import one_blas_thread
from dosefit.core.arrays import Floats
from dosefit.core.errors import NoAnswerError
from dosefit.physiology.injections import stand_in_injections
from dosefit.physiology.insulins import fast_insulin
from dosefit.physiology.type1.diary import Diary, read_diary
from dosefit.physiology.type1.inputs import (
    filter_data,
    food_inputs,
    habitual_ratio,
    within_sensor_range,
)
from dosefit.physiology.type1.intake import RAPID_KERNELS, convolve
from dosefit.physiology.type1.model import FOOD_INPUTS, MODEL
from dosefit.physiology.type1.uncertainty import Type1Estimate, allow_for_misfit, draw_parameters
from dosefit.record import Record, grid
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H
from dosefit.statespace import Fit, Stop, fit
from dosefit.statespace.model import free_parameters

_ISF_TIMES_DAILY_U = 38.0  # mmol/L
_CARBS_OVER_DAILY_U = 450.0  # g
_USUAL_DAILY_U = (8.0, 300.0)
_ISF_LOG_SD, _ISF_LOG_SD_WITHOUT_TOTAL = 0.4, 0.7
_RATIO_LOG_SD, _RATIO_LOG_SD_WITHOUT_HABIT = 0.25, 0.6
_MISCOUNT = 0.22
_TYPICAL_DAILY_U = 40.0
_VARIED = ("isf_score", "ratio_score", "absorption_time", "early_action", "return_rate")
# The medians of the fits to 21 people of AZT1D and T1D-UOM, who are noisier than the priors say.
_TYPICAL_NOISE = {
    "snack_noise": 0.2,
    "snack_sin": -0.5,
    "snack_cos": -0.2,
    "digestion_noise": 0.12,
    "drift_sd": 0.009,
    "sensor_sd": 0.14,
    "treatment_noise": 0.38,
}


@dataclass(frozen=True)
class Type1Fit:
    diary: Diary
    estimate: Type1Estimate
    """The parameters to use, with their uncertainty."""
    mode: Fit
    """The filter's own fit, before any allowance for what the model misses."""
    independence: float
    """The share of the variation in insulin that food does not account for."""
    habitual_ratio_g_per_u: float | None


@one_blas_thread()
def fit_type1(record: Record) -> Type1Fit:
    """Raises `NoAnswerError` if the record cannot show this person's responses."""
    diary = read_diary(record)
    bolus_u_per_day = diary.per_day(diary.bolus_u)
    total_u_per_day = bolus_u_per_day + (diary.background_u_per_day or bolus_u_per_day)
    daily_u = float(np.clip(total_u_per_day, *_USUAL_DAILY_U))
    total_known = diary.background_u_per_day and daily_u == total_u_per_day
    isf_log_sd = _ISF_LOG_SD if total_known else _ISF_LOG_SD_WITHOUT_TOTAL

    habit = habitual_ratio(diary)
    ratio = habit or _CARBS_OVER_DAILY_U / daily_u
    food_g = food_inputs(diary, ratio)
    logged_g, excess_g, lone_g, *_ = food_g
    independence = _independence(diary, logged_g, lone_g / ratio)
    error_variance = _MISCOUNT**2 * (logged_g @ logged_g)
    logged_u_per_day = diary.per_day(diary.insulin_u)
    settings = {
        **_prior_settings(max(daily_u, logged_u_per_day), record.insulin),
        **{
            f"mean_{kind}": diary.per_day(grams) / MIN_PER_DAY
            for kind, grams in zip(FOOD_INPUTS, food_g, strict=True)
        },
        "mean_glucose": float(np.nanmean(diary.glucose_mmol_l)),
        "unlogged_insulin": max(daily_u - logged_u_per_day, 0) / MIN_PER_DAY,
        "first_insulin": diary.per_day(diary.basal_u) / MIN_PER_DAY,
        "first_long_acting": diary.per_day(diary.long_acting_u) / MIN_PER_DAY,
        "isf_log_sd": isf_log_sd,
        "expected_ratio": ratio,
        "ratio_log_sd": _RATIO_LOG_SD if habit else _RATIO_LOG_SD_WITHOUT_HABIT,
        "count_shrinkage": min(0.9, error_variance / (excess_g @ excess_g + 1e-9)),
    }
    data = within_sensor_range(filter_data(diary, food_g, diary.wall_min, diary.glucose_mmol_l))
    mode = fit(MODEL, data, settings, tolerance=tolerance(diary))
    if mode.stop is Stop.NOT_FINITE:
        raise NoAnswerError(
            "no_fit", "The model cannot follow this record. Check the units of doses and carbs."
        )
    counted_habit = habit if diary.has_counted_carbs else None
    return Type1Fit(diary, allow_for_misfit(mode, independence), mode, independence, counted_habit)


def _prior_settings(daily_u: float, insulin: str) -> dict[str, float]:
    """What is expected of someone who takes so many units a day of this insulin."""
    fast = fast_insulin(insulin)
    return {
        "mean_insulin": daily_u / MIN_PER_DAY,
        "expected_isf": _ISF_TIMES_DAILY_U / min(daily_u, _USUAL_DAILY_U[1]),
        "expected_ratio": _CARBS_OVER_DAILY_U / daily_u,
        "first_depot_min": fast.first_depot_min,
        "second_depot_min": fast.second_depot_min,
    }


def tolerance(diary: Diary) -> float:
    """In log-likelihood. It grows with the record, whose intervals soon stop narrowing."""
    return max(0.1, diary.days / 150)


def _independence(diary: Diary, logged_g: Floats, lone_u: Floats) -> float:
    def acting(amounts: Floats) -> Floats:
        return convolve(amounts - amounts[diary.used].mean(), RAPID_KERNELS[1])[diary.used]

    insulin, food = acting(diary.insulin_u), np.c_[acting(logged_g), acting(lone_u)]
    rest = insulin - food @ np.linalg.lstsq(food, insulin)[0]
    return float(rest @ rest / (insulin @ insulin))


def population_values(record: Record) -> Floats:
    """Glucose rests at its mean on the logged background insulin, which is half the day's total."""
    readings, basal_u_per_day = record.sensor_mmol_l(), 0.0
    if record.has_pump and len(readings):
        hours_min = grid.even_edges(readings.t_min[0] - MIN_PER_H, readings.t_min[-1], MIN_PER_H)
        rates = record.basal_u_per_h.held_at(hours_min)
        basal_u_per_day = 24 * float(rates[rates > 0].sum() / max((rates > 0).sum(), 1))
    injected_u_per_day = usual.u_per_day if (usual := stand_in_injections(record)) else 0.0
    background_u = basal_u_per_day or injected_u_per_day
    daily_u = max(2 * background_u, _USUAL_DAILY_U[0]) if background_u else _TYPICAL_DAILY_U
    settings = _prior_settings(daily_u, record.insulin) | {
        **_TYPICAL_NOISE,
        "unlogged_insulin": (daily_u - background_u) / MIN_PER_DAY,
        "first_insulin": basal_u_per_day / MIN_PER_DAY,
        "first_long_acting": (background_u - basal_u_per_day) / MIN_PER_DAY,
        "isf_log_sd": _ISF_LOG_SD_WITHOUT_TOTAL,
    }
    if len(readings):
        settings["mean_glucose"] = float(readings.values.mean())
    return MODEL.values(settings)


def population_draws(record: Record, count: int) -> Floats:
    """`population_values`, and then draws from the prior around them."""
    values, free = population_values(record), free_parameters(MODEL, None)
    variances = np.where(np.isin(free.names, _VARIED), 1 / free.precision, 1e-12)
    return np.vstack([values, draw_parameters(values, np.diag(variances), count - 1)])
