"""The fixed shapes from which the default method builds absorption and action."""

import numpy as np
from scipy.special import gammainc

from dosefit.arrays import Floats
from dosefit.compiled import Value
from dosefit.physiology.insulins import fast_insulin
from dosefit.response.diary import BIN_MIN

LAGS_MIN = np.arange(0, 1440, BIN_MIN)
_UNTIL_ACTION_MIN = 40  # from the depot to the tissues, whatever the insulin


def _gamma_kernels(shapes: list[float], means_min: Floats) -> Floats:
    """The share that falls in each bin, of something given in the middle of the first."""
    shape, edges_min = np.c_[shapes], np.append(0, LAGS_MIN + BIN_MIN / 2)
    return np.diff(gammainc(shape, edges_min * shape / np.c_[means_min]))


def insulin_kernels(insulin: str = "rapid") -> Floats:
    """Early, main and late action. A slower insulin stretches all three."""
    own, rapid = (fast_insulin(n).first_depot_min + _UNTIL_ACTION_MIN for n in (insulin, "rapid"))
    return _gamma_kernels([3, 3.5, 5], np.array([100, 190, 390]) * own / rapid)


FOOD_KERNELS = _gamma_kernels(
    [2.5, 5, 7, 10, 14, 20, 24, 20], np.array([20, 45, 80, 125, 180, 245, 320, 420])
)


def remaining(kernel: Floats, window_min: tuple[float, float], return_rate: Value) -> Value:
    """The share of a kernel's effect that stands during a window, when effects fade at that rate.

    It is the Laplace transform of the effect's age, taken as gamma distributed so that it is short
    enough to be part of a model's equations.
    """
    ends = np.flatnonzero((window_min[0] <= LAGS_MIN) & (window_min[1] >= LAGS_MIN))
    lags = np.c_[ends] - np.arange(len(LAGS_MIN))
    by_age = np.where(lags >= 0, kernel[lags], 0).mean(axis=0)
    mean_min = np.average(LAGS_MIN, weights=by_age)
    variance = np.average((LAGS_MIN - mean_min) ** 2, weights=by_age)
    return by_age.sum() * (1 + return_rate * (variance / mean_min)) ** -(mean_min**2 / variance)
