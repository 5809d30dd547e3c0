"""The basal insulin that a person is on: as prescribed, or else as their record shows it.

Beside a prescribed dose, the diary tells only what was taken, and one with no insulin in it is
taken to follow the prescription. A prescription is refused if it puts a daily insulin on top of
this week's icodec, or starts icodec above seven daily doses.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property, partial
from typing import Literal

import numpy as np

from dosefit.core.errors import InputError, NoAnswerError
from dosefit.dosing.history import ambiguity, injections, pump
from dosefit.dosing.history.injections import Dose, Entry, Kind, Slot
from dosefit.dosing.prescription import MOST_INJECTIONS_A_DAY, WEEKDAYS, Prescription
from dosefit.dosing.regimen import Injection, Regimen, rounded_down
from dosefit.dosing.safety import limits
from dosefit.physiology.injections import dialled_u, insulins_of
from dosefit.physiology.insulins import Insulin, long_acting_insulin
from dosefit.record import Record
from dosefit.record.clock import BEDTIME_MIN, clock_difference, minute_of_day
from dosefit.record.pump import is_closed_loop
from dosefit.record.record import UNSIZED_LONG_ACTING
from dosefit.record.series import Series
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

# A pump may run on for this long after the injection that replaces it.
_OVERLAP_MIN = 12 * MIN_PER_H
_PREMIX_TIMES_MIN = (7 * MIN_PER_H, 18 * MIN_PER_H)
_ONE_DAY_MIN = MIN_PER_DAY - limits.ON_TIME_H * MIN_PER_H
_DAY_ENDS_MIN = 3 * MIN_PER_H
_SlotsAt = Callable[[list[Entry], list[float]], list[Slot | None]]


@dataclass(frozen=True)
class Therapy:
    route: Literal["none", "pump", "pen"]
    regimen: Regimen
    """The usual injections. With another route, those to come, sharing the present dose."""
    next_injection_min: float
    known_start: bool
    """Whether the person took no basal insulin before the first that is logged."""
    slots: tuple[Slot, ...] = ()
    """What is logged of each of the regimen's injections."""
    earlier: Sequence[Entry] = ()
    """Injections from before the present therapy."""
    pump_u_per_day: float = 0.0
    """The pump's last 24 hours of basal."""
    pump_until_min: float = -np.inf
    mealtime_insulin: bool = False

    @cached_property
    def insulin(self) -> Insulin:
        """That of the day's last injection, which does most for fasting glucose."""
        return long_acting_insulin(self.regimen.injections[-1].insulin)

    @property
    def days(self) -> int:
        return self.regimen.days_between_injections

    @property
    def days_between_steps(self) -> int:
        """A weekly insulin builds up for weeks, but its label allows a change every week."""
        daily_days = max(self.insulin.steady_days, int(limits.LEAST_WAIT_DAYS))
        return self.days if self.days > 1 else daily_days

    @property
    def last_taken_min(self) -> float:
        return max((slot.last_taken_min for slot in self.slots), default=-math.inf)

    @property
    def missed_at_end(self) -> int:
        return sum(dose.kind is Kind.MISSED for dose in self.doses_since(self.last_taken_min))

    def doses_since(self, t_min: float) -> list[Dose]:
        return sorted(dose for slot in self.slots for dose in slot.since(t_min))


