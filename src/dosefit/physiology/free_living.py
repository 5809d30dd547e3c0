"""The default method's model: a person who eats, drifts, and may be on any mix of insulins.

Glucose relaxes towards the level at which a balance holds,

    level(G) = level(G0) - sensitivity * insulin + drift + trend + daily rhythm,
    level(G) = w G/M - (1 - w) M/G,

where G0 is untreated fasting glucose and M the geometric mean of G0 and 5.8 mmol/L. The
straightness w runs from the hyperbola of Engell 2022 (0) to a straight line (1). Whatever w is,
the dose for 5.8 is (G0 - 5.8) / (M * sensitivity), and no time constant enters it: shape, speed
and dose are separate unknowns, so that an error in one does not force an error in another.
"""

import numpy as np

from dosefit.compiled import Value
from dosefit.record.units import FASTING_TARGET_MMOL_L, MIN_PER_DAY
from dosefit.statespace import Model, Named, Parameter

_COHORTS = "wide enough for both simulated type 2 cohorts"
_REAL = "between the simulated cohorts and the Shanghai records"
_ASSUMED = "assumption"
_RECORD = "set from the record"


def _free(
    name: str,
    unit: str,
    median: float,
    sd: float,
    source: str,
    bounds: tuple[float, float] = (-np.inf, np.inf),
    positive: bool = True,
) -> Parameter:
    return Parameter(
        name, unit, median, source, free=True, prior_sd=sd, bounds=bounds, positive=positive
    )


_BODY = (
    _free("untreated_glucose", "mmol/L", 10.5, 0.35, _COHORTS),
    _free("sensitivity", "day/U", 0.02, 0.55, _COHORTS),
    _free("straightness_logit", "1", 0.5, 1.0, _COHORTS, positive=False),
    _free("glucose_time_min", "min", 130, 0.35, _COHORTS, (45, 900)),
    _free("drift_sd", "1", 0.05, 0.7, _REAL),
    _free("trend_ratio", "1/sqrt(day)", 0.2, 0.6, _REAL),
    _free("earlier_share_logit", "1", 0, 2.5, _ASSUMED, positive=False),
    _free("bolus_potency", "1", 1, 0.8, _ASSUMED),
    Parameter("drift_time_min", "min", 720, _ASSUMED),
    Parameter("glucose_noise", "1/sqrt(min)", 0.0035, _COHORTS),
    Parameter("meter_cv", "1", 0.06, _ASSUMED),
)
SEEN_BY_SENSOR = (
    _free("action_time_min", "min", 60, 0.5, _COHORTS, (20, 600)),
    _free("dawn_rise", "1", 0.05, 0.06, _ASSUMED, positive=False),
    _free("sensor_sd", "mmol/L", 0.33, 0.4, _REAL, (0.05, 3)),
    _free("sensor_gain", "1", 1, 0.05, _ASSUMED),
    Parameter("sensor_memory_min", "min", 45, _ASSUMED),
)
SEEN_AT_MEALS = (
    _free("carb_effect", "mmol/L/g", 0.2, 0.5, _COHORTS),
    _free("gut_time_min", "min", 45, 0.45, _COHORTS, (15, 200)),
    _free("late_carb_share", "1", 0, 0.2, _COHORTS, positive=False),
    _free("meal_secretion", "1", 0.1, 0.4, _COHORTS, positive=False),
    _free("meal_misfit", "1", 0.1, 0.7, _REAL),
    _free("grazing_sd", "g/sqrt(min)", 0.25, 1.0, _REAL),
    _free("day_rise", "1", 0, 0.08, _REAL, positive=False),
    Parameter("late_carb_time_min", "min", 200, _ASSUMED),
    Parameter("incretin_time_min", "min", 45, _ASSUMED),
    Parameter("incretin_half_g", "g", 3, _ASSUMED),
)
_CIRCUMSTANCES = (
    Parameter("start_cv", "1", 0.03, _RECORD),
    Parameter("earlier_u_per_day", "U/day", 0, _RECORD),
    Parameter("earlier_on_pump", "1", 1, _RECORD),
    Parameter("fast_depot_min", "min", 55, _RECORD),
    Parameter("first_long_depot_min", "min", 240, _RECORD),
    Parameter("second_long_depot_min", "min", 1038, _RECORD),
)
PARAMETERS = _BODY + SEEN_BY_SENSOR + SEEN_AT_MEALS + _CIRCUMSTANCES


