"""Readings and inputs, laid out as the rows that the filter steps through."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dosefit.arrays import Floats

# The columns of a row; the model's inputs follow.
IS_FIRST, IS_OBSERVED, READING, STEP, FIRST_INPUT = range(5)


def knots_min(*times_min: Floats, longest_step_min: float) -> Floats:
    """Every given time once, with even steps across any gap too long for the integrator."""
    t_min = np.unique(np.concatenate(times_min))
    steps = np.ceil(np.diff(t_min) / longest_step_min - 1e-6)
    if not (steps > 1).any():
        return t_min
    position = np.append(0, np.maximum(steps, 1).cumsum())
    return np.interp(np.arange(position[-1] + 1), position, t_min)


@dataclass(frozen=True)
class Data:
    t_min: Floats
    rows: Floats

    @classmethod
    def at_knots(cls, t_min: Floats, readings: Floats, *inputs: Floats) -> Self:
        """One reading (NaN: none) at each knot, and each input as held until the next knot."""
        rows = np.zeros((len(t_min), FIRST_INPUT + len(inputs)))
        observed = ~np.isnan(readings)
        rows[0, IS_FIRST] = 1
        rows[:, IS_OBSERVED] = observed
        rows[:, READING] = np.where(observed, readings, 0)
        rows[:-1, STEP] = t_min[1:] - t_min[:-1]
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