def read_therapy(
    record: Record,
    now_min: float,
    prescription: Prescription,
    lows_min: Sequence[float] = (),
    injects_later: bool = False,
) -> Therapy:
    """Raises `NoAnswerError` if the basal insulin is unknown, or is not one that can be advised.

    With `injects_later`, the record's insulin is that of injections that are still to come.
    """
    insulin = long_acting_insulin(prescription.insulin or record.long_acting_insulin)
    entries = _entries(record, prescription)
    _check_product(insulin, entries, prescription)
    _check_table(insulin, record, prescription)
    rates, days = record.basal_u_per_h, insulin.days_between
    pump_until_min = pump.running_until_min(rates, now_min)
    last_min = max(pump_until_min, entries[-1][0] if entries else -np.inf)
    stopped = last_min < now_min - limits.STOPPED_DAYS * MIN_PER_DAY
    pump_u = 0.0 if stopped else pump.usual_u_per_day(record, pump_until_min)
    injecting = entries and entries[-1][0] > pump_until_min - _OVERLAP_MIN and not stopped
    replaced = (entries or injects_later) and not (
        injecting or stopped or prescription.current_dose
    )
    if replaced and insulin.fast_share and not prescription.insulin:
        insulin = long_acting_insulin(None)  # a pump's basal becomes a basal insulin

    times_min = [*map(minute_of_day, prescription.inject_at)]
    times_min = times_min or ([*_PREMIX_TIMES_MIN] if insulin.fast_share else [BEDTIME_MIN])
    to_come = [Injection(t, days * pump_u / len(times_min), insulin.name) for t in times_min]
    therapy = Therapy(
        route="none" if stopped else "pump",
        regimen=Regimen(tuple(sorted(to_come, key=_order_in_the_day)), days),
        next_injection_min=min(_next_at(minute, now_min, record) for minute in times_min),
        known_start=prescription.new_to_insulin or _begins_with_zero(record),
        earlier=entries,
        pump_u_per_day=pump_u,
        pump_until_min=-np.inf if stopped else pump_until_min,
        mealtime_insulin=_takes_mealtime_insulin(record, now_min),
    )
    if prescription.current_dose or injecting:
        return _on_injections(therapy, record, prescription, now_min, list(lows_min))
    if stopped and not (prescription.new_to_insulin or _ends_with_zero(record, last_min)):
        raise _unknown_basal(record, last_min)
    last_week_min = pump_until_min - 7 * MIN_PER_DAY, pump_until_min
    if not stopped and therapy.mealtime_insulin and is_closed_loop(record, *last_week_min):
        raise NoAnswerError(
            "automated_delivery",
            "This looks like automated insulin delivery with boluses, as used in type 1 diabetes. "
            "Its basal also corrects meals, so it gives no dose. Try `dosefit settings`.",
        )
    if not stopped and insulin.fast_share:
        raise NoAnswerError(
            "premixed_insulin",
            f"dosefit does not turn a pump's basal into {insulin.name}, since its mealtime part "
            "depends on meals. Name a basal insulin with `long_acting`, or give `current_dose`.",
        )
    return therapy


def usual_slots(record: Record, lows_min: Sequence[float]) -> list[Slot]:
    """The injections that a person is on, as `read_therapy` reads them but without its refusals."""
    insulin = long_acting_insulin(record.long_acting_insulin)
    entries = _entries(record, Prescription())
    entries = entries[_first_of_its_kind(entries, insulin) :]
    if not any(units > 0 for _, units, _ in entries):
        return []
    days = insulin.days_between
    times_min = injections.usual_times_min(entries, days, bool(insulin.fast_share))
    slots = injections.slots_at(entries, times_min, days, entries[-1][0], list(lows_min))
    return [slot for slot in slots if slot]


def _entries(record: Record, prescription: Prescription) -> list[Entry]:
    given = record.long_acting_taken_u()
    t_min, units = given.t_min, given.values
    if len(record.unsized_doses):
        unsized_min = record.unsized_doses.t_min[record.unsized_doses.values == UNSIZED_LONG_ACTING]
        order = (t_min := np.append(t_min, unsized_min)).argsort()
        t_min, units = t_min[order], np.append(units, np.nan * unsized_min)[order]
    latest = long_acting_insulin(record.long_acting_insulin or prescription.insulin)
    names = [latest.name] * len(t_min)
    if record.other_long_acting:
        names = [insulin.name for insulin in insulins_of(record, Series(t_min, units))]
    if record.long_acting_insulin and (latest.fast_share or record.other_long_acting):
        units = dialled_u(record, Series(t_min, units)).round(3)
    stated = [*prescription.current_dose] or prescription.inject_at
    if len(stated) == 1 and len(t_min) and _has_no_time_of_day(record):
        t_min = t_min + minute_of_day(stated[0]) - record.clock.minute_of_day(t_min[-1:])
    entries = list(zip(t_min.tolist(), units.tolist(), names, strict=True))
    for i in np.flatnonzero(t_min[1:] - t_min[:-1] <= limits.SAME_INJECTION_MIN)[::-1]:
        (first_min, first_u, name), (_, second_u, other) = entries[i : i + 2]
        total_u = first_u + second_u
        # Equal halves could as well be one injection that is entered twice.
        meant = first_u != second_u or total_u in prescription.current_dose.values()
        if total_u > limits.LARGEST_SHOT_U and name == other and meant:
            entries[i : i + 2] = [(first_min, total_u, name)]
    return entries


