"""The posterior of a fit, widened for what the model misses.

The likelihood takes the model for true, and so narrows without end as days are added. But people
eat against their insulin and dose for food that they never log, and what the model misses of that
does not average out. It is allowed for as one more error on sensitivity and ratio, which grows
with the share of glucose that the logs leave unexplained.
"""

from dataclasses import dataclass

import numpy as np

from dosefit.arrays import Floats
from dosefit.physiology.type1.model import INPUTS, MODEL
from dosefit.statespace import Data, Fit, Named, run_filter
from dosefit.statespace.data import FIRST_INPUT, IS_OBSERVED
from dosefit.statespace.prior import free_parameters

# Sensor error and an odd snack leave this share of the variance unexplained by the best of logs.
_USUALLY_UNEXPLAINED = 0.35
# The log SD of that error with no misfit, and what the most misfit adds.
_ISF_ERROR, _RATIO_ERROR = (0.1, 0.2), (0.12, 0.06)
# Between the halves of real records, estimates vary this much more than the likelihood says.
_OVERDISPERSION = 2.5
# Unlogged food tends to follow insulin, so the error is one-sided: insulin looks weaker.
_BIAS = 0.15


@dataclass(frozen=True)
class Type1Estimate:
    values: Floats
    """All of the model's parameters."""
    covariance: Floats
    """Of the free parameters, on the scale of the fit."""
    isf_prior_share: float
    ratio_prior_share: float
    misfit: float
    """From 0 if the logs explain glucose as well as can be hoped, to 1 if they explain none."""
    from_logs_mmol_l: Floats
    """Glucose as the model runs on from the logs alone, every 15 minutes."""

    @property
    def parameters(self) -> Named:
        return MODEL.named(self.values)

    def draws(self, count: int = 64, seed: int = 0) -> Floats:
        """Parameter vectors from the posterior, one a row, in mirrored pairs."""
        return draw_parameters(self.values, self.covariance, count, seed)


def draw_parameters(values: Floats, covariance: Floats, count: int, seed: int = 0) -> Floats:
    free = free_parameters(MODEL, None)
    half = np.random.default_rng(seed).standard_normal((-(-count // 2), len(free.names)))
    half /= np.sqrt(np.mean(half**2, axis=0))
    standard = np.stack([half, -half], axis=1).reshape(-1, len(free.names))[:count]
    z = free.to_scale(values) + standard @ np.linalg.cholesky(covariance).T
    return free.to_values(z.clip(free.lower, free.upper), values)


def allow_for_misfit(fit: Fit, isf_log_sd: float) -> Type1Estimate:
    """`isf_log_sd` is the population's, given what is known of the daily insulin."""
    blind = fit.data.rows.copy()
    blind[:, [IS_OBSERVED, FIRST_INPUT + INPUTS.index("low")]] = 0
    from_logs = run_filter(MODEL, Data(fit.data.t_min, blind), fit.values).predicted[0]
    readings = fit.data.readings
    unexplained = np.nanvar(readings - from_logs) / np.nanvar(readings)
    misfit = float(np.interp(unexplained, [_USUALLY_UNEXPLAINED, 1], [0, 1]))
    values, covariance = fit.values.copy(), np.linalg.inv(fit.information).astype(np.float64)

    def discount(name: str, error: tuple[float, float], log_sd: float, fit_log_sd: float) -> float:
        """Weigh a score anew against its standard normal prior, and return the prior's share."""
        i, position = fit.free.names.index(name), MODEL.positions[name]
        weight = max(1 - covariance[i, i], 1e-6)
        own_error = (error[0] + error[1] * misfit) / log_sd
        new_weight = 1 / (1 + (1 / weight - 1) * _OVERDISPERSION**misfit + own_error**2)
        score = new_weight * (values[position] / weight + _BIAS * misfit / log_sd)
        # Where record and prior disagree, the interval must reach to what the record says.
        variance = (1 - new_weight) * (log_sd / fit_log_sd) ** 2 + (score - values[position]) ** 2
        values[position], covariance[i, i] = score, max(covariance[i, i], variance)
        return float(1 - new_weight)

    p = fit.parameters
    isf_share = discount("isf_score", _ISF_ERROR, isf_log_sd, p.isf_log_sd)
    ratio_share = discount("ratio_score", _RATIO_ERROR, p.ratio_log_sd, p.ratio_log_sd)
    return Type1Estimate(values, covariance, isf_share, ratio_share, misfit, from_logs)
