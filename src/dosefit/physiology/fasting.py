"""The four-state fasting model of Engell 2022: equation 2, Table I, and the dose (15, 16).

The paper estimates p4, p6 and p7. We search over p4, p7 and the resting glucose, which fixes p6:
the optimum is the same, and the valley that leads to it is straighter.
"""

import math

from dosefit.compiled import Value
from dosefit.record.units import MIN_PER_DAY
from dosefit.statespace import Data, Model, Named, Parameter
from dosefit.statespace.data import FIRST_INPUT, IS_OBSERVED, READING

_TABLE = "Engell 2022, Table I"
_OURS = "our choice; the paper gives none"
_P4, _P5, _P6, _P7 = 0.44, 0.0023, 0.0672, 0.0018
_ACTS_AFTER_MIN, _OWN_INSULIN_SHARE = 240, 0.65
_RESTING_MMOL_L = (math.sqrt(_P5**2 + 4 * _P4 * _P7 * _P6) - _P5) / (2 * _P4 * _P7)


def _estimated(
    name: str, unit: str, default: float, symbol: str, may_be_zero: bool = False
) -> Parameter:
    bounds = (0 if may_be_zero else default / 1000, default * 1000)
    return Parameter(
        name, unit, default, _TABLE, symbol, True, bounds=bounds, positive=not may_be_zero
    )


PARAMETERS = (
    Parameter("absorption_min", "min", 60, _TABLE, "p1"),
    Parameter("action_rate", "1/min", 0.011, _TABLE, "p3"),
    _estimated("insulin_sensitivity", "1/U", _P4, "p4"),
    Parameter("glucose_clearance", "1/min", _P5, _TABLE, "p5"),
    _estimated("resting_glucose", "mmol/L", _RESTING_MMOL_L, "G0"),
    _estimated("insulin_production", "U L/mmol/min", _P7, "p7", may_be_zero=True),
    Parameter("diffusion", "mmol/L/sqrt(min)", 0.02, _OURS, "sigma"),
    Parameter("sensor_variance", "(mmol/L)^2", 0.16, _OURS, "R"),
    Parameter("first_glucose", "mmol/L", 10, "the first reading", "y0"),
    Parameter("first_variance", "(mmol/L)^2", 1, _OURS, "P0"),
    Parameter("first_rate", "U/min", 0, _OURS, "u0"),
)


def glucose_production(p: Named) -> Value:
    """p6 in mmol/L/min, from equation 2 at rest without insulin."""
    p4, p5, p7 = p.insulin_sensitivity, p.glucose_clearance, p.insulin_production
    return (p5 + p4 * p7 * p.resting_glucose) * p.resting_glucose


def _start(p: Named) -> tuple[list[Value], list[list[Value]]]:
    u0, y0 = p.first_rate, p.first_glucose
    return [u0, u0, u0 + p.insulin_production * y0, y0], [[0, 0], [0, p.first_variance]]


def _drift(x: Named, u: Named, p: Named) -> list[Value]:
    p1, p3, p4 = p.absorption_min, p.action_rate, p.insulin_sensitivity
    p5, p6, p7 = p.glucose_clearance, glucose_production(p), p.insulin_production
    return [
        (u.insulin_u_per_min - x.x1) / p1,
        (x.x1 - x.x2) / p1,
        p3 * (x.x2 + p7 * x.x4 - x.x3),
        p6 - (p5 + p4 * x.x3) * x.x4,
    ]


def _jacobian(x: Named, u: Named, p: Named) -> list[list[Value]]:
    p3, p4, p5, p7 = p.action_rate, p.insulin_sensitivity, p.glucose_clearance, p.insulin_production
    return [[-p3, p3 * p7], [-p4 * x.x4, -(p5 + p4 * x.x3)]]


MODEL = Model(
    exact_states=("x1", "x2"),
    noisy_states=("x3", "x4"),
    inputs=("insulin_u_per_min",),
    parameters=PARAMETERS,
    start=_start,
    drift=_drift,
    jacobian=_jacobian,
    diffusion=lambda x, u, p: [0, p.diffusion**2],
    observe=lambda x, u, p: (x.x4, [0, 1], p.sensor_variance),
)


def starting_values(data: Data) -> dict[str, float]:
    """A start for the fit that saves up to half the passes from Table I, to the same optimum.

    At rest, the rate u lowers glucose by the share u / (p5 / p4 + 2 p7 G0). The record's fall and
    its late pump rate give that sum, and the second term is taken as `_OWN_INSULIN_SHARE` of it.
    """
    readings = data.rows[:, READING][data.rows[:, IS_OBSERVED] > 0]
    firsts, lasts = readings[:6].tolist(), readings[-12:].tolist()
    first, last = sum(firsts) / len(firsts), sum(lasts) / len(lasts)
    acting = data.t_min.searchsorted(data.t_min[-1] - _ACTS_AFTER_MIN)
    rate_u_per_min = max(float(data.rows[acting, FIRST_INPUT]), 1e-4)
    per_rate = max(first / last - 1, 0.02) / rate_u_per_min
    sensitivity = _P5 * per_rate / (1 - _OWN_INSULIN_SHARE)
    return {
        "first_glucose": firsts[0],
        "resting_glucose": first,
        "insulin_sensitivity": min(max(sensitivity, _P4 / 100), _P4 * 10),
        "insulin_production": min(_OWN_INSULIN_SHARE / (2 * first * per_rate), _P7 * 10),
    }


def dose_u_per_day(p: Named, y_ref: Value) -> Value:
    """Equations 15 and 16. Negative when glucose rests under `y_ref` without insulin."""
    p4, p5 = p.insulin_sensitivity, p.glucose_clearance
    p6, p7 = glucose_production(p), p.insulin_production
    return ((p6 - y_ref * p5) / (y_ref * p4) - p7 * y_ref) * MIN_PER_DAY


def steady_glucose_mmol_l(p: Named, dose_u_per_day: Value) -> Value:
    """Equation 15, solved for glucose."""
    p4, p5 = p.insulin_sensitivity, p.glucose_clearance
    p6, p7 = glucose_production(p), p.insulin_production
    clearance = p5 + p4 * dose_u_per_day / MIN_PER_DAY
    return 2 * p6 / (clearance + (clearance**2 + 4 * p4 * p7 * p6) ** 0.5)