def _has_no_time_of_day(record: Record) -> bool:
    """Readers put such injections at bedtime, but follow a heading such as "NPH morning"."""
    if record.injection_times_known:
        return False
    minutes = record.clock.minute_of_day(record.long_acting_u.t_min[-1:]).tolist()
    return all(abs(clock_difference(m, BEDTIME_MIN)) <= 2 * MIN_PER_H for m in minutes)


def _check_product(insulin: Insulin, entries: list[Entry], prescription: Prescription) -> None:
    """A prescribed dose settles the product. Without one, so do the last day's injections."""
    last = [] if prescription.current_dose else entries[-MOST_INJECTIONS_A_DAY:]
    logged = [long_acting_insulin(name) for t, _, name in last if last[-1][0] - t < _ONE_DAY_MIN]
    for product in (insulin, *logged):
        if product.combined_with:
            raise NoAnswerError(
                "fixed_combination",
                f"dosefit gives no dose of {product.name}, which is a fixed combination: it knows "
                f"neither what {product.combined_with} does nor this product's limits. Follow its "
                "label, or ask the prescriber.",
            )
    if logged and logged[-1] != insulin:
        raise ambiguity.unclear(
            f"The diary has {logged[-1].name}, and no dose is carried over to {insulin.name}."
        )


def _check_table(insulin: Insulin, record: Record, prescription: Prescription) -> None:
    """A table's dose is of the table's insulin, whatever a prescription names."""
    if record.long_acting_insulin and record.prescribed.get("current_dose") == (
        prescription.current_dose
    ):
        named = long_acting_insulin(record.long_acting_insulin)
        if named.weekly != insulin.weekly:
            raise ambiguity.unclear(
                f"The table's dose is of {named.name}, and none is carried over to {insulin.name}."
            )


def _on_injections(
    therapy: Therapy, record: Record, told: Prescription, now_min: float, lows_min: list[float]
) -> Therapy:
    insulin, days, entries = therapy.insulin, therapy.days, list(therapy.earlier)
    after_pump = bisect_right(entries, (therapy.pump_until_min - _OVERLAP_MIN,))
    first = max(after_pump, _first_of_its_kind(entries, insulin))
    therapy, entries = replace(therapy, earlier=entries[:first]), entries[first:]
    ambiguity.check_spacing(entries, insulin, bool(record.long_acting_insulin or told.insulin))
    slots_at = partial(injections.slots_at, days=days, now_min=now_min, lows_min=lows_min)
    if told.current_dose:
        pairs = _as_prescribed(therapy, record, told, entries, slots_at, now_min)
    else:
        pairs = _as_logged(therapy, record, told, entries, slots_at)
    if days > 1:
        pairs = [(one, _with_weekly_due(slot, record, told, now_min)) for one, slot in pairs]
    elif told.weekday:
        raise InputError("bad_option", f"{insulin.name} is injected daily. Drop weekday.")
    usual, slots = zip(*sorted(pairs, key=lambda pair: _order_in_the_day(pair[0])), strict=True)
    next_min = min(_next_injection_min(record, days, *pair) for pair in pairs)
    is_told = told.current_dose or told.inject_at
    if len(usual) == 1 and not is_told and _has_no_time_of_day(record):
        usual = (replace(usual[0], minute_of_day=None),)
    regimen = Regimen(usual, days)
    return replace(therapy, route="pen", regimen=regimen, next_injection_min=next_min, slots=slots)


def _with_weekly_due(slot: Slot, record: Record, told: Prescription, now_min: float) -> Slot:
    """A stated miss or a prescribed weekday settles what the injections alone leave open."""
    today, due = (record.clock.to_datetime(t_min).date() for t_min in (now_min, slot.due_min))
    zeros_min = record.long_acting_u.t_min[record.long_acting_u.values == 0]
    if due < today and any(record.clock.to_datetime(t).date() == due for t in zeros_min[-7:]):
        missed = Dose(slot.due_min, 0.0, slot.insulin, Kind.MISSED, slot.usual_u)
        slot = slot._replace(doses=[*slot.doses, missed], due_min=slot.due_min + 7 * MIN_PER_DAY)
        due += timedelta(7)
    if told.weekday in (None, WEEKDAYS[due.weekday()]) or slot.last_taken_min == -math.inf:
        return slot
    moved = today + timedelta((WEEKDAYS.index(told.weekday) - today.weekday()) % 7)
    return slot._replace(due_min=slot.due_min + (moved - due).days * MIN_PER_DAY)


