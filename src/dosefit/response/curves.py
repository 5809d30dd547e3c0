"""A person's response curves: paired runs of the fitted model, averaged over the record."""

from dataclasses import dataclass, replace

import numpy as np

from dosefit.arrays import Floats
from dosefit.errors import NoAnswerError
from dosefit.physiology.type1 import BIN_MIN, MODEL, Diary, fit_type1, glucose_change
from dosefit.physiology.type1.fitting import prior_settings
from dosefit.record import Record
from dosefit.record.units import MIN_PER_DAY
from dosefit.response.figures import CURVE_MIN

_MOMENTS = 24
_LEAD_BINS = 144  # in which the depots fill, and the dose of the moment before wears off
_GOLDEN = (5**0.5 - 1) / 2
_MEAL_G = 10.0
_POPULATION_DAILY_U = 40.0


@dataclass(frozen=True)
class Curves:
    """The change in glucose at `CURVE_MIN` after a dose or a meal, all else unchanged."""

    insulin_mmol_l_per_u: Floats
    """Never positive."""
    carbs_mmol_l_per_g: Floats
    """Never negative."""
    personal: bool
    """False for the population's curves."""


def learn_curves(record: Record) -> Curves:
    """The person's own curves, or the population's where the record supports none."""
    try:
        fit = fit_type1(record)
    except NoAnswerError:
        return population_curves(record.insulin)
    drop, rise = paired_runs(fit.diary, fit.estimate.values)
    return Curves(-drop[0].mean(axis=0), rise[0].mean(axis=0), personal=True)


def population_curves(insulin: str = "rapid") -> Curves:
    """Those of someone who takes about 40 U a day."""
    steady = _POPULATION_DAILY_U / MIN_PER_DAY
    values = MODEL.values(prior_settings(_POPULATION_DAILY_U, insulin) | {"first_insulin": steady})
    one, none = np.ones(1), np.zeros(1)
    at_rest = Diary(
        basal_u=one * steady * BIN_MIN,
        bolus_u=none,
        long_acting_u=none,
        food_g=none,
        t_min=none,
        wall_min=none,
        sensor_mmol_l=one * MODEL.named(values).mean_glucose,
        used=one > 0,
        basal_unknown=none > 0,
        carbs_g=none,
        notes=(),
    )
    drop, rise = paired_runs(at_rest, values)
    return Curves(-drop[0, 0], rise[0, 0], personal=False)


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
