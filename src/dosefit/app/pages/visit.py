"""A type 2 visit: the prescription, the notes to read, the advice, the decision and the sheet."""

import json
import re
from typing import Any

from starlette.responses import Response

from dosefit.app.clinic import Visit, doses_of, note_key
from dosefit.app.pages.form import Form, bad_field
from dosefit.app.pages.page import Page, Routes
from dosefit.app.store import Decision, changed_elsewhere, not_found
from dosefit.core.errors import InputError
from dosefit.dosing import DoseResult, Prescription
from dosefit.dosing.decision import with_doses
from dosefit.dosing.estimate import TARGET_RANGE_MMOL_L
from dosefit.dosing.prescription import MOST_INJECTIONS_A_DAY, target_in_mmol_l
from dosefit.dosing.worklist import next_dose
from dosefit.record import GlucoseUnit, Record
from dosefit.record.units import KG_PER_LB
from dosefit.report import section_of
from dosefit.report.answers.patient_page import patient_page, why_none
from dosefit.version import __version__

routes = Routes()
_LABELS = {
    "current_dose": "Injections",
    "inject_at": "Injections",
    "insulin": "Insulin",
    "weight_kg": "Weight",
    "most_u": "Highest dose",
    "max_step_u": "Largest rise",
    "next_visit_days": "Next visit",
}


def show_visit(page: Page) -> Response:
    person, visit = page.person, page.clinic.visit(page.person)
    advice, last, record = visit.advice, visit.last_decision, visit.advice.record
    # Every unread note is listed, since the button marks them all as read.
    has_unread = record and any(alert.code == "unread_notes" for alert in advice.alerts)
    notes = page.clinic.unread_notes(person, record) if record and has_unread else []
    is_decided = last and (last.day, last.revision) == (page.clinic.today, person.revision)
    return page.show(
        "visit.html",
        visit=visit,
        section=section_of(advice, units=person.unit),
        notes=[(record.clock.to_datetime(n.t_min), n.text) for n in reversed(notes) if record],
        fields=_fields(visit, person.unit),
        no_sheet=why_none(advice),  # type: ignore[arg-type]
        lacks_time=_lacks_time(advice),
        decided=last if is_decided else None,
        can_withdraw=last and last.prescription == visit.prescription_number,
        next_dose=next_dose,
    )


def _lacks_time(advice: Any) -> bool:
    """The advice then assumes bedtime, which must not become a prescription unseen."""
    return any(one.time_of_day is None for one in getattr(advice, "injections", None) or ())


def _fields(visit: Visit, unit: GlucoseUnit) -> dict[str, Any]:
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
    form, visit = page.form, page.clinic.visit(page.person)
    if form.text("prescription") != str(visit.prescription_number):
        raise changed_elsewhere("the prescription has")
    shown = _fields(visit, page.person.unit)
    before: Prescription = shown["told"]
    keys: dict[str, Any] = before.stated() | _injections(form) | {
        "insulin": form.text("insulin", "Insulin") or None,
        "since": form.day("since", "Taken since") if form.text("since") else None,
        "weight_kg": form.number("weight", "Weight"),
        "most_u": form.number("most_u", "Highest dose"),
        "max_step_u": form.number("max_step_u", "Largest rise"),
        "next_visit_days": form.number("next_visit_days", "Next visit"),
        "new_to_insulin": bool(form.text("new_to_insulin")) or None,
    }  # fmt: skip
    if keys["weight_kg"] and form.text("weight_unit") == "lb":
        keys["weight_kg"] = round(keys["weight_kg"] * KG_PER_LB, 1)
    if form.text("target") != shown["target"]:  # which is rounded
        keys["target_mmol_l"] = _target_mmol_l(form, page.person.unit)
    if keys["since"] and keys["since"] > page.clinic.today:
        raise bad_field("Taken since", "this day has not come yet.")
    if (keys["current_dose"] or {}) != before.current_dose and keys["since"] == before.since:
        keys["since"] = None  # the date was that of another dose
    try:
        prescription = Prescription.of(
            {key: value for key, value in keys.items() if value is not None}
        )
    except InputError as error:
        key, cause = re.split(r"(?:\.\S*)?: ", f"{error.message}: ", maxsplit=1)
        raise bad_field(_LABELS.get(key, "Prescription"), cause.removesuffix(": ") or key) from None
    page.store.prescribe(page.person.id, prescription)
    return f"{page.home}?done=prescribed"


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
        raise bad_field(
            "Fasting target", f"choose {unit.number(least + 0.02)} to {unit.show(most)}."
        )
    return mmol_l


