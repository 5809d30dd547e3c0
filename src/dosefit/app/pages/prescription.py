"""The prescription as a form. On a diary without injections, it alone says what is taken."""

from collections.abc import Iterator
from datetime import date, datetime, time
from typing import Any

from dosefit.app.as_prescribed import Course
from dosefit.app.clinic import Visit
from dosefit.app.diary import LARGE_DOSE_U, is_near
from dosefit.app.pages.form import Form, bad_field
from dosefit.app.pages.page import Page, Routes
from dosefit.app.store import changed_elsewhere
from dosefit.app.tables import all_in_words, differs
from dosefit.core.errors import InputError
from dosefit.dosing import Prescription
from dosefit.dosing.decision import could_lead_to
from dosefit.dosing.estimate import TARGET_RANGE_MMOL_L
from dosefit.dosing.prescription import MOST_INJECTIONS_A_DAY, WEEKDAYS, target_in_mmol_l
from dosefit.dosing.safety.limits import STOPPED_DAYS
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


def fields(page: Page, visit: Visit) -> dict[str, Any]:
    """The prescription as its form shows it, with what a file's own columns add."""
    record = visit.advice.record
    told = Prescription.layered(record.prescribed if record else {}, visit.prescription.stated())
    rows: list[tuple[str, float | None]] = [*told.current_dose.items()]
    rows = rows or [(time, None) for time in told.inject_at]
    return {
        "told": told,
        "injections": rows + [("", None)] * (MOST_INJECTIONS_A_DAY - len(rows)),
        "target": page.person.unit.number(told.target_mmol_l),
        "typed_course": _typed_course(page, visit),
    }


def _typed_course(page: Page, visit: Visit) -> Course | None:
    """The latest, if it came from this form and stands for injections that are not logged."""
    if visit.logs_injections or not visit.courses or not (last := visit.courses[-1]).doses_u:
        return None
    decision, own = visit.last_dose_decision, page.store.own_prescriptions(page.person.id)
    is_decided = decision and decision.prescription == last.prescription
    return last if last.prescription in own and not is_decided else None


@routes.saves("/people/{person:int}/prescription")
def save_prescription(page: Page) -> str:
    visit = page.clinic.visit(page.person)
    if page.form.text("prescription") != str(visit.prescription_number):
        raise changed_elsewhere("the prescription has")
    shown = fields(page, visit)
    keys = shown["told"].stated() | _typed(page, shown["target"]) | {"on_hold": None}
    try:
        new = Prescription.of({key: value for key, value in keys.items() if value is not None})
    except InputError as error:
        key, _, cause = error.message.partition(": ")
        raise bad_field(_LABELS.get(key.partition(".")[0], "Prescription"), cause) from None
    visit = _without_mistake(page, visit, new, shown["typed_course"])
    queries = list(_without_a_dose(new, visit))
    if new.current_dose:
        _check_product(new, visit)
        _check_weekday(new, visit, page.clinic.now())
        queries += _queries(new, visit, page.clinic.today)
    if tables := [one for one in page.store.unsettled_tables(page.person.id) if differs(new, one)]:
        said = f"An imported table has {all_in_words(tables)}."
        queries.append(f"{said} Is this form right where they differ?")
    _note_unlogged(page, visit, new)
    page.form.confirm(queries)
    page.store.settle_tables(page.person.id)
    page.store.prescribe(page.person.id, new)
    return f"{page.home}?done=prescribed"


def _without_mistake(page: Page, visit: Visit, new: Prescription, old: Course | None) -> Visit:
    """A dose with a later date leaves the one before as history, which a slip must not become."""
    if not old:
        return visit
    person, answer = page.person.id, page.form.text("earlier")
    if answer == "mistake":
        # It may itself have mended a slip, which must not come back.
        while old and old.start >= visit.courses[-1].start:
            page.store.withdraw_prescriptions(person, old.prescription)
            old = _typed_course(page, rest := page.clinic.visit(page.store.person(person)))
        return rest
    is_fresh = page.store.own_prescriptions(person)[old.prescription] == page.clinic.today
    is_later = new.current_dose and (new.since or date.min) > old.start.date()
    if is_later and answer != "taken" and (is_fresh or new.current_dose == old.doses_u):
        raise bad_field("The dose saved before", "choose whether it was taken, or was a mistake.")
    return visit


