"""The calibrated belief, as doses: the estimate, its interval, and the most that is prudent."""

from dataclasses import dataclass

import numpy as np

from dosefit.arrays import Floats
from dosefit.compiled import Value
from dosefit.dosing.belief import Belief, from_dose_scale
from dosefit.dosing.calibration import Offsets
from dosefit.dosing.history import Regimen
from dosefit.dosing.result import DoseCurve
from dosefit.physiology.insulins import Insulin
from dosefit.record.units import FASTING_TARGET_MMOL_L, LOW_MMOL_L, MIN_PER_H

_WIDTH_OFFSET_U = 2
_GLUCOSE_TRAILS_MIN = 3 * MIN_PER_H
_BREAKFAST_HOUR = 7
_MORNING_ALLOWANCE_MMOL_L, _MOST_FOR_MORNING = 0.8, 1.2


@dataclass(frozen=True)
class Doses:
    """In U/day."""

    low: float
    estimate: float
    high: float
    cautious: float

    @property
    def width(self) -> float:
        """High over low, each with a little added so that a dose near zero can be known too."""
        return (self.high + _WIDTH_OFFSET_U) / (self.low + _WIDTH_OFFSET_U)


def doses_for(
    target_mmol_l: float, belief: Belief, offsets: Offsets, regimen: Regimen, insulin: Insulin
) -> Doses:
    exposure = _exposure_by_hour(regimen, insulin)

    def holding(glucose_mmol_l: float, shift: Value = 0.0, exposure: float = 1.0) -> Floats:
        mean, sd = belief.scaled_dose(np.array([glucose_mmol_l]), shift, exposure)
        return from_dose_scale(mean + sd * np.array(offsets))

    def aiming_at(glucose_mmol_l: float) -> Floats:
        if regimen.on_pump:
            return holding(glucose_mmol_l)
        # An injection may be wearing off by breakfast, which is where the target is read. A little
        # more makes up for that; much more would cause lows at the other end of the day.
        morning_mmol_l = glucose_mmol_l + _MORNING_ALLOWANCE_MMOL_L
        by_morning = holding(morning_mmol_l, belief.draws.dawn_rise, exposure[_BREAKFAST_HOUR])
        steady = holding(glucose_mmol_l)
        return np.maximum(steady, np.minimum(by_morning, _MOST_FOR_MORNING * steady))

    low, estimate, high, cautious = aiming_at(target_mmol_l)
    if target_mmol_l < FASTING_TARGET_MMOL_L:
        # The cautious offset is learned at the usual target. A lower one leaves less room for
        # error, so only a dose that is almost surely needed may exceed the usual one.
        cautious = min(cautious, max(aiming_at(FASTING_TARGET_MMOL_L)[-1], low))
    # No low at the day's peak of insulin, even on a day that drifts down by two SDs.
    most = holding(LOW_MMOL_L, -2 * belief.draws.drift_sd, exposure.max())[-1]
    return Doses(*np.maximum([low, estimate, high, min(cautious, most)], 0).tolist())


def _exposure_by_hour(regimen: Regimen, insulin: Insulin) -> Floats:
    """The insulin that glucose feels at each hour of the day, as a share of its mean."""
    if not len(regimen.day_of_injections):
        return np.ones(24)
    minute_of_day, doses_u = regimen.day_of_injections.t_min, regimen.day_of_injections.values
    since_min = MIN_PER_H * np.arange(24)[:, np.newaxis] - _GLUCOSE_TRAILS_MIN - minute_of_day
    return insulin.daily_profile(since_min) @ doses_u / doses_u.sum()


def dose_curve(belief: Belief, offsets: Offsets) -> DoseCurve:
    """The belief is about the dose at each glucose; turned round, it is glucose at each dose."""
    levels_mmol_l = np.geomspace(30, 2, 40)
    means, sds = belief.scaled_dose(levels_mmol_l)
    bands_u = np.maximum.accumulate(from_dose_scale(means + np.outer(offsets[:3], sds)), axis=1)
    doses_u = np.linspace(0, max(10, np.interp(-LOW_MMOL_L, -levels_mmol_l, bands_u[1])), 25)
    low, middle, high = (np.interp(doses_u, u, levels_mmol_l).round(2).tolist() for u in bands_u)
    return DoseCurve(
        dose_u_per_day=doses_u.round(2).tolist(), glucose_mmol_l=middle, low=low, high=high
    )
