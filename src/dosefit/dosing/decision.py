"""A clinician's own doses in place of the advised ones, and what a patient made of a sheet."""

import math
from collections.abc import Sequence
from datetime import date

import numpy as np

from dosefit.core.errors import InputError
from dosefit.dosing.prescription import Prescription
from dosefit.dosing.regimen import rounded_down
from dosefit.dosing.result import DoseResult, PlannedInjection
from dosefit.dosing.safety import limits
from dosefit.dosing.safety.alerts import ABOUT_GLUCOSE
from dosefit.dosing.titration.table import Sheet, TitrationTable
from dosefit.physiology.injections import dialled_u
from dosefit.physiology.insulins import long_acting_insulin
from dosefit.record.clock import clock_difference, minute_of_day
from dosefit.record.units import MIN_PER_DAY


def with_doses(advice: DoseResult, doses_u: Sequence[float], may_rise: bool = True) -> DoseResult:
    """The advice with other first doses, one for each table of its sheet.

    No table then rises further than it would have, or to a higher dose.
    """
    assert advice.sheet and advice.days_between_injections
    pairs = zip(advice.sheet.tables, doses_u, strict=True)
    tables = tuple(_from(dose_u, table, may_rise) for table, dose_u in pairs if dose_u)
    injections = tuple(
        PlannedInjection(time_of_day=table.time_of_day, units=table.start_u, insulin=table.insulin)
        for table in tables
    )
    if tables == advice.sheet.tables:
        return advice
    if not tables:
        return stopping(advice)
    changes = {
        "sheet": Sheet(valid_days=advice.sheet.valid_days, tables=tables),
        "injections": injections,
        "start_u_per_day": sum(doses_u) / advice.days_between_injections,
        "maintenance_u_per_day": None,
        "plan": None,
    }
    return advice.model_copy(update=changes)


def _from(dose_u: float, table: TitrationTable, may_rise: bool) -> TitrationTable:
    assert table.start_u is not None and table.most_u is not None and table.pen_step_u
    label_u = long_acting_insulin(table.insulin).most_u or math.inf
    if dose_u % table.pen_step_u:
        message = f"This pen is dialled in steps of {table.pen_step_u:g} U, so {dose_u:g} U cannot "
        raise InputError("bad_dose", message + "be given. Choose the step above or below.")
    if dose_u > (most_u := min(label_u, limits.LARGEST_MULTIPLE * table.start_u)):
        message = f"dosefit writes no sheet for {dose_u:g} U where it advises {table.start_u:g} U. "
        raise InputError("bad_dose", message + f"Look for a slip, and give {most_u:g} U at most.")
    # Under the advised dose, the steps and the room to rise shrink with it.
    share, step_u = min(1.0, dose_u / table.start_u), table.pen_step_u
    room_u = rounded_down(may_rise * share * (table.most_u - max(table.start_u, dose_u)), step_u)
    rows = [
        row.model_copy(update={"change_u": max(step_u, rounded_down(share * row.change_u, step_u))})
        if row.change_u > 0
        else row
        for row in table.rows
        if row.change_u <= 0 or room_u > 0
    ]
    changes = {"start_u": dose_u, "most_u": dose_u + max(room_u, 0), "rows": tuple(rows)}
    return table.model_copy(update=changes)


def doses_of(result: DoseResult) -> dict[str, float]:
    """The next dose, as a prescription has it."""
    return {one.time_of_day or "": one.units for one in result.injections or ()}


def stopping(advice: DoseResult) -> DoseResult:
    """The advice with no insulin in place of its dose, whether or not it has one."""
    changes = dict.fromkeys(["sheet", "plan", "maintenance_u_per_day", "reason", "message"]) | {
        "status": "fallback",
        "injections": (),
        "start_u_per_day": 0.0,
        "alerts": tuple(alert for alert in advice.alerts if alert.code in ABOUT_GLUCOSE),
    }
    return advice.model_copy(update=changes)


def is_within(later: DoseResult, earlier: DoseResult) -> bool:
    """Whether the `earlier` sheet could lead to the diary's doses, by the days when they began."""
    tables = earlier.sheet.tables if earlier.sheet else ()
    usual, record = later.usual_injections, later.record
    if later.regimen_from != "diary" or len(usual) != len(tables):
        return False
    if not (record and earlier.today):
        return False
    start_min = record.clock.day_start_min(earlier.today)
    logged = record.long_acting_u.between(start_min, math.inf)
    days, logged_u = (logged.t_min - start_min) // MIN_PER_DAY, dialled_u(record, logged)
    due_min = [minute_of_day(one.time_of_day or "00:00") for one in usual]
    nearest = [
        np.argmin([abs(clock_difference(minute, due)) for due in due_min])
        for minute in record.clock.minute_of_day(logged.t_min).tolist()
    ]
    for position, (taken, table) in enumerate(zip(usual, tables, strict=True)):
        first_days = days[(abs(logged_u - taken.units) < 0.01) & np.equal(nearest, position)][:1]
        least_u, most_u = _reach_u(table, int(first_days.sum()) // table.every_days)
        if taken.insulin != table.insulin or not least_u <= taken.units <= most_u:
            return False
    return True


def could_lead_to(decided: DoseResult, told: Prescription, day: date) -> bool:
    """Whether by that day its sheet could have led to the prescription's insulin and doses."""
    tables = {one.time_of_day: one for one in decided.sheet.tables} if decided.sheet else {}
    if not (tables and decided.today) or tables.keys() != told.current_dose.keys():
        return False
    if long_acting_insulin(told.insulin).name != decided.long_acting_insulin:
        return False
    for time_of_day, dose_u in told.current_dose.items():
        table = tables[time_of_day]
        least_u, most_u = _reach_u(table, (day - decided.today).days // table.every_days)
        if not least_u <= dose_u <= most_u:
            return False
    return day >= decided.today


def _reach_u(table: TitrationTable, reviews: int) -> tuple[float, float]:
    """The least and the most after so many reviews. A low may cut the dose before the first."""
    assert table.start_u is not None and table.most_u is not None and table.pen_step_u
    changes_u, least_u = [0.0, *(row.change_u for row in table.rows)], table.start_u
    for _ in range(reviews + 1):
        cut_u = rounded_down((1 - table.cut_share) * least_u, table.pen_step_u)
        least_u = min(cut_u, least_u + min(changes_u))
    return least_u, min(table.most_u, table.start_u + reviews * max(changes_u))
