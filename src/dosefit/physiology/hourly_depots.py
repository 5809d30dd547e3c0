"""The two depots of `depots`, an hour at a time, for long records of rates.

It is a module of its own because it loads Numba.
"""

import numpy as np

from dosefit.compiled import kernel, subroutine
from dosefit.core.arrays import Floats
from dosefit.physiology.depots import LATE_BY_H, acting, depot_rates
from dosefit.physiology.insulins import FAST, Insulin
from dosefit.record.units import MIN_PER_H

_NO_DENORMALS = 1e-30  # a remnant that decays for months would become a slow, denormal number
_depot_rates = subroutine(depot_rates)


def acting_by_hour(given: Floats, insulin: Insulin) -> Floats:
    """What acts in type 2, from rows of what is given in each hour, in the same unit."""
    first_h, second_h = insulin.first_depot_min / MIN_PER_H, insulin.second_depot_min / MIN_PER_H
    absorbed = lagged(given, first_h, second_h)
    if insulin in FAST:
        return absorbed
    return acting(absorbed, lagged(absorbed, LATE_BY_H / 2, LATE_BY_H / 2))


def lagged(rates: Floats, first_h: float, second_h: float) -> Floats:
    """Each row through two depots with those mean delays, from a steady state at its first value.

    An hour's input can leave in the same hour, so each time constant is an hour over its delay.
    """
    leaving = np.empty(rates.shape)
    _fill_leaving(leaving, rates, first_h + 1, second_h + 1)
    return leaving


@kernel  # NumPy has no recursion, and SciPy's lfilter takes longer to import than this to compile
def _fill_leaving(leaving: Floats, rates: Floats, first_h: float, second_h: float) -> None:
    for row in range(len(rates)):
        first, second = rates[row, 0] * (first_h - 1), rates[row, 0] * (second_h - 1)
        for hour in range(rates.shape[1]):
            # Both depots are filled before they drain, which is stable however short a delay is.
            first += rates[row, hour] + _NO_DENORMALS
            second += first / first_h
            change, _, leaving[row, hour] = _depot_rates(first, second, 0.0, first_h, second_h)
            first, second = first + change, second - leaving[row, hour]
