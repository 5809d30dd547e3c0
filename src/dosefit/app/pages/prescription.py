"""The prescription as a form. On a diary without injections, it alone says what is taken."""

from collections.abc import Iterator
from typing import Any

from dosefit.app.clinic import Visit
from dosefit.app.diary import LARGE_DOSE_U, is_near
from dosefit.app.pages.form import Form, bad_field
from dosefit.app.pages.page import Page, Routes
from dosefit.app.store import changed_elsewhere
from dosefit.core.errors import InputError
from dosefit.dosing import Prescription
from dosefit.dosing.estimate import TARGET_RANGE_MMOL_L
from dosefit.dosing.prescription import MOST_INJECTIONS_A_DAY, target_in_mmol_l
from dosefit.physiology.insulins import long_acting_insulin
from dosefit.record import GlucoseUnit
from dosefit.record.units import KG_PER_LB

routes = Routes()
_LABELS = {
    "current_dose": "Injections",
    "weight_kg": "Weight",
    "most_u": "Highest dose",
    "max_step_u": "Largest rise",
    "next_visit_days": "Next visit",
}


def fields(visit: Visit, unit: GlucoseUnit) -> dict[str, Any]:
    """The prescription as its form shows it, with what a file's own columns add."""
    record = visit.advice.record
    told = Prescription.layered(record.prescribed if record else {}, visit.prescription.stated())
    rows: list[tuple[str, float | None]] = [*told.current_dose.items()]
    rows = rows or [(time, None) for time in told.inject_at]
    return {
        "told": told,
        "injections": rows + [("", None)] * (MOST_INJECTIONS_A_DAY - len(rows)),
        "target": unit.number(told.target_mmol_l),
    }


@routes.saves("/people/{person:int}/prescription")
def save_prescription(page: Page) -> str:
    visit = page.clinic.visit(page.person)
    if page.form.text("prescription") != str(visit.prescription_number):
        raise changed_elsewhere("the prescription has")
    shown = fields(visit, page.person.unit)
    keys = shown["told"].stated() | _typed(page, shown["target"])
    try:
        new = Prescription.of({key: value for key, value in keys.items() if value is not None})
    except InputError as error:
        key, _, cause = error.message.partition(": ")
        raise bad_field(_LABELS.get(key.partition(".")[0], "Prescription"), cause) from None
    if new.current_dose:
        _check_product(new, shown["told"], visit)
        page.form.confirm(list(_queries(new, shown["told"], visit)))
    page.store.prescribe(page.person.id, new)
    return f"{page.home}?done=prescribed"


def _typed(page: Page, shown_target: str) -> dict[str, Any]:
    """None stands for a field that is left empty."""
    form = page.form
    since = form.day("since", "Taken since") if form.text("since") else None
    if since and since > page.clinic.today:
        raise bad_field("Taken since", "this day has not come yet.")
    weight, days = form.number("weight", "Weight"), form.number("next_visit_days", "Next visit")
    if weight and form.text("weight_unit") == "lb":
        weight = round(weight * KG_PER_LB, 1)
    keys = _injections(form) | {
        "insulin": form.insulin("insulin") or None,
        "since": since,
        "weight_kg": weight,
        "most_u": form.number("most_u", "Highest dose"),
        "max_step_u": form.number("max_step_u", "Largest rise"),
        "next_visit_days": days and round(days),
        "new_to_insulin": bool(form.text("new_to_insulin")) or None,
    }
    if form.text("target") != shown_target:  # which is rounded
        keys["target_mmol_l"] = _target_mmol_l(form, page.person.unit)
    return keys


def _injections(form: Form) -> dict[str, Any]:
    """Times with units are the dose in use. Times alone say when it is, or will be, injected."""
    rows = []
    for row in range(MOST_INJECTIONS_A_DAY):
        units = form.number(f"units_{row}", "Injections")
        if units is not None or form.text(f"time_{row}"):
            rows.append((f"{form.time_of_day(f'time_{row}', 'Injections'):%H:%M}", units))
    if len(dict(rows)) < len(rows):
        raise bad_field("Injections", "a time is named twice. Give each injection its own.")
    if all(units is None for _, units in rows):
        return {"current_dose": None, "inject_at": [time for time, _ in rows] or None}
    if any(units is None for _, units in rows):
        raise bad_field("Injections", "give the units of each injection, or of none.")
    return {"current_dose": dict(rows), "inject_at": None}


def _target_mmol_l(form: Form, unit: GlucoseUnit) -> float | None:
    if (typed := form.number("target", "Fasting target")) is None:
        return None
    least, most = TARGET_RANGE_MMOL_L
    if not least <= (mmol_l := target_in_mmol_l(typed)) <= most:
        choices = f"{unit.number(least + 0.02)} to {unit.show(most)}"
        raise bad_field("Fasting target", f"choose {choices}.")
    return mmol_l


def _check_product(new: Prescription, old: Prescription, visit: Visit) -> None:
    insulin, before = long_acting_insulin(new.insulin), long_acting_insulin(old.insulin)
    if old.insulin and insulin.weekly != before.weekly and new.current_dose == old.current_dose:
        cause = "one of these insulins is daily and the other weekly, so its units cannot stay."
        raise bad_field("Injections", f"{cause} Give the new dose, or withdraw the decision.")
    if insulin.weekly and not (new.since or visit.logs_injections):
        raise bad_field(
            "Taken since", "give the day of a weekly injection, which sets the weekday."
        )


def _queries(new: Prescription, old: Prescription, visit: Visit) -> Iterator[str]:
    insulin, before = long_acting_insulin(new.insulin), long_acting_insulin(old.insulin)
    if (insulin, new.current_dose) == (before, old.current_dose):
        return
    total_u, often = sum(new.current_dose.values()), "a week" if insulin.weekly else "a day"
    dose = f"{total_u:g} U {often}"
    if old.current_dose and insulin != before:
        yield f"The insulin changes, and no dose carries over by itself. Is it to be {dose}?"
    prescribed_u_per_day = sum(old.current_dose.values()) / before.days_between
    usual_u_per_day = getattr(visit.advice, "usual_u_per_day", None) or prescribed_u_per_day
    usual_u = insulin.days_between * usual_u_per_day
    if usual_u and not is_near(total_u, usual_u):
        yield f"{dose} is far from the {usual_u:.0f} U so far. Is it typed right?"
    elif not usual_u and total_u > LARGE_DOSE_U * insulin.days_between:
        yield f"{dose} is a large dose. Is it typed right?"
    if old.current_dose and (not new.since or new.since == old.since):
        yield "“Taken since” has no new day. Has this been the dose all that time?"
