"""The injections of someone who logs none, as their prescriptions have had them over time.

By itself a dose's estimate knows only the latest prescription. It would put an earlier low down to
the dose that was cut for it, and lose the weekday of a weekly injection.
"""

import json
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from dosefit.app.diary import Entry
from dosefit.app.store import Decision
from dosefit.dosing import Prescription
from dosefit.dosing.decision import doses_of
from dosefit.dosing.history.screening import HISTORY_DAYS
from dosefit.physiology.insulins import long_acting_insulin
from dosefit.record import Record


class _Course(NamedTuple):
    """It holds from its first day on, until a later one says otherwise."""

    first_day: date
    doses_u: dict[str, float]
    insulin: str | None


def assumed_injections(
    record: Record, decisions: Sequence[Decision], prescription: Prescription
) -> list[Entry]:
    """`decisions` are those that set a dose, the latest first. None is after the last reading."""
    start, end = (record.clock.to_datetime(t_min).replace(tzinfo=None) for t_min in record.span_min)
    entries, weekday = list[Entry](), None
    for first_day, doses_u, insulin in _courses(decisions, prescription, start.date()):
        entries = [entry for entry in entries if entry.time.date() < first_day]
        if not long_acting_insulin(insulin).weekly:
            weekday = None
        elif weekday is None:
            weekday = first_day.weekday()
        days = (end.date() - timedelta(ago) for ago in range(HISTORY_DAYS, -1, -1))
        entries += [
            Entry(at, "long_acting", units, detail=insulin or "")
            for day in days
            if day >= first_day and weekday in (None, day.weekday())
            for time_of_day, units in sorted(doses_u.items())
            if (at := datetime.combine(day, time.fromisoformat(time_of_day))) < end
        ]
    return entries


def _courses(decisions: Sequence[Decision], latest: Prescription, start: date) -> Iterator[_Course]:
    """Only what a decision rested on, so that a slip in the form leaves no trace once mended."""
    for decision in reversed(decisions):
        told, decided = Prescription.of(json.loads(decision.advised_from)), decision.decided_result
        if told.current_dose:
            yield _Course(told.since or start, told.current_dose, told.insulin)
        if decided:
            yield _Course(decision.day, doses_of(decided), told.insulin)
    if latest.current_dose:
        yield _Course(latest.since or start, latest.current_dose, latest.insulin)
