"""The meal model of Dalla Man et al. 2007 in type 2 diabetes, with injected insulin.

Unlike in IGI, insulin holds the liver back, uptake saturates, the kidney spills glucose and
secretion is linear. The published person needs about 1 U/kg a day, so the marked values are moved
to give usual doses. All spreads are assumptions. Glucose masses are in mg/kg.
"""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace

import numpy as np

from dosefit.compiled import Value, where
from dosefit.core.arrays import Floats
from dosefit.record.units import MG_DL_PER_MMOL_L
from dosefit.simulation.body import Body, BodyParameter, Inputs

_PMOL_PER_U = 6000.0
_MG_PER_G = 1000.0
_BRAIN_MG_KG_MIN = 1.0
_BASAL_EXTRACTION = 0.6
_GAMMA_PER_MIN = 0.5
_FASTEST_UPTAKE_PER_MIN = 0.8  # keeps the time step stable under an absurd dose
_ABSORBED, _EMPTYING_B, _EMPTYING_D = 0.9, 0.68, 0.09

_PARAMETERS = {
    "weight_kg": BodyParameter(88.0, 0.18, "kg"),
    "gb": BodyParameter(11.0, 0.24, "mmol/L"),  # untreated fasting glucose; published: 8.8
    "ib": BodyParameter(40.0, 0.45, "pmol/L"),  # published: 59.8
    "egpb": BodyParameter(1.99, 0.12, "mg/kg/min"),
    "vg": BodyParameter(1.49, 0.15, "dL/kg"),
    "k1": BodyParameter(0.042, 0.2, "1/min"),
    "k2": BodyParameter(0.071, 0.2, "1/min"),
    "vi": BodyParameter(0.04, 0.2, "L/kg"),
    "m2": BodyParameter(0.673, 0.15, "1/min"),
    "m4": BodyParameter(0.269, 0.15, "1/min"),
    "m5": BodyParameter(0.0526, 0.2, "min kg/pmol"),
    "kmax": BodyParameter(0.0465, 0.25, "1/min"),
    "kmin": BodyParameter(0.0076, 0.25, "1/min"),
    "kabs": BodyParameter(0.023, 0.3, "1/min"),
    "kp2": BodyParameter(0.0007, 0.4, "1/min"),
    "kp3": BodyParameter(0.015, 0.55, "mg/kg/min per pmol/L"),  # published: 0.005
    "kp4": BodyParameter(0.0786, 0.3, "mg/kg/min per pmol/kg"),
    "ki": BodyParameter(0.0066, 0.3, "1/min"),
    "vmx": BodyParameter(0.102, 0.55, "mg/kg/min per pmol/L"),  # published: 0.034
    "km0": BodyParameter(466.21, 0.2, "mg/kg"),
    "p2u": BodyParameter(0.084, 0.3, "1/min"),
    "k": BodyParameter(0.99, 0.4, "pmol/kg per mg/dL"),
    "alpha": BodyParameter(0.013, 0.3, "1/min"),
    "beta": BodyParameter(0.015, 0.55, "pmol/kg/min per mg/dL"),  # published: 0.05
    "ke1": BodyParameter(0.0007, 0.2, "1/min"),
    "ke2": BodyParameter(269.0, 0.1, "mg/kg"),
}


def _renal_loss(gp: Value, p: SimpleNamespace) -> Value:
    return p.ke1 * np.maximum(0.0, gp - p.ke2)


def _derive(p: SimpleNamespace) -> Mapping[str, Floats]:
    """The constants at which this person rests at `gb`, `ib` and `egpb`."""
    mass_per_mmol_l = MG_DL_PER_MMOL_L * p.vg
    gp = p.gb * mass_per_mmol_l
    uptake = p.egpb - _BRAIN_MG_KG_MIN - _renal_loss(gp, p)
    gt = (p.k1 * gp - uptake) / p.k2
    sb = p.ib * p.vi * ((p.m2 + p.m4) / (1 - _BASAL_EXTRACTION) - p.m2)
    return {
        "mass_per_mmol_l": mass_per_mmol_l,
        "vm0": uptake * (p.km0 + gt) / gt,
        "sb": sb,
        "kp1": p.egpb + p.kp2 * gp + p.kp3 * p.ib + p.kp4 * sb / _GAMMA_PER_MIN,
    }


