"""How glucose answers to insulin and food, for the filter (docs/response.md).

    dG/dt = food - insulin - pull (G - mean) + daily background + unlogged food + drift

Logged food and insulin act through positive mixtures of fixed kernels, so their curves are smooth
and right-signed. Both are counted from the person's average. What the logs do not tell is noise
with states of its own, so the fit sees only what earlier readings could not predict. That is why
a closed loop, which doses by those readings, does not turn the insulin's sign.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dosefit.compiled import Value
from dosefit.response.figures import RATIO_WINDOW_MIN
from dosefit.response.kernels import FOOD_KERNELS, insulin_kernels, remaining
from dosefit.statespace import Model, Named, Parameter

_DROP_WINDOW_MIN = (180.0, 240.0)
_FOOD_WEIGHTS = (0.15, 0.7, 1, 1, 0.9, 0.5, 0.18, 0.04)
_RAPID_KERNELS = insulin_kernels()

# One Runge-Kutta step of 15 minutes is stable for time constants down to about 12 minutes.
_SNACK_MIN = 14
_SENSOR_MIN = (13, 14)
_DRIFT_MIN = 400
_MOST_PULL = 0.07


def numbered(name: str, count: int = len(FOOD_KERNELS)) -> list[str]:
    return [f"{name}_{i}" for i in range(count)]


def _given(name: str, unit: str, default: float) -> Parameter:
    return Parameter(name, unit, default, "the person's record")


def _scale(name: str, unit: str, median: float, log_sd: float, **more: Any) -> Parameter:
    more = {"free": True, "bounds": (median / 100, median * 100), **more}
    return Parameter(name, unit, median, "assumption", prior_sd=log_sd, **more)


def _signed(name: str, unit: str, mean: float, sd: float, **more: Any) -> Parameter:
    return _scale(name, unit, mean, sd, positive=False, **{"bounds": (-np.inf, np.inf), **more})


BACKGROUND = ("level", "daily_sin", "daily_cos", "half_daily_sin", "half_daily_cos")
RHYTHMS = ("insulin_sin", "insulin_cos", "food_sin", "food_cos")
PARAMETERS = (
    _given("mean_glucose", "mmol/L", 8),
    _given("mean_insulin", "U/min", 0.03),
    _given("expected_isf", "mmol/L/U", 1),
    _given("isf_log_sd", "1", 0.4),
    _given("expected_ratio", "g/U", 10),
    _given("ratio_log_sd", "1", 0.25),
    # Insulin and food
    _signed("isf_score", "SD", 0, 1),
    _signed("ratio_score", "SD", 0, 1),
    _scale("early_action", "1", 0.3, 0.6),
    _scale("late_action", "1", 0.5, 0.7),
    _signed("saturation", "1", 0.05, 0.15, bounds=(0, 0.8)),
    _signed("late_saturation", "1", 0.2, 0.3, bounds=(0, 0.8)),
    *(
        _scale(name, "1", weight, 1, free=name != "weight_2")  # only their shares matter
        for name, weight in zip(numbered("weight"), _FOOD_WEIGHTS, strict=True)
    ),
    *(_signed(name, "1", 0, 0.2, free=False, bounds=(-0.6, 0.6)) for name in RHYTHMS),
    # Glucose left to itself
    _scale("return_rate", "1/min", 0.008, 0.35, bounds=(5e-4, 0.04)),
    _signed("uptake_share", "1", 0.45, 0.25, bounds=(0, 0.95)),
    *(
        _signed(name, "mmol/L/min", 0, sd)
        for name, sd in zip(BACKGROUND, (0.02, 0.005, 0.005, 0.003, 0.003), strict=True)
    ),
    # Food that the logs only hint at
    _signed("count_shrinkage", "1", 0.3, 0.08),
    _signed("lone_bolus_food", "1", 0.6, 0.3),
    _signed("extra_bolus_food", "1", 0, 0.08),
    _signed("skipped_meal_food", "1", 0.3, 0.4),
    _signed("rescue", "mmol/L/min", 0, 0.05),
    # Noise
    _scale("miscount", "1", 0.2, 0.7),
    _scale("gut_min", "min", 55, 0.3, bounds=(20, 200)),
    _scale("digestion_noise", "1", 0.05, 1),
    _scale("snack_noise", "mmol/L/sqrt(min)", 0.1, 1),
    _signed("snack_sin", "1", 0, 1),
    _signed("snack_cos", "1", 0, 1),
    _scale("burst", "1/sqrt(min)", 0.5, 0.5),
    _scale("rescue_noise", "mmol/L/sqrt(min)", 0.2, 1),
    _scale("drift_sd", "mmol/L/min", 0.004, 1),
    _scale("sensor_sd", "mmol/L", 0.4, 0.7),
    _scale("reading_sd", "mmol/L", 0.1, 1, bounds=(0.03, 10)),
)
FOOD_INPUTS = ("logged", "excess", "lone", "extra", "skipped")
INPUTS = (
    *numbered("insulin", len(_RAPID_KERNELS)),
    *(name for kind in FOOD_INPUTS for name in numbered(kind)),
    *("meal_squared", "digesting_squared", "low", "sin", "cos"),
)


class Gains(NamedTuple):
    """What each kernel would do to glucose in the end, if glucose did not return by itself."""

    insulin_mmol_l_per_u: list[Value]
    food_mmol_l_per_g: list[Value]


def gains(p: Named) -> Gains:
    """Scaled so that the priors fall on the sensitivity and the carb ratio themselves."""

    def effect(weights: Sequence[Value], kernels: Value, window_min: tuple[float, float]) -> Value:
        return _dot(weights, [remaining(k, window_min, p.return_rate) for k in kernels])

    action, absorption = [p.early_action, 1, p.late_action], _members(p, "weight")
    isf = p.expected_isf * np.exp(p.isf_log_sd * p.isf_score)
    # A lower ratio means more insulin, so the prior is 40 % narrower below and wider above.
    z = p.ratio_score
    ratio = p.expected_ratio * np.exp(p.ratio_log_sd * (z + 0.4 * (np.sqrt(z**2 + 0.25) - 0.5)))
    per_u = isf / effect(action, _RAPID_KERNELS, _DROP_WINDOW_MIN)
    late_drop = per_u * effect(action, _RAPID_KERNELS, RATIO_WINDOW_MIN)
    per_g = late_drop / ratio / effect(absorption, FOOD_KERNELS, RATIO_WINDOW_MIN)
    return Gains([per_u * w for w in action], [per_g * w for w in absorption])


def insulin_rates(u: Named, p: Named, gain: Gains) -> tuple[Value, Value]:
    """How fast insulin lowers glucose at its mean, and how hard glucose is pulled back there.

    Insulin's early and main action is uptake, which grows with glucose. Its late action is on the
    liver. Both may saturate.
    """
    acting = (
        (u.insulin_0, p.saturation),
        (u.insulin_1, p.saturation),
        (u.insulin_2, p.late_saturation),
    )
    lowering = _dot(
        gain.insulin_mmol_l_per_u, [x / (1 + k * x / p.mean_insulin) for x, k in acting]
    )
    uptake = (p.early_action * u.insulin_0 + u.insulin_1) / (p.early_action + 1) / p.mean_insulin
    pull = np.minimum(p.return_rate * (1 + p.uptake_share * uptake), _MOST_PULL)
    return lowering * (1 + p.insulin_sin * u.sin + p.insulin_cos * u.cos), pull


def food_rate(u: Named, p: Named, gain: Gains) -> Value:
    """A count far from the usual is partly error, and a bolus may tell of food not logged."""
    logged, excess, lone, extra, skipped = (
        _dot(gain.food_mmol_l_per_g, _members(u, kind)) for kind in FOOD_INPUTS
    )
    # The cube gives the prior long tails: for most people this share is near 0, for some near 1.
    extra_share = p.extra_bolus_food + 15 * p.extra_bolus_food**3
    hinted = p.lone_bolus_food * lone + extra_share * extra + p.skipped_meal_food * skipped
    eaten = logged - p.count_shrinkage * excess + hinted
    return eaten * (1 + p.food_sin * u.sin + p.food_cos * u.cos)


def background_rate(u: Named, p: Named) -> Value:
    waves = [1, u.sin, u.cos, 2 * u.sin * u.cos, u.cos**2 - u.sin**2]
    return _dot([getattr(p, name) for name in BACKGROUND], waves)


def _members(named: Named, name: str) -> list[Value]:
    return [getattr(named, member) for member in numbered(name)]


def _dot(weights: Sequence[Value], values: Sequence[Value]) -> Value:
    return sum(weight * value for weight, value in zip(weights, values, strict=True))


def _drift(x: Named, u: Named, p: Named) -> list[Value]:
    gain = gains(p)
    lowering, pull = insulin_rates(u, p, gain)
    known = food_rate(u, p, gain) - lowering + background_rate(u, p)
    unknown = x.gut / p.gut_min + x.snack / _SNACK_MIN + x.drift
    return [
        -x.stomach / p.gut_min,
        (x.stomach - x.gut) / p.gut_min,
        p.rescue * u.low - x.snack / _SNACK_MIN,
        -x.drift / _DRIFT_MIN,
        known + unknown - pull * (x.glucose - p.mean_glucose),
        -x.sensor_jolt / _SENSOR_MIN[0],
        x.sensor_jolt / _SENSOR_MIN[0] - x.sensor_error / _SENSOR_MIN[1],
    ]


def _jacobian(x: Named, u: Named, p: Named) -> list[list[Value]]:
    gut, snack, pull = 1 / p.gut_min, 1 / _SNACK_MIN, insulin_rates(u, p, gains(p))[1]
    return [
        [-gut, 0, 0, 0, 0, 0, 0],
        [gut, -gut, 0, 0, 0, 0, 0],
        [0, 0, -snack, 0, 0, 0, 0],
        [0, 0, 0, -1 / _DRIFT_MIN, 0, 0, 0],
        [0, gut, snack, 1, -pull, 0, 0],
        [0, 0, 0, 0, 0, -1 / _SENSOR_MIN[0], 0],
        [0, 0, 0, 0, 0, 1 / _SENSOR_MIN[0], -1 / _SENSOR_MIN[1]],
    ]


def _diffusion(x: Named, u: Named, p: Named) -> list[Value]:
    # The expected gain, not the fitted one: else the size of the noise would pull on the curves.
    per_g = 3.5 * p.expected_isf / p.expected_ratio
    snacks = p.snack_noise**2 * np.exp(p.snack_sin * u.sin + p.snack_cos * u.cos)
    # Unlogged food comes in bursts: once some has shown, more is likely.
    burst = (p.burst * np.maximum(x.snack, 0)) ** 2
    digestion = (p.digestion_noise * per_g) ** 2 * (u.digesting_squared + u.meal_squared / 2)
    return [
        (p.miscount * per_g) ** 2 * u.meal_squared,
        0,
        snacks + burst + digestion + p.rescue_noise**2 * u.low,
        2 * p.drift_sd**2 / _DRIFT_MIN,
        0.02**2,
        2 * p.sensor_sd**2 / _SENSOR_MIN[1],
        2 * 0.1**2 / _SENSOR_MIN[1],
    ]


def _start(p: Named) -> tuple[list[Value], list[list[Value]]]:
    return [0, 0, 0, 0, p.mean_glucose, 0, 0], np.diag([4, 4, 1, 1e-4, 9, 0.1, 0.2]).tolist()


MODEL = Model(
    exact_states=(),
    noisy_states=("stomach", "gut", "snack", "drift", "glucose", "sensor_jolt", "sensor_error"),
    inputs=INPUTS,
    parameters=PARAMETERS,
    start=_start,
    drift=_drift,
    jacobian=_jacobian,
    diffusion=_diffusion,
    observe=lambda x, u, p: (x.glucose + x.sensor_error, [0, 0, 0, 0, 1, 0, 1], p.reading_sd**2),
)
