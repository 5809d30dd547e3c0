"""The glucose response to insulin and food in type 1 diabetes (docs/methods.md).

    dG/dt = food - insulin action - return rate (G - mean) + daily background
            + unlogged food + drift

Insulin passes through two depots and then acts early, mainly and late. Food is absorbed through a
positive mixture of fixed kernels. Both are absolute amounts, so the model runs under any therapy.
What the logs do not tell is noise with states of its own, so the fit sees only what earlier
readings could not predict. That is why a closed loop, which doses by those readings, does not
turn the insulin's sign.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dosefit.compiled import Value
from dosefit.physiology.depots import depot_rates
from dosefit.physiology.type1.intake import (
    EARLY_MIN,
    FOOD_KERNELS,
    LATE_MIN,
    MAIN_MIN,
    RAPID_KERNELS,
    remaining,
)
from dosefit.statespace import Model, Named, Parameter

RATIO_WINDOW_MIN = (240.0, 360.0)
"""When a meal and its bolus should have cancelled."""
_DROP_WINDOW_MIN = (180.0, 240.0)

# One Runge-Kutta step of 15 minutes is stable for time constants down to about 12 minutes.
_SNACK_MIN = 14
_SENSOR_MIN = (13, 14)
_DRIFT_MIN = 400
_BURST = 0.35  # per root minute. Fitted, it makes the halves of real records disagree.
_MOST_RETURN_RATE = 0.07
_DRIFT_OF_INSULIN = 0.6  # the share of the drift that is a change in insulin's strength

INSULIN_STATES = ("first_depot", "second_depot", "early", "main", "toward_late", "late")
"""The depots hold U. The others are action, as the steady rate in U/min that would give it."""
_FOOD_WEIGHTS = (0.15, 0.7, 1, 1, 0.9, 0.5, 0.18, 0.04)


def numbered(name: str, count: int = len(FOOD_KERNELS)) -> list[str]:
    return [f"{name}_{i}" for i in range(count)]


def _given(name: str, unit: str, default: float) -> Parameter:
    return Parameter(name, unit, default, "the person's record")


def _scale(name: str, unit: str, median: float, log_sd: float, **more: Any) -> Parameter:
    more = {"free": True, "bounds": (median / 100, median * 100), **more}
    return Parameter(name, unit, median, "assumption", prior_sd=log_sd, **more)


def _signed(name: str, unit: str, mean: float, sd: float, **more: Any) -> Parameter:
    return _scale(name, unit, mean, sd, positive=False, **{"bounds": (-np.inf, np.inf), **more})


FOOD_INPUTS = ("logged", "excess", "lone", "extra", "skipped")
BACKGROUND = ("level", "daily_sin", "daily_cos", "half_daily_sin", "half_daily_cos")
RHYTHMS = ("insulin_sin", "insulin_cos", "food_sin", "food_cos")
PARAMETERS = (
    _given("mean_glucose", "mmol/L", 8),
    _given("mean_insulin", "U/min", 0.03),
    _given("unlogged_insulin", "U/min", 0),
    *(_given(f"mean_{kind}", "g/min", 0) for kind in FOOD_INPUTS),
    _given("first_insulin", "U/min", 0.03),
    _given("first_long_acting", "U/min", 0),
    _given("first_depot_min", "min", 55),
    _given("second_depot_min", "min", 55),
    _given("expected_isf", "mmol/L/U", 1),
    _given("isf_log_sd", "1", 0.4),
    _given("expected_ratio", "g/U", 10),
    _given("ratio_log_sd", "1", 0.25),
    # Insulin and food
    _signed("isf_score", "SD", 0, 1),
    _signed("ratio_score", "SD", 0, 1),
    _scale("absorption_time", "1", 0.9, 0.2, bounds=(0.45, 2)),
    _scale("early_action", "1", 0.45, 0.7),
    _scale("late_action", "1", 0.5, 0.7),
    _signed("saturation", "1", 0.05, 0.15, bounds=(0, 0.8)),
    _signed("late_saturation", "1", 0.2, 0.3, bounds=(0, 0.8)),
    *(
        _scale(name, "1", weight, 1, free=name != "weight_2")  # only their shares matter
        for name, weight in zip(numbered("weight"), _FOOD_WEIGHTS, strict=True)
    ),
    *(_signed(name, "1", 0, 0.2, free=False, bounds=(-0.6, 0.6)) for name in RHYTHMS),
    # Glucose left to itself
    _scale("return_rate", "1/min", 0.007, 0.6, bounds=(5e-4, 0.04)),
    _signed("uptake_share", "1", 0.45, 0.25, bounds=(0, 0.95)),
    *(
        _signed(name, "mmol/L/min", 0, sd)
        for name, sd in zip(BACKGROUND, (0.02, 0.005, 0.005, 0.003, 0.003), strict=True)
    ),
    # Food that the logs only hint at
    _signed("count_shrinkage", "1", 0.3, 0.2),
    _signed("lone_bolus_food", "1", 0.6, 0.3),
    _signed("extra_bolus_food", "1", 0, 0.08, bounds=(0, np.inf)),
    _signed("skipped_meal_food", "1", 0.3, 0.4),
    _signed("rescue", "mmol/L/min", 0, 0.05),
    _signed("treatment", "mmol/L/min", 0, 0.1),
    # Noise
    _scale("miscount", "1", 0.2, 0.7),
    _scale("gut_min", "min", 55, 0.3, bounds=(20, 200)),
    _scale("digestion_noise", "1", 0.05, 1),
    _scale("snack_noise", "mmol/L/sqrt(min)", 0.1, 1),
    _signed("snack_sin", "1", 0, 1),
    _signed("snack_cos", "1", 0, 1),
    _scale("rescue_noise", "mmol/L/sqrt(min)", 0.2, 1),
    _scale("treatment_noise", "mmol/L/sqrt(min)", 0.5, 1),
    _scale("drift_sd", "mmol/L/min", 0.004, 1),
    _scale("sensor_sd", "mmol/L", 0.4, 0.7),
    _scale("reading_sd", "mmol/L", 0.1, 1, bounds=(0.03, 10)),
)


INPUTS = (
    *("fast", "long_acting", "sin", "cos"),
    *(name for kind in FOOD_INPUTS for name in numbered(kind)),
    *("meal_squared", "digesting_squared", "falling", "low", "fasting"),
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
    per_u = isf / effect(action, RAPID_KERNELS, _DROP_WINDOW_MIN)
    late_drop = per_u * effect(action, RAPID_KERNELS, RATIO_WINDOW_MIN)
    per_g = late_drop / ratio / effect(absorption, FOOD_KERNELS, RATIO_WINDOW_MIN)
    return Gains([per_u * w for w in action], [per_g * w for w in absorption])


def insulin_drift(x: Named, fast: Value, long_acting: Value, p: Named) -> list[Value]:
    """Of `INSULIN_STATES`, with fast insulin as given and long-acting as absorbed, in U/min."""
    first, second, absorbed = depot_rates(x.first_depot, x.second_depot, fast, *depot_times_min(p))
    return [
        first,
        second,
        (absorbed + long_acting + p.unlogged_insulin - x.early) / EARLY_MIN,
        (x.early - x.main) / MAIN_MIN,
        (x.early - x.toward_late) / LATE_MIN,
        (x.toward_late - x.late) / LATE_MIN,
    ]


def depot_times_min(p: Named) -> tuple[Value, Value]:
    return p.first_depot_min * p.absorption_time, p.second_depot_min * p.absorption_time


def steady_insulin(fast: Value, long_acting: Value, p: Named) -> list[Value]:
    """`INSULIN_STATES` after a long time at these rates."""
    depots = [fast * minutes for minutes in depot_times_min(p)]
    return depots + [fast + long_acting + p.unlogged_insulin] * 4


def insulin_rates(x: Named, u: Named, p: Named, gain: Gains) -> tuple[Value, Value]:
    """How much faster than usual insulin lowers glucose at its mean, and the return rate.

    Insulin's early and main action is uptake, which grows with glucose. Its late action is on the
    liver. Both may saturate.
    """
    early, main, late = (action / p.mean_insulin - 1 for action in (x.early, x.main, x.late))
    acting = (early, p.saturation), (main, p.saturation), (late, p.late_saturation)
    lowering = p.mean_insulin * _dot(
        gain.insulin_mmol_l_per_u, [a / (1 + k * a) for a, k in acting]
    )
    uptake = (p.early_action * early + main) / (p.early_action + 1)
    return_rate = np.minimum(p.return_rate * (1 + p.uptake_share * uptake), _MOST_RETURN_RATE)
    return lowering * (1 + p.insulin_sin * u.sin + p.insulin_cos * u.cos), return_rate


def fasting_rate(x: Named, glucose: Value, u: Named, p: Named, gain: Gains) -> Value:
    """dG/dt with no food and no noise. Of the inputs, it takes only `sin` and `cos`."""
    lowering, return_rate = insulin_rates(x, u, p, gain)
    usual_g_per_min = _eaten(p, *(getattr(p, f"mean_{kind}") for kind in FOOD_INPUTS))
    usual_food = usual_g_per_min * sum(gain.food_mmol_l_per_g)
    return background_rate(u, p) - usual_food - lowering - return_rate * (glucose - p.mean_glucose)


def food_rate(u: Named, p: Named, gain: Gains) -> Value:
    rises = (_dot(gain.food_mmol_l_per_g, _members(u, kind)) for kind in FOOD_INPUTS)
    return _eaten(p, *rises) * (1 + p.food_sin * u.sin + p.food_cos * u.cos)


def _eaten(p: Named, *by_kind: Value) -> Value:
    """A count far from the usual is partly error, and a bolus may tell of food not logged."""
    logged, excess, lone, extra, skipped = by_kind
    # The cube gives the prior long tails: for most people this share is near 0, for some near 1.
    extra_share = p.extra_bolus_food + 15 * p.extra_bolus_food**3
    hinted = p.lone_bolus_food * lone + extra_share * extra + p.skipped_meal_food * skipped
    return logged - p.count_shrinkage * excess + hinted


def background_rate(u: Named, p: Named) -> Value:
    waves = [1, u.sin, u.cos, 2 * u.sin * u.cos, u.cos**2 - u.sin**2]
    return _dot([getattr(p, name) for name in BACKGROUND], waves)


def _members(named: Named, name: str) -> list[Value]:
    return [getattr(named, member) for member in numbered(name)]


def _dot(weights: Sequence[Value], values: Sequence[Value]) -> Value:
    return sum(weight * value for weight, value in zip(weights, values, strict=True))


def _drift_factor(x: Named, p: Named) -> Value:
    return 1 + _DRIFT_OF_INSULIN * ((x.early + x.main) / 2 / p.mean_insulin - 1)


def _drift(x: Named, u: Named, p: Named) -> list[Value]:
    gain = gains(p)
    known = food_rate(u, p, gain) + fasting_rate(x, x.glucose, u, p, gain)
    unknown = x.gut / p.gut_min + x.snack / _SNACK_MIN + x.drift * _drift_factor(x, p)
    return [
        *insulin_drift(x, u.fast, u.long_acting, p),
        p.treatment * u.low - x.stomach / p.gut_min,
        (x.stomach - x.gut) / p.gut_min,
        p.rescue * u.falling - x.snack / _SNACK_MIN,
        -x.drift / _DRIFT_MIN,
        known + unknown,
        -x.sensor_jolt / _SENSOR_MIN[0],
        x.sensor_jolt / _SENSOR_MIN[0] - x.sensor_error / _SENSOR_MIN[1],
    ]


def _jacobian(x: Named, u: Named, p: Named) -> list[list[Value]]:
    gut, snack, pull = 1 / p.gut_min, 1 / _SNACK_MIN, insulin_rates(x, u, p, gains(p))[1]
    return [
        [-gut, 0, 0, 0, 0, 0, 0],
        [gut, -gut, 0, 0, 0, 0, 0],
        [0, 0, -snack, 0, 0, 0, 0],
        [0, 0, 0, -1 / _DRIFT_MIN, 0, 0, 0],
        [0, gut, snack, _drift_factor(x, p), -pull, 0, 0],
        [0, 0, 0, 0, 0, -1 / _SENSOR_MIN[0], 0],
        [0, 0, 0, 0, 0, 1 / _SENSOR_MIN[0], -1 / _SENSOR_MIN[1]],
    ]


def _diffusion(x: Named, u: Named, p: Named) -> list[Value]:
    # The expected gain, not the fitted one: else the size of the noise would pull on the curves.
    per_g = 3.5 * p.expected_isf / p.expected_ratio
    snacks = p.snack_noise**2 * np.exp(p.snack_sin * u.sin + p.snack_cos * u.cos)
    # Unlogged food comes in bursts: once some has shown, more is likely.
    # The steady part stays during a fast, because it also stands for the model's own error.
    burst = (_BURST * np.maximum(x.snack, 0)) ** 2 * (1 - u.fasting)
    digestion = (p.digestion_noise * per_g) ** 2 * (u.digesting_squared + u.meal_squared / 2)
    return [
        (p.miscount * per_g) ** 2 * u.meal_squared + p.treatment_noise**2 * u.low,
        0,
        snacks + burst + digestion + p.rescue_noise**2 * u.falling,
        2 * p.drift_sd**2 / _DRIFT_MIN,
        0.02**2,
        2 * p.sensor_sd**2 / _SENSOR_MIN[1],
        2 * 0.1**2 / _SENSOR_MIN[1],
    ]


def _start(p: Named) -> tuple[list[Value], list[list[Value]]]:
    insulin = steady_insulin(p.first_insulin, p.first_long_acting, p)
    variances = [4, 4, 1, 1e-4, 9, 0.1, 0.2]
    return [*insulin, 0, 0, 0, 0, p.mean_glucose, 0, 0], np.diag(variances).tolist()


MODEL = Model(
    exact_states=INSULIN_STATES,
    noisy_states=("stomach", "gut", "snack", "drift", "glucose", "sensor_jolt", "sensor_error"),
    inputs=INPUTS,
    parameters=PARAMETERS,
    start=_start,
    drift=_drift,
    jacobian=_jacobian,
    diffusion=_diffusion,
    observe=lambda x, u, p: (x.glucose + x.sensor_error, [0, 0, 0, 0, 1, 0, 1], p.reading_sd**2),
)
