"""The values that a suggestion may take: steps coarse enough for common pumps and pens."""

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.record import GlucoseUnit
from dosefit.settings.basal_rates import possible_u_per_h
from dosefit.settings.schedules import Setting


def accepted_values(
    setting: Setting,
    unit: GlucoseUnit,
    days_between_injections: int,
    basal_u_per_h: Floats,
    basal_step_u_per_h: float | None = None,
) -> Floats:
    """In rising order, and in the units of `Schedules`."""
    match setting:
        case Setting.BASAL:
            return possible_u_per_h(basal_u_per_h, basal_step_u_per_h)
        case Setting.LONG_ACTING if days_between_injections > 1:
            return _in_steps((10, 3500)) / days_between_injections
        case Setting.LONG_ACTING:
            return _in_steps((0.5, 10), (1, 500))
        case Setting.CARB_RATIO:
            return _in_steps((0.1, 10), (1, 200))
    if unit is GlucoseUnit.MG_DL:
        return _in_steps((1, 540)) / unit.per_mmol_l
    return _in_steps((0.1, 30))


def _in_steps(*stretches: tuple[float, float]) -> Floats:
    """Each stretch is a step, and the value up to which it holds."""
    values = np.zeros(1)
    for step, last in stretches:
        values = np.append(values, np.arange(values[-1] + step, last + step / 2, step))
    return values[1:].round(6)
