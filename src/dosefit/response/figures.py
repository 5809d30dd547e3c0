"""What both methods read off their curves and show of their fits."""

from collections.abc import Mapping

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.physiology.type1 import BIN_MIN, BINS_PER_DAY
from dosefit.physiology.type1.model import RATIO_WINDOW_MIN
from dosefit.record import Clock
from dosefit.record.units import MIN_PER_DAY
from dosefit.response.result import Stretch, numbers, trace

CURVE_MIN = np.arange(0, 481, BIN_MIN)
ISF, CSF, RATIO = "isf_mmol_l_per_u", "csf_mmol_l_per_g", "carb_ratio_g_per_u"
_STRETCH_DAYS = 7


def largest(curves: Floats) -> Floats:
    """Within 6 h."""
    return curves[..., RATIO_WINDOW_MIN[1] >= CURVE_MIN].max(axis=-1)


def settled(curves: Floats) -> Floats:
    """The mean from 4 to 6 h."""
    first, last = CURVE_MIN.searchsorted(RATIO_WINDOW_MIN)
    return curves[..., first : last + 1].mean(axis=-1)


def last_week(
    clock: Clock, t_min: Floats, glucose_mmol_l: Floats, fitted_mmol_l: Mapping[str, Floats]
) -> Stretch:
    """Takes values at even times with NaN for no reading, and thins them to about 700."""
    read = np.flatnonzero(~np.isnan(glucose_mmol_l))
    read = read[t_min[read] > t_min[read[-1]] - _STRETCH_DAYS * MIN_PER_DAY]
    read = read[:: -(-3 * len(read) // (_STRETCH_DAYS * BINS_PER_DAY))]
    before_gaps = read[:-1][np.diff(t_min[read]) > 45]
    shown = np.union1d(read, before_gaps + 1)
    gap = np.where(np.isin(shown, read), 0, np.nan)  # one empty point breaks a line
    return Stretch(
        start=clock.to_datetime(t_min[shown[0]]),
        days=numbers((t_min[shown] - t_min[shown[0]]) / MIN_PER_DAY),
        glucose_mmol_l=trace(glucose_mmol_l[shown] + gap),
        fitted_mmol_l={name: trace(fit[shown] + gap) for name, fit in fitted_mmol_l.items()},
    )
