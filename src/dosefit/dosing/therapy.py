"""The basal insulin that a person is on, read from their record."""

from bisect import bisect_left
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import takewhile
from statistics import median_low
from typing import Literal

import numpy as np

from dosefit.dosing import ambiguity, injections, limits, pump
from dosefit.dosing.injections import KINDS, Dose, Entries, Kind, Slot
from dosefit.dosing.options import DoseOptions
from dosefit.dosing.regimen import Injection, Regimen
from dosefit.errors import InputError, NoAnswerError
from dosefit.physiology.insulins import Insulin, long_acting_insulin
from dosefit.record import Record
from dosefit.record.record import LONG_ACTING
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

BEDTIME_MIN = 22 * MIN_PER_H
# A pump may run on for this long after the injection that replaces it.
_OVERLAP_MIN = 12 * MIN_PER_H
_HIGHEST_FIRST_DOSE_U = 30
_LISTED = 10


@dataclass(frozen=True)
class Therapy:
    route: Literal["none", "pump", "pen"]
    regimen: Regimen
    """The usual injections. With another route, the shape of those to come."""
    insulin: Insulin
    """That of the day's last injection, which does most for fasting glucose."""
    usual_u_per_day: float
    next_injection_min: float
    known_start: bool
    """Whether the person took no basal insulin before the first that is logged."""
    slots: tuple[Slot, ...] = ()
    earlier: Entries = field(default_factory=Entries)
    """Injections from before the present therapy."""
    insulins: tuple[Insulin, ...] = ()
    """Those of all injections, which name them by position."""
    pump_u_per_day: float = 0.0
    """The pump's last 24 hours of basal."""
    pump_until_min: float = -np.inf
    mealtime_insulin: bool = False

    @property
    def days_between_steps(self) -> int:
        """A weekly insulin builds up for weeks, but its label allows a change every week."""
        days = self.regimen.days_between_injections
        return days if days > 1 else self.insulin.steady_days

    @property
    def days_at_dose(self) -> int:
        """For how many days the usual dose has been taken; missed days do not count."""
        taken = min((slot.taken_at_dose for slot in self.slots), default=0)
        return taken * self.regimen.days_between_injections

    @property
    def before_single_entry_u(self) -> float | None:
        """The weekly insulin's daily dose before the usual one, if that is logged only once."""
        if not (self.slots and self.insulin.weekly and self.slots[0].taken_at_dose == 1):
            return None
        doses_u = self.slots[0].usual_u
        earlier_u = doses_u[doses_u != doses_u[-1]]
        return (
            float(earlier_u[-1]) / self.regimen.days_between_injections if len(earlier_u) else None
        )

    @property
    def latest(self) -> list[Dose]:
        """The last injection of each time of day."""
        return [doses[-1] for doses in self.by_slot]

    @cached_property
    def missed_at_end(self) -> int:
        kinds = (dose.kind for dose in reversed(self._latest_doses))
        return sum(1 for _ in takewhile(lambda kind: kind is Kind.MISSED, kinds))

    def doses_since(self, t_min: float) -> list[Dose]:
        return self._latest_doses[bisect_left(self._latest_doses, (t_min,)) :]

    @cached_property
    def by_slot(self) -> list[list[Dose]]:
        """The last injections of each time of day."""
        rows = (zip(*(c[-_LISTED:].tolist() for c in slot[:5]), strict=True) for slot in self.slots)
        return [
            [
                Dose(t_min, units, self.insulins[int(insulin)].name, KINDS[int(kind)], usual_u)
                for t_min, units, insulin, kind, usual_u in slot
            ]
            for slot in rows
        ]

    @cached_property
    def _latest_doses(self) -> list[Dose]:
        return sorted(dose for doses in self.by_slot for dose in doses)

    def usual_u_per_day_at(self, t_min: float) -> float:
        """The dose that was acting then. Before the log begins, it is the first that is known."""
        before = [int(slot.t_min.searchsorted(t_min)) for slot in self.slots]
        if not self.slots or (self.pump_u_per_day and not any(before)):
            return self.pump_u_per_day / (1 - self.insulin.fast_share)
        first_day_min = min(slot.t_min[0] for slot in self.slots) + MIN_PER_DAY
        total_u = sum(
            max(slot.usual_u[max(0, n - 1)], _taken_daily_u(slot, t_min))
            for slot, n in zip(self.slots, before, strict=True)
            if n or slot.t_min[0] < first_day_min
        )
        return float(total_u) / self.regimen.days_between_injections


def _taken_daily_u(slot: Slot, t_min: float) -> float:
    """With extra injections on the two days before, as at a time of day that was later dropped."""
    first, second, end = slot.t_min.searchsorted(t_min - MIN_PER_DAY * np.array([2, 1, 0]))
    if KINDS.index(Kind.EXTRA) not in slot.kind[first:end]:
        return 0.0
    return float(min(np.nansum(slot.units[first:second]), np.nansum(slot.units[second:end])))


