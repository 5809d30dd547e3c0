"""The integrated glucose-insulin (IGI) model of type 2 diabetes, with injected insulin.

Values are those of Jauslin et al. 2007, as transcribed in nlmixr2lib's model of Sheikh Ghadzi
et al. 2017. Fasting glucose is raised and widened, to suit people who are about to start insulin.
"""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace

from dosefit.compiled import Value
from dosefit.core.arrays import Floats
from dosefit.record.units import MMOL_PER_G
from dosefit.simulation.body import Body, BodyParameter, Inputs

_MILLI = 1000.0
_REFERENCE_KG = 88.0

_PARAMETERS = {
    "weight_kg": BodyParameter(_REFERENCE_KG, 0.18, "kg"),  # assumed
    "gss": BodyParameter(11.3, 0.24, "mmol/L"),  # untreated fasting glucose; published: 9.38, 0.14
    "iss": BodyParameter(8.71, 0.49, "mU/L"),  # untreated fasting insulin
    "vg": BodyParameter(9.33, 0.30, "L"),
    "vp": BodyParameter(8.56, 0.30, "L"),
    "q": BodyParameter(0.442, 0.85, "L/min"),
    "clg": BodyParameter(0.0287, 0.59, "L/min"),
    "clgi": BodyParameter(0.0059, 0.46, "L/min per mU/L"),
    "vi": BodyParameter(6.09, 0.41, "L"),
    "cli": BodyParameter(1.22, 0.29, "L/min"),
    "kge": BodyParameter(0.0289, 0.08, "1/min"),
    "kie": BodyParameter(0.0213, 0.58, "1/min"),
    "iprg": BodyParameter(1.42, 0.35, "1"),
    "bio": BodyParameter(0.811, 0.0, "1"),
    "ka": BodyParameter(0.0364, 0.19, "1/min"),
    "emax": BodyParameter(1.47, 0.55, "1"),
    "t50": BodyParameter(0.82, 1.14, "mmol"),
}


def _derive(p: SimpleNamespace) -> Mapping[str, Floats]:
    size = p.weight_kg / _REFERENCE_KG
    return {
        "egp": p.gss * (p.clg + p.clgi * p.iss),
        "central_l": p.vg * size,
        "peripheral_l": p.vp * size,
        "insulin_l": p.vi * size,
    }


def _secreted_mu_l(glucose: Value, p: SimpleNamespace) -> Value:
    return p.iss * (glucose / p.gss) ** p.iprg


def _drift(state: Sequence[Value], p: SimpleNamespace, inputs: Inputs) -> Sequence[Value]:
    # Injected insulin is cleared as secreted insulin is, so one state holds both.
    g, g_peripheral, g_effect, i, i_effect, gut, transit = state
    exchange = p.q * (g - g_peripheral)
    uptake = (p.clg + p.clgi * i_effect) * g
    incretin = 1 + p.emax * transit / (p.t50 + transit)
    secretion = p.cli * _secreted_mu_l(g_effect, p) * incretin
    return (
        (p.egp * inputs.liver + p.ka * transit - uptake - exchange) / p.central_l,
        exchange / p.peripheral_l,
        p.kge * (g - g_effect),
        (secretion + _MILLI * inputs.insulin_u_per_min - p.cli * i) / p.insulin_l,
        p.kie * (i - i_effect),
        p.bio * MMOL_PER_G * inputs.carbs_g_per_min - p.ka * gut,
        p.ka * (gut - transit),
    )


def _resting(g: Value, p: SimpleNamespace, insulin_u_per_min: Value) -> Sequence[Value]:
    i = _secreted_mu_l(g, p) + _MILLI * insulin_u_per_min / p.cli
    return g, g, g, i, i, 0.0, 0.0


IGI = Body(
    "igi",
    _PARAMETERS,
    _drift,
    _resting,
    _derive,
    fasting="gss",
    correlations={("vg", "q"): -0.19, ("vg", "vi"): 0.7225, ("q", "vi"): -0.122},
)
