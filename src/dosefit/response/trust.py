"""How far a fit can be believed.

The likelihood takes the model for true, and so narrows without end as days are added. But people
eat against their insulin and dose for food that they never log, and what the model misses of that
does not average out. It is allowed for as one more error on sensitivity and ratio, which grows
with the share of glucose that the logs leave unexplained.
"""

from dataclasses import dataclass

import numpy as np

from dosefit.arrays import Floats
from dosefit.response.learning import Learned
from dosefit.response.model import INPUTS, MODEL, RATIO_LOG_SD
from dosefit.statespace import Data, run_filter
from dosefit.statespace.data import FIRST_INPUT, IS_OBSERVED

# Sensor error and an odd snack leave this share of the variance unexplained by the best of logs.
_USUALLY_UNEXPLAINED = 0.35
# The log SD of that error without doubt, and what full doubt adds.
_ISF_ERROR, _RATIO_ERROR = (0.1, 0.2), (0.12, 0.06)
# Between the halves of real records, estimates vary this much more than the likelihood says.
_OVERDISPERSION = 2.5
# Unlogged food answers insulin, so the error has a side: it makes insulin look weaker.
_BIAS = 0.15


@dataclass(frozen=True)
class Belief:
    values: Floats
    covariance: Floats
    """Of the free parameters, on the scale of the fit."""
    isf_prior_share: float
    ratio_prior_share: float
    doubt: float
    """From 0 if the logs explain glucose as well as can be hoped, to 1 if they explain none."""
    from_logs_mmol_l: Floats
    """Glucose as the model runs on from the logs alone."""


def weigh(learned: Learned) -> Belief:
    fit = learned.fit
    blind = fit.data.rows.copy()
    blind[:, [IS_OBSERVED, FIRST_INPUT + INPUTS.index("low")]] = 0
    from_logs = run_filter(MODEL, Data(fit.data.t_min, blind), fit.values).predicted[0]
    readings = fit.data.readings
    unexplained = np.nanvar(readings - from_logs) / np.nanvar(readings)
    doubt = float(np.interp(unexplained, [_USUALLY_UNEXPLAINED, 1], [0, 1]))
    values, covariance = fit.values.copy(), np.linalg.inv(fit.information).astype(np.float64)

    def discount(name: str, error: float, bias: float, widening: float = 1) -> float:
        """Weigh a score anew against its standard normal prior, and return the prior's share."""
        i, position = fit.free.names.index(name), MODEL.positions[name]
        weight = max(1 - covariance[i, i], 1e-6)
        variance = (1 / weight - 1) * _OVERDISPERSION**doubt + error**2
        new_weight = 1 / (1 + variance)
        values[position] = new_weight * (values[position] / weight + bias)
        covariance[i, i] = max(covariance[i, i], (1 - new_weight) * widening**2)
        return float(1 - new_weight)

    isf_error, ratio_error = (least + more * doubt for least, more in (_ISF_ERROR, _RATIO_ERROR))
    log_sd = learned.isf_log_sd
    held_back = log_sd / fit.parameters.isf_log_sd
    isf_share = discount("isf_score", isf_error / log_sd, _BIAS * doubt / log_sd, held_back)
    ratio_share = discount("ratio_score", ratio_error / RATIO_LOG_SD, _BIAS * doubt / RATIO_LOG_SD)
    return Belief(values, covariance, isf_share, ratio_share, doubt, from_logs)
