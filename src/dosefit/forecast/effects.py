"""What insulin and food do to the coming hours, by the person's response curves."""

from functools import partial
from typing import NamedTuple

import numpy as np

from dosefit.arrays import Floats
from dosefit.forecast.history import INSTANT_MIN, earlier_amounts
from dosefit.forecast.outputs import HORIZONS_MIN, ODDS_SCALE_MMOL_L, Outlook
from dosefit.physiology.type1.intake import food_g
from dosefit.record import Record, grid
from dosefit.record.units import MIN_PER_DAY
from dosefit.response import CURVE_MIN, Curves

ACTING_MIN = 360.0
_LAGS_MIN = np.arange(0, ACTING_MIN + 1, 15)
# An assumption: the factor by which an effect may be off, at its 5th and 95th percentiles.
_PERSONAL_DOUBT, _POPULATION_DOUBT = 1.5, 3.0
_PERCENTILE_WEIGHTS = np.array([0.185, 0.63, 0.185])


class Effects(NamedTuple):
    """Changes in glucose since the origin, in mmol/L. Shape (origins, horizons)."""

    insulin: Floats
    carbs: Floats


def still_acting(record: Record, curves: Curves, origins_min: Floats) -> Effects:
    """Of the last 6 hours' entries. Basal counts as far as it differs from the 18 hours before.

    The fading of an old effect is glucose's own return, so it is left to drift.
    """
    bolus_u = earlier_amounts(partial(grid.bolus_u, record.bolus_u), origins_min, _LAGS_MIN)
    carbs_g = earlier_amounts(partial(grid.totals, food_g(record)), origins_min, _LAGS_MIN)
    basal_u = earlier_amounts(
        partial(grid.basal_u, record.basal_u_per_h), origins_min, np.append(_LAGS_MIN, MIN_PER_DAY)
    )
    usual_u = basal_u[:, -1:] * _LAGS_MIN[1] / (MIN_PER_DAY - ACTING_MIN)
    ages_min = (_LAGS_MIN[1:, None] + _LAGS_MIN[:-1, None]) / 2

    def to_come(curve: Floats) -> Floats:
        later = np.interp(ages_min + HORIZONS_MIN, CURVE_MIN, curve)
        return np.maximum(later - np.interp(ages_min, CURVE_MIN, curve), 0)

    insulin_u = bolus_u + np.nan_to_num(basal_u[:, :-1] - usual_u)
    return Effects(
        -insulin_u @ to_come(-curves.insulin_mmol_l_per_u),
        carbs_g @ to_come(curves.carbs_mmol_l_per_g),
    )


def added(
    record: Record, curves: Curves, origin_min: float, bolus_u: float, carbs_g: float
) -> Effects:
    """Of a what-if at one origin, and of the boluses and food logged since that origin."""
    elapsed_min = np.arange(HORIZONS_MIN[-1] + 1)
    edges_min = origin_min + INSTANT_MIN + elapsed_min
    insulin_u = np.append(bolus_u, grid.bolus_u(record.bolus_u, edges_min))
    eaten_g = np.append(carbs_g, grid.totals(food_g(record), edges_min))
    ages_min = HORIZONS_MIN - elapsed_min[:, None]
    return Effects(
        insulin_u[None] @ np.interp(ages_min, CURVE_MIN, curves.insulin_mmol_l_per_u, left=0),
        eaten_g[None] @ np.interp(ages_min, CURVE_MIN, curves.carbs_mmol_l_per_g, left=0),
    )


def shifted(outlook: Outlook, effects: Effects, curves: Curves) -> Outlook:
    """The outlook with these effects added, its band and risks allowing for the doubt in them."""
    doubt = _PERSONAL_DOUBT if curves.personal else _POPULATION_DOUBT
    shifts = np.array([effects.insulin * f + effects.carbs / f for f in (doubt, 1, 1 / doubt)])

    def risk(chance: Floats, toward_mmol_l: Floats) -> Floats:
        odds = chance / (1 - chance) * np.exp(np.minimum(toward_mmol_l / ODDS_SCALE_MMOL_L, 25))
        return np.tensordot(_PERCENTILE_WEIGHTS, odds / (1 + odds), axes=1)

    least, likely, most = shifts
    return Outlook(
        outlook.glucose_mmol_l + likely,
        outlook.low + least,
        outlook.high + most,
        risk(outlook.p_low, -shifts),
        risk(outlook.p_high, shifts / 2),  # errors are about twice as wide at high glucose
    )