def _logistic(logit: Value) -> Value:
    return 1 / (1 + np.exp(-logit))


def _shape(p: Named) -> tuple[Value, Value]:
    """M and w."""
    return np.sqrt(p.untreated_glucose * FASTING_TARGET_MMOL_L), _logistic(p.straightness_logit)


def _level(p: Named, G: Value) -> Value:
    M, w = _shape(p)
    return w * G / M - (1 - w) * M / G


def dose_u_per_day(p: Named, glucose_mmol_l: Value, shift: Value = 0.0) -> Value:
    """The steady dose that holds that glucose while drift and trend add up to `shift`."""
    return (_level(p, p.untreated_glucose) + shift - _level(p, glucose_mmol_l)) / p.sensitivity


def steady_glucose_mmol_l(p: Named, dose_u_per_day: Value) -> Value:
    M, w = _shape(p)
    level = _level(p, p.untreated_glucose) - p.sensitivity * dose_u_per_day
    return M * (level + np.sqrt(level**2 + 4 * w * (1 - w))) / (2 * w)


def _earlier_u_per_day(p: Named) -> tuple[Value, Value]:
    """By pump and by pen. Before its log, insulin was anything from none to the first dose."""
    earlier = _logistic(p.earlier_share_logit) * p.earlier_u_per_day
    return earlier * p.earlier_on_pump, earlier * (1 - p.earlier_on_pump)


def _start(p: Named) -> tuple[list[Value], list[list[Value]]]:
    M, w = _shape(p)
    fast, long = _earlier_u_per_day(p)
    G = steady_glucose_mmol_l(p, fast + long)
    glucose_per_level = 1 / (w / M + (1 - w) * M / G**2)
    shared = 0.85 * glucose_per_level * p.drift_sd**2  # glucose trails the drift a little
    glucose_variance = glucose_per_level * shared + (p.start_cv * G) ** 2
    P = np.diag(np.array([glucose_variance, p.drift_sd**2, 0, 0, 0, p.sensor_sd**2]))
    P[0, 1] = P[1, 0] = shared
    return [fast, fast, long, long, fast + long, 0, 0, 0, 0, G, 0, 0, 0, 0, 0], P.tolist()


def _unruliness(p: Named) -> Value:
    """The less the meals explain a person's days, the more level and daily rhythm may wander."""
    return 1 + 2 * p.grazing_sd


def _pull(x: Named, u: Named, p: Named) -> Value:
    """The level towards which glucose is moving."""
    untreated = _level(p, p.untreated_glucose) + x.drift + x.trend
    rhythm = p.dawn_rise * u.dawn + p.day_rise * _unruliness(p) * u.eating_hours
    return untreated + rhythm - p.sensitivity * x.action


def _secretion(x: Named, p: Named) -> Value:
    """The part of clearance that grows with glucose. Food in the gut strengthens it."""
    M, w = _shape(p)
    incretin = p.meal_secretion * x.incretin_2 / (x.incretin_2 + p.incretin_half_g)
    return (w + incretin) * x.glucose / M


def _in_series(inflow: Value, first: Value, second: Value, time_min: Value) -> list[Value]:
    return [inflow - first / time_min, (first - second) / time_min]


