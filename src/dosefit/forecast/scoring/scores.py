"""Forecasts scored against what was then measured: errors, bands, and warnings of lows."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from dosefit.compiled import kernel
from dosefit.core.arrays import Bools, Floats, Ints
from dosefit.forecast.history import later_any
from dosefit.forecast.result import (
    MAIN_HORIZONS_MIN,
    OURS,
    Alarm,
    CalibrationBin,
    Coverage,
    Pairs,
    PointAccuracy,
    Warnings,
)
from dosefit.record import Series
from dosefit.record.metrics import events, is_below
from dosefit.record.units import MG_DL_PER_MMOL_L, MIN_PER_DAY

LEAST_WARNING_MIN, MOST_WARNING_MIN = 15.0, 60.0
SNOOZE_MIN = 30.0
_ALARMED_SHARES = np.geomspace(0.002, 0.3, 150)
_CALIBRATION_EDGES = np.array([0.01, 0.03, 0.1, 0.2, 0.4, 0.6, 0.8])
"""Those of the warnings, and by default of the predictions file."""
_DRAWN_PAIRS = 800
ZONES = "ABCDE"


class LowEvents:
    """The lows of a test period, in which every reading is an origin.

    An event is a consensus low with a reading, not yet low, 15 to 60 minutes before it. It is
    caught if the risk reached the threshold at such a reading. An alarm sounds at a reading that is
    not yet low, at most every 30 minutes, and is false if no low reading follows within an hour.
    """

    def __init__(self, readings: Series) -> None:
        self.t_min = t_min = readings.t_min
        low = is_below(readings.values)
        self._marks, self._not_yet = Series(t_min, low.astype(np.float64)), ~low
        self._in_vain = self.within(MOST_WARNING_MIN) == 0
        self.days = float(np.diff(t_min).clip(max=15).sum() + 5) / MIN_PER_DAY
        self._leads = []
        for start_min in events(readings).start_min:
            first = t_min.searchsorted(start_min - MOST_WARNING_MIN)
            rows = np.arange(first, t_min.searchsorted(start_min - LEAST_WARNING_MIN, "right"))
            if len(rows := rows[~low[rows]]):
                self._leads.append((rows, start_min - t_min[rows]))

    def __len__(self) -> int:
        return len(self._leads)

    def within(self, minutes: float) -> Floats:
        """1 where a low reading follows in that time, 0 where none does, NaN where unknown."""
        return later_any(self._marks, self.t_min, np.array([minutes]))[:, 0]

    def warnings(self, method: str, minutes: int, values: Floats, sign: int) -> Warnings:
        """`sign` is 1 if high `values` mean danger (chances), and -1 if low ones do (glucose)."""
        risk, follows = sign * values, self.within(minutes)
        thresholds = np.unique(np.quantile(risk, 1 - _ALARMED_SHARES, method="higher"))[::-1]
        warning_min = np.zeros((len(self), len(thresholds)))
        for event, (rows, lead_min) in enumerate(self._leads):
            warning_min[event] = ((risk[rows] >= thresholds[:, None]) * lead_min).max(axis=1)
        false_alarms = np.zeros(len(thresholds), np.int64)
        t_min, in_vain = self.t_min[self._not_yet], self._in_vain[self._not_yet]
        _count_false_alarms(false_alarms, thresholds, t_min, risk[self._not_yet], in_vain)
        alarms = [
            Alarm(
                threshold=round(sign * threshold, 4),
                caught=np.count_nonzero(ahead_min),
                false_alarms_per_day=round(int(false) / self.days, 3),
                median_warning_min=np.median(ahead_min[ahead_min > 0]) if ahead_min.any() else None,
            )
            for threshold, false, ahead_min in zip(
                thresholds, false_alarms, warning_min.T, strict=True
            )
        ]
        allowed = [alarm for alarm in alarms if alarm.false_alarms_per_day <= 1]
        best_by_count = {alarm.caught: alarm for alarm in reversed(alarms)}
        return Warnings(
            method=method,
            minutes=minutes,
            auc=_auc(risk[self._not_yet & (follows == 1)], risk[self._not_yet & (follows == 0)]),
            at_one_a_day=max(allowed, key=lambda alarm: alarm.caught, default=None),
            trade_off=tuple(reversed(best_by_count.values())),
        )

    def calibration(self, minutes: int, p_low: Floats) -> Iterator[CalibrationBin]:
        follows = self.within(minutes)
        known = ~np.isnan(follows)
        bins = _CALIBRATION_EDGES.searchsorted(p_low)
        for number in np.unique(bins[known]):
            rows = known & (bins == number)
            yield CalibrationBin(
                minutes=minutes,
                forecasts=np.count_nonzero(rows),
                mean_p_low=p_low[rows].mean(),
                observed_share=follows[rows].mean(),
            )


@kernel
def _count_false_alarms(
    counts: Ints, thresholds: Floats, t_min: Floats, risk: Floats, in_vain: Bools
) -> None:
    for i in range(len(thresholds)):
        quiet_until_min = -np.inf
        for row in range(len(t_min)):
            if risk[row] >= thresholds[i] and t_min[row] >= quiet_until_min:
                counts[i] += in_vain[row]
                # Half a reading's interval, so that a sensor's jitter does not lengthen the snooze.
                quiet_until_min = t_min[row] + SNOOZE_MIN - 2.5


def _auc(before_low: Floats, before_none: Floats) -> float | None:
    if not (len(before_low) and len(before_none)):
        return None
    others = np.sort(before_none)
    beaten = others.searchsorted(before_low, "left") + others.searchsorted(before_low, "right")
    return float(beaten.mean() / 2 / len(others))


def score_methods(
    methods: Mapping[str, Floats], horizons_min: Floats, measured: Floats, lows: LowEvents
) -> dict[str, Any]:
    """The fields of a `BacktestResult`. At each horizon, all methods get the same pairs."""
    accuracy, bands, pairs, warnings, calibration = [], [], [], [], []
    for column, minutes in enumerate(horizons_min.astype(int).tolist()):
        given = {
            n: x[..., column] for n, x in methods.items() if np.isfinite(x[0, :, column]).any()
        }
        if minutes in MAIN_HORIZONS_MIN:
            calibration += list(lows.calibration(minutes, given[OURS][3]))
            for name, (glucose, _, _, p_low) in given.items():
                # Where a method gives no forecast, it gives no warning.
                risk, sign = (p_low, 1) if np.isfinite(p_low).any() else (glucose, -1)
                calm = sign * np.nanmin(sign * risk)
                warnings.append(lows.warnings(name, minutes, np.nan_to_num(risk, nan=calm), sign))
        common = np.isfinite([measured[:, column], *(x[0] for x in given.values())]).all(axis=0)
        if not len(actual := measured[common, column]):
            continue
        for name, figures in given.items():
            glucose, low, high, _ = figures[:, common]
            accuracy.append(_accuracy(name, minutes, actual, glucose))
            if np.isfinite([low, high]).all():
                bands.append(_coverage(name, minutes, actual, low, high))
        if minutes in MAIN_HORIZONS_MIN:
            pairs.append(_pairs(minutes, actual, given[OURS][0, common]))
    return {
        "accuracy": accuracy,
        "bands": [band for band in bands if band.method == OURS],
        "own_bands": [band for band in bands if band.method != OURS],
        "pairs": pairs,
        "warnings": warnings,
        "calibration": calibration,
    }


def _accuracy(method: str, minutes: int, measured: Floats, forecast: Floats) -> PointAccuracy:
    counts = np.bincount(clarke_zones(measured, forecast), minlength=len(ZONES))
    return PointAccuracy(
        method=method,
        minutes=minutes,
        pairs=len(measured),
        rmse_mmol_l=np.sqrt(np.mean((forecast - measured) ** 2)),
        mae_mmol_l=np.mean(abs(forecast - measured)),
        zone_percent=dict(zip(ZONES, (100 * counts / len(measured)).round(2), strict=True)),
    )


def _coverage(method: str, minutes: int, measured: Floats, low: Floats, high: Floats) -> Coverage:
    inside = (low <= measured) & (measured <= high)
    return Coverage(
        method=method,
        minutes=minutes,
        coverage_percent=100 * inside.mean(),
        width_mmol_l=(high - low).mean(),
    )


def _pairs(minutes: int, measured: Floats, forecast: Floats) -> Pairs:
    drawn = slice(None, None, len(measured) // _DRAWN_PAIRS + 1)
    return Pairs(
        minutes=minutes,
        measured_mmol_l=tuple(measured[drawn].round(2)),
        forecast_mmol_l=tuple(forecast[drawn].round(2)),
        zones="".join(ZONES[zone] for zone in clarke_zones(measured, forecast)[drawn]),
    )


def clarke_zones(measured_mmol_l: Floats, forecast_mmol_l: Floats) -> Ints:
    """Places in `ZONES`, by treatment: accurate, harmless, too much, missed, the opposite."""
    x, y = (np.round(g * MG_DL_PER_MMOL_L, 6) for g in (measured_mmol_l, forecast_mmol_l))
    accurate = (abs(y - x) <= 0.2 * x) | ((x < 70) & (y < 70))
    opposite = ((x <= 70) & (y >= 180)) | ((x >= 180) & (y <= 70))
    missed = ((x < 70) | (x > 240)) & (y >= 70) & (y <= 180)
    overtreated = ((x >= 70) & (y > x + 110)) | ((x >= 130) & (x <= 180) & (y < 1.4 * (x - 130)))
    return np.select([accurate, opposite, missed, overtreated], [0, 4, 3, 2], default=1)
