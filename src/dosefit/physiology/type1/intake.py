"""Insulin and food in five-minute bins, and the time courses over which they act."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy.special import gammainc

from dosefit.compiled import Value
from dosefit.core.arrays import Bools, Floats
from dosefit.physiology.injections import long_acting_absorbed_u
from dosefit.physiology.insulins import fast_insulin
from dosefit.record import Record, Series, grid
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

BIN_MIN = 5.0
BINS_PER_DAY = round(MIN_PER_DAY / BIN_MIN)
BINS_PER_H = round(MIN_PER_H / BIN_MIN)
BINS_PER_STEP = 3
STEP_MIN = BINS_PER_STEP * BIN_MIN
"""Of the filter."""
MEAL_REACH_BINS = 9
UNSIZED_MEAL_G = 50.0
"""Stands for a meal of unknown size."""
LAGS_MIN = np.arange(0, 1440, BIN_MIN)
# Assumptions: the lags from absorption to early action, and from there to main and late action.
EARLY_MIN, MAIN_MIN, LATE_MIN = 13.0, 60.0, 135.0


@dataclass(frozen=True)
class Intake:
    """Amounts in each bin. The bins are the last axis, and each row may be another therapy."""

    basal_u: Floats
    """From the pump."""
    bolus_u: Floats
    long_acting_u: Floats
    """As it is absorbed from its depots, and not as it is injected."""
    food_g: Floats

    @property
    def fast_u(self) -> Floats:
        return self.basal_u + self.bolus_u

    @property
    def insulin_u(self) -> Floats:
        return self.fast_u + self.long_acting_u


def read_intake(record: Record, edges_min: Floats, now_min: float | None = None) -> Intake:
    """Everything that is logged, however unusual. Unknown pump basal is NaN.

    For a forecast made at `now_min`, an overdue injection may count as missed.
    """
    return Intake(
        basal_u=grid.basal_u(record.basal_u_per_h, edges_min),
        bolus_u=grid.bolus_u(record.bolus_u, edges_min),
        long_acting_u=long_acting_absorbed_u(record, edges_min, now_min),
        food_g=grid.totals(food_g(record), edges_min),
    )


def food_g(record: Record) -> Series:
    carbs = record.carbs_g
    return Series(carbs.t_min, np.where(np.isnan(carbs.values), UNSIZED_MEAL_G, carbs.values))


def convolve(amounts: Floats, kernels: Floats) -> Floats:
    """Each row of `kernels` run over the amounts, with nothing before the first."""
    bins = amounts.shape[-1]
    size = 1 << (bins + kernels.shape[-1]).bit_length()
    return np.fft.irfft(np.fft.rfft(amounts, size) * np.fft.rfft(kernels, size))[..., :bins]


def around(amounts: Floats | Bools, bins: int = MEAL_REACH_BINS, back: int | None = None) -> Floats:
    """The sum from so many bins ahead to as many `back`. By default, within 45 minutes."""
    window = np.ones(bins + 1 + (bins if back is None else back))
    return np.convolve(amounts, window)[bins : bins + len(amounts)]


def per_min(amounts: Floats, bins_per_step: int) -> Floats:
    """The mean rate in each step of so many bins."""
    parts = (amounts[..., i::bins_per_step] for i in range(bins_per_step))
    return sum(parts, np.zeros(1)) / (bins_per_step * BIN_MIN)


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
