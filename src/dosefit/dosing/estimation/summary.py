"""A fit, reduced to what a reader of the result needs."""

import numpy as np

from dosefit.dosing.estimation.posterior import DosePosterior
from dosefit.dosing.result import DoseCurve, FitSummary
from dosefit.record.units import FASTING_TARGET_MMOL_L
from dosefit.statespace import Fit, Stop, check_innovations, run_filter

_FINEST_MIN = 30


def summarise(fit: Fit, start_min: float) -> FitSummary:
    # One-step predictions hug any data, so the picture of the fit is the model left to itself.
    unaided = run_filter(fit.model, fit.data.unobserved(), fit.values).predicted[0]
    periods = (fit.data.t_min / _FINEST_MIN).astype(int)
    shown = (periods[1:] > periods[:-1]).nonzero()[0] + 1
    shown = shown[np.isfinite(unaided[shown])]
    return FitSummary(
        stop=fit.stop,
        passes=fit.passes,
        negative_log_likelihood=fit.cost,
        parameters=dict(zip(fit.model.positions, fit.values.tolist(), strict=True)),
        innovations=check_innovations(fit.innovations),
        minutes=(fit.data.t_min[shown] - start_min).round(1).tolist(),
        glucose_mmol_l=unaided[shown].round(2).tolist(),
    )


def summarise_posterior(posterior: DosePosterior, start_min: float) -> FitSummary | None:
    """Here the picture of the fit is each fasting reading as foreseen from those before it."""
    data, filtered, rows = posterior.data, posterior.filtered, posterior.rows[4::8]
    if len(data.t_min) < 2:
        return None
    weights = np.full(len(rows), 1 / len(rows))
    predicted = filtered.predicted[rows, :-1]
    mean = weights @ predicted
    variance = weights @ (filtered.variance[rows, :-1] + predicted**2) - mean**2
    return FitSummary(
        stop=Stop.CONVERGED,
        passes=1,
        negative_log_likelihood=weights @ filtered.cost[rows],
        parameters=posterior.means,
        innovations=check_innovations((data.readings[:-1] - mean) / np.sqrt(variance)),
        minutes=(data.t_min[1:-1] - start_min).round(1).tolist(),
        glucose_mmol_l=(FASTING_TARGET_MMOL_L * np.exp(mean[1:].clip(-2, 2))).round(2).tolist(),
    )


def dose_curve(posterior: DosePosterior, highest_u: float, at_fasting: float) -> DoseCurve:
    doses_u = np.arange(25) / 24 * highest_u
    mmol_l = np.sort(posterior.glucose_mmol_l(at_fasting * doses_u[:, None], every=8), axis=1)
    rows = [int(share * mmol_l.shape[1]) for share in (0.05, 0.5, 0.95)]
    low, middle, high = mmol_l[:, rows].T.round(2).tolist()
    return DoseCurve(
        dose_u_per_day=doses_u.round(2).tolist(), glucose_mmol_l=middle, low=low, high=high
    )
