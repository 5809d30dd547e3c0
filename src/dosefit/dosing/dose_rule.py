"""The one rule from the posterior to a dose.

A person's aim is the fasting glucose G at which this cost is least:

    G - target + price x the chance that a day's lowest hour is under 3.9 mmol/L

Their dose is the one that has a set, low chance of taking them under that aim.
"""

import json
import math
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

import numpy as np

from dosefit.arrays import Floats
from dosefit.dosing.fasting import DAY_STARTS_HOUR, RECENT_DAYS, Fasting
from dosefit.dosing.insulin_action import daily_exposure
from dosefit.dosing.posterior import DRAWS, DosePosterior
from dosefit.dosing.therapy import Therapy
from dosefit.record.units import LOW_MMOL_L


class Tuning(NamedTuple):
    """All the numbers that are fitted to trials, by scripts/fit_dose_rule.py."""

    format_version: int
    chance_of_overshoot: float
    """That the dose takes fasting glucose under the aim."""
    price_of_a_low_mmol_l: float
    """A day with a low is as bad as a day with fasting glucose this far above the target."""
    unseen_dip: float
    """A day's lowest glucose over its fasting glucose, where no sensor shows it."""
    step_share: float
    """Of the way to the aim, the share that one step covers if its effect is prompt."""
    rise_margin_mmol_l: float
    """The dose rises at a mean this far above the aim."""
    hold_margin_mmol_l: float
    """It does not if one reading is this far under the aim."""
    lower_margin_mmol_l: float
    """It falls at a mean this far under the aim."""


TUNING_FILE = Path(__file__).with_suffix(".json")
TUNING = Tuning(**json.loads(TUNING_FILE.read_text()))

_EVERY = 8  # draws; a mean needs fewer of them than a quantile in the tail
_ABOVE_TARGET_MMOL_L = np.arange(0, 4.01, 0.1)[:, None]
_HIGHEST_SHARE = 0.8
_SENSOR_HOUR = 5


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
    """A higher dose is unlikely to be needed for the aim."""
    settles_at_mmol_l: float
    """The fasting glucose of the usual dose, once all of it acts."""

    def acting_u(self, glucose_mmol_l: list[float]) -> list[float]:
        """The insulin that would have to act at the hour of a reading for each of these."""
        doses_u = self.posterior.doses_u_per_day(glucose_mmol_l)
        return doses_u[:, doses_u.shape[1] // 2].tolist()


def response_of(
    posterior: DosePosterior, fasting: Fasting, therapy: Therapy, target_mmol_l: float
) -> Response:
    by_hour = np.ones(24) if therapy.route == "pump" else daily_exposure(therapy.regimen)
    hour = _SENSOR_HOUR
    if len(fasting.sticks):
        hour = (int(fasting.stick_hours[-1]) + DAY_STARTS_HOUR) % 24
    at_fasting, usual_u = float(by_hour[hour]), therapy.regimen.u_per_day

    def quantiles_u(mmol_l: float, *shares: float) -> list[float]:
        ascending_u = posterior.doses_u_per_day([mmol_l])[0]
        return [max(0.0, ascending_u.item(int(q * DRAWS))) / at_fasting for q in shares]

    low_u, median_u, high_u = quantiles_u(target_mmol_l, 0.05, 0.5, 0.95)
    # Where a sensor shows the lowest hour, it shows the usual dose's peak too.
    dip, seen = _usual_dip(fasting)
    peak_u = (by_hour.max() - at_fasting) * max(0.0, median_u - seen * usual_u)
    acting_u = at_fasting * np.array([[usual_u], [median_u], [median_u + peak_u / at_fasting]])
    settled, morning, at_peak = map(median_low, posterior.glucose_mmol_l(acting_u, _EVERY).tolist())
    day_to_day_sd = posterior.draws.day_to_day_sd[::_EVERY]
    aim_mmol_l = _aim_mmol_l(target_mmol_l, dip * at_peak / morning, day_to_day_sd)

    # A pump study's few days say too little of how days vary to move the dose that it is for.
    level_mmol_l = target_mmol_l if therapy.route == "pump" else aim_mmol_l
    best_u, most_u = quantiles_u(level_mmol_l, TUNING.chance_of_overshoot, _HIGHEST_SHARE)
    return Response(
        posterior, hour, at_fasting, low_u, median_u, high_u, aim_mmol_l, best_u, most_u, settled
    )


def _aim_mmol_l(target_mmol_l: float, dip: float, day_to_day_sd: Floats) -> float:
    G = target_mmol_l + _ABOVE_TARGET_MMOL_L
    z = np.log(dip * G / LOW_MMOL_L) / day_to_day_sd
    # The logistic curve, for days far from the usual are more common than a normal one has them.
    chance_of_a_low = 1 / (1 + np.exp(np.minimum(math.pi / math.sqrt(3) * z, 50)))
    return G.item((G + TUNING.price_of_a_low_mmol_l * chance_of_a_low).sum(axis=1).argmin())


def _usual_dip(fasting: Fasting) -> tuple[float, bool]:
    """A day's lowest glucose over its fasting glucose, and whether a sensor has shown it."""
    by_sensor, by_sticks = (
        [r for r in days[-RECENT_DAYS:].tolist() if r > 0] for days in fasting.dips
    )
    if by_sensor:
        return median_low(by_sensor), True
    return min(TUNING.unseen_dip, median_low(by_sticks or [1.0])), False
