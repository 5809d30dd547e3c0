"""What the networks give at each horizon, the outcomes that they learn from, and the loss."""

from typing import NamedTuple, Self

import numpy as np

from dosefit.core.arrays import Floats, Ints
from dosefit.forecast.history import later_any, later_glucose
from dosefit.forecast.networks.network import Array
from dosefit.record import Series
from dosefit.record.metrics import is_above, is_below
from dosefit.record.units import LOW_MMOL_L, METER_RANGE_MMOL_L

HORIZONS_MIN = np.array([15.0, 30, 45, 60, 90, 120, 180, 240])
AT_1_H = 3
USUAL_ERROR_MMOL_L = np.array([0.65, 1.1, 1.45, 1.7, 2.05, 2.25, 2.45, 2.55])
"""The unit in which the networks give changes in glucose."""
ODDS_SCALE_MMOL_L = 0.3 * USUAL_ERROR_MMOL_L
"""The fall in a forecast that multiplies the odds of a low by e."""
_SENSOR_ENDS_MMOL_L = (2.25, 22.15)  # just within 40 and 400 mg/dL
CENTRE, LOWER, UPPER, LOW_RISK, HIGH_RISK = range(5)
DIRECTIONS = np.repeat([1.0, 1.0, 1.0, -1.0, 1.0], len(HORIZONS_MIN))
_BAND = (0.04, 0.96)
"""Quantiles that hold 92 % of the training data hold 90 % of later data."""
_HUBER_KNEE = 1.5
_KIND_WEIGHTS = np.array([1.0, 1.0, 1.0, 1.0, 0.3])
_HORIZON_WEIGHTS = np.array([0.5, 1.5, 0.7, 1.5, 0.4, 0.3, 0.2, 0.2])


class Outlook(NamedTuple):
    """Each of shape (origins, horizons)."""

    glucose_mmol_l: Floats
    low: Floats
    high: Floats
    p_low: Floats
    p_high: Floats

    @classmethod
    def from_outputs(cls, outputs: Array, now_mmol_l: Floats) -> Self:
        by_kind = outputs.reshape(len(outputs), -1, len(HORIZONS_MIN)).swapaxes(0, 1)
        levels = now_mmol_l[:, None] + by_kind[:LOW_RISK] * USUAL_ERROR_MMOL_L
        # Lows are rare, so their own output is noisy; the band learns from every reading.
        low = 0.7 * by_kind[LOW_RISK] + 0.3 * _log_odds_by_band(levels[LOWER])
        # Near even odds it is too high on later data, where people more often head a low off.
        log_odds = low - 0.25 * np.exp(-(((low - 0.6) / 1.7) ** 2)), by_kind[HIGH_RISK]
        return cls(*levels, *logistic(np.clip(log_odds, -12, 12)))

    def tidied(self) -> Self:
        """With possible values, a band around the forecast, and risks that agree with both."""
        g = self.glucose_mmol_l
        # Whatever glucose does, a sensor reads no further than the ends of its range.
        low = np.minimum(self.low, np.minimum(g, _SENSOR_ENDS_MMOL_L[1]))
        levels = [g, low, np.maximum(self.high, np.maximum(g, _SENSOR_ENDS_MMOL_L[0]))]
        g, low, high = np.clip(levels, *METER_RANGE_MMOL_L)
        p_low = np.max([self.p_low, 0.05 * is_below(low), 0.5 * is_below(g)], axis=0)
        p_high = np.max([self.p_high, 0.05 * is_above(high), 0.5 * is_above(g)], axis=0)
        return type(self)(g, low, high, *np.maximum.accumulate([p_low, p_high], axis=-1))


def outcomes(readings: Series, origins_min: Floats) -> Floats:
    """What each output should have been, or NaN. Shape (origins, kinds, horizons)."""
    now = readings.held_at(origins_min)[:, None]
    change = (later_glucose(readings, origins_min, HORIZONS_MIN) - now) / USUAL_ERROR_MMOL_L
    low, high = (
        later_any(Series(readings.t_min, marks.astype(np.float64)), origins_min, HORIZONS_MIN)
        for marks in (is_below(readings.values), is_above(readings.values))
    )
    return np.stack([change, change, change, low, high], axis=1)


class Loss:
    """Huber loss for the forecast, pinball loss for the band, and log loss for the risks."""

    def __init__(self, outcomes: Array) -> None:
        weights = np.outer(_KIND_WEIGHTS, _HORIZON_WEIGHTS).astype(np.float32)
        self.weights = ~np.isnan(outcomes) * weights
        self.outcomes = np.nan_to_num(outcomes).astype(np.float32)

    def slope(self, outputs: Array, rows: Ints) -> Array:
        wanted = self.outcomes[rows]
        given = outputs.reshape(wanted.shape)
        slope = given - wanted
        slope[:, CENTRE] = slope[:, CENTRE].clip(-_HUBER_KNEE, _HUBER_KNEE)
        slope[:, LOWER] = (slope[:, LOWER] > 0) - _BAND[0]
        slope[:, UPPER] = (slope[:, UPPER] > 0) - _BAND[1]
        slope[:, LOW_RISK:] = logistic(given[:, LOW_RISK:]) - wanted[:, LOW_RISK:]
        return (slope * self.weights[rows]).reshape(outputs.shape)


def _log_odds_by_band(lower_mmol_l: Array) -> Array:
    """A band that just touches the threshold means odds of 0.07 in 30 minutes, more in longer."""
    touching = -2.6 + 0.6 * np.log(HORIZONS_MIN / 30)
    depth = np.maximum(LOW_MMOL_L - lower_mmol_l, -2.5) / ODDS_SCALE_MMOL_L
    return touching + np.maximum.accumulate(depth, axis=-1)


def logistic(log_odds: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)
