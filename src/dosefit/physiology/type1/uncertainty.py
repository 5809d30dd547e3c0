"""The posterior of a fit, widened for what the model misses.

The likelihood takes the model for true, and so narrows without end as days are added. But people
eat against their insulin and dose for food that they never log, and what the model misses of that
does not average out. It is allowed for as one more error on sensitivity and ratio, which grows
with the share of glucose that the logs leave unexplained.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.physiology.type1.inputs import LOW_INPUTS
from dosefit.physiology.type1.model import MODEL
from dosefit.statespace import Data, Fit, Named, run_filter
from dosefit.statespace.data import FIRST_INPUT, IS_OBSERVED
from dosefit.statespace.model import free_parameters

MOSTLY = 0.5
MOSTLY_PRIOR = (
    "The record says little about insulin's strength, so the replay leans on what is usual for "
    "this daily dose. A change may do much more or less."
)
Z_90 = 1.645

# Sensor error and an odd snack leave this share of the variance unexplained by the best of logs.
_USUALLY_UNEXPLAINED = 0.35


class _Error(NamedTuple):
    """Of a fitted logarithm, with no misfit and with the most. See docs/accuracy-type1.md."""

    shift: tuple[float, float]
    """What must be added to it. Unlogged food tends to follow insulin, which then looks weaker."""
    sd: tuple[float, float]
    """What more days do not take away."""
    overdispersion: tuple[float, float]
    """The factor on the likelihood's own variance."""


_ISF_ERROR = _Error((-0.04, 0.4), (0.05, 0.18), (2, 4.5))
_RATIO_ERROR = _Error((0, 0.15), (0.12, 0.18), (1, 2.5))
# Where insulin only follows food, nothing but their assumed shapes tells the two apart.
_SHAPE_VARIANCE, _HALVED_AT_INDEPENDENCE = 0.3, 0.005
# A unit's effect piles up further in someone whose glucose returns slowly by itself.
_RETURN_POWER, _USUAL_RETURN_RATE = 0.3, 0.006
_SLOWEST_RETURN_RATE = 0.002  # below it, next to nothing fades within 6 h
_DISAGREEMENT = 0.2
# With as much unlogged food as real people have, even clear swings leave this log SD.
_LEAST_LOG_SD_BY_SNACK_NOISE = (0.1, 0.18), (0, 0.39)
_OTHER_BODIES_LOG_SD = 0.1  # for people unlike any in whom these errors were measured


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
    def mostly_prior(self) -> bool:
        """Whether insulin's strength owes more to the prior than to the record."""
        return self.isf_prior_share > MOSTLY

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


def allow_for_misfit(fit: Fit, independence: float) -> Type1Estimate:
    """`independence` is the share of the variation in insulin that food does not account for."""
    blind = fit.data.rows.copy()
    blind[:, [IS_OBSERVED, *np.add(FIRST_INPUT, LOW_INPUTS)]] = 0
    from_logs = run_filter(MODEL, Data(fit.data.t_min, blind), fit.values).predicted[0]
    readings, p = fit.data.readings, fit.parameters
    unexplained = np.nanvar(readings - from_logs) / np.nanvar(readings)
    misfit = float(np.interp(unexplained, [_USUALLY_UNEXPLAINED, 1], [0, 1]))
    z, covariance = fit.free.to_scale(fit.values), np.linalg.inv(fit.information).astype(np.float64)
    isf, ratio = map(fit.free.names.index, ("isf_score", "ratio_score"))

    def weigh(i: int, log_sd: float, error: _Error, centre: float = 0, more: float = 0) -> Floats:
        """A score weighed anew against its prior: its move, its variance and the prior's share."""
        weight = max(1 - covariance[i, i], 1e-6)
        shift, sd, overdispersion = (np.interp(misfit, [0, 1], ends) for ends in error)
        share = 1 - 1 / (1 + (1 / weight - 1) * overdispersion + (sd**2 + more) / log_sd**2)
        move = (share * centre + (1 - share) * (z[i] * log_sd / weight + shift)) / log_sd - z[i]
        # Where record and prior disagree, the interval must reach toward what the record says.
        pulled = share * (z[i] - centre / log_sd) ** 2 * _DISAGREEMENT
        return np.array([move, max(share + pulled, covariance[i, i]), share])

    centre = -_RETURN_POWER * np.log(max(p.return_rate, _SLOWEST_RETURN_RATE) / _USUAL_RETURN_RATE)
    from_shapes = _SHAPE_VARIANCE / (1 + independence / _HALVED_AT_INDEPENDENCE)
    isf_move, isf_variance, isf_share = weigh(isf, p.isf_log_sd, _ISF_ERROR, centre, from_shapes)
    ratio_move, ratio_variance, ratio_share = weigh(ratio, p.ratio_log_sd, _RATIO_ERROR)
    isf_variance += (_OTHER_BODIES_LOG_SD / p.isf_log_sd) ** 2
    least_log_sd = np.interp(p.snack_noise, *_LEAST_LOG_SD_BY_SNACK_NOISE)
    isf_variance = max(isf_variance, (least_log_sd / p.isf_log_sd) ** 2)
    # The other parameters follow sensitivity as far as the record ties them to it.
    along = covariance[isf] / covariance[isf, isf]
    z += isf_move * along
    z[ratio] += ratio_move
    covariance[ratio, ratio] = ratio_variance
    covariance += (isf_variance - covariance[isf, isf]) * np.outer(along, along)
    values = fit.free.to_values(z.clip(fit.free.lower, fit.free.upper)[None], fit.values)[0]
    shares = float(isf_share), float(ratio_share)
    return Type1Estimate(values, covariance, *shares, misfit, from_logs)
