"""The injections of someone who logs none, as their prescriptions have had them over time.

By itself a dose's estimate knows only the latest prescription. It would put an earlier low down to
the dose that was cut for it, and lose the weekday of a weekly injection.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from dosefit.app.diary import Entry
from dosefit.app.store import Decision
from dosefit.dosing import Prescription
from dosefit.dosing.history.screening import HISTORY_DAYS
from dosefit.physiology.insulins import long_acting_insulin
from dosefit.record import Record


class Course(NamedTuple):
    """It holds from its first day until that of the next."""

    first_day: date
    """The earliest of all dates, if the prescription gives none."""
    doses_u: dict[str, float]
    """Empty after a stop."""
    insulin: str | None
    weekday: int | None
    """Of a weekly insulin, if it is known."""


def courses_of(
    prescriptions: Sequence[Prescription], decisions: Sequence[Decision]
) -> list[Course]:
    """Each overrules the earlier ones from its date on, so that a slip can be mended."""
    # A decision's date is that of the visit. Any other is that of an injection.
    injection_days = {
        one.day: result.next_injection_at.date()
        for one in reversed(decisions)
        if (result := one.decided_result) and result.next_injection_at
    }
    courses: list[Course] = []
    for told in prescriptions:
        if "current_dose" in told.model_fields_set:
            first_day, weekday = told.since or date.min, None
            if told.since and long_acting_insulin(told.insulin).weekly:
                weekday = injection_days.get(first_day, first_day).weekday()
            courses = [course for course in courses if course.first_day < first_day]
            courses.append(Course(first_day, told.current_dose, told.insulin, weekday))
    return courses


def last_logged(record: Record) -> datetime | None:
    """The time of the last long-acting injection, or of the pump's last rate."""
    injected_min = record.long_acting_u.t_min[record.long_acting_u.values > 0]
    times_min = [*injected_min[-1:], *record.basal_u_per_h.t_min[-1:]]
    return _local(record, max(times_min)) if times_min else None


def assumed_injections(record: Record, courses: Sequence[Course]) -> list[Entry]:
    """From the last that is logged to the last reading, but for those logged as not taken."""
    start, end = (_local(record, t_min) for t_min in record.span_min)
    logged, entries = last_logged(record), list[Entry]()
    days = [end.date() - timedelta(ago) for ago in range(HISTORY_DAYS, -1, -1)]
    for first_day, doses_u, insulin, weekday in courses:
        first_day = start.date() if first_day == date.min else first_day
        if weekday is None and long_acting_insulin(insulin).weekly:
            weekday = (logged or start).weekday()
        entries = [entry for entry in entries if entry.time.date() < first_day]
        entries += [
            Entry(at, "long_acting", units, detail=insulin or "")
            for day in days
            if day >= first_day and weekday in (None, day.weekday())
            for time_of_day, units in sorted(doses_u.items())
            if (at := datetime.combine(day, time.fromisoformat(time_of_day))) < end
        ]
    if logged:
        entries = [e for e in entries if e.time > logged and not _is_that_of(e, logged)]
    for t_min in record.long_acting_u.t_min[record.long_acting_u.values == 0]:
        missed = _local(record, t_min)
        if due := {
            abs(e.time - missed): n for n, e in enumerate(entries) if _is_that_of(e, missed)
        }:
            # The 0 is repeated, or the two files would seem to disagree on that day.
            nearest = due[min(due)]
            entries[nearest] = replace(entries[nearest], time=missed, amount=0)
    return entries


def _is_that_of(entry: Entry, moment: datetime) -> bool:
    """Whether it is due on that day or, if weekly, in that week."""
    days_between = long_acting_insulin(entry.detail or None).days_between
    return abs((entry.time.date() - moment.date()).days) <= days_between // 2


def _local(record: Record, t_min: float) -> datetime:
    return record.clock.to_datetime(t_min).replace(tzinfo=None)
