"""The model's parameters for someone whose record is too short or too bare to fit."""

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.physiology.type1.fitting import ISF_LOG_SD_WITHOUT_TOTAL, USUAL_DAILY_U, prior_settings
from dosefit.physiology.type1.injections import usual_injections
from dosefit.physiology.type1.model import MODEL
from dosefit.physiology.type1.uncertainty import draw_parameters
from dosefit.record import Record, grid
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H
from dosefit.statespace.model import free_parameters

_TYPICAL_DAILY_U = 40.0
_VARIED = ("isf_score", "ratio_score", "absorption_time", "early_action", "return_rate")
# The medians of the fits to 21 people of AZT1D and T1D-UOM, who are noisier than the priors say.
_TYPICAL_NOISE = {
    "snack_noise": 0.2,
    "snack_sin": -0.5,
    "snack_cos": -0.2,
    "digestion_noise": 0.12,
    "drift_sd": 0.009,
    "sensor_sd": 0.14,
    "treatment_noise": 0.38,
}


def population_values(record: Record) -> Floats:
    """Glucose rests at its mean on the logged background insulin, which is half the day's total."""
    readings, basal_u_per_day = record.sensor_mmol_l(), 0.0
    if record.has_pump and len(readings):
        hours_min = grid.even_edges(readings.t_min[0] - MIN_PER_H, readings.t_min[-1], MIN_PER_H)
        rates = record.basal_u_per_h.held_at(hours_min)
        basal_u_per_day = 24 * float(rates[rates > 0].sum() / max((rates > 0).sum(), 1))
    injected_u_per_day = usual.u_per_day if (usual := usual_injections(record)) else 0.0
    background_u = basal_u_per_day or injected_u_per_day
    daily_u = max(2 * background_u, USUAL_DAILY_U[0]) if background_u else _TYPICAL_DAILY_U
    settings = prior_settings(daily_u, record.insulin) | {
        **_TYPICAL_NOISE,
        "unlogged_insulin": (daily_u - background_u) / MIN_PER_DAY,
        "first_insulin": basal_u_per_day / MIN_PER_DAY,
        "first_long_acting": (background_u - basal_u_per_day) / MIN_PER_DAY,
        "isf_log_sd": ISF_LOG_SD_WITHOUT_TOTAL,
    }
    if len(readings):
        settings["mean_glucose"] = float(readings.values.mean())
    return MODEL.values(settings)


def population_draws(record: Record, count: int) -> Floats:
    """`population_values`, and then draws from the prior around them."""
    values, free = population_values(record), free_parameters(MODEL, None)
    variances = np.where(np.isin(free.names, _VARIED), 1 / free.precision, 1e-12)
    return np.vstack([values, draw_parameters(values, np.diag(variances), count - 1)])
