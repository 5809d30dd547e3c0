"""A third type 2 body, which no estimator is tuned on: Hovorka's kinetics with a pancreas.

It is our own construction, not a published model. Secretion saturates with glucose, and rises with
absorption from the gut. Most glucose is used at a rate that hardly depends on its level.
"""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace

from dosefit.compiled import Value
from dosefit.core.arrays import Floats
from dosefit.simulation.bodies.hovorka import HOVORKA
from dosefit.simulation.body import Body, BodyParameter, Inputs

_PARAMETERS = {
    **HOVORKA.parameters,
    # The means of Wilinska et al. 2010.
    "f01": BodyParameter(0.0111, 0.1, "mmol/kg/min"),
    "k12": BodyParameter(0.060, 0.4, "1/min"),
    "ka1": BodyParameter(0.0034, 0.4, "1/min"),
    "ka2": BodyParameter(0.056, 0.4, "1/min"),
    "ka3": BodyParameter(0.024, 0.4, "1/min"),
    "ke": BodyParameter(0.14, 0.2, "1/min"),
    # Assumed: about half of its sensitivities, and more spread, which gives usual doses.
    "sit": BodyParameter(9.6e-4, 0.55, "1/min per mU/L"),
    "sid": BodyParameter(2.6e-4, 0.55, "1/min per mU/L"),
    "sie": BodyParameter(99e-4, 0.55, "per mU/L"),
    "weight_kg": BodyParameter(88.0, 0.18, "kg"),
    "egp0": BodyParameter(0.02, 0.12, "mmol/kg/min"),
    "gb": BodyParameter(11.0, 0.24, "mmol/L"),  # untreated fasting glucose
    "half_secretion": BodyParameter(7.0, 0.25, "mmol/L"),
    "ks": BodyParameter(0.03, 0.3, "1/min"),
    "incretin": BodyParameter(70.0, 0.4, "per mmol/kg/min"),
}


def _stimulus(g: Value, p: SimpleNamespace) -> Value:
    return g**2 / (g**2 + p.half_secretion**2)


def _with_uptake_at(g: Value, p: SimpleNamespace) -> SimpleNamespace:
    """The 2010 form. With the flat one of 2004, some people have no level to return to."""
    return SimpleNamespace(**vars(p) | {"f01": p.f01 / 0.85 * g / (g + 1)})


def _derive(p: SimpleNamespace) -> Mapping[str, Floats]:
    basal_u_per_min = HOVORKA.steady_insulin_u_per_min(_with_uptake_at(p.gb, p), p.gb)
    return {"capacity_u_per_min": basal_u_per_min / _stimulus(p.gb, p)}


def _drift(state: Sequence[Value], p: SimpleNamespace, inputs: Inputs) -> Sequence[Value]:
    *rest, secretion = state
    g, absorption = rest[0], rest[-1] * p.vg / p.tg
    wanted = p.capacity_u_per_min * _stimulus(g, p) * (1 + p.incretin * absorption)
    both = inputs._replace(insulin_u_per_min=inputs.insulin_u_per_min + secretion)
    return *HOVORKA.drift(rest, _with_uptake_at(g, p), both), p.ks * (wanted - secretion)


def _resting(g: Value, p: SimpleNamespace, insulin_u_per_min: Value) -> Sequence[Value]:
    secretion = p.capacity_u_per_min * _stimulus(g, p)
    return *HOVORKA.resting(g, p, insulin_u_per_min + secretion), secretion


HOVORKA_TYPE_2 = Body(
    "hovorka-type-2",
    _PARAMETERS,
    _drift,
    _resting,
    _derive,
    fasting="gb",
    correlations={("sit", "sid"): 0.6, ("sit", "sie"): 0.6, ("sid", "sie"): 0.6},
)
