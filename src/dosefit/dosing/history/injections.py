"""Telling the usual injections of a diary from the late, missed, extra and mistyped ones."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from enum import StrEnum
from itertools import groupby
from statistics import median_low
from typing import NamedTuple

from dosefit.dosing.prescription import MOST_INJECTIONS_A_DAY
from dosefit.dosing.regimen import largest_rise_u
from dosefit.dosing.safety import limits
from dosefit.record.clock import clock_difference
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

_NEAR_MIN, _APART_MIN = 2 * MIN_PER_H, 3 * MIN_PER_H
_HABIT_DAYS, _LONG_HABIT_DAYS = 7, 28


class Kind(StrEnum):
    USUAL = "usual"
    LATE = "late"
    MOVED = "moved"
    MISSED = "missed"
    EXTRA = "extra"
    CHANGE = "change"
    SUSPECT = "suspect"


Entry = tuple[float, float, str]
"""An injection as logged: its time, the units on the pen (NaN: no amount), and its insulin."""


class Dose(NamedTuple):
    """An injection, or the lack of one."""

    t_min: float
    units: float
    insulin: str
    kind: Kind
    usual_u: float
    """What is usually injected at this time of day, from here on."""


class Slot(NamedTuple):
    """The injections of one time of day, missed ones included."""

    doses: list[Dose]
    insulin: str
    """The usual one."""
    due_min: float
    """When the next is due."""
    unsettled: list[Entry]
    """The last entries, if they are far from the usual dose and too few to be believed."""

    @property
    def usual_u(self) -> float:
        return self.doses[-1].usual_u

    @property
    def last_taken_min(self) -> float:
        return next((dose.t_min for dose in reversed(self.doses) if dose.units != 0), -math.inf)

    def since(self, t_min: float) -> list[Dose]:
        return self.doses[bisect_left(self.doses, (t_min,)) :]

    def usual_u_at(self, t_min: float) -> float:
        """Before the log begins, it is the first dose that is known."""
        return self.doses[max(0, bisect_left(self.doses, (t_min,)) - 1)].usual_u


def is_new(entries: Sequence[Entry]) -> bool:
    """Whether they span too few days to show a habit."""
    return entries[-1][0] - entries[0][0] < (limits.SETTLED_TIMES - 1.25) * MIN_PER_DAY


def usual_times_min(entries: Sequence[Entry], days: int, premixed: bool = False) -> list[float]:
    """One moment at which each of the usual injections was due. A few days never change them."""
    t_min = [entry[0] for entry in entries[-MOST_INJECTIONS_A_DAY * _LONG_HABIT_DAYS :]]
    if days > 1:
        return [_commonest(t_min[-3:], days * MIN_PER_DAY, on_time_min(days) / 2)]
    by_day = _by_day(t_min)[-_LONG_HABIT_DAYS:]
    count = max(n for n in range(1, MOST_INJECTIONS_A_DAY + 1) if _is_habit(by_day, n))
    full_days = [day for day in by_day if len(day) >= count][-_HABIT_DAYS:]
    if premixed and is_new(entries) and len({entry[1] for entry in entries}) > 1:
        count = max(count, 2)  # as is usual for a premix, unless one entry may repeat another
    left, times_min = [t for day in full_days for t in day], list[float]()
    while left and len(times_min) < count:
        times_min.append(_commonest(left, MIN_PER_DAY, _NEAR_MIN))
        left = [t for t in left if abs(clock_difference(t, times_min[-1])) > _APART_MIN]
    return times_min


def _by_day(t_min: Sequence[float]) -> list[list[float]]:
    """The days that have injections, without repeated entries. They begin at a quiet hour."""

    def near(minute: float) -> int:
        return sum(abs(clock_difference(t, minute)) < _NEAR_MIN for t in t_min[-_HABIT_DAYS:])

    quiet_min = min((hour * MIN_PER_H for hour in (3, 15, 9, 21)), key=near)
    before_min = [-math.inf, *t_min]
    apart = (t for t, before in zip(t_min, before_min, strict=False) if t - before > _APART_MIN)
    return [list(day) for _, day in groupby(apart, lambda t: (t - quiet_min) // MIN_PER_DAY)]


def _is_habit(by_day: list[list[float]], count: int) -> bool:
    """Whether there have been so many injections on most days, and not only long ago."""
    enough = [len(day) >= count for day in by_day]
    if enough and not enough[-1]:  # the last day may not be over
        enough.pop()
    if enough and not enough[0]:  # nor the first logged from its start
        enough.pop(0)
    week = enough[-_HABIT_DAYS:]
    most_days = sum(week) >= min(limits.SETTLED_TIMES, len(week)) or 2 * sum(enough) > len(enough)
    return count == 1 or (most_days and any(enough[-int(limits.SETTLED_TIMES) :]))


def _commonest(t_min: Sequence[float], period_min: float, reach_min: float) -> float:
    """The middle of the largest group at one time of the period; of equals, the latest."""
    best_min, most = t_min[-1], 0
    for centre_min in reversed(t_min):
        apart_min = (clock_difference(t, centre_min, period_min) for t in t_min)
        group = [apart for apart in apart_min if abs(apart) <= reach_min]
        if len(group) > most:
            best_min, most = centre_min + median_low(group), len(group)
        if 2 * most > len(t_min):
            break
    return best_min


def on_time_min(days: int) -> float:
    return limits.ON_TIME_H * MIN_PER_H if days == 1 else limits.ON_TIME_WEEKLY_DAYS * MIN_PER_DAY


def slots_at(
    entries: list[Entry], times_min: list[float], days: int, now_min: float, lows_min: list[float]
) -> list[Slot | None]:
    """Each entry belongs to the nearest of these times of day. None where there is no entry."""
    groups: list[list[Entry]] = [entries] if len(times_min) == 1 else [[] for _ in times_min]
    for entry in entries if len(times_min) > 1 else ():
        apart_min = [abs(clock_difference(entry[0], time_min)) for time_min in times_min]
        groups[apart_min.index(min(apart_min))].append(entry)
    pairs = zip(groups, times_min, strict=True)
    return [_classify(group, t, days, now_min, lows_min) if group else None for group, t in pairs]


def _classify(
    entries: list[Entry], time_min: float, days: int, now_min: float, lows_min: list[float]
) -> Slot:
    """Classify the entries of an injection that is due every so many `days` from `time_min`.

    Each fills the next due time, or is extra. Its amount becomes the usual one if it is near the
    last days' or the entries after it agree. Otherwise it is suspect, and the usual dose stays.
    """
    period_min, reach_min = days * MIN_PER_DAY, on_time_min(days)
    due_min = entries[0][0] - clock_difference(entries[0][0], time_min, period_min)
    usual_u = median_low([units for _, units, _ in entries if units > 0][:3] or [0.0])
    usual_insulin, doses, unsettled = entries[0][2], list[Dose](), list[Entry]()
    settled = 0  # the doses before this one are no measure for those after it
    for i, (t_min, units, insulin) in enumerate(entries):
        while t_min > due_min + period_min - reach_min:
            doses.append(Dose(due_min, 0.0, usual_insulin, Kind.MISSED, usual_u))
            due_min += period_min
        kind = Kind.USUAL
        if units != usual_u or abs(t_min - due_min) > reach_min:
            kind = _timing(entries[i : i + 2], due_min, days, usual_u)
        if kind is not Kind.EXTRA:
            due_min += period_min
            if (units, insulin) == (usual := (usual_u, usual_insulin)):
                unsettled = []
            elif (
                near := _is_near(entries[i], doses[settled:], usual, days, lows_min)
            ) or _is_settled(entries[i:], days):
                settled = settled if near else len(doses)
                usual_u, usual_insulin, unsettled = units, insulin, []
                kind = Kind.CHANGE if kind is Kind.USUAL else kind
            else:
                kind = Kind.SUSPECT
                unsettled.append(entries[i])
        doses.append(Dose(t_min, units, insulin, kind, usual_u))
    while now_min > due_min + reach_min:
        doses.append(Dose(due_min, 0.0, usual_insulin, Kind.MISSED, usual_u))
        due_min += period_min
    return Slot(doses, usual_insulin, due_min, unsettled)


def _timing(entries: list[Entry], due_min: float, days: int, usual_u: float) -> Kind:
    """Of the first of these entries. The second, if there is one, may have the better claim."""
    (t_min, units, _), *later = entries
    reach_min = on_time_min(days)
    rivals_u = [units for next_min, units, _ in later if next_min <= due_min + reach_min]
    if t_min > due_min + reach_min:
        return Kind.LATE
    if t_min >= due_min - reach_min:
        return Kind.EXTRA if usual_u in rivals_u else Kind.USUAL
    repeats_the_last = t_min < due_min - days * MIN_PER_DAY + reach_min
    if rivals_u or repeats_the_last or not (later or units == usual_u):
        return Kind.EXTRA
    return Kind.MOVED


def _is_near(
    entry: Entry, before: list[Dose], usual: tuple[float, str], days: int, lows_min: list[float]
) -> bool:
    """Whether a new dose is so near the last days' that it is believed at once."""
    (t_min, units, insulin), (usual_u, usual_insulin) = entry, usual
    # Measured from several days' doses, so that two slips cannot lean on each other.
    first_min = t_min - max(limits.LEAST_WAIT_DAYS, days) * MIN_PER_DAY - on_time_min(days)
    lately_u = sorted(dose.usual_u for dose in before[bisect_left(before, (first_min,)) :])
    lately_u, least_share = lately_u or [usual_u], limits.BELIEVED_SHARE
    if any(0 <= t_min - low_min <= limits.CUT_WITHIN_DAYS * MIN_PER_DAY for low_min in lows_min):
        least_share = limits.LEAST_MEANT_SHARE
    if insulin != usual_insulin:  # no dose is carried from one product to another
        least_share = 0.0
    least_u = least_share * lately_u[-2:][0]  # the highest may be a slip itself
    return least_u <= units <= max(lately_u[-1], _one_step_up_u(lately_u[0], days))


def _is_settled(entries: list[Entry], days: int) -> bool:
    times = math.ceil(limits.SETTLED_TIMES / min(days, 2))
    return len(entries) >= times and agree(entries[:times], days)


def agree(entries: Sequence[Entry], days: int) -> bool:
    """Whether they are all within a step of the first."""
    pairs_u = (sorted((entries[0][1], units)) for _, units, _ in entries)
    return all(high <= min(_one_step_up_u(low, days), 2 * low) for low, high in pairs_u)


def _one_step_up_u(units: float, days: int) -> float:
    return units + largest_rise_u(units, days) + 1e-6
