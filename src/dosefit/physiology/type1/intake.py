"""Insulin and food in five-minute bins, as the model takes them."""

from dataclasses import dataclass

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.physiology.type1.injections import long_acting_absorbed_u
from dosefit.record import Record, Series, grid
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

BIN_MIN = 5.0
BINS_PER_DAY = round(MIN_PER_DAY / BIN_MIN)
BINS_PER_H = round(MIN_PER_H / BIN_MIN)
UNSIZED_MEAL_G = 50.0
"""Stands for a meal of unknown size."""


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


def per_min(amounts: Floats, bins_per_step: int) -> Floats:
    """The mean rate in each step of so many bins."""
    parts = (amounts[..., i::bins_per_step] for i in range(bins_per_step))
    return sum(parts, np.zeros(1)) / (bins_per_step * BIN_MIN)
