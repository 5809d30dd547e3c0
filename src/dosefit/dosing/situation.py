"""The facts of a record that the policy goes by. Nothing here comes from a model."""

from dataclasses import dataclass
from functools import cached_property
from statistics import median_low
from typing import NamedTuple

import numpy as np

from dosefit.dosing import limits
from dosefit.dosing.fasting import Fasting
from dosefit.dosing.injections import clock_difference_min
from dosefit.dosing.lows import Low
from dosefit.dosing.options import DoseOptions
from dosefit.dosing.screening import Finding
from dosefit.dosing.therapy import Therapy
from dosefit.record import Record
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

_MORNINGS = 3
_DAYTIME_FROM_HOUR = 11


class SeriousLow(NamedTuple):
    """One that calls for a cut."""

    t_min: float
    dose_u: float


@dataclass(frozen=True)
class Situation:
    record: Record
    now_min: float
    lows_age_from_min: float
    therapy: Therapy
    fasting: Fasting
    lows: list[Low]
    findings: tuple[Finding, ...]
    options: DoseOptions

    @property
    def usual_u(self) -> float:
        return self.therapy.usual_u_per_day

    @property
    def on_pump(self) -> bool:
        return self.therapy.route == "pump"

    @property
    def hold_below_mmol_l(self) -> float:
        return self.options.target_mmol_l + limits.NEAR_TARGET_MMOL_L

    def days_ago_min(self, days: float) -> float:
        return self.now_min - days * MIN_PER_DAY

    def low_days_ago_min(self, days: float) -> float:
        return self.lows_age_from_min - days * MIN_PER_DAY

    def doses_at_serious_lows(self, days: float) -> list[float]:
        first_min = self.low_days_ago_min(days)
        return [low.dose_u for low in self.serious_lows if low.t_min >= first_min]

    @cached_property
    def serious_lows(self) -> list[SeriousLow]:
        dose_u, found, last_very_low_min = self.therapy.usual_u_per_day_at, [], -np.inf
        for low in self.lows:
            if low.by_sensor:
                long_min = limits.LONG_NIGHT_LOW_MIN if low.at_night else limits.LONG_LOW_MIN
                again = low.t_min - last_very_low_min <= limits.CUT_WITHIN_DAYS * MIN_PER_DAY
                serious = low.minutes >= long_min or (low.very_low and again)
                last_very_low_min = low.t_min if low.very_low else last_very_low_min
            else:  # by day, a mild low may be the doing of a bolus
                serious = low.very_low or low.at_night or not self.therapy.mealtime_insulin
            if serious:
                found.append(SeriousLow(low.t_min, dose_u(low.t_min)))
        return found + [SeriousLow(t[-1], max(map(dose_u, t))) for t in self.low_mornings_min]

    @cached_property
    def low_mornings_min(self) -> list[list[float]]:
        """The times of each three mornings running that average under the range."""
        first_min = self.low_days_ago_min(limits.CEILING_DAYS + _MORNINGS)
        mornings = self.fasting.mornings.between(first_min, np.inf)
        t_min, mmol_l = mornings.t_min.tolist(), mornings.values.tolist()
        return [
            t_min[first : first + _MORNINGS]
            for first in range(len(t_min) - _MORNINGS + 1)
            if sum(mmol_l[first : first + _MORNINGS])
            < _MORNINGS * limits.LOW_MORNINGS_MMOL_L - 1e-6
        ]

    @cached_property
    def had_mild_low(self) -> bool:
        first_min = self.low_days_ago_min(limits.MILD_LOW_DAYS)
        return any(
            low.t_min >= first_min and (low.very_low or not low.overruled) for low in self.lows
        )

    @cached_property
    def recent_mornings_mmol_l(self) -> list[float]:
        first_min = self.days_ago_min(limits.FASTING_WITHIN_DAYS)
        return self.fasting.mornings.between(first_min, np.inf).values[-_MORNINGS:].tolist()

    @property
    def has_recent_fasting_reading(self) -> bool:
        """A pump study may be a fast that holds no morning."""
        fasted = self.on_pump and self.fasting.by_sensor
        return fasted or bool(self.recent_mornings_mmol_l)

    @property
    def mean_morning_mmol_l(self) -> float | None:
        mmol_l = self.recent_mornings_mmol_l
        return sum(mmol_l) / len(mmol_l) if mmol_l else None

    @cached_property
    def overnight_fall_mmol_l(self) -> float | None:
        """The last week's median fall from bedtime to morning, if it is large."""
        if self.therapy.route != "pen":
            return None
        mornings = self.fasting.mornings
        first = mornings.t_min.searchsorted(self.days_ago_min(7))
        mmol_l = mornings.values[first:].tolist(), self.fasting.bedtimes_mmol_l[first:].tolist()
        nights = [(bed - morning, morning) for morning, bed in zip(*mmol_l, strict=True) if bed > 0]
        if len(nights) < 2:
            return None
        fall_mmol_l, morning_mmol_l = (median_low(column) for column in zip(*nights, strict=True))
        low_dose = self.options.u_per_kg(self.usual_u) < limits.LOW_DOSE_U_PER_KG
        if low_dose and morning_mmol_l > limits.HIGH_MORNING_MMOL_L:
            return None  # such a fall is the end of dinner, and not the work of the basal insulin
        # The higher the morning, the further glucose falls after dinner by itself.
        high_dose = self.options.is_high_dose(self.usual_u)
        share = limits.HIGH_DOSE_FALL_SHARE if high_dose else limits.OVERNIGHT_FALL_SHARE
        large = max(limits.OVERNIGHT_FALL_MMOL_L, share * morning_mmol_l)
        return float(fall_mmol_l) if fall_mmol_l >= large else None

    @cached_property
    def has_daytime_readings(self) -> bool:
        first_min = self.days_ago_min(limits.FASTING_WITHIN_DAYS)
        streams = self.record.meter_mmol_l, self.record.glucose_mmol_l
        t_min = np.concatenate([stream.between(first_min, np.inf).t_min for stream in streams])
        hours = self.record.clock.minute_of_day(t_min) / MIN_PER_H
        return bool((hours >= _DAYTIME_FROM_HOUR).any())

    @property
    def pump_has_stopped(self) -> bool:
        since_min = self.now_min - self.therapy.pump_until_min
        return self.on_pump and since_min > limits.PUMP_STOPPED_H * MIN_PER_H

    @property
    def moves_injection(self) -> bool:
        """Whether --inject-at asks for another time of day than the usual one."""
        if self.options.inject_at_min is None or not self.therapy.slots:
            return False
        last_min = self.therapy.slots[0].on_schedule_min[-1:]
        usual_min = self.record.clock.minute_of_day(last_min)[0]
        moved_min = clock_difference_min(self.options.inject_at_min, usual_min)
        return bool(abs(moved_min) > limits.ON_TIME_H * MIN_PER_H)
