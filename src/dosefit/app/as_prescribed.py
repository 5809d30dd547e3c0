"""The injections of someone who logs none, as their prescriptions have had them over time.

By itself a dose's estimate knows only the latest prescription. It would put an earlier low down to
the dose that was cut for it, and lose the weekday of a weekly injection.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

import numpy as np

from dosefit.app.diary import Entry
from dosefit.app.store import Decision
from dosefit.dosing import Prescription
from dosefit.dosing.history.screening import HISTORY_DAYS
from dosefit.dosing.safety.limits import SHORTEST_GAP_H, SHORTEST_WEEKLY_GAP_DAYS
from dosefit.physiology.insulins import long_acting_insulin
from dosefit.record import Record


class Course(NamedTuple):
    """It holds from its start until that of the next."""

    start: datetime
    """The earliest of all times, if the prescription gives no date."""
    doses_u: dict[str, float]
    """Empty after a stop."""
    insulin: str | None
    weekday: int | None
    """Of a weekly insulin, if it is known."""
    prescription: int
    """The number of the one that began it."""
    decided: datetime = datetime.min
    """The minute after the visit that gave it a sheet."""

    def has_dose_of(self, told: Prescription) -> bool:
        return (self.doses_u, self.insulin) == (told.current_dose, told.insulin)

    def weekly_from(self) -> date:
        """The day of the first weekly injection."""
        assert self.weekday is not None
        return self.start.date() + timedelta((self.weekday - self.start.weekday()) % 7)


def courses_of(
    prescriptions: Mapping[int, Prescription], decisions: Sequence[Decision]
) -> list[Course]:
    """Each overrules the earlier ones from its date on, so that a slip can be mended."""
    by_prescription = {one.prescription: one for one in decisions}
    courses: list[Course] = []
    for number, told in prescriptions.items():
        last = courses[-1] if courses else None
        if "current_dose" not in told.model_fields_set:
            if told.new_to_insulin and last and last.doses_u:
                courses = []
            continue
        start = datetime.combine(told.since or date.min, time.min)
        weekday, after = told.since.weekday() if told.since else None, datetime.min
        if (decision := by_prescription.get(number)) and (decided := decision.decided_result):
            # What was due before the visit was the earlier dose, unless the sheet begins with it.
            saved = datetime.fromisoformat(decision.saved)
            first = decided.next_injection_at or saved
            start, weekday = max(start, min(saved, first.replace(tzinfo=None))), first.weekday()
            after = saved.replace(second=0) + timedelta(minutes=1)
        elif last and last.start.date() == start.date():
            if last.has_dose_of(told):
                continue
            start, weekday = last.start, weekday if last.weekday is None else last.weekday
        elif _began_late(courses, told):
            courses.pop()
        if not long_acting_insulin(told.insulin).weekly:
            weekday = None
        courses = [course for course in courses if course.start < start]
        courses.append(Course(start, told.current_dose, told.insulin, weekday, number, after))
    return courses


def _began_late(courses: Sequence[Course], told: Prescription) -> bool:
    """Whether it gives another date to a decided daily rise. A cut is not so easily put off."""
    if len(courses) < 2 or not told.since:
        return False
    before, last = courses[-2:]
    is_rise = 0 < sum(before.doses_u.values()) < sum(last.doses_u.values())
    is_decided = last.decided > datetime.min
    return is_rise and is_decided and last.has_dose_of(told) and last.weekday is None


def on_logged_weekdays(courses: Sequence[Course], record: Record) -> list[Course]:
    """A weekly injection that is logged tells the weekday better than a prescription's date."""
    given_min = record.long_acting_taken_u().t_min
    found = list(courses)
    for position, course in enumerate(courses):
        if long_acting_insulin(course.insulin).weekly:
            end = min((later.start for later in courses[position + 1 :]), default=datetime.max)
            times = (_local(record, t_min) for t_min in given_min[::-1])
            last = next((at for at in times if at < end), None)
            if last and last >= course.start:
                found[position] = course._replace(weekday=last.weekday())
    return found


