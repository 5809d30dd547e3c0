"""A person's response curves: paired runs of the fitted model, averaged over the record."""

from dataclasses import dataclass, replace

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.physiology.type1 import BIN_MIN, MODEL, Diary, Type1Fit, glucose_change
from dosefit.response.figures import CURVE_MIN

_MOMENTS = 24
_LEAD_BINS = 144  # in which the depots fill, and the dose of the moment before wears off
_GOLDEN = (5**0.5 - 1) / 2
_MEAL_G = 10.0


@dataclass(frozen=True)
class MeanCurves:
    """The change in glucose at `CURVE_MIN` after a dose or a meal, all else unchanged."""

    insulin_mmol_l_per_u: Floats
    """Never positive."""
    carbs_mmol_l_per_g: Floats
    """Never negative."""
    personal: bool
    """False for the population's curves."""


def fitted_curves(fit: Type1Fit) -> MeanCurves:
    drop, rise = paired_runs(fit.diary, fit.estimate.values)
    return MeanCurves(-drop[0].mean(axis=0), rise[0].mean(axis=0), personal=True)


def resting_curves(values: Floats) -> MeanCurves:
    """Those of the population's parameters, for someone who rests on background insulin."""
    p = MODEL.named(values)
    one, none = np.ones(1), np.zeros(1)
    at_rest = Diary(
        basal_u=one * p.first_insulin * BIN_MIN,
        bolus_u=none,
        long_acting_u=one * p.first_long_acting * BIN_MIN,
        food_g=none,
        t_min=none,
        wall_min=none,
        sensor_mmol_l=one * p.mean_glucose,
        used=one > 0,
        basal_unknown=none > 0,
        carbs_g=none,
        notes=(),
    )
    drop, rise = paired_runs(at_rest, values)
    return MeanCurves(-drop[0, 0], rise[0, 0], personal=False)


def paired_runs(diary: Diary, values: Floats) -> tuple[Floats, Floats]:
    """The drop from 1 U more and the rise from 10 g more, per gram: [vectors, moments, lags]."""
    read = np.flatnonzero(diary.used)
    # Golden steps cover the record evenly without falling in step with the time of day.
    moments = np.unique(read[(np.arange(_MOMENTS) * _GOLDEN % 1 * len(read)).astype(int)])
    lags = np.arange(-_LEAD_BINS, len(CURVE_MIN))
    windows = diary.take((np.c_[moments] + lags).ravel().clip(0, len(diary.t_min) - 1))
    once = np.tile(lags == 0, len(moments))
    dosed = replace(windows, bolus_u=windows.bolus_u + once)
    fed = replace(windows, food_g=windows.food_g + _MEAL_G * once)
    fall, rise = (
        glucose_change(windows, values, changed).reshape(-1, len(moments), len(lags))[
            ..., lags >= 0
        ]
        for changed in (dosed, fed)
    )
    return (fall[..., :1] - fall).clip(0), (rise - rise[..., :1]).clip(0) / _MEAL_G