def _note_unlogged(page: Page, visit: Visit, new: Prescription) -> None:
    """So that a later logged injection does not turn those before it into missed ones."""
    times, last = page.person.unlogged_after, visit.last_logged
    if last and page.form.text("unlogged"):
        if not (new.current_dose or visit.is_stopped):
            raise bad_field("Injections", "give the units that are taken, since none are logged.")
        times = (*times, last)
    elif last:
        times = tuple(time for time in times if time < last)
    elif new.current_dose and visit.advice.record:
        times = (*times, datetime.min)
    page.store.set_unlogged_after(page.person.id, times)


def _without_a_dose(new: Prescription, visit: Visit) -> Iterator[str]:
    if new.new_to_insulin and not new.current_dose and visit.courses and not visit.is_stopped:
        yield (
            "A dose is prescribed, and a first dose would take its place. Has no basal insulin "
            f"been taken for {STOPPED_DAYS:g} days?"
        )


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


def _last_dosed(visit: Visit) -> Course | None:
    """It is still the measure after the units were emptied, and after a stop."""
    return next((course for course in reversed(visit.courses) if course.doses_u), None)


def _check_product(new: Prescription, visit: Visit) -> None:
    insulin, old = long_acting_insulin(new.insulin), _last_dosed(visit)
    if insulin.weekly and not (new.since or visit.logs_injections):
        remedy = "give the day of a weekly injection, which sets the weekday."
        raise bad_field("Taken since", remedy)
    if not (old and insulin.weekly != long_acting_insulin(old.insulin).weekly):
        return
    cause = "one of these insulins is daily and the other weekly, so"
    if old.insulin and new.current_dose == old.doses_u:
        remedy = "its units cannot stay. Give the new dose, or withdraw the decision."
        raise bad_field("Injections", f"{cause} {remedy}")
    if (decision := visit.last_dose_decision) and (new.since or date.min) <= decision.day:
        remedy = f"give the day of the change, after {decision.day}, or withdraw that decision."
        raise bad_field("Taken since", f"{cause} {remedy}")


def _check_weekday(new: Prescription, visit: Visit, now: datetime) -> None:
    """Today's date for an injection that is yet to come would add one to this week's."""
    old, is_weekly = _last_dosed(visit), long_acting_insulin(new.insulin).weekly
    if not (is_weekly and new.since and old and long_acting_insulin(old.insulin).weekly):
        return
    if visit.logs_injections or visit.is_stopped or new.since == old.start.date():
        return
    first = datetime.combine(new.since, time.fromisoformat(min(new.current_dose)))
    if first > now and first.weekday() != old.weekday:
        remedy = "give the day of a weekly injection that has been taken, which sets the weekday."
        raise bad_field("Taken since", remedy)


def _queries(new: Prescription, visit: Visit, today: date) -> Iterator[str]:
    insulin, old = long_acting_insulin(new.insulin), _last_dosed(visit)
    total_u, often = sum(new.current_dose.values()), "a week" if insulin.weekly else "a day"
    dose, decision = f"{total_u:g} U {often}", visit.last_dose_decision
    usual_u_per_day = getattr(visit.advice, "usual_u_per_day", None) or 0.0
    if decision and visit.is_stopped:
        yield f"Insulin was stopped on {decision.day}. Is {dose} to be taken?"
        usual_u_per_day = decision.advice_result.usual_u_per_day or 0.0
    if old:
        before = long_acting_insulin(old.insulin)
        has_new_day = new.since and new.since != visit.courses[-1].start.date()
        if insulin.weekly and new.since and has_new_day and old.weekday is not None:
            was, now = WEEKDAYS[old.weekday], WEEKDAYS[new.since.weekday()]
            if was != now:
                asked = f"It has been injected on {was}s. Has that moved to {now}s?"
                yield f"{asked} If not, give the day of an injection under “Taken since”."
        if (insulin, new.current_dose) == (before, old.doses_u) and not visit.is_stopped:
            return
        if insulin != before:
            yield f"The insulin changes, and no dose carries over by itself. Is it to be {dose}?"
        if not has_new_day:
            yield "“Taken since” has no new day. Has this been the dose all that time?"
        usual_u_per_day = usual_u_per_day or sum(old.doses_u.values()) / before.days_between
    if decision and decision.decided_result and could_lead_to(decision.decided_result, new, today):
        return
    usual_u = insulin.days_between * usual_u_per_day
    if usual_u and not is_near(total_u, usual_u):
        yield f"{dose} is far from the {usual_u:.0f} U so far. Is it typed right?"
    elif not usual_u and total_u > LARGE_DOSE_U * insulin.days_between:
        yield f"{dose} is a large dose. Is it typed right?"
