"""The basal rates that a person's pump can give, as far as their own rates show them."""

import numpy as np

from dosefit.core.arrays import Bools, Floats

STEPS_U_PER_H = (0.05, 0.025, 0.01, 0.001, 0.1)
USUAL_STEP, _LEAST_RATE = 0.05, 0.1
# Pumps coarsen their steps as rates rise, so a fine step is only used where it is needed.
_FINE_UNDER, _COARSE_OVER, _MOST_RATE = 0.5, 10, 35
_FINEST_USED = {0.001: 0.025}


def possible_u_per_h(in_use: Floats, step_u_per_h: float | None = None) -> Floats:
    """In rising order. With no step given, it is the coarsest that holds every rate `in_use`."""
    fitting = (step for step in STEPS_U_PER_H if _on_steps(in_use, step).all())
    step = step_u_per_h or next(fitting, 0.001)
    step = _FINEST_USED.get(step, step)
    rates = (step * np.arange(1, _MOST_RATE / step + 0.5)).round(3)
    coarsest = np.select([rates > _COARSE_OVER, rates > _FINE_UNDER], [0.1, USUAL_STEP], step)
    least = in_use[in_use > 0].min(initial=_LEAST_RATE)
    return rates[_on_steps(rates, coarsest) & (rates >= least - 1e-9)]


def nearest_possible(rates: Floats, possible: Floats) -> Floats:
    """Of two that are as near, the lower."""
    return possible[abs(possible - np.c_[rates - 1e-9]).argmin(axis=1)]


def without_means(rates: Floats, given: Floats) -> Floats:
    """A rate that is only a mean of the `given` ones becomes one that the pump can give."""
    real = np.isin(rates.round(3), given.round(3))
    return np.where(real, rates, nearest_possible(rates, possible_u_per_h(rates[real])))


def _on_steps(rates: Floats, step: float | Floats) -> Bools:
    return np.asarray(abs(rates / step - np.round(rates / step)) < 1e-4)
