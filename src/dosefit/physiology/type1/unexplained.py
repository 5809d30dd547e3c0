"""The food that would explain what the logs leave unexplained."""

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.physiology.type1.fitting import Type1Fit
from dosefit.physiology.type1.intake import BINS_PER_STEP, FOOD_KERNELS, STEP_MIN, per_min
from dosefit.physiology.type1.model import gains
from dosefit.physiology.type1.paired import FASTING_RATE, food_rise_mmol_l, paired_run

_SNACK = FOOD_KERNELS[:3, :36].mean(axis=0).reshape(-1, BINS_PER_STEP).sum(axis=1)
_DRIFT_WINDOW = np.hanning(65)  # 16 hours
_LEAST_RISE_MMOL_L = 1.2
_ITERATIONS = 60


def unexplained_food_g(fit: Type1Fit) -> Floats:
    """Unlogged food, treatments of lows, and the part of a logged meal that was undercounted.

    It is for each bin of the diary, and 0 where the sensor was off. Food only raises glucose and
    comes in portions, so it is found by a sparse non-negative deconvolution (FISTA). What changes
    over many hours is drift.
    """
    diary, p = fit.diary, fit.estimate.parameters
    run = paired_run(diary, fit.estimate.values, diary, slice(None), BINS_PER_STEP)
    expected = run[FASTING_RATE, 0] + per_min(food_rise_mmol_l(diary.food_g, p), BINS_PER_STEP)
    rise = np.diff(diary.sensor_mmol_l[::BINS_PER_STEP], append=np.nan) - expected * STEP_MIN
    seen, rise = ~np.isnan(rise), np.nan_to_num(rise)
    weight = np.convolve(seen, _DRIFT_WINDOW, "same") + 1e-9

    def residual(food: Floats) -> Floats:
        rest = seen * (rise - np.convolve(food, _SNACK)[: len(rise)])
        return rest - seen * np.convolve(rest, _DRIFT_WINDOW, "same") / weight

    penalty = _LEAST_RISE_MMOL_L * (_SNACK @ _SNACK)
    food = ahead = np.zeros(len(rise))
    for iteration in range(_ITERATIONS):
        slope = np.correlate(residual(ahead), _SNACK, "full")[len(_SNACK) - 1 :]
        earlier, food = food, np.maximum(ahead + slope - penalty, 0)
        ahead = food + iteration / (iteration + 3) * (food - earlier)
    food_g = np.zeros(len(diary.t_min))
    food_g[::BINS_PER_STEP] = food / sum(gains(p).food_mmol_l_per_g)
    return food_g
