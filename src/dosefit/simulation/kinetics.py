"""The glucose and insulin kinetics of Hovorka et al. 2004, for bodies of either type.

Values are the means of Wilinska et al. 2010 with the spreads of McGill's simulator. Amounts are in
mmol/kg. Clamping liver output at zero and scaling renal loss by the volume are assumptions.
"""

from collections.abc import Sequence
from types import SimpleNamespace

import numpy as np

from dosefit.compiled import Value
from dosefit.record.units import MMOL_PER_G
from dosefit.simulation.body import Inputs, Parameter

_MILLI = 1000.0
_ABSORBED = 0.8
_RENAL_THRESHOLD_MMOL_L, _RENAL_PER_MIN = 9.0, 0.003

PARAMETERS = {
    "weight_kg": Parameter(75.0, 0.18, "kg"),  # assumed
    "egp0": Parameter(0.0169, 0.2, "mmol/kg/min"),
    "f01": Parameter(0.0111, 0.1, "mmol/kg/min"),
    "k12": Parameter(0.060, 0.4, "1/min"),
    "ka1": Parameter(0.0034, 0.4, "1/min"),
    "ka2": Parameter(0.056, 0.4, "1/min"),
    "ka3": Parameter(0.024, 0.4, "1/min"),
    "sit": Parameter(18.41e-4, 0.4, "1/min per mU/L"),
    "sid": Parameter(5.05e-4, 0.4, "1/min per mU/L"),
    "sie": Parameter(190e-4, 0.4, "per mU/L"),
    "ke": Parameter(0.14, 0.2, "1/min"),
    "vi": Parameter(0.12, 0.05, "L/kg"),
    "vg": Parameter(0.16, 0.05, "L/kg"),
    "tg": Parameter(40.0, 0.2, "min"),
}


def drift(state: Sequence[Value], p: SimpleNamespace, inputs: Inputs) -> Sequence[Value]:
    g, q2, i, x1, x2, x3, gut, transit = state
    egp = p.egp0 * np.maximum(0.0, 1 - x3) * inputs.liver
    brain = p.f01 / 0.85 * g / (g + 1)  # as in the 2010 version
    renal = _RENAL_PER_MIN * np.maximum(0.0, g - _RENAL_THRESHOLD_MMOL_L) * p.vg
    exchange = x1 * g * p.vg - p.k12 * q2
    return (
        (egp + transit / p.tg - brain - renal - exchange) / p.vg,
        exchange - x2 * q2,
        _MILLI * inputs.insulin_u_per_min / (p.vi * p.weight_kg) - p.ke * i,
        p.ka1 * (p.sit * i - x1),
        p.ka2 * (p.sid * i - x2),
        p.ka3 * (p.sie * i - x3),
        _ABSORBED * MMOL_PER_G * inputs.carbs_g_per_min / p.weight_kg - gut / p.tg,
        (gut - transit) / p.tg,
    )


def resting(g: Value, p: SimpleNamespace, insulin_u_per_min: Value) -> Sequence[Value]:
    i = _MILLI * insulin_u_per_min / (p.vi * p.weight_kg * p.ke)
    q2 = p.sit * i * g * p.vg / (p.k12 + p.sid * i)
    return g, q2, i, p.sit * i, p.sid * i, p.sie * i, 0.0, 0.0
