"""Absorption from under the skin: two depots in a row, with the time constants of `insulins`.

Those come from clamps in type 1. In type 2, long-acting insulin acts mainly on the liver, and its
effect hardly follows the time of injection (Porcellati et al. 2015). So a share of what is absorbed
acts late, through two equal lags in a row:

    acting = (1 - LATE_SHARE) x absorbed + LATE_SHARE x late

A steady rate acts in full. The two numbers are the same for every insulin, and are set by
scripts/calibrate_trial.py. They are fitted to the outcomes of trials, not measured in a body.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.physiology.insulins import Insulin
from dosefit.record import Series

if TYPE_CHECKING:  # a report draws insulin on board without loading Numba
    from dosefit.compiled import Value

LATE_SHARE = 0.62  # fitted
LATE_BY_H = 15.0  # fitted
"""The late share's mean delay. Each of its two lags is half of this."""


def depot_rates(
    first_u: Value, second_u: Value, given_u_per_min: Value, first_min: Value, second_min: Value
) -> tuple[Value, Value, Value]:
    """The change in each depot and the rate of absorption, all in U/min."""
    passed_on, absorbed = first_u / first_min, second_u / second_min
    return given_u_per_min - passed_on, passed_on - absorbed, absorbed


def absorbed_u(insulin: Insulin, doses_u: Series, edges_min: Floats) -> Floats:
    """What leaves the depots between each edge and the next: `depot_rates` solved exactly."""
    doses_u = doses_u[doses_u.values > 0]
    if not len(doses_u):
        return np.zeros(len(edges_min) - 1)
    given = doses_u.t_min.searchsorted(edges_min, side="right")
    dosed_min, at_min = doses_u.t_min - edges_min[0], edges_min - edges_min[0]

    def decayed_u(tau_min: float) -> Floats:
        """The sum of all earlier doses, each times exp(-age / tau)."""
        running = np.logaddexp.accumulate(np.log(doses_u.values) + dosed_min / tau_min)
        return np.exp(np.append(-np.inf, running)[given] - at_min / tau_min)

    # The solution divides by the difference of the time constants, which may be equal.
    first, second = insulin.first_depot_min, insulin.second_depot_min * 1.0001
    in_depots_u = (second * decayed_u(second) - first * decayed_u(first)) / (second - first)
    return np.diff(np.append(0.0, doses_u.values.cumsum())[given] - in_depots_u).clip(0)


def acting(absorbed: Value, late: Value, late_share: Value = LATE_SHARE) -> Value:
    """From the rate of absorption and that rate after both lags, in any one unit."""
    return absorbed + late_share * (late - absorbed)
