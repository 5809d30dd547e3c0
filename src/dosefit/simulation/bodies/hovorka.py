"""The type 1 model of Hovorka et al. 2004, as transcribed in LoopInsighT1.

The spread between people is that of the McGill simulator's random patient. The engine supplies
the two insulin depots. Amounts are per litre of glucose space, so that Q1 is glucose itself.
"""

from collections.abc import Sequence
from types import SimpleNamespace

import numpy as np

from dosefit.compiled import Value
from dosefit.record.units import MMOL_PER_G
from dosefit.simulation.body import Body, BodyParameter, Inputs

_MILLI = 1000.0
_FULL_UPTAKE_MMOL_L = 4.5
_RENAL_MMOL_L, _RENAL_PER_MIN = 9.0, 0.003

_PARAMETERS = {
    "weight_kg": BodyParameter(70.0, 0.18, "kg"),  # assumed
    "egp0": BodyParameter(0.0161, 0.2, "mmol/kg/min"),
    "f01": BodyParameter(0.0097, 0.1, "mmol/kg/min"),
    "k12": BodyParameter(0.066, 0.4, "1/min"),
    "ka1": BodyParameter(0.006, 0.4, "1/min"),
    "ka2": BodyParameter(0.06, 0.4, "1/min"),
    "ka3": BodyParameter(0.03, 0.4, "1/min"),
    "sit": BodyParameter(51.2e-4, 0.4, "1/min per mU/L"),
    "sid": BodyParameter(8.2e-4, 0.4, "1/min per mU/L"),
    "sie": BodyParameter(520e-4, 0.4, "per mU/L"),
    "ke": BodyParameter(0.138, 0.2, "1/min"),
    "vi": BodyParameter(0.12, 0.05, "L/kg"),
    "vg": BodyParameter(0.16, 0.05, "L/kg"),
    "tg": BodyParameter(40.0, 0.2, "min"),
    "ag": BodyParameter(0.8, 0.0, "1"),
}


def _drift(state: Sequence[Value], p: SimpleNamespace, inputs: Inputs) -> Sequence[Value]:
    q1, q2, i, x1, x2, x3, d1, d2 = state
    liver = inputs.liver * p.egp0 / p.vg * np.maximum(0.0, 1 - x3)
    uptake = p.f01 / p.vg * np.minimum(1.0, q1 / _FULL_UPTAKE_MMOL_L)
    renal = _RENAL_PER_MIN * np.maximum(0.0, q1 - _RENAL_MMOL_L)
    return (
        liver + d2 / p.tg - uptake - renal - x1 * q1 + p.k12 * q2,
        x1 * q1 - (p.k12 + x2) * q2,
        _MILLI * inputs.insulin_u_per_min / (p.vi * p.weight_kg) - p.ke * i,
        p.ka1 * (p.sit * i - x1),
        p.ka2 * (p.sid * i - x2),
        p.ka3 * (p.sie * i - x3),
        p.ag * MMOL_PER_G * inputs.carbs_g_per_min / (p.vg * p.weight_kg) - d1 / p.tg,
        (d1 - d2) / p.tg,
    )


def _resting(g: Value, p: SimpleNamespace, insulin_u_per_min: Value) -> Sequence[Value]:
    i = _MILLI * insulin_u_per_min / (p.vi * p.weight_kg * p.ke)
    x1, x2 = p.sit * i, p.sid * i
    return g, x1 * g / (p.k12 + x2), i, x1, x2, p.sie * i, 0.0, 0.0


HOVORKA = Body("hovorka", _PARAMETERS, _drift, _resting, needs_insulin=True)
