"""Diaries that could mean two regimens. They are refused until the prescription is given."""

import math
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from dosefit.core.errors import NoAnswerError
from dosefit.dosing.history.injections import Dose, Entry, Kind, Slot, agree, is_new, on_time_min
from dosefit.dosing.regimen import largest_rise_u
from dosefit.dosing.safety import limits
from dosefit.physiology.insulins import Insulin
from dosefit.record.clock import clock_difference
from dosefit.record.units import MIN_PER_DAY

_WEEKLY_GAP_MIN = 4 * MIN_PER_DAY


def unclear(cause: str) -> NoAnswerError:
    return NoAnswerError(
        "unclear_regimen",
        f"{cause} If that is a slip in the diary, correct it. If not, give the time and the units "
        "of each injection with `current_dose`.",
    )


def check_settled(slots: list[Slot], entries: list[Entry], days: int, most_first_u: float) -> None:
    """`most_first_u` is the highest dose that is believed of the first few entries."""
    for slot in slots:
        _check_dose(slot, days)
    if len(slots) > 1:
        _check_total(slots)

    taken = sorted(dose for slot in slots for dose in slot.doses[-20:] if dose.units != 0)
    usual_u = sum(slot.usual_u for slot in slots)
    if len(taken) < limits.SETTLED_TIMES and usual_u > most_first_u:
        raise unclear(f"A dose of {usual_u:g} U is high for a first one, or is a loading dose.")
    if _has_extra_injections(taken, slots, days) or _lacks_a_habit(slots, entries, days):
        raise unclear("The diary does not show how many injections a day are meant.")


def _has_extra_injections(taken: list[Dose], slots: list[Slot], days: int) -> bool:
    """Many, and of late; or any other injection at all beside a new insulin."""
    week = [dose for dose in taken if dose.t_min > taken[-1].t_min - 6.9 * MIN_PER_DAY * days]
    extras_min = [dose.t_min for dose in week if dose.kind is Kind.EXTRA]
    last = int(limits.SETTLED_TIMES)
    if any(dose.insulin != slot.insulin for slot in slots for dose in slot.doses[-last:]):
        return len(extras_min) + len(slots) > 1
    many = len(extras_min) >= limits.MOST_EXTRA_SHARE * len(week)
    return many and round((week[-1].t_min - extras_min[-1]) / MIN_PER_DAY / days) < last


def _lacks_a_habit(slots: list[Slot], entries: list[Entry], days: int) -> bool:
    """In the first days, a late injection may be a second one, and a second one a slip."""
    apart_min = (clock_difference(d.t_min, slot.due_min) for slot in slots for d in slot.doses)
    if days == 1 and is_new(entries) and max(map(abs, apart_min)) > on_time_min(days):
        return True
    if len(slots) == 1:
        return False
    times = [sum(dose.units != 0 for dose in slot.doses) for slot in slots]
    slips = sum(dose.kind in (Kind.MISSED, Kind.EXTRA) for slot in slots for dose in slot.doses)
    may_repeat = min(times) == 1 and len({slot.usual_u for slot in slots}) < len(slots)
    return min(times) < limits.SETTLED_TIMES and (
        may_repeat or slips > 1 or 2 * min(times) < max(times)
    )


def _check_dose(slot: Slot, days: int) -> None:
    """One entry far above the usual dose, or so far under it that a digit is missing, is a slip."""
    if not slot.unsettled:
        return
    _, units, insulin = slot.unsettled[-1]
    if insulin != slot.insulin:
        raise unclear(f"The insulin seems to have just changed from {slot.insulin} to {insulin}.")
    repeated = len(slot.unsettled) > 1 and agree(slot.unsettled[-2:], days)
    if repeated or limits.LEAST_MEANT_SHARE * slot.usual_u <= units < slot.usual_u:
        raise unclear(f"The dose has just gone from {slot.usual_u:g} U to {units:g} U.")


def _check_total(slots: Sequence[Slot]) -> None:
    """Changes that are each believed must not add up to a dose that was never taken."""
    last_min = max(slot.last_taken_min for slot in slots)
    first_min = min(slot.last_taken_min for slot in slots)
    before_min = min(first_min + 1, last_min - (limits.LEAST_WAIT_DAYS - 0.5) * MIN_PER_DAY)
    before_u, usual_u = (sum(slot.usual_u_at(t) for slot in slots) for t in (before_min, math.inf))
    repeated_u = sum(slot.usual_u_at(slot.last_taken_min) for slot in slots)
    most_u = max(repeated_u, before_u + largest_rise_u(before_u, 1))
    one_has_stopped = last_min - first_min > 2 * MIN_PER_DAY
    if usual_u > (before_u if one_has_stopped else most_u) + 1e-6:
        raise unclear(f"The day's injections have just gone from {before_u:g} U to {usual_u:g} U.")


def check_spacing(entries: Sequence[Entry], insulin: Insulin, named: bool) -> None:
    """A weekly dose taken daily, or a daily one read as weekly, is seven times wrong."""
    gaps_min = [later[0] - earlier[0] for earlier, later in pairwise(entries[-6:])]
    if insulin.weekly and len(gaps_min) > 1 and median(gaps_min) < _WEEKLY_GAP_MIN / 2:
        raise NoAnswerError(
            "weekly_insulin",
            f"{insulin.name} is injected once a week, but this record has it about every day. If "
            "it was really taken so often, get medical help today. If the insulin is another "
            "one, name it with `long_acting`.",
        )
    if not named and gaps_min and min(gaps_min[-3:]) > _WEEKLY_GAP_MIN:
        raise NoAnswerError(
            "weekly_insulin",
            "The injections are logged days apart, and their insulin is not named. Name it with "
            "`long_acting`, such as icodec; if it is a daily one, log each injection.",
        )
