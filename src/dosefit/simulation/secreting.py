"""A third type 2 body, which no estimator is tuned on: Hovorka's kinetics with a pancreas.

It is our own construction, not a published model. Secretion saturates with glucose, and rises with
absorption from the gut. Most glucose is used at a rate that hardly depends on its level.
"""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace

from dosefit.arrays import Floats
from dosefit.compiled import Value
from dosefit.simulation import kinetics
from dosefit.simulation.body import Body, Inputs, Parameter

_PARAMETERS = {
    **kinetics.PARAMETERS,
    # About half of type 1's sensitivities, and more spread, which gives usual doses.
    "sit": Parameter(9.6e-4, 0.55, "1/min per mU/L"),
    "sid": Parameter(2.6e-4, 0.55, "1/min per mU/L"),
    "sie": Parameter(99e-4, 0.55, "per mU/L"),
    "weight_kg": Parameter(88.0, 0.18, "kg"),
    "egp0": Parameter(0.02, 0.12, "mmol/kg/min"),
    "gb": Parameter(11.0, 0.24, "mmol/L"),  # untreated fasting glucose
    "half_secretion": Parameter(7.0, 0.25, "mmol/L"),
    "ks": Parameter(0.03, 0.3, "1/min"),
    "incretin": Parameter(70.0, 0.4, "per mmol/kg/min"),
}
_WITHOUT_PANCREAS = Body("", kinetics.PARAMETERS, kinetics.drift, kinetics.resting)


def _stimulus(g: Value, p: SimpleNamespace) -> Value:
    return g**2 / (g**2 + p.half_secretion**2)


def _derive(p: SimpleNamespace) -> Mapping[str, Floats]:
    basal_u_per_min = _WITHOUT_PANCREAS.steady_insulin_u_per_min(p, p.gb)
    return {"capacity_u_per_min": basal_u_per_min / _stimulus(p.gb, p)}


def _drift(state: Sequence[Value], p: SimpleNamespace, inputs: Inputs) -> Sequence[Value]:
    *rest, secretion = state
    g, absorption = rest[0], rest[-1] / p.tg
    wanted = p.capacity_u_per_min * _stimulus(g, p) * (1 + p.incretin * absorption)
    both = inputs._replace(insulin_u_per_min=inputs.insulin_u_per_min + secretion)
    return *kinetics.drift(rest, p, both), p.ks * (wanted - secretion)


def _resting(g: Value, p: SimpleNamespace, insulin_u_per_min: Value) -> Sequence[Value]:
    secretion = p.capacity_u_per_min * _stimulus(g, p)
    return *kinetics.resting(g, p, insulin_u_per_min + secretion), secretion


HOVORKA_TYPE_2 = Body(
    "hovorka-type-2",
    _PARAMETERS,
    _drift,
    _resting,
    _derive,
    correlations={("sit", "sid"): 0.6, ("sit", "sie"): 0.6, ("sid", "sie"): 0.6},
)
