"""Readings and inputs, laid out as the rows that the filter steps through."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from dosefit.compiled import kernel
from dosefit.core.arrays import Floats

# The columns of a row; the model's inputs follow.
IS_FIRST, IS_OBSERVED, READING, STEP, FIRST_INPUT = range(5)


def knots_min(*times_min: Floats, longest_step_min: float) -> Floats:
    """Every given time once, with even steps across any gap too long for the integrator."""
    t_min = np.concatenate(times_min)
    t_min.sort(kind="stable")  # which merges sorted runs far faster than np.unique sorts them
    return _distinct_and_filled(t_min.astype(np.float64, copy=False), float(longest_step_min))


@kernel
def _distinct_and_filled(t_min: Floats, longest_step_min: float) -> Floats:
    steps = np.zeros(len(t_min), np.int64)
    count = min(len(t_min), 1)
    for i in range(1, len(t_min)):
        if t_min[i] > t_min[i - 1]:
            steps[i] = max(1, math.ceil((t_min[i] - t_min[i - 1]) / longest_step_min - 1e-6))
            count += steps[i]
    knots, filled = np.empty(count), 0
    for i in range(len(t_min)):
        for step in range(1, steps[i]):
            knots[filled + step] = t_min[i - 1] + (t_min[i] - t_min[i - 1]) * step / steps[i]
        filled += steps[i]
        knots[filled] = t_min[i]
    return knots


@kernel
def _rows(t_min: Floats, readings: Floats, inputs: int) -> Floats:
    rows = np.zeros((len(t_min), FIRST_INPUT + inputs))
    rows[0, IS_FIRST] = 1
    for k in range(len(t_min)):
        if not np.isnan(readings[k]):
            rows[k, IS_OBSERVED], rows[k, READING] = 1, readings[k]
        if k + 1 < len(t_min):
            rows[k, STEP] = t_min[k + 1] - t_min[k]
    return rows


@dataclass(frozen=True)
class Data:
    t_min: Floats
    rows: Floats

    @classmethod
    def at_knots(cls, t_min: Floats, readings: Floats, *inputs: Floats) -> Self:
        """One reading (NaN: none) at each knot, and each input as held until the next knot."""
        if not len(readings) == len(t_min) > 0:
            raise ValueError("Give at least one knot, and a reading or NaN for each.")
        rows = _rows(np.array(t_min, np.float64), np.array(readings, np.float64), len(inputs))
        for column, values in enumerate(inputs, FIRST_INPUT):
            rows[: len(values), column] = values
        return cls(t_min, rows)

    @property
    def readings(self) -> Floats:
        return np.where(self.rows[:, IS_OBSERVED] > 0, self.rows[:, READING], np.nan)

    def unobserved(self) -> Self:
        """Without the readings, so that the filter has to predict them."""
        rows = self.rows.copy()
        rows[:, IS_OBSERVED] = 0
        return type(self)(self.t_min, rows)
