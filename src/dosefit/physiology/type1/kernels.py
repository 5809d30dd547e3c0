"""The time courses of the model's insulin action and of its food absorption."""

import functools

import numpy as np
from scipy.special import gammainc

from dosefit.compiled import Value
from dosefit.core.arrays import Floats
from dosefit.physiology.insulins import fast_insulin
from dosefit.physiology.type1.intake import BIN_MIN

LAGS_MIN = np.arange(0, 1440, BIN_MIN)
# Assumptions: the lags from absorption to early action, and from there to main and late action.
EARLY_MIN, MAIN_MIN, LATE_MIN = 13.0, 60.0, 135.0


def action_kernels(first_depot_min: Value, second_depot_min: Value) -> Floats:
    """The share of a bolus that acts in each bin: [early, main and late, ..., lags]."""
    frequency = 2j * np.pi * np.fft.rfftfreq(4 * len(LAGS_MIN), BIN_MIN)
    early = 1 / (1 + frequency * first_depot_min) / (1 + frequency * second_depot_min)
    early /= 1 + frequency * EARLY_MIN
    spectra = [early, early / (1 + frequency * MAIN_MIN), early / (1 + frequency * LATE_MIN) ** 2]
    return np.fft.irfft(spectra)[..., : len(LAGS_MIN)].clip(0)


def _gamma_kernels(shapes: list[float], means_min: list[float]) -> Floats:
    """The share that falls in each bin, of something given in the middle of the first."""
    shape, edges_min = np.c_[shapes], np.append(0, LAGS_MIN + BIN_MIN / 2)
    return np.diff(gammainc(shape, edges_min * shape / np.c_[means_min]))


_RAPID = fast_insulin("rapid")
RAPID_KERNELS = action_kernels(_RAPID.first_depot_min, _RAPID.second_depot_min)
FOOD_KERNELS = _gamma_kernels(
    [2.5, 5, 7, 10, 14, 20, 24, 20], [20, 45, 80, 125, 180, 245, 320, 420]
)


def remaining(kernel: Floats, window_min: tuple[float, float], return_rate: Value) -> Value:
    """The share of a kernel's effect that stands during a window, when effects fade at that rate.

    It is the Laplace transform of the effect's age, taken as gamma distributed so that it is short
    enough to be part of a model's equations.
    """
    share, mean_min, variance = _ages(kernel.tobytes(), window_min)
    return share * (1 + return_rate * (variance / mean_min)) ** -(mean_min**2 / variance)


@functools.cache
def _ages(kernel_bytes: bytes, window_min: tuple[float, float]) -> tuple[float, float, float]:
    """The share that has acted by the window, and the mean and variance of how long before."""
    ends = np.flatnonzero((window_min[0] <= LAGS_MIN) & (window_min[1] >= LAGS_MIN))
    lags = np.c_[ends] - np.arange(len(LAGS_MIN))
    by_age = np.where(lags >= 0, np.frombuffer(kernel_bytes)[lags], 0).mean(axis=0)
    mean_min = np.average(LAGS_MIN, weights=by_age)
    variance = np.average((LAGS_MIN - mean_min) ** 2, weights=by_age)
    # Rounded, so that the compiled code's name does not depend on the FFT's last digits.
    return round(by_age.sum(), 8), round(mean_min, 6), round(variance, 4)
