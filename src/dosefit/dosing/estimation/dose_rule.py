"""The one rule from the posterior to a dose.

A person's aim is the fasting glucose G at which this cost is least:

    G - target + price x the chance that a day's lowest hour is under 3.0 mmol/L

It is never so low that a usual day would go under 3.9. Their dose is the one that has a set, low
chance of taking them under that aim.
"""

import json
import math
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.dosing.estimation.insulin_action import daily_exposure
from dosefit.dosing.estimation.posterior import DRAWS, DosePosterior
from dosefit.dosing.history.fasting import DAY_STARTS_HOUR, RECENT_DAYS
from dosefit.dosing.history.screening import HISTORY_DAYS
from dosefit.dosing.history.situation import Situation
from dosefit.dosing.safety.limits import AT_TARGET_MMOL_L
from dosefit.record.units import FASTING_TARGET_MMOL_L, LOW_MMOL_L, VERY_LOW_MMOL_L


class Tuning(NamedTuple):
    """All the numbers that are fitted to trials, by scripts/fit_dose_rule.py."""

    format_version: int
    chance_of_overshoot: float
    """That the dose takes fasting glucose under the aim."""
    price_of_seen_low_mmol_l: float
    """A day with a low is as bad as a day with fasting glucose this far above the target."""
    price_of_unseen_low_mmol_l: float
    """The same without a sensor, where no cut follows and the lows go on."""
    steady_day_to_day_sd: float
    """Someone whose mornings vary less than this is expected to dip less at other hours too."""
    first_dose_u_per_kg: float
    """The most basal insulin that a first dose gives."""
    peak_share: float
    """Of an insulin's peak above its level at fasting, the share that meets no meal."""
    step_share: float
    """Of the way to a sheet's first row, the share that one step covers if its effect is prompt."""
    hold_margin_mmol_l: float
    """A sheet's dose does not rise if one reading is this far under the aim."""


TUNING_FILE = Path(__file__).with_suffix(".json")
TUNING = Tuning(**json.loads(TUNING_FILE.read_text()))

_EVERY = 8  # draws; a mean needs fewer of them than a quantile in the tail
_ABOVE_TARGET_MMOL_L = np.arange(0, 4.01, 0.1)[:, None]
_HIGHEST_SHARE, _HIGHEST_AIM_MMOL_L = 0.8, 14.0
_SENSOR_HOUR = 5
# Of a premix's fast part. With less, real days have more lows than under the clinic's rule. With
# more, the calibrated cohorts have less time in range.
_UNMET_FAST_SHARE = 0.2
# A day's lowest glucose over its fasting glucose, among people on real and lifelike days.
_USUAL_DIP, _DIP_LOG_SD = 0.78, 0.22