def _as_logged(
    therapy: Therapy, record: Record, told: Prescription, entries: list[Entry], slots_at: _SlotsAt
) -> list[tuple[Injection, Slot]]:
    if not any(units > 0 for _, units, _ in entries):
        raise _unknown_basal(record, -np.inf)
    times_min = injections.usual_times_min(entries, therapy.days, bool(therapy.insulin.fast_share))
    slots = [slot for slot in slots_at(entries, times_min) if slot]
    if therapy.days > 1 and therapy.earlier and len(entries) == 1:
        slots = [_without_loading_dose(slots[0], 7 * _u_per_day(therapy.earlier))]
    ambiguity.check_settled(slots, entries, therapy.days, _most_first_u(therapy, len(entries)))
    minutes = 5 * (record.clock.minute_of_day(np.array(times_min)) / 5).round() % MIN_PER_DAY
    if not record.injection_times_known:  # so that they do not pass for times that were given
        minutes -= minutes % MIN_PER_H
    if len(told.inject_at) not in (0, len(slots)):
        message = f"The diary has {len(slots)} injections a day. To change their number or "
        raise InputError("bad_option", message + "times, give `current_dose` for each.")
    if len(told.inject_at) == 1:
        minutes[0] = minute_of_day(told.inject_at[0])
    pairs = zip(minutes.tolist(), slots, strict=True)
    return [(Injection(minute, slot.usual_u, slot.insulin), slot) for minute, slot in pairs]


def _as_prescribed(
    therapy: Therapy,
    record: Record,
    told: Prescription,
    entries: list[Entry],
    slots_at: _SlotsAt,
    now_min: float,
) -> list[tuple[Injection, Slot]]:
    """A diary with no injections in it at all is taken to follow the prescription."""
    days, name, doses_u = therapy.days, therapy.insulin.name, told.current_dose
    if days > 1 and len(doses_u) > 1:
        raise InputError("bad_option", "A weekly insulin has one injection. Give one dose.")
    _check_switch(therapy, sum(doses_u.values()), len(entries), now_min)
    usual = [Injection(minute_of_day(time), units, name) for time, units in doses_u.items()]
    times_min = [_next_at(minute_of_day(time), now_min, record) for time in doses_u]
    if not (entries or len(record.long_acting_u)):
        if days > 1 and not told.since and therapy.pump_until_min == -np.inf:
            raise NoAnswerError(
                "weekly_insulin",
                f"The weekday of the {name} is not known, so the next injection could come too "
                "soon. Log the injections, or give the day of the first one as `dose_since`.",
            )
        first_min = record.clock.day_start_min(told.since) if told.since else record.span_min[0]
        first_min = max(first_min, therapy.pump_until_min)
        times_min = [_next_at(minute_of_day(time), first_min, record) for time in doses_u]
        entries = sorted(
            (t_min, one.units, name)
            for one, from_min in zip(usual, times_min, strict=True)
            for t_min in np.arange(from_min, now_min, days * MIN_PER_DAY)[-200:].tolist()
        )
    elif days > 1 and entries:
        times_min = injections.usual_times_min(entries, days)
    return [
        (one, slot or Slot([Dose(-math.inf, 0.0, name, Kind.USUAL, one.units)], name, due_min, []))
        for one, slot, due_min in zip(usual, slots_at(entries, times_min), times_min, strict=True)
    ]


def _check_switch(therapy: Therapy, dose_u: float, entries: int, now_min: float) -> None:
    """A prescription for a change between daily and weekly insulin must not overlap or repeat."""
    if not therapy.earlier:
        return
    last_min, _, name = therapy.earlier[-1]
    was_weekly, insulin = long_acting_insulin(name).weekly, therapy.insulin
    if was_weekly and not insulin.weekly and now_min < last_min + 6 * MIN_PER_DAY:
        raise NoAnswerError(
            "weekly_insulin",
            f"This week's {name} is still acting, and {insulin.name} would come on top of it. Ask "
            "the prescriber when to begin, and estimate again a week after that injection.",
        )
    weekly_u = 7 * _u_per_day(therapy.earlier)
    if insulin.weekly and not was_weekly and entries < 2 and dose_u > weekly_u + insulin.pen_step_u:
        raise NoAnswerError(
            "unclear_regimen",
            f"{dose_u:g} U is more than a week of the daily insulin, {weekly_u:.0f} U. If it is a "
            "loading dose, it is taken only once. Give the dose that follows it as `current_dose`.",
        )


