"""The one rule from the posterior to a dose: take the one that minimises the expected cost

    max(0, fasting glucose - target) + price x chance that the day's lowest hour is under 3.9

The same cost, for a fasting glucose that is known, gives the person's aim for their sheet.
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
from dosefit.dosing.posterior import DosePosterior
from dosefit.dosing.therapy import Therapy
from dosefit.record.units import LOW_MMOL_L


class Tuning(NamedTuple):
    """All the numbers that are fitted to trials, by scripts/fit_dose_rule.py."""

    format_version: int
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

_MODEL_ERROR_CV, _HIGH_END_SDS = 0.08, 1.5
"""What the family of curves leaves out. The interval's high end widens with daily variation."""
_EVERY = 4  # draws; a mean needs fewer of them than a quantile in the tail
_SHARES_OF_THE_WAY = np.linspace(0, 1, 16)[:, None]
_ABOVE_TARGET_MMOL_L = np.arange(0, 4.01, 0.1)[:, None]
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
    best_u: float
    aim_mmol_l: float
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
    for_target = posterior.doses_u_per_day([target_mmol_l])[0].clip(0) / at_fasting
    low_u, median_u, high_u = (
        float(for_target[int(q * len(for_target))]) for q in (0.05, 0.5, 0.95)
    )

    dip, seen = _usual_dip(fasting)
    doses_u = low_u / 2 + (median_u - low_u / 2) * _SHARES_OF_THE_WAY
    # Where a sensor shows the lowest hour, it shows the usual dose's peak too.
    peak_u = at_fasting * doses_u + (by_hour.max() - at_fasting) * (doses_u - seen * usual_u)
    acting_u = np.vstack([at_fasting * doses_u, peak_u, [[at_fasting * usual_u]]])
    mmol_l = posterior.glucose_mmol_l(acting_u, _EVERY)
    mornings, lowest = mmol_l[: len(doses_u)], dip * mmol_l[len(doses_u) : -1]
    day_to_day_sd = posterior.draws.day_to_day_sd[::_EVERY]
    best = _least_cost(mornings, lowest, day_to_day_sd, target_mmol_l)
    aims_mmol_l = target_mmol_l + _ABOVE_TARGET_MMOL_L
    lowest = aims_mmol_l * (lowest[best] / mornings[best])
    aim = _least_cost(aims_mmol_l, lowest, day_to_day_sd, target_mmol_l)

    high_cv = _MODEL_ERROR_CV + _HIGH_END_SDS * posterior.means["day_to_day_sd"]
    return Response(
        posterior,
        hour,
        at_fasting,
        max(0.0, median_u - math.hypot(median_u - low_u, 1.645 * _MODEL_ERROR_CV * low_u)),
        median_u,
        median_u + math.hypot(high_u - median_u, 1.645 * high_cv * high_u),
        doses_u.item(best),
        aims_mmol_l.item(aim),
        median_low(mmol_l[-1].tolist()),
    )


def _least_cost(
    fasting_mmol_l: Floats, lowest_mmol_l: Floats, day_to_day_sd: Floats, target_mmol_l: float
) -> int:
    """Which row is best. Each column is a draw from the posterior."""
    # The logistic curve, for days far from the usual are more common than a normal one has them.
    z = np.log(lowest_mmol_l / LOW_MMOL_L) / day_to_day_sd
    chance_of_a_low = 1 / (1 + np.exp(np.minimum(math.pi / math.sqrt(3) * z, 50)))
    above_mmol_l = np.maximum(fasting_mmol_l - target_mmol_l, 0)
    return int((above_mmol_l + TUNING.price_of_a_low_mmol_l * chance_of_a_low).sum(axis=1).argmin())


def _usual_dip(fasting: Fasting) -> tuple[float, bool]:
    """A day's lowest glucose over its fasting glucose, and whether a sensor has shown it."""
    by_sensor, by_sticks = (
        [r for r in days[-RECENT_DAYS:].tolist() if r > 0] for days in fasting.dips
    )
    if by_sensor:
        return median_low(by_sensor), True
    return min(TUNING.unseen_dip, median_low(by_sticks or [1.0])), False