def _drift(x: Named, u: Named, p: Named) -> list[Value]:
    M, w = _shape(p)
    earlier_fast, earlier_long = _earlier_u_per_day(p)
    # Large boluses go with large meals, so they are not allowed to testify to sensitivity.
    fast = (u.pump_u_per_min + p.bolus_potency * u.bolus_u_per_min) * MIN_PER_DAY
    long = u.long_u_per_min * MIN_PER_DAY
    food = x.gut_2 / p.gut_time_min + p.late_carb_share * x.late_2 / p.late_carb_time_min
    # G (pull - level(G)), multiplied out: like any clearance, it cannot take G below zero.
    balance = x.glucose * (_pull(x, u, p) - _secretion(x, p)) + (1 - w) * M
    return [
        (fast + u.before_log * earlier_fast - x.fast_1) / p.fast_depot_min,
        (x.fast_1 - x.fast_2) / p.fast_depot_min,
        (long + u.before_log * earlier_long - x.long_1) / p.first_long_depot_min,
        (x.long_1 - x.long_2) / p.second_long_depot_min,
        (x.fast_2 + x.long_2 - x.action) / p.action_time_min,
        *_in_series(u.carbs_g_per_min, x.late_1, x.late_2, p.late_carb_time_min),
        *_in_series(u.carbs_g_per_min, x.incretin_1, x.incretin_2, p.incretin_time_min),
        balance / p.glucose_time_min + p.carb_effect * food,
        -x.drift / p.drift_time_min,
        0,
        *_in_series(u.carbs_g_per_min, x.gut_1, x.gut_2, p.gut_time_min),
        -x.sensor_error / p.sensor_memory_min,
    ]


def _jacobian(x: Named, u: Named, p: Named) -> list[list[Value]]:
    by_glucose = (_pull(x, u, p) - 2 * _secretion(x, p)) / p.glucose_time_min
    by_level, gut_rate = x.glucose / p.glucose_time_min, 1 / p.gut_time_min
    return [
        [by_glucose, by_level, by_level, 0, p.carb_effect * gut_rate, 0],
        [0, -1 / p.drift_time_min, 0, 0, 0, 0],
        [0, 0, 0, 0, 0, 0],
        [0, 0, 0, -gut_rate, 0, 0],
        [0, 0, 0, gut_rate, -gut_rate, 0],
        [0, 0, 0, 0, 0, -1 / p.sensor_memory_min],
    ]


def _diffusion(x: Named, u: Named, p: Named) -> list[Value]:
    # No two meals have one shape, so glucose is less predictable while food is absorbed.
    misfit = p.meal_misfit * p.carb_effect * x.late_1
    return [
        (p.glucose_noise * x.glucose) ** 2 + misfit**2 / p.glucose_time_min,
        2 * p.drift_sd**2 / p.drift_time_min,
        (p.trend_ratio * p.drift_sd * _unruliness(p)) ** 2 / MIN_PER_DAY,
        u.carb_variance_g2_per_min + u.grazing * p.grazing_sd**2,
        0,
        2 * p.sensor_sd**2 / p.sensor_memory_min,
    ]


def _observe(x: Named, u: Named, p: Named) -> tuple[Value, list[Value], Value]:
    by_sensor = 1 - u.by_meter
    gain = by_sensor * p.sensor_gain + u.by_meter
    variance = by_sensor * (p.sensor_sd / 4) ** 2 + u.by_meter * (p.meter_cv * x.glucose) ** 2
    return gain * x.glucose + by_sensor * x.sensor_error, [gain, 0, 0, 0, 0, by_sensor], variance


MODEL = Model(
    # Insulin in U/day, food in g, glucose in mmol/L; drift and trend in units of level(G).
    exact_states=(
        *("fast_1", "fast_2", "long_1", "long_2", "action"),
        *("late_1", "late_2", "incretin_1", "incretin_2"),
    ),
    noisy_states=("glucose", "drift", "trend", "gut_1", "gut_2", "sensor_error"),
    inputs=(
        *("pump_u_per_min", "bolus_u_per_min", "long_u_per_min", "before_log"),
        *("carbs_g_per_min", "carb_variance_g2_per_min", "grazing", "eating_hours"),
        *("dawn", "by_meter"),
    ),
    parameters=PARAMETERS,
    start=_start,
    drift=_drift,
    jacobian=_jacobian,
    diffusion=_diffusion,
    observe=_observe,
    tail_dof=10,
)