def _first_of_its_kind(entries: list[Entry], insulin: Insulin) -> int:
    """Weekly, premixed and other insulins have different regimens, so a switch begins anew."""
    products = {name: long_acting_insulin(name) for name in {entry[2] for entry in entries}}
    weekly = {name for name, one in products.items() if one.weekly != insulin.weekly}
    mixed = {n for n, one in products.items() if bool(one.fast_share) != bool(insulin.fast_share)}
    first, first_mixed = (
        max(i + 1 for i, entry in enumerate(entries) if entry[2] in others) if others else 0
        for others in (weekly, mixed)
    )
    # A premix may as well be one of the day's injections, beside another insulin.
    replaced = all(entry[2] in mixed for entry in entries[:first_mixed][-MOST_INJECTIONS_A_DAY:])
    return max(first, first_mixed) if replaced and len(entries) - first_mixed > 1 else first


def _order_in_the_day(injection: Injection) -> float:
    return ((injection.minute_of_day or 0) - _DAY_ENDS_MIN) % MIN_PER_DAY


def _without_loading_dose(slot: Slot, weekly_u: float) -> Slot:
    """The first weekly injection after daily ones may hold half as much again, once."""
    first, *missed = slot.doses
    if first.units <= weekly_u + (step_u := long_acting_insulin(first.insulin).pen_step_u):
        return slot
    usual_u = rounded_down(min(first.units / limits.LOADING_FACTOR, weekly_u), step_u)
    doses = [first._replace(kind=Kind.SUSPECT), *missed]
    return slot._replace(doses=[dose._replace(usual_u=usual_u) for dose in doses])


def _u_per_day(entries: Sequence[Entry]) -> float:
    """Over their last week."""
    week = [entry for entry in entries if entry[0] > entries[-1][0] - 6.75 * MIN_PER_DAY]
    days = math.ceil((week[-1][0] - week[0][0]) / MIN_PER_DAY + 0.25)
    if long_acting_insulin(week[-1][2]).weekly:
        week, days = week[-1:], 7
    return sum(units for _, units, _ in week if units > 0) / days


def _most_first_u(therapy: Therapy, entries: int) -> float:
    """The highest dose that is believed of the first entries of a therapy."""
    per_basal_u = therapy.days / (1 - therapy.insulin.fast_share)
    if therapy.pump_u_per_day:
        return per_basal_u * limits.LARGEST_MULTIPLE * therapy.pump_u_per_day
    if therapy.earlier:
        return per_basal_u * limits.LOADING_FACTOR * _u_per_day(therapy.earlier)
    if therapy.known_start:
        return therapy.days * limits.HIGHEST_FIRST_DOSE_U
    may_be_loading = therapy.days > 1 and entries == 1
    return therapy.days * limits.FIRST_DOSE_U if may_be_loading else math.inf


def _next_injection_min(record: Record, days: int, injection: Injection, slot: Slot) -> float:
    """When it is due, unless that is too soon after the last one."""
    gap_min = limits.SHORTEST_GAP_H * MIN_PER_H
    if days > 1:
        gap_min = limits.SHORTEST_WEEKLY_GAP_DAYS * MIN_PER_DAY
    from_min = slot.due_min - limits.ON_TIME_H * MIN_PER_H
    next_min = _next_at(injection.minute_of_day or 0, from_min, record)
    while next_min < slot.last_taken_min + gap_min:
        next_min += days * MIN_PER_DAY
    return next_min


def _next_at(minute: float, from_min: float, record: Record) -> float:
    wait_min = (minute - record.clock.minute_of_day(np.array([from_min]))[0]) % MIN_PER_DAY
    return from_min + float(wait_min)


def _takes_mealtime_insulin(record: Record, now_min: float) -> bool:
    """It marks the people who may have no insulin of their own. A premix's fast part is none."""
    week = record.bolus_u.between(now_min - 7 * MIN_PER_DAY, now_min)
    if len(week) and long_acting_insulin(record.long_acting_insulin).fast_share:
        injected_min = set(record.long_acting_u.t_min[-30:].tolist())
        week = week[np.array([t_min not in injected_min for t_min in week.t_min.tolist()])]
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
        f"{cause} Log the long-acting injections or the pump's rates, give the dose with "
        "`current_dose`, or give `new_to_insulin` if none is taken. See `dosefit inspect` for what "
        "was read.",
    )