def _unchanged_visit(page: Page, what: str) -> Visit:
    visit = page.clinic.visit(page.person)
    if page.form.text("shown") != f"{page.person.revision} {visit.digest}":
        raise changed_elsewhere(what)
    return visit


@routes.saves("/people/{person:int}/notes")
def mark_notes_read(page: Page) -> str:
    record = _unchanged_visit(page, "the record has").advice.record
    notes = [note_key(note, record) for note in record.remarks] if record else []
    page.store.mark_read(page.person.id, notes)
    return f"{page.home}?done=read"


@routes.saves("/people/{person:int}/decisions")
def decide(page: Page) -> str:
    visit = _unchanged_visit(page, "the data behind this advice has")
    advice, prescription, decided = visit.advice, visit.prescription, None
    if page.form.choice("decision", "Decision", ("accept", "change", "no_sheet")) != "no_sheet":
        if not isinstance(advice, DoseResult) or why_none(advice) or _lacks_time(advice):
            raise InputError("bad_dose", "This advice has no sheet, so it cannot be prescribed.")
        decided = (
            advice if page.form.text("decision") == "accept" else _changed(page.form, advice, visit)
        )
        prescription = _prescribing(decided, visit, page)
    page.store.add_decision(
        page.person.id,
        dosefit_version=__version__,
        clinician=page.form.text("clinician", "Your name"),
        reason=page.form.text("reason", "Reason", 2000),
        advised_from=json.dumps(visit.advised_from.to_keys()),
        advice=advice.model_dump_json(),
        decided=decided and decided.model_dump_json(),
        prescription=page.store.prescribe(page.person.id, prescription),
    )
    return page.home


def _changed(form: Form, advice: DoseResult, visit: Visit) -> DoseResult:
    assert advice.sheet
    tables, doses_u = advice.sheet.tables, []
    for position in range(len(tables)):
        form.required(f"dose_{position}", "Dose")
        doses_u.append(form.number(f"dose_{position}", "Dose") or 0.0)
    decided = with_doses(advice, doses_u, may_rise=bool(form.text("may_rise")))
    if sum(doses_u) > (most_u := visit.prescription.most_u or float("inf")):
        raise bad_field(
            "Dose", f"the prescription's highest dose is {most_u:g} U. Change that first."
        )
    if not form.text("reason", "Reason", 2000):
        raise bad_field("Reason", "say in a few words why you change the advice.")
    queries = []
    for table, dose_u in zip(tables, doses_u, strict=True):
        if dose_u > (table.start_u or 0):
            queries.append(f"{dose_u:g} U is more than the advised {table.start_u:g} U.")
        elif dose_u < (table.start_u or 0) / 2:
            queries.append(f"{dose_u:g} U is less than half of the advised {table.start_u:g} U.")
    form.confirm(queries)
    return decided


def _prescribing(decided: DoseResult, visit: Visit, page: Page) -> Prescription:
    keys = visit.prescription.stated() | {
        "current_dose": doses_of(decided),
        "since": page.clinic.today,
    }
    keys.pop("inject_at", None)
    record = decided.record
    if not visit.prescription.insulin and record and record.long_acting_insulin:
        keys["insulin"] = decided.brand or decided.long_acting_insulin
    return Prescription.of(keys)


def _decision(page: Page) -> Decision:
    number = page.number("decision")
    for decision in page.store.decisions(page.person.id):
        if decision.id == number:
            return decision
    raise not_found("decision")


@routes.saves("/people/{person:int}/decisions/{decision:int}/withdraw")
def withdraw(page: Page) -> str:
    decision = _decision(page)
    if decision.prescription != page.store.prescription(page.person.id)[0]:
        raise changed_elsewhere("the prescription has")
    page.store.withdraw(decision)
    return f"{page.home}?done=withdrawn"


@routes.shows("/people/{person:int}/decisions/{decision:int}")
def show_decision(page: Page) -> Response:
    decision, unit, sheet = _decision(page), page.person.unit, None
    is_current = decision.prescription == page.store.prescription(page.person.id)[0]
    if decided := decision.decided_result:
        record = page.clinic.record(page.person)  # it tells whether the insulin was ever named
        sheet = patient_page(decided.about(record) if isinstance(record, Record) else decided, unit)
    return page.show(
        "decision.html",
        decision=decision,
        is_current=is_current,
        sheet=sheet,
        section=section_of(decision.advice_result, units=unit, detail_days=0),
    )
