"""The facts of a record that the policy goes by. Nothing here comes from a model."""

from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, median_low
from typing import Literal, NamedTuple

import numpy as np

from dosefit.core.errors import InputError
from dosefit.dosing.history.fasting import Fasting, fasting_readings
from dosefit.dosing.history.injections import Kind, Slot
from dosefit.dosing.history.screening import Screened
from dosefit.dosing.history.therapy import Therapy
from dosefit.dosing.prescription import Prescription
from dosefit.dosing.regimen import Injection
from dosefit.dosing.safety import limits
from dosefit.dosing.titration.table import TitrationTable
from dosefit.physiology.insulins import long_acting_insulin
from dosefit.record import Record, Series
from dosefit.record.clock import clock_difference
from dosefit.record.lows import Low
from dosefit.record.remarks import Remark
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

READINGS = 3
_DAYTIME_FROM_MIN = 10 * MIN_PER_H
_LEAST_DAYTIME_READINGS = 3

Reading = Literal["fasting", "before_dinner"]


class SeriousLow(NamedTuple):
    """One that calls for a cut of an injection."""

    age_days: float
    dose_u: float
    """Of that injection at the time."""
    was_cut: bool
    mild_on_sensor: bool
    """Only a sensor saw it, and not under 3.0 mmol/L."""
    severe: bool
    """A finger-stick under 3.0 mmol/L, or a note of a severe low."""


class _LowEvent(NamedTuple):
    """A serious low, before it is put down to an injection."""

    t_min: float
    first_min: float
    """When it began to build up."""
    time_is_known: bool = True
    mild_on_sensor: bool = False
    severe: bool = False


class InjectionFacts(NamedTuple):
    """One of the day's injections. Its doses are what the pen dials."""

    usual: Injection
    pen_step_u: float
    reading: Reading | None
    """What it goes by. The first of three injections has nothing."""
    recent_mmol_l: list[float]
    """The last of those readings."""
    lows: list[SeriousLow]
    table: TitrationTable | None
    """The clinic's own."""


def is_cut(dose_u: float, from_u: float) -> bool:
    return dose_u <= (1 - limits.LEAST_CUT_SHARE) * from_u + 1e-6


