"""The Clarke error grid, which grades an error by the treatment that it would lead to."""

import numpy as np

from dosefit.core.arrays import Floats, Ints
from dosefit.record.units import MG_DL_PER_MMOL_L

ZONES = "ABCDE"


def clarke_zones(measured_mmol_l: Floats, forecast_mmol_l: Floats) -> Ints:
    """Each pair's place in `ZONES`: accurate, harmless, overtreats, misses, treats the opposite."""
    x, y = (np.round(g * MG_DL_PER_MMOL_L, 6) for g in (measured_mmol_l, forecast_mmol_l))
    accurate = (abs(y - x) <= 0.2 * x) | ((x < 70) & (y < 70))
    opposite = ((x <= 70) & (y >= 180)) | ((x >= 180) & (y <= 70))
    missed = ((x < 70) | (x > 240)) & (y >= 70) & (y <= 180)
    overtreated = ((x >= 70) & (y > x + 110)) | ((x >= 130) & (x <= 180) & (y < 1.4 * (x - 130)))
    return np.select([accurate, opposite, missed, overtreated], [0, 4, 3, 2], default=1)
