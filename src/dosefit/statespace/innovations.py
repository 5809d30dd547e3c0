"""Whether a filter's prediction errors look as its model says: centred, of unit size, white."""

import math

from dosefit.arrays import Floats
from dosefit.results import Frozen

_LIMIT_SE = 3.0


class InnovationChecks(Frozen):
    count: int
    mean: float
    sd: float
    lag_1_correlation: float
    failed: tuple[str, ...]
    """Which of `bias`, `size` and `autocorrelation` are over three standard errors off."""


def check_innovations(innovations: Floats) -> InnovationChecks:
    count = len(innovations)
    mean = float(innovations.sum()) / count
    centred = innovations - mean
    squares = float(centred @ centred)
    sd = math.sqrt(squares / count)
    correlation = float(centred[1:] @ centred[:-1]) / squares if squares else 0.0
    misfits = {"bias": mean, "size": (sd - 1) * math.sqrt(2), "autocorrelation": correlation}
    limit = _LIMIT_SE / math.sqrt(count)
    return InnovationChecks(
        count=count,
        mean=mean,
        sd=sd,
        lag_1_correlation=correlation,
        failed=tuple(name for name, misfit in misfits.items() if abs(misfit) > limit),
    )
