"""A person's response curves, from paired runs of the fitted model, and what is read off them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.physiology.type1 import BIN_MIN, BINS_PER_DAY, MODEL, Diary, Type1Fit, glucose_change
from dosefit.physiology.type1.model import RATIO_WINDOW_MIN
from dosefit.record import Clock
from dosefit.record.units import MIN_PER_DAY
from dosefit.response.result import Stretch, numbers, trace

_MOMENTS = 24
_LEAD_BINS = 144  # in which the depots fill, and the dose of the moment before wears off
_GOLDEN = (5**0.5 - 1) / 2
_MEAL_G = 10.0
CURVE_MIN = np.arange(0, 481, BIN_MIN)
ISF, CSF, RATIO = "isf_mmol_l_per_u", "csf_mmol_l_per_g", "carb_ratio_g_per_u"
_STRETCH_DAYS = 7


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


def largest(curves: Floats) -> Floats:
    """Within 6 h."""
    return curves[..., RATIO_WINDOW_MIN[1] >= CURVE_MIN].max(axis=-1)


def settled(curves: Floats) -> Floats:
    """The mean from 4 to 6 h."""
    first, last = CURVE_MIN.searchsorted(RATIO_WINDOW_MIN)
    return curves[..., first : last + 1].mean(axis=-1)


def last_week(
    clock: Clock, t_min: Floats, glucose_mmol_l: Floats, fitted_mmol_l: Mapping[str, Floats]
) -> Stretch:
    """Takes values at even times with NaN for no reading, and thins them to about 700."""
    read = np.flatnonzero(~np.isnan(glucose_mmol_l))
    read = read[t_min[read] > t_min[read[-1]] - _STRETCH_DAYS * MIN_PER_DAY]
    read = read[:: -(-3 * len(read) // (_STRETCH_DAYS * BINS_PER_DAY))]
    before_gaps = read[:-1][np.diff(t_min[read]) > 45]
    shown = np.union1d(read, before_gaps + 1)
    gap = np.where(np.isin(shown, read), 0, np.nan)  # one empty point breaks a line
    return Stretch(
        start=clock.to_datetime(t_min[shown[0]]),
        days=numbers((t_min[shown] - t_min[shown[0]]) / MIN_PER_DAY),
        glucose_mmol_l=trace(glucose_mmol_l[shown] + gap),
        fitted_mmol_l={name: trace(fit[shown] + gap) for name, fit in fitted_mmol_l.items()},
    )