@dataclass(frozen=True)
class Situation:
    screened: Screened
    therapy: Therapy
    fasting: Fasting
    """Without the excluded days."""
    prescription: Prescription

    @property
    def record(self) -> Record:
        return self.screened.record

    @cached_property
    def usual_u(self) -> float:
        """Of all the day's injections."""
        return sum(one.units for one in self.therapy.regimen.injections)

    @property
    def on_pump(self) -> bool:
        return self.therapy.route == "pump"

    def per_kg_u(self, u_per_kg_a_day: float) -> float:
        weight_kg = self.prescription.weight_kg or limits.ASSUMED_WEIGHT_KG
        return u_per_kg_a_day * weight_kg * self.therapy.days

    @property
    def very_high_dose_u(self) -> float:
        """There is none where the prescriber has set the highest dose."""
        if self.prescription.most_u:
            return np.inf
        return self.per_kg_u(limits.VERY_HIGH_DOSE_U_PER_KG) / (1 - self.therapy.insulin.fast_share)

    @cached_property
    def all_mornings(self) -> Series:
        """Those of excluded days too."""
        if not self.record.excluded:
            return self.fasting.mornings
        return fasting_readings(self.record, self.screened.now_min).mornings

    @cached_property
    def unread_notes(self) -> list[Remark]:
        return self.screened.unread_notes(self.prescription)

    def days_ago_min(self, days: float) -> float:
        return self.screened.now_min - days * MIN_PER_DAY

    def low_days_ago_min(self, days: float) -> float:
        return self.screened.lows_age_from_min - days * MIN_PER_DAY

    @cached_property
    def injections(self) -> list[InjectionFacts]:
        usual = self.therapy.regimen.injections
        readings: list[Reading | None] = [None, "before_dinner", "fasting"]
        if len(usual) == 1 and usual[0].is_in_the_morning and self.therapy.insulin.fast_share:
            readings.pop()
        tables = sorted(self.prescription.tables, key=lambda table: table.time_of_day or "")
        if len(tables) not in (0, 1, len(usual)):
            message = f"The prescription has {len(tables)} tables. Give one, or one for each "
            raise InputError("bad_prescription", message + "injection.")
        # What was read before days of illness or sport says too little of the days after them.
        ends_min = (p.end_min for p in self.record.excluded if p.start_min <= self.screened.now_min)
        recent_min, facts = max([self.days_ago_min(limits.READING_WITHIN_DAYS), *ends_min]), []
        for position, reading in enumerate(readings[-len(usual) :]):
            fasting = reading == "fasting"
            series = self.fasting.mornings if fasting else self.fasting.before_dinners
            recent = series.between(recent_min, np.inf)
            facts.append(
                InjectionFacts(
                    usual[position],
                    long_acting_insulin(usual[position].insulin).pen_step_u,
                    reading,
                    recent.values[-READINGS:].tolist() if reading else [],
                    [
                        self._low_of(position, low)
                        for low in self._serious_lows
                        if not low.time_is_known or self._was_acting(position, low.t_min)
                    ],
                    tables[position % len(tables)] if tables else None,
                )
            )
        return facts

    @cached_property
    def _serious_lows(self) -> list[_LowEvent]:
        found, last_very_low_min = [], -np.inf
        for low in self.screened.lows:
            t_min = low.start_min
            if low.by_sensor:
                clear = low.mmol_l < limits.CLEAR_LOW_MMOL_L and self._is_at_night(low)
                long_min = limits.LONG_NIGHT_LOW_MIN if clear else limits.LONG_LOW_MIN
                again = t_min - last_very_low_min <= limits.REPEATED_LOW_DAYS * MIN_PER_DAY
                serious = low.minutes >= long_min or (low.very_low and again)
                last_very_low_min = t_min if low.very_low else last_very_low_min
            else:  # by day, a mild low may be the doing of a bolus
                serious = (
                    low.very_low or not self.therapy.mealtime_insulin or self._is_at_night(low)
                )
            if serious:
                mild, severe = (
                    low.by_sensor and not low.very_low,
                    low.very_low and not low.by_sensor,
                )
                # One soon after a cut is still the work of the dose before it.
                first_min = t_min - mild * self.therapy.days_between_steps * MIN_PER_DAY
                found.append(_LowEvent(t_min, first_min, low.seen_by != "note", mild, severe))
        found += [_LowEvent(last, first) for first, last in self.low_mornings_min]
        return [low for low in found if low.t_min >= self.low_days_ago_min(limits.NO_RISE_DAYS)]

    def _is_at_night(self, low: Low) -> bool:
        """Or before breakfast. A note may be of any hour."""
        hours = self.record.clock.minute_of_day(np.array([low.start_min, low.last_min])) / MIN_PER_H
        by_day = (hours >= limits.NIGHT_UNTIL_HOUR) & (hours < limits.NIGHT_FROM_HOUR)
        return low.seen_by == "note" or not by_day.all()

    def _was_acting(self, position: int, t_min: float) -> bool:
        """The last injection before a low was, and so was any that lasts all day."""
        usual = self.therapy.regimen.injections
        if len(usual) == 1 or self.therapy.route != "pen":
            return True
        minute = self.record.clock.minute_of_day(np.array([t_min - limits.ONSET_MIN]))[0]
        since_min = [(minute - (one.minute_of_day or 0)) % MIN_PER_DAY for one in usual]
        lasting = long_acting_insulin(usual[position].insulin).steady_days >= limits.LEAST_WAIT_DAYS
        return lasting or since_min[position] == min(since_min)

    def _low_of(self, position: int, low: _LowEvent) -> SeriousLow:
        t_min = low.t_min
        age_days = (self.screened.lows_age_from_min - t_min) / MIN_PER_DAY
        usual_u = self.therapy.regimen.injections[position].units
        if not self.therapy.slots:
            return SeriousLow(age_days, usual_u, not usual_u, low.mild_on_sensor, low.severe)
        slot = self.therapy.slots[position]
        dose_u = max(self._dose_u_at(slot, usual_u, t) for t in (low.first_min, t_min))
        least_u = min([usual_u, *(dose.usual_u for dose in slot.since(t_min))])
        return SeriousLow(age_days, dose_u, is_cut(least_u, dose_u), low.mild_on_sensor, low.severe)

    def _dose_u_at(self, slot: Slot, usual_u: float, t_min: float) -> float:
        """If the regimen was another then, this injection's present share of that day's dose."""
        therapy, share = self.therapy, usual_u / self.usual_u
        begun = [each for each in therapy.slots if each.doses[0].t_min < t_min]
        if therapy.pump_u_per_day and not begun:
            return share * therapy.days * therapy.pump_u_per_day / (1 - therapy.insulin.fast_share)
        days = [
            [d for d in therapy.doses_since(end - MIN_PER_DAY) if d.t_min < end and d.units > 0]
            for end in (t_min, t_min - MIN_PER_DAY)
        ]
        if all(any(dose.kind is Kind.EXTRA for dose in day) for day in days):
            taken_u = min(sum(dose.units for dose in day) for day in days)
            return max(slot.usual_u_at(t_min), share * taken_u)
        if begun and any(each.doses[0].t_min > t_min + MIN_PER_DAY for each in therapy.slots):
            return share * sum(each.usual_u_at(t_min) for each in begun)
        return slot.usual_u_at(t_min)

    @cached_property
    def low_mornings_min(self) -> list[tuple[float, float]]:
        """The first and last time of each three mornings running that average under the range."""
        first_min = self.low_days_ago_min(limits.NO_RISE_DAYS + READINGS)
        mornings = self.all_mornings.between(first_min, np.inf)
        t_min, mmol_l = mornings.t_min.tolist(), mornings.values.tolist()
        return [
            (t_min[first], t_min[first + READINGS - 1])
            for first in range(len(t_min) - READINGS + 1)
            if sum(mmol_l[first : first + READINGS]) < READINGS * limits.LOW_MORNINGS_MMOL_L - 1e-6
        ]

    @cached_property
    def had_mild_low(self) -> bool:
        first_min = self.low_days_ago_min(limits.MILD_LOW_DAYS)
        return any(
            low.start_min >= first_min and (low.very_low or not low.overruled)
            for low in self.screened.lows
        )

    @cached_property
    def has_sensor_lows(self) -> bool:
        """Whether the last week had a very low one or several clear ones, however short."""
        first_min = self.low_days_ago_min(limits.REPEATED_LOW_DAYS)
        lows = [low for low in self.screened.lows if low.by_sensor and low.start_min >= first_min]
        clear = sum(low.mmol_l < limits.CLEAR_LOW_MMOL_L and not low.overruled for low in lows)
        return clear >= limits.FREQUENT_LOWS or any(low.very_low for low in lows)

    def taken_after_low_u(self, one: InjectionFacts) -> float | None:
        """The diary's dose, if there was a low that the prescription cannot have allowed for."""
        if not (self.prescription.current_dose and one.lows):
            return None
        last_min = self.low_days_ago_min(min(low.age_days for low in one.lows))
        slot = self.therapy.slots[self.injections.index(one)]
        is_new = last_min >= self.prescribed_min
        return slot.usual_u if is_new and slot.insulin == one.usual.insulin else None

    def highest_lately_u(self, one: InjectionFacts) -> float:
        """That injection's usual dose before any fall that has not yet had time to act."""
        if not self.therapy.slots:
            return one.usual.units
        slot = self.therapy.slots[self.injections.index(one)]
        if (slot.usual_u, slot.insulin) != (one.usual.units, one.usual.insulin):
            return one.usual.units
        lately = slot.doses[-1 - (self.therapy.days_between_steps - 1) // self.therapy.days :]
        return max(dose.usual_u for dose in lately)

    def mean_morning_mmol_l(
        self, days: float = limits.READING_WITHIN_DAYS, of: Series | None = None
    ) -> float | None:
        """Of the mornings that are learned from, unless others are given."""
        mornings = self.fasting.mornings if of is None else of
        recent = mornings.between(self.days_ago_min(days), np.inf).values[-int(days) :]
        return fmean(recent.tolist()) if len(recent) else None

    @cached_property
    def prescribed_min(self) -> float:
        """The start of the prescription's day, or the earliest of all times if it has none."""
        since = self.prescription.since
        return self.record.clock.day_start_min(since) if since else -np.inf

    @cached_property
    def days_at_dose(self) -> int:
        """For how many days the usual doses have been taken. Two misses running start anew."""
        if self.therapy.last_taken_min < self.prescribed_min:
            return 0
        # A weekly injection stands for its week only once there are readings to judge it by.
        seen_min = self.days_ago_min(limits.LEAST_WAIT_DAYS) if self.therapy.days > 1 else np.inf

        def times(slot: Slot, usual: Injection) -> int:
            taken = missed = 0
            for dose in reversed(slot.doses[-20:]):
                missed = missed + 1 if dose.kind is Kind.MISSED else 0
                if (dose.usual_u, dose.insulin) != (usual.units, usual.insulin) or missed > 1:
                    break
                is_usual = dose.units == usual.units and dose.kind is not Kind.EXTRA
                taken += is_usual and dose.t_min <= seen_min
            return taken

        counts = map(times, self.therapy.slots, self.therapy.regimen.injections)
        return self.therapy.days * min(counts, default=0)

    @cached_property
    def overnight_fall_mmol_l(self) -> float | None:
        """The last week's median fall from bedtime to morning, if it is large."""
        if self.therapy.route != "pen" or self.usual_u < self.per_kg_u(limits.LOW_DOSE_U_PER_KG):
            return None  # on a low dose, such a fall is the end of dinner
        mornings = self.fasting.mornings
        first = mornings.t_min.searchsorted(self.days_ago_min(7))
        mmol_l = mornings.values[first:].tolist(), self.fasting.bedtimes_mmol_l[first:].tolist()
        nights = [(bed - morning, morning) for morning, bed in zip(*mmol_l, strict=True) if bed > 0]
        if len(nights) < 2:
            return None
        fall_mmol_l, morning_mmol_l = (median_low(column) for column in zip(*nights, strict=True))
        # The higher the morning, the further glucose falls after dinner by itself.
        high_dose = self.usual_u > self.per_kg_u(limits.HIGH_DOSE_U_PER_KG)
        share = limits.HIGH_DOSE_FALL_SHARE if high_dose else limits.OVERNIGHT_FALL_SHARE
        large = max(limits.OVERNIGHT_FALL_MMOL_L, share * morning_mmol_l)
        return float(fall_mmol_l) if fall_mmol_l >= large else None

    @cached_property
    def high_days_mmol_l(self) -> float | None:
        """The last week's mean by day, if it is high although mornings are good."""
        target_mmol_l, morning_mmol_l = self.prescription.target_mmol_l, self.mean_morning_mmol_l(7)
        if self.therapy.route != "pen" or [one.reading for one in self.injections] != ["fasting"]:
            return None
        if morning_mmol_l is None or morning_mmol_l > target_mmol_l + limits.GOOD_MORNING_MMOL_L:
            return None
        record = self.record
        readings = record.glucose_mmol_l if self.fasting.by_sensor else record.meter_mmol_l
        week = readings.between(self.days_ago_min(7), np.inf)
        by_day = week.values[self.record.clock.minute_of_day(week.t_min) > _DAYTIME_FROM_MIN]
        mean_mmol_l = float(by_day.mean()) if len(by_day) >= _LEAST_DAYTIME_READINGS else 0.0
        return mean_mmol_l if mean_mmol_l > target_mmol_l + limits.HIGH_DAY_MMOL_L else None

    @property
    def pump_has_stopped(self) -> bool:
        since_min = self.screened.now_min - self.therapy.pump_until_min
        return self.on_pump and since_min > limits.PUMP_STOPPED_H * MIN_PER_H

    @property
    def moves_injection(self) -> bool:
        """Whether `inject_at` asks for another time of day than the usual one."""
        if not (self.prescription.inject_at and self.therapy.slots):
            return False
        usual_min = self.record.clock.minute_of_day(np.array([self.therapy.slots[0].due_min]))[0]
        wanted_min = self.therapy.regimen.injections[0].minute_of_day or 0
        return abs(clock_difference(wanted_min, usual_min)) > limits.ON_TIME_H * MIN_PER_H
