"""From the posterior to doses: the estimate, its interval, and the most that is prudent.

The margins here were set on simulated studies and titrations, so that the overdose limits of
docs/validation-dose.md hold in every cohort.
"""

import math
from statistics import median_low
from typing import NamedTuple

import numpy as np

from dosefit.arrays import Floats
from dosefit.dosing.fasting import DAY_STARTS_HOUR, RECENT_DAYS, Fasting
from dosefit.dosing.insulin_action import daily_exposure
from dosefit.dosing.posterior import DosePosterior
from dosefit.dosing.result import DoseCurve
from dosefit.dosing.steepest_curve import TOO_LOW_MMOL_L, SteepestCurve
from dosefit.dosing.therapy import Therapy

_MODEL_ERROR_CV, _HIGH_END_SDS = 0.08, 1.5
"""What the family of curves leaves out. The high end widens with daily variation too."""
_CAUTIOUS_QUANTILE = 0.11
_RATIOS_TO_TARGET, _PLANNED_FALLS = (1.45, 1.75), (0.32, 0.2)
"""The largest fall of fasting glucose that one plan aims at, by how far it is above the target."""
_DAY_TO_DAY_SDS, _STICK_MARGINS_MMOL_L, _SENSOR_MARGINS_MMOL_L = (0.04, 0.1), (0.8, 1.4), (0.4, 0.8)
"""Injections aim this far above the target, since some days lie well under the usual one."""
_UNWATCHED_QUANTILE = 0.33
"""The chance of passing that aim, where only mornings are measured. Otherwise it is even."""
_LOWEST_HOUR_MMOL_L, _SDS_OF_A_LOW_DAY = 4.0, 2.5
_FIRST_DOSE_QUANTILE, _SURE_FIRST_DOSE_U = 0.02, 5.5
"""A first dose is the geometric mean of one that suits anyone, and one that is seldom too much."""
_TROUGH = 0.95


class PrudentDoses(NamedTuple):
    """In U a day."""

    low: float
    median: float
    high: float
    cautious: float
    """Where a plan may end."""
    next_dose: float
    """The most to take before glucose has been seen on it."""
    read_at_trough: bool
    """Whether the dose is held back because fasting glucose is read when the insulin is weak."""
    fasting_exposure: float
    """The insulin that acts when fasting glucose is read, over the day's mean."""


class Exposure(NamedTuple):
    """The insulin that acts at some hour, over the day's mean."""

    fasting: float
    peak: float


def _exposure(fasting: Fasting, therapy: Therapy) -> Exposure:
    if therapy.route == "pump":
        return Exposure(1.0, 1.0)
    by_hour = daily_exposure(therapy.regimen)
    by_sensor = fasting.by_sensor or not len(fasting.sticks)
    hour = 5 if by_sensor else (int(fasting.stick_hours[-1]) + DAY_STARTS_HOUR) % 24
    return Exposure(float(by_hour[hour]), float(by_hour.max()))


def prudent_doses(
    posterior: DosePosterior, fasting: Fasting, therapy: Therapy, target_mmol_l: float
) -> PrudentDoses:
    at_fasting, peak = _exposure(fasting, therapy)
    dip = _usual_dip(fasting)
    curve = SteepestCurve.through(posterior, watched_by_day=dip is not None)
    fall = np.interp(curve.latest_mmol_l / target_mmol_l, _RATIOS_TO_TARGET, _PLANNED_FALLS)
    for_target, for_fall, for_aim, for_lowest_hour, for_too_low, for_last_rise = (
        posterior.doses_u_per_day(
            [
                target_mmol_l,
                max(target_mmol_l, (1 - float(fall)) * curve.latest_mmol_l),
                _aim_mmol_l(posterior, fasting, dip, target_mmol_l),
                _LOWEST_HOUR_MMOL_L,
                TOO_LOW_MMOL_L,
                curve.last_rise_mmol_l(at_fasting),
            ]
        )
    )
    cautious_u, read_at_trough = _quantile(for_fall, _CAUTIOUS_QUANTILE), False
    if therapy.route == "pump":
        next_u = curve.first_injection_u()
    else:
        wanted_u = _quantile(for_aim, _UNWATCHED_QUANTILE if dip is None else 0.5) / at_fasting
        if dip is None:
            wanted_u = min(wanted_u, _quantile(for_lowest_hour, _CAUTIOUS_QUANTILE) / peak)
        if therapy.route == "pen":
            next_u = curve.too_much_u(at_fasting * therapy.usual_u_per_day)
        else:
            next_u = math.sqrt(_SURE_FIRST_DOSE_U * _quantile(for_too_low, _FIRST_DOSE_QUANTILE))
        last_u = max(next_u, _quantile(for_last_rise, 0.5) / at_fasting)
        read_at_trough = last_u < wanted_u and at_fasting < _TROUGH
        cautious_u = min(wanted_u, last_u, max(cautious_u, next_u))
    low_u, median_u, high_u = (_quantile(for_target, q) / at_fasting for q in (0.05, 0.5, 0.95))
    low_u = median_u - math.hypot(median_u - low_u, 1.645 * _MODEL_ERROR_CV * low_u)
    high_cv = _MODEL_ERROR_CV + _HIGH_END_SDS * posterior.means["day_to_day_sd"]
    high_u = median_u + math.hypot(high_u - median_u, 1.645 * high_cv * high_u)
    return PrudentDoses(
        max(0.0, low_u), median_u, high_u, cautious_u, next_u, read_at_trough, at_fasting
    )


def _aim_mmol_l(
    posterior: DosePosterior, fasting: Fasting, dip: float | None, target_mmol_l: float
) -> float:
    """The usual morning at which a day's lowest hour is in range, and a low morning is no low."""
    day_to_day_sd = posterior.means["day_to_day_sd"]
    margins_mmol_l = _SENSOR_MARGINS_MMOL_L if fasting.by_sensor else _STICK_MARGINS_MMOL_L
    margin_mmol_l = float(np.interp(day_to_day_sd, _DAY_TO_DAY_SDS, margins_mmol_l))
    return max(
        target_mmol_l + margin_mmol_l,
        TOO_LOW_MMOL_L / (dip or 1),
        _LOWEST_HOUR_MMOL_L * math.exp(_SDS_OF_A_LOW_DAY * day_to_day_sd),
    )


def _quantile(ascending: Floats, share: float) -> float:
    return max(0.0, float(ascending[int(share * len(ascending))]))


def _usual_dip(fasting: Fasting) -> float | None:
    """A day's lowest glucose over its fasting glucose; None if the days are not measured."""
    known = [ratio for ratio in fasting.dips[-RECENT_DAYS:].tolist() if ratio > 0]
    return median_low(known) if known else None


def dose_curve(posterior: DosePosterior, highest_u: float, at_fasting: float) -> DoseCurve:
    doses_u = np.arange(25) / 24 * highest_u
    mmol_l = np.sort(posterior.glucose_mmol_l(at_fasting * doses_u[:, None], every=8), axis=1)
    rows = [int(share * mmol_l.shape[1]) for share in (0.05, 0.5, 0.95)]
    low, middle, high = mmol_l[:, rows].T.round(2).tolist()
    return DoseCurve(
        dose_u_per_day=doses_u.round(2).tolist(), glucose_mmol_l=middle, low=low, high=high
    )
