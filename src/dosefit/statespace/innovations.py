"""Whether a filter's prediction errors look as its model says: centred, of unit size, white."""

import math

import numpy as np

from dosefit.compiled import kernel
from dosefit.core.arrays import Floats
from dosefit.core.results import Frozen
from dosefit.statespace.data import IS_OBSERVED, READING

_LIMIT_SE = 3.0


class InnovationChecks(Frozen):
    count: int
    mean: float
    sd: float
    lag_1_correlation: float
    failed: tuple[str, ...]
    """Which of `bias`, `size` and `autocorrelation` are over three standard errors off."""


@kernel
def standardised_errors(rows: Floats, predicted: Floats, variance: Floats) -> Floats:
    """Of the rows that have a reading and a prediction."""
    errors, count = np.empty(len(rows)), 0
    for k in range(len(rows)):
        errors[count] = (rows[k, READING] - predicted[k]) / math.sqrt(variance[k])
        count += rows[k, IS_OBSERVED] > 0 and not np.isnan(errors[count])
    return errors[:count]


@kernel
def _moments(values: Floats) -> tuple[float, float, float]:
    """The mean, the standard deviation and the correlation of neighbours."""
    mean = squares = products = 0.0
    for value in values:
        mean += value / len(values)
    for i in range(len(values)):
        squares += (values[i] - mean) ** 2
        products += (values[i] - mean) * (values[i - 1] - mean) if i else 0.0
    return mean, math.sqrt(squares / len(values)), products / squares if squares else 0.0


def check_innovations(innovations: Floats) -> InnovationChecks:
    count = len(innovations)
    mean, sd, correlation = _moments(np.array(innovations, dtype=float))
    misfits = {"bias": mean, "size": (sd - 1) * math.sqrt(2), "autocorrelation": correlation}
    limit = _LIMIT_SE / math.sqrt(count)
    return InnovationChecks(
        count=count,
        mean=mean,
        sd=sd,
        lag_1_correlation=correlation,
        failed=tuple(name for name, misfit in misfits.items() if abs(misfit) > limit),
    )
