"""A fit, reduced to what a reader of the result needs."""

import numpy as np

from dosefit.arrays import Bools
from dosefit.dosing.result import FitSummary
from dosefit.statespace import Fit, check_innovations, run_filter

_FINEST_MIN = 30


def summarise(fit: Fit, start_min: float, drawn_at: Bools | bool = True) -> FitSummary:
    # One-step predictions hug any data, so the picture of the fit is the model left to itself.
    unaided = run_filter(fit.model, fit.data.unobserved(), fit.values).predicted[0]
    shown = np.flatnonzero(np.isfinite(unaided) & drawn_at)
    periods = (fit.data.t_min[shown] / _FINEST_MIN).astype(int)
    shown = shown[1:][periods[1:] > periods[:-1]]
    return FitSummary(
        stop=fit.stop,
        passes=fit.passes,
        negative_log_likelihood=fit.cost,
        parameters=dict(zip(fit.model.positions, fit.values.tolist(), strict=True)),
        innovations=check_innovations(fit.innovations),
        minutes=(fit.data.t_min[shown] - start_min).round(1).tolist(),
        glucose_mmol_l=unaided[shown].round(2).tolist(),
    )