def _extra_secretion(g: Value, p: SimpleNamespace) -> Value:
    return np.maximum(p.beta * MG_DL_PER_MMOL_L * (g - p.gb), -p.sb)


def _plasma_insulin_flows(
    secretion: Value, insulin_u_per_min: Value, p: SimpleNamespace
) -> tuple[Value, Value]:
    """Inflow in pmol/L/min, and clearance per minute.

    Liver insulin settles within a minute, too fast for the time step, so it is taken as settled.
    """
    extraction = np.minimum(np.maximum(_BASAL_EXTRACTION - p.m5 * (secretion - p.sb), 0.0), 0.95)
    inflow = (1 - extraction) * secretion + _PMOL_PER_U * insulin_u_per_min / p.weight_kg
    return inflow / p.vi, p.m4 + extraction * p.m2


def _most_uptake(x: Value, p: SimpleNamespace) -> Value:
    return np.maximum(0.0, p.vm0 + p.vmx * x)


def _emptying_per_min(stomach_mg: Value, meal_mg: Value, p: SimpleNamespace) -> Value:
    left = stomach_mg / meal_mg
    early = np.tanh(2.5 / (1 - _EMPTYING_B) * (left - _EMPTYING_B))
    late = np.tanh(2.5 / _EMPTYING_D * (left - _EMPTYING_D))
    return p.kmin + (p.kmax - p.kmin) / 2 * (early - late + 2)


def _drift(state: Sequence[Value], p: SimpleNamespace, inputs: Inputs) -> Sequence[Value]:
    g, gt, i, i1, i_delayed, x, i_portal, y, solid, liquid, gut, meal_mg = state
    gp = g * p.mass_per_mmol_l
    egp = np.maximum(0.0, p.kp1 - p.kp2 * gp - p.kp3 * i_delayed - p.kp4 * i_portal)
    appearance = _ABSORBED * p.kabs * gut / p.weight_kg
    exchange = p.k1 * gp - p.k2 * gt
    dgp = egp * inputs.liver + appearance - _BRAIN_MG_KG_MIN - _renal_loss(gp, p) - exchange
    secretion = _GAMMA_PER_MIN * i_portal
    inflow, clearance = _plasma_insulin_flows(secretion, inputs.insulin_u_per_min, p)
    uptake_per_min = np.minimum(_most_uptake(x, p) / (p.km0 + gt), _FASTEST_UPTAKE_PER_MIN)
    eating = _MG_PER_G * inputs.carbs_g_per_min
    emptying = _emptying_per_min(solid + liquid, meal_mg, p) * liquid
    return (
        dgp / p.mass_per_mmol_l,
        exchange - uptake_per_min * gt,
        inflow - clearance * i,
        p.ki * (i - i1),
        p.ki * (i1 - i_delayed),
        p.p2u * (i - p.ib - x),
        y + p.sb + p.k * np.maximum(0.0, dgp / p.vg) - secretion,
        p.alpha * (_extra_secretion(g, p) - y),
        eating - p.kmax * solid,
        p.kmax * solid - emptying,
        emptying - p.kabs * gut,
        where(eating > 0, solid + liquid + eating - meal_mg, 0.0),  # the stomach's last filling
    )


def _resting(g: Value, p: SimpleNamespace, insulin_u_per_min: Value) -> Sequence[Value]:
    y = _extra_secretion(g, p)
    inflow, clearance = _plasma_insulin_flows(p.sb + y, insulin_u_per_min, p)
    i = inflow / clearance
    # Tissue glucose is where exchange equals uptake, which is a quadratic.
    supply = p.k1 * g * p.mass_per_mmol_l
    b = p.k2 * p.km0 + _most_uptake(i - p.ib, p) - supply
    gt = (np.sqrt(b**2 + 4 * p.k2 * supply * p.km0) - b) / (2 * p.k2)
    return g, gt, i, i, i, i - p.ib, (p.sb + y) / _GAMMA_PER_MIN, y, 0.0, 0.0, 0.0, 1.0


DALLA_MAN = Body(
    "dalla-man",
    _PARAMETERS,
    _drift,
    _resting,
    _derive,
    fasting="gb",
    # One resistance to insulin acts on liver and muscle, and raises fasting insulin.
    correlations={("vmx", "kp3"): 0.7, ("vmx", "ib"): -0.4, ("kp3", "ib"): -0.4},
)
