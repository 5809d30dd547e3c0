"""The default dose method's model: how fasting glucose depends on the insulin that is acting.

    F(G) = untreated - insulin / dose_scale,    F(G) = ((G / 5.8)^c - 1) / ((11 / 5.8)^c - 1)

F is 0 at 5.8 mmol/L and 1 at 11, so `dose_scale` is the dose that someone needs whose untreated
fasting glucose is 11. The curvature c runs from a strong plateau (-1, the hyperbola of Engell 2022)
through a straight line (1) to a curve that steepens. Given the parameters, the model is linear in
its states, so the filter is exact but for its heavy tails.
"""

import numpy as np

from dosefit.compiled import Value
from dosefit.record.units import FASTING_TARGET_MMOL_L, MIN_PER_DAY
from dosefit.statespace import Model, Named, Parameter

USUAL_WEIGHT_KG = 88.0
WEIGHT_EXPONENT = 0.5
UNTRIED_SD = 0.5
"""Of the logarithm of each unit's effect, above the most insulin that has acted. In some people
secretion stops near the target, and no reading from above that bend shows it."""
_REFERENCE_MMOL_L, _USUAL_DOSE_SCALE_U = 11.0, 46
_COHORTS = "the simulated type 2 cohorts and published trials"
_REAL = "between the simulated cohorts and the Shanghai records"
_ASSUMED = "assumption"
_FASTEST_DECAY = 1.5  # over one step of the filter, beyond which it would be unstable


def _free(
    name: str, unit: str, median: float, sd: float, source: str, positive: bool = True
) -> Parameter:
    return Parameter(name, unit, median, source, free=True, prior_sd=sd, positive=positive)


PARAMETERS = (
    _free("dose_scale", "U/day", _USUAL_DOSE_SCALE_U, 0.5, _COHORTS),
    _free("curvature", "1", 0.02, 0.5, _COHORTS, positive=False),
    _free("day_to_day_sd", "1", 0.07, 0.65, _REAL),
    _free("slow_action_logit", "1", -0.7, 1.3, _COHORTS, positive=False),
    _free("trend_sd", "1/sqrt(day)", 0.03, 0.7, _REAL),
    _free("earlier_taken_logit", "1", 0.5, 4, _ASSUMED, positive=False),
    _free("doubtful_taken_logit", "1", 0, 3, _ASSUMED, positive=False),
    Parameter("untreated_mean", "1", 0.9, _COHORTS),
    Parameter("untreated_sd", "1", 0.7, _COHORTS),
    Parameter("variation_time_min", "min", 900, _ASSUMED),
    Parameter("dawn_mean", "1", 0.04, _COHORTS),
    Parameter("dawn_sd", "1", 0.035, _COHORTS),
    Parameter("stick_offset_mean", "1", 0.05, _REAL),
    Parameter("stick_offset_sd", "1", 0.1, _REAL),
    Parameter("sensor_sd", "mmol/L", 0.3, _COHORTS),
    Parameter("meter_cv", "1", 0.06, _ASSUMED),
    Parameter("doubtful_sd", "1", 1.0, _ASSUMED),
)


def _span(p: Named) -> Value:
    return np.exp(p.curvature * np.log(_REFERENCE_MMOL_L / FASTING_TARGET_MMOL_L)) - 1


def level(p: Named, log_glucose: Value) -> tuple[Value, Value]:
    """F and its slope, at the logarithm of glucose over 5.8 mmol/L."""
    power, span = np.exp(p.curvature * log_glucose), _span(p)
    return (power - 1) / span, power * (p.curvature / span)


def glucose_mmol_l(p: Named, F: Value) -> Value:
    """The inverse of `level`, kept within what a meter can show."""
    power = np.maximum(1 + F * _span(p), 1e-9)
    return FASTING_TARGET_MMOL_L * np.exp(np.clip(np.log(power) / p.curvature, -1.5, 1.7))


def share(logit: Value) -> Value:
    return 1 / (1 + np.exp(-logit))


def _start(p: Named) -> tuple[list[Value], list[list[Value]]]:
    sds = p.untreated_sd, p.stick_offset_sd, p.day_to_day_sd, p.dawn_sd
    covariance = np.diag(np.array([sd**2 for sd in sds], dtype=object))
    return [p.untreated_mean, p.stick_offset_mean, 0, p.dawn_mean], covariance.tolist()


def _decay_per_min(u: Named, p: Named) -> Value:
    return np.minimum(1 / p.variation_time_min, _FASTEST_DECAY / u.step_min)


def _jacobian(x: Named, u: Named, p: Named) -> list[list[Value]]:
    return np.diag(np.array([0, 0, -_decay_per_min(u, p), 0], dtype=object)).tolist()


def _diffusion(x: Named, u: Named, p: Named) -> list[Value]:
    variation = 2 * p.day_to_day_sd**2 * _decay_per_min(u, p)
    return [p.trend_sd**2 / MIN_PER_DAY, 0, variation, 0]


def _observe(x: Named, u: Named, p: Named) -> tuple[Value, list[Value], Value]:
    """The logarithm of the reading, with F linearised at the reading itself."""
    F, slope = level(p, u.log_glucose)
    insulin = (
        u.quick_u_per_day
        + share(p.slow_action_logit) * (u.slow_u_per_day - u.quick_u_per_day)
        + share(p.earlier_taken_logit) * u.earlier_u_per_day
        + share(p.doubtful_taken_logit) * u.doubtful_u_per_day
    )
    loadings = [u.stick_offset, u.variation, u.dawn]
    shares = x.stick_offset, x.variation, x.dawn
    expected = u.log_glucose + (x.untreated - insulin / p.dose_scale - F) / slope
    expected += sum(loading * state for loading, state in zip(loadings, shares, strict=True))
    variance = (
        u.sensor_weight * p.sensor_sd**2
        + u.meter_weight * p.meter_cv**2
        # On a fixed scale, or else doubt would itself be evidence of a weak insulin.
        + (p.doubtful_sd * u.doubtful_u_per_day / _USUAL_DOSE_SCALE_U / slope) ** 2
    )
    return expected, [1 / slope, *loadings], variance


MODEL = Model(
    exact_states=(),
    # `untreated` is F without insulin. The others are shares of glucose, and all but the variation
    # are constant: how this person's finger-sticks and dawns differ from their nights.
    noisy_states=("untreated", "stick_offset", "variation", "dawn"),
    inputs=(
        *("log_glucose", "step_min", "variation", "stick_offset", "dawn"),
        *("sensor_weight", "meter_weight"),
        *("quick_u_per_day", "slow_u_per_day", "doubtful_u_per_day", "earlier_u_per_day"),
    ),
    parameters=PARAMETERS,
    start=_start,
    drift=lambda x, u, p: [0, 0, -_decay_per_min(u, p) * x.variation, 0],
    jacobian=_jacobian,
    diffusion=_diffusion,
    observe=_observe,
    tail_dof=6,
)
