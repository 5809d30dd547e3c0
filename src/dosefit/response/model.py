"""How glucose answers to insulin and food, for the filter.

    dG/dt = food(t) - insulin(t, G) - return(G) + daily background + unlogged food + drift

Logged food and insulin act through positive mixtures of fixed kernels, so their curves are smooth
and right-signed. Both are measured from the person's average, at which glucose has its mean.
What the logs do not tell is noise: food in the gut, a slow drift, and the sensor's own error.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dosefit.compiled import Value
from dosefit.statespace import Model, Named, Parameter

# Gamma densities, as (shape, mean in minutes). Insulin's are for a rapid-acting one.
INSULIN_KERNELS = ((3, 100), (3.5, 190), (5, 390))
FOOD_KERNELS = ((2.5, 20), (5, 45), (7, 80), (10, 125), (14, 180), (20, 245), (24, 320), (20, 420))
_FOOD_WEIGHTS = (0.2, 0.7, 1, 1, 0.9, 0.7, 0.4, 0.25)
_FASTEST_RATE = 0.07  # per minute; one Runge-Kutta step of 15 minutes is stable up to here


def numbered(name: str, kernels: Sequence[object]) -> list[str]:
    return [f"{name}_{i}" for i in range(len(kernels))]


def _scale(name: str, unit: str, median: float, log_sd: float, **more: Any) -> Parameter:
    return Parameter(name, unit, median, "assumption", free=log_sd > 0, prior_sd=log_sd, **more)


def _signed(name: str, unit: str, mean: float, sd: float, **more: Any) -> Parameter:
    return _scale(name, unit, mean, sd, positive=False, **more)


PARAMETERS = (
    # The medians of the first two, and the next two themselves, come from the person's record.
    _scale("insulin_gain", "mmol/L/U", 2.5, 0.5),
    _scale("balance", "g/U", 10, 0.35),
    _scale("mean_glucose", "mmol/L", 8, 0),
    _scale("mean_insulin", "U/min", 0.03, 0),
    _scale("early_action", "", 0.3, 0.7),
    _scale("late_action", "", 0.5, 0.7),
    _signed("uptake_share", "", 0.6, 0.3, bounds=(0, 1)),
    _signed("late_saturation", "", 0.2, 0.3, bounds=(0, 0.8)),
    *(
        _scale(name, "", weight, 0 if name == "weight_2" else 1)
        for name, weight in zip(numbered("weight", FOOD_KERNELS), _FOOD_WEIGHTS, strict=True)
    ),
    _signed("count_shrinkage", "", 0.3, 0.15),
    _signed("bolus_for_food", "", 0.2, 0.3),
    _signed("rescue", "mmol/L/min", 0, 0.05),
    _scale("return_rate", "1/min", 1 / 150, 0.7, bounds=(1e-4, 0.04)),
    _signed("level", "mmol/L/min", 0, 0.02),
    _signed("daily_sin", "mmol/L/min", 0, 0.005),
    _signed("daily_cos", "mmol/L/min", 0, 0.005),
    _signed("half_daily_sin", "mmol/L/min", 0, 0.003),
    _signed("half_daily_cos", "mmol/L/min", 0, 0.003),
    _scale("snack_noise", "mmol/L/sqrt(min)", 0.1, 1.5),
    _signed("snack_cos", "", 0, 1),
    _scale("miscount", "", 0.2, 0.7),
    _scale("gut_min", "min", 35, 0.5, bounds=(14, 200)),
    _scale("glucose_noise", "mmol/L/sqrt(min)", 0.05, 1),
    _scale("drift_sd", "mmol/L/min", 0.004, 1),
    _scale("sensor_sd", "mmol/L", 0.4, 1),
    _scale("sensor_memory_min", "min", 30, 0.5, bounds=(14, 100)),
)
INPUTS = (
    *numbered("insulin", INSULIN_KERNELS),
    *numbered("food", FOOD_KERNELS),
    *numbered("excess", FOOD_KERNELS),
    *("meal_squared", "lone_bolus", "lone_bolus_squared", "low", "sin", "cos"),
)
_DRIFT_MIN = 400


def _food_mixture(name: str, u: Named, p: Named) -> Value:
    weights = [getattr(p, weight) for weight in numbered("weight", FOOD_KERNELS)]
    parts = [getattr(u, part) for part in numbered(name, FOOD_KERNELS)]
    return sum(w / sum(weights) * part for w, part in zip(weights, parts, strict=True))


def net_rate(u: Named, p: Named) -> tuple[Value, Value]:
    """dG/dt = push - pull * (G - mean): what the logged inputs make of push and pull."""
    per_u = p.insulin_gain / (p.early_action + 1 + p.late_action)
    uptake = per_u * (p.early_action * u.insulin_0 + u.insulin_1)
    late = (
        per_u * p.late_action * u.insulin_2 / (1 + p.late_saturation * u.insulin_2 / p.mean_insulin)
    )
    eaten = _food_mixture("food", u, p) - p.count_shrinkage * _food_mixture("excess", u, p)
    push = p.insulin_gain / p.balance * eaten - uptake - late
    return push, np.minimum(
        np.maximum(p.return_rate + p.uptake_share * uptake / p.mean_glucose, 1e-5), _FASTEST_RATE
    )


def background(u: Named, p: Named) -> Value:
    daily = p.daily_sin * u.sin + p.daily_cos * u.cos
    half_daily = p.half_daily_sin * 2 * u.sin * u.cos + p.half_daily_cos * (u.cos**2 - u.sin**2)
    return p.level + daily + half_daily


def _drift(x: Named, u: Named, p: Named) -> list[Value]:
    push, pull = net_rate(u, p)
    unlogged = p.bolus_for_food * p.insulin_gain * u.lone_bolus + p.rescue * u.low
    return [
        unlogged - x.stomach / p.gut_min,
        (x.stomach - x.gut) / p.gut_min,
        push - pull * (x.glucose - p.mean_glucose) + background(u, p) + x.gut / p.gut_min + x.drift,
        -x.drift / _DRIFT_MIN,
        -x.sensor_error / p.sensor_memory_min,
    ]


def _jacobian(x: Named, u: Named, p: Named) -> list[list[Value]]:
    k, pull = 1 / p.gut_min, net_rate(u, p)[1]
    return [
        [-k, 0, 0, 0, 0],
        [k, -k, 0, 0, 0],
        [0, k, -pull, 1, 0],
        [0, 0, 0, -1 / _DRIFT_MIN, 0],
        [0, 0, 0, 0, -1 / p.sensor_memory_min],
    ]


def _diffusion(x: Named, u: Named, p: Named) -> list[Value]:
    snacks = p.snack_noise**2 * np.exp(p.snack_cos * u.cos) + 0.3**2 * u.low
    meals = (p.miscount * p.insulin_gain / p.balance) ** 2 * u.meal_squared
    return [
        snacks + meals + (0.5 * p.insulin_gain) ** 2 * u.lone_bolus_squared,
        0,
        p.glucose_noise**2,
        2 * p.drift_sd**2 / _DRIFT_MIN,
        2 * p.sensor_sd**2 / p.sensor_memory_min,
    ]


MODEL = Model(
    exact_states=(),
    noisy_states=("stomach", "gut", "glucose", "drift", "sensor_error"),
    inputs=INPUTS,
    parameters=PARAMETERS,
    start=lambda p: ([0, 0, p.mean_glucose, 0, 0], np.diag([1, 1, 4, 1e-4, 0.2]).tolist()),
    drift=_drift,
    jacobian=_jacobian,
    diffusion=_diffusion,
    observe=lambda x, u, p: (x.glucose + x.sensor_error, [0, 0, 1, 0, 1], 0.1**2),
)