def last_logged(record: Record) -> datetime | None:
    """The time of the last long-acting injection, or of the pump's last rate."""
    times_min = _logged_min(record)
    return _local(record, times_min[-1]) if len(times_min) else None


def assumed_injections(
    record: Record,
    courses: Sequence[Course],
    unlogged_after: Sequence[datetime],
    zeros_saved: Mapping[datetime, datetime],
    now: datetime,
) -> list[Entry]:
    """From each of `unlogged_after` until the log goes on, but for those logged as not taken."""
    due, entries = _due(record, courses, now), dict[datetime, Entry]()
    for first in unlogged_after:
        last = _next_logged(record, first) or datetime.max
        entries |= {
            entry.time: entry
            for entry in due
            if first < entry.time < last
            and not (_is_that_of(entry, first) or _is_that_of(entry, last))
            and last - entry.time >= timedelta(hours=SHORTEST_GAP_H)
        }
    for t_min in record.long_acting_u.t_min[record.long_acting_u.values == 0]:
        missed = _local(record, t_min)
        if near := {abs(at - missed): at for at, e in entries.items() if _is_that_of(e, missed)}:
            entry = entries.pop(near[min(near)])
            # The 0 is repeated, or the two files would seem to disagree on that day.
            entries[missed] = replace(entry, time=missed, amount=0)
            # A sheet that came after the 0 begins with an injection that was still to be given.
            course = [course for course in courses if course.start <= entry.time][-1]
            if course.decided > zeros_saved.get(missed, missed):
                at = max(entry.time, course.decided)
                entries[at] = replace(entry, time=at)
    return [entries[at] for at in sorted(entries)]


def _due(record: Record, courses: Sequence[Course], now: datetime) -> list[Entry]:
    start, end = (_local(record, t_min) for t_min in record.span_min)
    if end.date() == now.date():  # today's injection may lie between the reading and the visit
        end = max(end, now)
    entries: list[Entry] = []
    for course in courses:
        is_weekly = long_acting_insulin(course.insulin).weekly
        if course.start == datetime.min:
            course = course._replace(start=datetime.combine(start, time.min))
        if is_weekly and course.weekday is None and (logged := last_logged(record)):
            course = course._replace(weekday=logged.weekday())
        own = [] if is_weekly and course.weekday is None else [*_due_in(course, end)]
        until = course.start
        if is_weekly and own and entries and long_acting_insulin(entries[-1].detail or None).weekly:
            # An injection that has moved by a day or two was not given on its old day as well.
            until = min(until, own[0].time - timedelta(SHORTEST_WEEKLY_GAP_DAYS - 1))
        entries = [entry for entry in entries if entry.time < until] + own
    return entries


def _due_in(course: Course, end: datetime) -> Iterator[Entry]:
    for days_ago in range(HISTORY_DAYS, -1, -1):
        day = end.date() - timedelta(days_ago)
        for time_of_day, units in sorted(course.doses_u.items()):
            at = datetime.combine(day, time.fromisoformat(time_of_day))
            if course.start <= at < end and course.weekday in (None, day.weekday()):
                yield Entry(at, "long_acting", units, detail=course.insulin or "")


def _logged_min(record: Record) -> np.ndarray:
    return np.union1d(record.long_acting_taken_u().t_min, record.basal_u_per_h.t_min)


def _next_logged(record: Record, after: datetime) -> datetime | None:
    times_min = _logged_min(record)
    if after > datetime.min:
        times_min = times_min[times_min > record.clock.to_minutes(after) + 1]
    return _local(record, times_min[0]) if len(times_min) else None


def _is_that_of(entry: Entry, moment: datetime) -> bool:
    """Whether it is due on that day or, if weekly, in that week."""
    days_between = long_acting_insulin(entry.detail or None).days_between
    return abs((entry.time.date() - moment.date()).days) <= days_between // 2


def _local(record: Record, t_min: float) -> datetime:
    return record.clock.to_datetime(t_min).replace(tzinfo=None)
