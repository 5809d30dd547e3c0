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

# The log SD of that error when the logs explain all, and its rise until they explain nothing.
_ISF_ERROR, _RATIO_ERROR = (0.1, 0.3), (0.08, 0.12)


@dataclass(frozen=True)
class Belief:
    values: Floats
    covariance: Floats
    """Of the free parameters, on the scale of the fit."""
    isf_prior_share: float
    ratio_prior_share: float
    unexplained: float
    """The share of glucose's variance that `from_logs_mmol_l` misses, at most 1."""
    from_logs_mmol_l: Floats
    """Glucose as the model runs on from the logs alone."""


def weigh(learned: Learned) -> Belief:
    fit = learned.fit
    blind = fit.data.rows.copy()
    blind[:, [IS_OBSERVED, FIRST_INPUT + INPUTS.index("low")]] = 0
    from_logs = run_filter(MODEL, Data(fit.data.t_min, blind), fit.values).predicted[0]
    readings = fit.data.readings
    unexplained = min(1.0, float(np.nanvar(readings - from_logs) / np.nanvar(readings)))
    values, covariance = fit.values.copy(), np.linalg.inv(fit.information)

    def discount(name: str, errors: tuple[float, float], log_sd: float, fit_log_sd: float) -> float:
        """Weigh a score, whose prior is standard normal, anew. Return the prior's share in it."""
        i, position = fit.free.names.index(name), MODEL.positions[name]
        weight = max(1 - covariance[i, i], 1e-6)
        error = (errors[0] + errors[1] * unexplained**2) / log_sd
        new_weight = 1 / (1 / weight + error**2)
        # Doubt moves a figure toward the prior only where that means less insulin.
        values[position] = max(values[position], values[position] * new_weight / weight)
        covariance[i, i] = (1 - new_weight) * (log_sd / fit_log_sd) ** 2
        return float(1 - new_weight)

    isf_share = discount("isf_score", _ISF_ERROR, learned.isf_log_sd, fit.parameters.isf_log_sd)
    ratio_share = discount("ratio_score", _RATIO_ERROR, RATIO_LOG_SD, RATIO_LOG_SD)
    return Belief(values, covariance, isf_share, ratio_share, unexplained, from_logs)
