"""Several methods' forecasts scored against what was then measured."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.forecast.error_grid import ZONES, clarke_zones
from dosefit.forecast.lows import LowEvents
from dosefit.forecast.result import Coverage, Pairs, PointAccuracy

OURS = "dosefit"
MAIN_HORIZONS_MIN = (30, 60)
"""Those of the warnings, and by default of the predictions file."""
_DRAWN_PAIRS = 800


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