class Response(NamedTuple):
    """Doses are the day's total, in U a day."""

    posterior: DosePosterior
    fasting_hour: int
    at_fasting: float
    """The insulin that acts when fasting glucose is read, over the day's mean."""
    low_u: float
    median_u: float
    high_u: float
    """The dose for the target, and its 90 % interval."""
    aim_mmol_l: float
    best_u: float
    most_u: float
    """A higher dose is unlikely to be needed for the target."""
    lows_are_seen: bool
    """Whether a sensor has shown each day's lowest hour."""
    is_short_of_target: bool
    """Whether the chance of lows keeps the aim well above the target."""

    def usual_target_u(self) -> float:
        """The estimate for the default target, whatever this person's is."""
        return self.acting_u([FASTING_TARGET_MMOL_L])[0] / self.at_fasting

    def acting_u(self, glucose_mmol_l: list[float]) -> list[float]:
        """The insulin that would have to act at the hour of a reading for each of these."""
        doses_u = self.posterior.doses_u_per_day(glucose_mmol_l)
        return doses_u[:, doses_u.shape[1] // 2].tolist()


def response_of(posterior: DosePosterior, now: Situation) -> Response:
    fasting, therapy, target_mmol_l = now.fasting, now.therapy, now.prescription.target_mmol_l
    by_hour = np.ones(24) if therapy.route == "pump" else daily_exposure(therapy.regimen)
    hour = _SENSOR_HOUR
    if len(fasting.sticks):
        hour = (int(fasting.stick_hours[-1]) + DAY_STARTS_HOUR) % 24
    at_fasting, usual_u = float(by_hour[hour]), therapy.regimen.u_per_day

    def quantiles_u(mmol_l: float, *shares: float) -> list[float]:
        ascending_u = posterior.doses_u_per_day([mmol_l])[0]
        return [max(0.0, ascending_u.item(int(q * DRAWS))) / at_fasting for q in shares]

    low_u, median_u, most_u, high_u = quantiles_u(target_mmol_l, 0.05, 0.5, _HIGHEST_SHARE, 0.95)
    # Where a sensor shows the lowest hour, it shows the usual dose's peak too.
    day_to_day_sd = posterior.draws.day_to_day_sd[::_EVERY]
    dip, dip_sd, seen = _usual_dip(now, day_to_day_sd)
    peak = TUNING.peak_share * (by_hour.max() - at_fasting)
    peak += _UNMET_FAST_SHARE * therapy.insulin.fast_share
    peak_u = peak * max(0.0, median_u - seen * usual_u)
    acting_u = at_fasting * median_u + np.array([[0], [peak_u]])
    morning, at_peak = map(median_low, posterior.glucose_mmol_l(acting_u, _EVERY).tolist())
    log_sd = np.hypot(day_to_day_sd, dip_sd)
    price_mmol_l = TUNING.price_of_seen_low_mmol_l if seen else TUNING.price_of_unseen_low_mmol_l
    aim_mmol_l = _aim_mmol_l(target_mmol_l, price_mmol_l, dip * at_peak / morning, log_sd)

    # A pump study's few days say too little of how days vary to move the dose that it is for.
    level_mmol_l = target_mmol_l if therapy.route == "pump" else aim_mmol_l
    (best_u,) = quantiles_u(level_mmol_l, TUNING.chance_of_overshoot)
    interval_u, is_short = (low_u, median_u, high_u), aim_mmol_l > target_mmol_l + AT_TARGET_MMOL_L
    return Response(
        posterior, hour, at_fasting, *interval_u, aim_mmol_l, best_u, most_u, seen, is_short
    )


def _aim_mmol_l(target_mmol_l: float, price_mmol_l: float, dip: Floats, log_sd: Floats) -> float:
    G = max(target_mmol_l, FASTING_TARGET_MMOL_L) + _ABOVE_TARGET_MMOL_L
    z = np.log(dip * G / VERY_LOW_MMOL_L) / log_sd
    # The logistic curve, for days far from the usual are more common than a normal one has them.
    chance_of_a_low = 1 / (1 + np.exp(np.minimum(math.pi / math.sqrt(3) * z, 50)))
    aim_mmol_l = G.item((G + price_mmol_l * chance_of_a_low).sum(axis=1).argmin())
    # Whoever asks for less than the usual target accepts more lows than the price stands for.
    aim_mmol_l -= max(0.0, FASTING_TARGET_MMOL_L - target_mmol_l)
    return max(aim_mmol_l, min(LOW_MMOL_L / float(dip.mean()), _HIGHEST_AIM_MMOL_L))


def _usual_dip(now: Situation, day_to_day_sd: Floats) -> tuple[Floats, Floats, bool]:
    """For each draw, a day's lowest glucose over its fasting glucose and the spread of its
    logarithm; and whether a sensor has shown it."""
    by_sensor, by_sticks = (
        [r for r in days[-RECENT_DAYS:].tolist() if r > 0] for days in now.fasting.dips
    )
    if by_sensor:
        dip, dip_sd = median_low(by_sensor), _DIP_LOG_SD / math.sqrt(len(by_sensor))
        return np.array([dip]), np.array([dip_sd]), True
    # Steady mornings hint at steady days, and the more so the longer they have gone on.
    shown = len(now.fasting.mornings) / HISTORY_DAYS
    swing = np.minimum(1, day_to_day_sd / TUNING.steady_day_to_day_sd) ** shown
    if now.therapy.insulin.fast_share:  # its dips follow meals, of which mornings say nothing
        swing = np.ones(1)
    return np.minimum(_USUAL_DIP**swing, median_low(by_sticks or [1.0])), _DIP_LOG_SD * swing, False