def read_therapy(record: Record, now_min: float, options: DoseOptions) -> Therapy:
    """Raises `NoAnswerError` if the basal insulin is unknown, or is not one that can be advised."""
    rates, (entries, insulins) = record.basal_u_per_h, _entries(record, options)
    ambiguity.check_doubled_entries(entries, record, now_min)
    entries = entries.merged()
    pump_until_min = pump.running_until_min(rates, now_min)
    pump_u = pump.usual_u_per_day(record, pump_until_min)
    last_min = max([pump_until_min, *entries.t_min[-1:].tolist()])
    stopped = last_min < now_min - limits.STOPPED_DAYS * MIN_PER_DAY
    insulin = long_acting_insulin(record.long_acting_insulin)
    days = 7 if insulin.weekly else 1
    time_min = BEDTIME_MIN if options.inject_at_min is None else options.inject_at_min
    therapy = Therapy(
        route="none",
        regimen=Regimen((Injection(time_min, days, insulin.name),), days),
        insulin=insulin,
        usual_u_per_day=0.0,
        next_injection_min=_next_at(time_min, now_min, record),
        known_start=options.new_to_insulin or _begins_with_zero(record),
        earlier=entries,
        insulins=insulins,
        mealtime_insulin=_takes_mealtime_insulin(record, now_min),
    )
    if stopped:
        if not (options.new_to_insulin or _ends_with_zero(record, last_min)):
            raise _unknown_basal(record, last_min)
    else:
        therapy = replace(therapy, pump_u_per_day=pump_u, pump_until_min=pump_until_min)
        if len(entries) and entries.t_min[-1] > pump_until_min - _OVERLAP_MIN:
            therapy = _on_injections(therapy, entries, record, now_min, options)
            ambiguity.check_settled(therapy.by_slot, now_min)
            return therapy
        therapy = replace(therapy, route="pump", usual_u_per_day=pump_u)
        if therapy.mealtime_insulin and pump.is_closed_loop(rates, pump_until_min):
            raise NoAnswerError(
                "automated_delivery",
                "This looks like automated insulin delivery with boluses, as used in type 1 "
                "diabetes. Its basal also corrects meals, so it gives no dose. Try "
                "`dosefit settings`.",
            )
    if insulin.fast_share:
        raise NoAnswerError(
            "premixed_insulin",
            f"dosefit does not choose a first dose of {insulin.name}, since its mealtime part "
            "depends on meals. It can advise once three days of those injections are logged.",
        )
    return therapy


def _entries(record: Record, options: DoseOptions) -> tuple[Entries, tuple[Insulin, ...]]:
    given = record.long_acting_u[record.long_acting_u.values > 0]
    t_min, units = given.t_min, given.values
    if len(record.unsized_doses):
        unsized_min = record.unsized_doses.t_min[record.unsized_doses.values == LONG_ACTING]
        order = (t_min := np.append(t_min, unsized_min)).argsort()
        t_min, units = t_min[order], np.append(units, np.nan * unsized_min)[order]
    names = list(dict.fromkeys([record.long_acting_insulin, *record.other_long_acting.values()]))
    insulins = tuple(map(long_acting_insulin, names))
    which = np.zeros(len(t_min), np.int64)
    if record.other_long_acting:
        which[:] = [names.index(record.long_acting_at(t)) for t in t_min.tolist()]
    if any(shares := [insulin.fast_share for insulin in insulins]):
        units = (units / (1 - np.array(shares)[which])).round(3)
    if not record.injection_times_known and options.inject_at_min is not None and len(t_min):
        t_min = t_min + options.inject_at_min - record.clock.minute_of_day(t_min[-1:])
    return Entries(t_min, units, which.astype(float)), insulins


def _on_injections(
    therapy: Therapy, entries: Entries, record: Record, now_min: float, options: DoseOptions
) -> Therapy:
    days = therapy.regimen.days_between_injections
    first = int(entries.t_min.searchsorted(therapy.pump_until_min - _OVERLAP_MIN))
    for position, insulin in enumerate(therapy.insulins):
        if insulin.weekly != therapy.insulin.weekly:
            first = max([first, *(np.flatnonzero(entries.insulin == position) + 1)])
    earlier, entries = entries[:first], entries[first:]
    if not (entries.values > 0).any():
        raise _unknown_basal(record, -np.inf)
    ambiguity.check_spacing(entries, therapy.insulin, named=record.long_acting_insulin is not None)

    groups = injections.by_time_of_day(entries) if days == 1 else [entries]
    before = _dose_before(therapy, earlier)
    slots = [injections.classify(group, days, now_min, before) for group in groups]
    times_min = [_usual_time_min(slot, record) for slot in slots]
    usual = [
        Injection(time_min, float(slot.usual_u[-1]), _usual_insulin(slot, therapy))
        for slot, time_min in zip(slots, times_min, strict=True)
    ]
    usual.sort(key=lambda one: ((one.minute_of_day or 0) - 3 * MIN_PER_H) % MIN_PER_DAY)
    if options.inject_at_min is not None:
        if len(usual) > 1:
            message = "--inject-at needs one injection a day, and this record has more. Drop it."
            raise InputError("bad_option", message)
        usual = [replace(usual[0], minute_of_day=options.inject_at_min)]
        times_min = [options.inject_at_min]
    next_min = min(map(partial(_next_injection_min, record, days), slots, times_min))
    if not record.injection_times_known and options.inject_at_min is None and len(usual) == 1:
        usual = [replace(usual[0], minute_of_day=None)]
    regimen = Regimen(tuple(usual), days)
    return replace(
        therapy,
        route="pen",
        regimen=regimen,
        insulin=long_acting_insulin(usual[-1].insulin),
        usual_u_per_day=regimen.u_per_day,
        next_injection_min=next_min,
        slots=tuple(slots),
        earlier=earlier,
    )


