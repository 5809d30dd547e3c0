"""A fasting level that responds to insulin along a planted curve, for real days to be played over.

    level = g0 - (g0 - 5.8) x (1 + k) / (1 + k x),   x = insulin / true dose

The curve's slope with no insulin is (1 + k)^2 times its slope at the true dose. Weight and dose
are set to resemble the basal insulin trials in insulin-naive type 2; the spreads are assumptions.
"""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace

import numpy as np

from dosefit.compiled import Value
from dosefit.core.arrays import Floats
from dosefit.record.units import FASTING_TARGET_MMOL_L, MIN_PER_DAY
from dosefit.simulation.body import Body, BodyParameter, Inputs

_REFERENCE_EXCESS_MMOL_L, _EXCESS_POWER = 4.2, 0.7
_LEAST_EXCESS_MMOL_L = 0.01
_LOWEST_LEVEL_MMOL_L = 1.0
# For food on top of the real day's own, such as the treatment of a low.
_GUT_MIN, _RISE_MMOL_L_KG_PER_G = 20.0, 18.0

_PARAMETERS = {
    "weight_kg": BodyParameter(88.0, 0.2, "kg"),
    "g0": BodyParameter(9.8, 0.25, "mmol/L"),  # the untreated fasting level
    "dose_per_kg": BodyParameter(0.46, 0.45, "U/kg/day"),  # for someone whose g0 is 10
    "flattening": BodyParameter(2.2, 0.6, "1"),  # (1 + k)^2; under 1 the curve steepens
    "action_min": BodyParameter(50.0, 0.4, "min"),
    "glucose_min": BodyParameter(100.0, 0.4, "min"),
}


def _derive(p: SimpleNamespace) -> Mapping[str, Floats]:
    excess = np.maximum(p.g0 - FASTING_TARGET_MMOL_L, _LEAST_EXCESS_MMOL_L)
    dose_u = p.weight_kg * p.dose_per_kg * (excess / _REFERENCE_EXCESS_MMOL_L) ** _EXCESS_POWER
    return {"excess": excess, "dose_u_per_min": dose_u / MIN_PER_DAY, "k": p.flattening**0.5 - 1}


def _drift(state: Sequence[Value], p: SimpleNamespace, inputs: Inputs) -> Sequence[Value]:
    level, x, gut_g = state
    fall = p.excess * x * (1 + p.k) / np.maximum(1 + p.k * x, 0.01)
    steady = inputs.liver * np.maximum(p.g0 - fall, _LOWEST_LEVEL_MMOL_L)
    absorbed_g = gut_g / _GUT_MIN
    return (
        (steady - level) / p.glucose_min + absorbed_g * _RISE_MMOL_L_KG_PER_G / p.weight_kg,
        (inputs.insulin_u_per_min / p.dose_u_per_min - x) / p.action_min,
        inputs.carbs_g_per_min - absorbed_g,
    )


def _resting(level: Value, p: SimpleNamespace, insulin_u_per_min: Value) -> Sequence[Value]:
    return level, insulin_u_per_min / p.dose_u_per_min, 0.0


PLANTED = Body("real-days", _PARAMETERS, _drift, _resting, _derive, fasting="g0")
