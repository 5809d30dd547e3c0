"""Whether a filter's prediction errors look as its model says: centred, of unit size, white."""

import math

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.core.results import Frozen

_LIMIT_SE = 3.0


class InnovationChecks(Frozen):
    count: int
    mean: float
    sd: float
    lag_1_correlation: float
    failed: tuple[str, ...]
    """Which of `bias`, `size` and `autocorrelation` are over three standard errors off."""


def check_innovations(innovations: Floats) -> InnovationChecks:
    count, mean = len(innovations), float(np.add.reduce(innovations)) / len(innovations)
    centred = np.subtract(innovations, mean)
    squares, products = float(centred.dot(centred)), float(centred[1:].dot(centred[:-1]))
    sd, correlation = math.sqrt(squares / count), products / squares if squares else 0.0
    misfits = {"bias": mean, "size": (sd - 1) * math.sqrt(2), "autocorrelation": correlation}
    limit = _LIMIT_SE / math.sqrt(count)
    return InnovationChecks(
        count=count,
        mean=mean,
        sd=sd,
        lag_1_correlation=correlation,
        failed=tuple(name for name, misfit in misfits.items() if abs(misfit) > limit),
    )
