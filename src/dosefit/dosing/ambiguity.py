"""Diaries that could mean two regimens. They are refused until the prescription is given."""

import math
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from dosefit.dosing import limits
from dosefit.dosing.injections import Entry, Kind, Slot, agreeing, on_time_min
from dosefit.dosing.regimen import clock_difference_min, largest_rise_u
from dosefit.errors import NoAnswerError
from dosefit.physiology.insulins import Insulin
from dosefit.record.units import MIN_PER_DAY

_WEEKLY_GAP_MIN = 4 * MIN_PER_DAY
_HOW_MANY = "The diary does not show how many injections a day are meant."


def unclear(cause: str) -> NoAnswerError:
    return NoAnswerError(
        "unclear_regimen",
        f"{cause} If that is a slip in the diary, correct it. If not, give the prescription, with "
        "--current-dose HH:MM=U for each injection or in a file with --prescription.",
    )


def check_settled(slots: Sequence[Slot], days: int, most_first_u: float) -> None:
    """`most_first_u` is the highest dose that is believed of the first few entries."""
    for slot in slots:
        _check_dose(slot, days)
    if len(slots) > 1:
        _check_total(slots)
        times = sorted(sum(dose.units != 0 for dose in slot.doses) for slot in slots)
        may_repeat = times[0] == 1 and len({slot.usual_u for slot in slots}) < len(slots)
        if may_repeat or times[0] < min(limits.SETTLED_TIMES, times[-1] / 2):
            raise unclear(_HOW_MANY)

    taken = sorted(dose for slot in slots for dose in slot.doses[-20:] if dose.units != 0)
    usual_u = sum(slot.usual_u for slot in slots)
    if len(taken) < limits.SETTLED_TIMES and usual_u > most_first_u:
        raise unclear(f"A dose of {usual_u:g} U is high for a first one, or is a loading dose.")
    week = [dose for dose in taken if dose.t_min > taken[-1].t_min - 6.9 * MIN_PER_DAY * days]
    extras_min = [dose.t_min for dose in week if dose.kind is Kind.EXTRA]
    last = int(limits.SETTLED_TIMES)
    many = len(extras_min) >= limits.MOST_EXTRA_SHARE * len(week)
    lately = many and round((week[-1].t_min - extras_min[-1]) / MIN_PER_DAY / days) < last
    new_insulin = any(dose.insulin != s.insulin for s in slots for dose in s.doses[-last:])
    if lately or (new_insulin and len(extras_min) + len(slots) > 1):
        raise unclear(_HOW_MANY)


def check_first_days(slots: Sequence[Slot]) -> None:
    """With no habit to go by, an injection at another time may be a second one."""
    apart_min = [clock_difference_min(d.t_min, slot.due_min) for slot in slots for d in slot.doses]
    if max(map(abs, apart_min)) > on_time_min(1):
        raise unclear(_HOW_MANY)


def _check_dose(slot: Slot, days: int) -> None:
    """One entry far above the usual dose, or so far under it that a digit is missing, is a slip."""
    if not slot.unsettled:
        return
    _, units, insulin = slot.unsettled[-1]
    if insulin != slot.insulin:
        raise unclear(f"The insulin seems to have just changed from {slot.insulin} to {insulin}.")
    repeated = len(list(agreeing(slot.unsettled[::-1], days))) > 1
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
            "one, name it with --long-acting.",
        )
    if not named and gaps_min and min(gaps_min[-3:]) > _WEEKLY_GAP_MIN:
        raise NoAnswerError(
            "weekly_insulin",
            "The injections are logged days apart, and their insulin is not named. Name it with "
            "--long-acting, such as icodec; if it is a daily one, log each injection.",
        )