def _dose_before(therapy: Therapy, earlier: Entries) -> tuple[float, float] | None:
    """The injection that the therapy before leads one to expect, and the most that is believed."""
    days = therapy.regimen.days_between_injections
    if len(earlier) and earlier.t_min[-1] > therapy.pump_until_min:
        # The first weekly injection may hold half as much again, which must not be repeated.
        week = earlier.between(earlier.t_min[-1] - 6.75 * MIN_PER_DAY, np.inf)
        was_weekly = therapy.insulins[int(week.insulin[-1])].weekly
        span_days = 7 if was_weekly else np.ceil(np.ptp(week.t_min) / MIN_PER_DAY + 0.25)
        expected_u = days * therapy.regimen.rounded_down(np.nansum(week.values) / span_days)
        return expected_u, expected_u
    if therapy.pump_u_per_day:
        expected_u = therapy.regimen.rounded_down(therapy.pump_u_per_day)
        return days * expected_u, days * limits.LARGEST_MULTIPLE * therapy.pump_u_per_day
    if therapy.known_start:
        return days * limits.FIRST_DOSE_U, days * _HIGHEST_FIRST_DOSE_U
    return None


def _usual_time_min(slot: Slot, record: Record) -> float:
    times_min = slot.on_schedule_min.tolist()
    typical_min = median_low(injections.clock_difference_min(t, times_min[-1]) for t in times_min)
    minute = record.clock.minute_of_day(np.array([times_min[-1] + typical_min]))[0]
    return 5 * round(float(minute) / 5) % MIN_PER_DAY


def _usual_insulin(slot: Slot, therapy: Therapy) -> str:
    regular = slot.insulin[slot.kind != KINDS.index(Kind.EXTRA)]
    return therapy.insulins[int(regular[-1])].name


def _next_injection_min(record: Record, days: int, slot: Slot, time_min: float) -> float:
    """When it is due, unless that is too soon after the last one."""
    gap_min = limits.SHORTEST_GAP_H * MIN_PER_H
    if days > 1:
        gap_min = limits.SHORTEST_WEEKLY_GAP_DAYS * MIN_PER_DAY
    next_min = _next_at(time_min, slot.due_min - limits.ON_TIME_H * MIN_PER_H, record)
    while next_min < slot.last_taken_min + gap_min:
        next_min += days * MIN_PER_DAY
    return next_min


def _next_at(minute_of_day: float, from_min: float, record: Record) -> float:
    wait_min = (minute_of_day - record.clock.minute_of_day(np.array([from_min]))[0]) % MIN_PER_DAY
    return from_min + float(wait_min)


def _takes_mealtime_insulin(record: Record, now_min: float) -> bool:
    """It marks the people who may have no insulin of their own."""
    week = record.bolus_u.between(now_min - 7 * MIN_PER_DAY, now_min)
    return bool(np.count_nonzero(week.values) > 1)


def _begins_with_zero(record: Record) -> bool:
    logs = [log for log in (record.basal_u_per_h, record.long_acting_u) if len(log)]
    return bool(logs) and min(logs, key=lambda log: log.t_min[0]).values[0] == 0


def _ends_with_zero(record: Record, last_dose_min: float) -> bool:
    """Whether the record says, and does not merely leave out, that no insulin is taken."""
    injected, rates = record.long_acting_u, record.basal_u_per_h
    if len(injected) and injected.t_min[-1] > last_dose_min:
        return True
    return last_dose_min == -np.inf and len(rates) > 0 and rates.values[-1] == 0


def _unknown_basal(record: Record, last_min: float) -> NoAnswerError:
    cause = "No basal insulin is known while glucose was read."
    if last_min > -np.inf:
        cause = f"No basal insulin is logged after {record.clock.to_datetime(last_min):%Y-%m-%d}."
    return NoAnswerError(
        "unknown_basal",
        f"{cause} Add the long-acting injections (long_acting_u) or the pump's rates "
        "(basal_u_per_h), or give --new-to-insulin if none is taken. `dosefit inspect` shows what "
        "was read.",
    )
