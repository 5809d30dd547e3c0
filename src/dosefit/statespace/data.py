"""Readings and inputs, laid out as the rows that the filter steps through."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dosefit.core.arrays import Floats

# The columns of a row; the model's inputs follow.
IS_FIRST, IS_OBSERVED, READING, STEP, FIRST_INPUT = range(5)


def knots_min(*times_min: Floats, longest_step_min: float) -> Floats:
    """Every given time once, with even steps across any gap too long for the integrator."""
    t_min = np.concatenate(times_min, dtype=float)
    t_min.sort(kind="stable")  # which merges sorted runs far faster than np.unique sorts them
    t_min = np.concatenate((t_min[:1], t_min[1:][t_min[1:] > t_min[:-1]]))
    gaps_min = t_min[1:] - t_min[:-1]
    if not np.count_nonzero(gaps_min > longest_step_min):
        return t_min
    steps = np.maximum(np.ceil(gaps_min / longest_step_min - 1e-6), 1).cumsum()
    return np.interp(np.arange(steps[-1] + 1), np.append(0, steps), t_min)


@dataclass(frozen=True)
class Data:
    t_min: Floats
    rows: Floats

    @classmethod
    def at_knots(cls, t_min: Floats, readings: Floats, *inputs: Floats) -> Self:
        """One reading (NaN: none) at each knot, and each input as held until the next knot."""
        if not len(readings) == len(t_min) > 0:
            raise ValueError("Give at least one knot, and a reading or NaN for each.")
        t_min, observed = np.asarray(t_min), ~np.isnan(readings)
        rows = np.zeros((len(t_min), FIRST_INPUT + len(inputs)))
        rows[0, IS_FIRST], rows[:, IS_OBSERVED], rows[:-1, STEP] = (
            1,
            observed,
            t_min[1:] - t_min[:-1],
        )
        np.copyto(rows[:, READING], readings, where=observed)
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
