"""A clinician's own doses in place of the advised ones, and what a patient made of a sheet."""

from collections.abc import Sequence

from dosefit.core.errors import InputError
from dosefit.dosing.result import DoseResult, PlannedInjection
from dosefit.dosing.safety import limits
from dosefit.dosing.titration.table import Sheet, TitrationTable
from dosefit.physiology.insulins import long_acting_insulin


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
    changes = {
        "sheet": Sheet(valid_days=advice.sheet.valid_days, tables=tables) if tables else None,
        "injections": injections,
        "start_u_per_day": sum(doses_u) / advice.days_between_injections,
        "maintenance_u_per_day": None,
        "plan": None,
    }
    return advice.model_copy(update=changes)


def _from(dose_u: float, table: TitrationTable, may_rise: bool) -> TitrationTable:
    assert table.start_u is not None and table.most_u is not None and table.pen_step_u
    label_u = long_acting_insulin(table.insulin).most_u or float("inf")
    if dose_u % table.pen_step_u:
        message = f"This pen is dialled in steps of {table.pen_step_u:g} U, so {dose_u:g} U cannot "
        raise InputError("bad_dose", message + "be given. Choose the step above or below.")
    if dose_u > (most_u := min(label_u, limits.LARGEST_MULTIPLE * table.start_u)):
        message = f"dosefit writes no sheet for {dose_u:g} U where it advises {table.start_u:g} U. "
        raise InputError("bad_dose", message + f"Look for a slip, and give {most_u:g} U at most.")
    room_u = may_rise * (table.most_u - max(table.start_u, dose_u))
    # A step that suited the advised dose could more than double a much smaller one.
    rows = [row for row in table.rows if row.change_u <= (dose_u if room_u > 0 else 0)]
    changes = {"start_u": dose_u, "most_u": dose_u + max(room_u, 0), "rows": tuple(rows)}
    return table.model_copy(update=changes)


def is_within(later: DoseResult, earlier: DoseResult) -> bool:
    """Whether the regimen that `later` starts from is one that the `earlier` sheet allowed."""
    tables = earlier.sheet.tables if earlier.sheet else ()
    is_comparable = later.regimen_from == "diary" and len(later.usual_injections) == len(tables)
    return is_comparable and all(
        taken.insulin == table.insulin and taken.units <= (table.most_u or 0)
        for taken, table in zip(later.usual_injections, tables, strict=True)
    )
