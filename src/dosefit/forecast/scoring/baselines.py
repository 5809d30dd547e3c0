"""The simple forecasts that any other must beat. Each gives shape (origins, horizons)."""

from functools import partial

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.forecast.history import earlier_amounts, earlier_glucose, later_glucose
from dosefit.record import Record, Series, grid

BASELINES = ("persistence", "linear", "ridge")
_TREND_MIN = 15.0
_RISE_LAGS_MIN = np.array([0.0, 5, 10, 15, 20, 30, 45, 60, 90, 120])
_DOSE_LAGS_MIN = np.arange(0.0, 241, 15)
_LEAST_RIDGE_READINGS = 96
_PENALTIES = (1.0, 10.0, 100.0, 1000.0)


def baselines(record: Record, origins_min: Floats, horizons_min: Floats) -> dict[str, Floats]:
    """By name. The ridge is left out if there is too little to fit it on."""
    fits = len(_learned_from(record, origins_min)) >= _LEAST_RIDGE_READINGS
    methods = (persistence, linear, ridge) if fits else (persistence, linear)
    return {method.__name__: method(record, origins_min, horizons_min) for method in methods}


def persistence(record: Record, origins_min: Floats, horizons_min: Floats) -> Floats:
    return earlier_glucose(record.sensor_mmol_l(), origins_min, np.zeros_like(horizons_min))


def linear(record: Record, origins_min: Floats, horizons_min: Floats) -> Floats:
    """The trend of the last 15 minutes, carried on."""
    lags_min = np.array([0.0, _TREND_MIN])
    now, before = earlier_glucose(record.sensor_mmol_l(), origins_min, lags_min).T
    return now[:, None] + np.outer(now - before, horizons_min / _TREND_MIN)


def ridge(record: Record, origins_min: Floats, horizons_min: Floats) -> Floats:
    """A ridge regression for each horizon, fitted on this person's data before the first origin.

    It predicts the change in glucose from the reading, its rises over 5 to 120 minutes, and 4 hours
    of insulin and carbs in 15-minute bins. The last quarter of that data picks the penalty.
    """
    past = _learned_from(record, origins_min)
    known, asked = _ridge_inputs(record, past.t_min), _ridge_inputs(record, origins_min)
    changes = later_glucose(past, past.t_min, horizons_min) - past.values[:, None]
    forecast = persistence(record, origins_min, horizons_min).copy()
    # Centred so that sums of squares keep their digits, between a column of ones and the outcome.
    centre = known.mean(axis=0)
    table = np.column_stack([np.ones(len(known)), known - centre, changes[:, 0]])
    for column, change in enumerate(changes.T):
        table[:, -1] = change
        rows = table[~np.isnan(change)]
        if cut := len(rows) * 3 // 4:
            earlier, later = (part.T @ part for part in np.split(rows, [cut]))
            squared_errors = [w @ later @ w for w in _ridge_weights(earlier)]
            weights = _ridge_weights(earlier + later)[np.argmin(squared_errors)]
            forecast[:, column] += weights[0] + (asked - centre) @ weights[1:-1]
    return forecast


def _learned_from(record: Record, origins_min: Floats) -> Series:
    t_min = record.glucose_mmol_l.t_min
    return record.glucose_mmol_l[(t_min < origins_min[0]) & ~record.is_excluded(t_min)]


def _ridge_inputs(record: Record, origins_min: Floats) -> Floats:
    bolus_u, basal_u, carbs_g = (
        np.nan_to_num(earlier_amounts(on_grid, origins_min, _DOSE_LAGS_MIN))
        for on_grid in (
            partial(grid.bolus_u, record.bolus_u),
            partial(grid.basal_u, record.basal_u_per_h),
            partial(grid.totals, record.carbs_g),
        )
    )
    glucose = earlier_glucose(record.sensor_mmol_l(), origins_min, _RISE_LAGS_MIN)
    now = glucose[:, :1]
    return np.hstack([now, now - glucose[:, 1:], bolus_u + basal_u, carbs_g])


def _ridge_weights(products: Floats) -> list[Floats]:
    """For each penalty on the standardised inputs, the weights that turn a row into its error."""
    count, means = products[0, 0], products[0, 1:] / products[0, 0]
    scatter = products[1:, 1:] - count * np.outer(means, means)
    variance = scatter.diagonal()[:-1] / count
    scale = np.where(variance < 1e-12, np.inf, variance) ** -0.5
    gram, moment = scatter[:-1, :-1] * np.outer(scale, scale), scatter[:-1, -1] * scale
    slopes = (scale * np.linalg.solve(gram + p * np.eye(len(gram)), moment) for p in _PENALTIES)
    return [np.r_[means[-1] - means[:-1] @ slope, slope, -1] for slope in slopes]
