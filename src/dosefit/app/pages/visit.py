"""A type 2 visit: the notes to read, the advice, the decision and the sheet."""

import json
from collections.abc import Iterator
from datetime import date
from itertools import groupby
from operator import attrgetter
from typing import Any, cast

from starlette.responses import Response

from dosefit.app.clinic import Visit, note_key
from dosefit.app.pages.form import Form, bad_field
from dosefit.app.pages.page import Page, Routes
from dosefit.app.pages.prescription import fields
from dosefit.app.store import Decision, changed_elsewhere, not_found
from dosefit.core.errors import InputError
from dosefit.core.results import Refusal
from dosefit.dosing import DoseResult, Prescription
from dosefit.dosing.decision import doses_of, stopping, with_doses
from dosefit.dosing.worklist import next_dose
from dosefit.record import Record
from dosefit.report import section_of
from dosefit.report.answers.patient_page import patient_page, why_none
from dosefit.version import __version__

routes = Routes()


def show_visit(page: Page) -> Response:
    person, visit = page.person, page.clinic.visit(page.person)
    decided = visit.decided_today(person, page.clinic.today)
    section = section_of(visit.advice, units=person.unit)
    # The new prescription is meant to differ from the diary, so its alerts would mislead.
    alerts = (decided.advice_result if decided else visit.advice).alerts
    before = section_of(decided.advice_result, units=person.unit) if decided else section
    return page.show(
        "visit.html",
        visit=visit,
        section=section,
        messages=[alert.message for alert in alerts if alert.code != "unread_notes"],
        facts_title=before.facts_title,
        facts=[fact for fact in before.facts if visit.logs_injections or "doses" not in fact.label],
        fields=fields(page, visit),
        no_sheet=why_none(cast(DoseResult | Refusal, visit.advice)),
        lacks_time=_lacks_time(visit.advice),
        courses=[
            next(same) for _, same in groupby(visit.courses, attrgetter("doses_u", "insulin"))
        ],
        may_differ=_may_differ(visit, page.clinic.today),
        decided=decided,
        can_stop=isinstance(visit.advice, DoseResult) and not visit.is_stopped,
        withdrawable=_withdrawable(visit),
        next_dose=next_dose,
    )


def _lacks_time(advice: Any) -> bool:
    """The advice then assumes bedtime, which must not become a prescription unseen."""
    return any(one.time_of_day is None for one in getattr(advice, "injections", None) or ())


def _may_differ(visit: Visit, today: date) -> bool:
    """Whether a sheet may have changed the dose, with no injections logged to show it."""
    decision, has_dose = visit.in_force, visit.prescription.current_dose
    is_unlogged = visit.log_ends or not visit.logs_injections
    return bool(has_dose and decision and decision.day < today and is_unlogged)


def _withdrawable(visit: Visit) -> Decision | None:
    """The last decision, unless its dose has been replaced."""
    last = visit.last_decision
    if last and last.decided:
        is_latest = last is visit.in_force and visit.courses[-1].prescription == last.prescription
        return last if is_latest else None
    return last


def _unchanged_visit(page: Page, what: str) -> Visit:
    visit = page.clinic.visit(page.person)
    if page.form.text("shown") != f"{page.person.revision} {visit.digest}":
        raise changed_elsewhere(what)
    return visit


@routes.saves("/people/{person:int}/notes")
def mark_notes_read(page: Page) -> str:
    notes = _unchanged_visit(page, "the record has").unread_notes
    page.store.mark_read(page.person.id, [note_key(*note) for note in notes])
    return f"{page.home}?done=read"


@routes.saves("/people/{person:int}/decisions")
def decide(page: Page) -> str:
    visit = _unchanged_visit(page, "the data behind this advice has")
    kind = page.form.choice("decision", "Decision", ("accept", "change", "stop", "no_sheet"))
    advice, number, decided = visit.advice, visit.prescription_number, None
    if kind == "stop" and isinstance(advice, DoseResult):
        page.form.required("reason", "Reason")
        decided = stopping(advice)
    elif kind != "no_sheet":
        if not isinstance(advice, DoseResult) or why_none(advice) or _lacks_time(advice):
            raise InputError("bad_dose", "This advice has no sheet, so it cannot be prescribed.")
        decided, queries = _changed(page.form, advice, visit) if kind == "change" else (advice, [])
        page.form.confirm([*queries, *_queries(decided, visit, page.clinic.today)])
    if decided:
        if visit.unlogged_after and visit.prescription.current_dose:
            times = [*page.person.unlogged_after, visit.unlogged_after]
            page.store.set_unlogged_after(page.person.id, times)
        number = page.store.prescribe(page.person.id, _prescribing(decided, visit, page))
    page.store.add_decision(
        page.person.id,
        dosefit_version=__version__,
        clinician=page.form.text("clinician", "Your name"),
        reason=page.form.text("reason", "Reason", 2000),
        advised_from=json.dumps(visit.advised_from.to_keys()),
        advice=advice.model_dump_json(),
        decided=decided and decided.model_dump_json(),
        prescription=number,
    )
    return page.home


def _queries(decided: DoseResult, visit: Visit, today: date) -> Iterator[str]:
    """What the advice cannot know."""
    yield from _last_injection_query(decided, visit, today)
    if not (decided.sheet and (last := visit.last_dose_decision)):
        return
    if _may_differ(visit, today):
        taken = " and ".join(f"{units:g} U" for units in visit.prescription.current_dose.values())
        yield f"The last sheet may have changed the dose. Is {taken} what is taken now?"
    if not visit.logs_injections and decided.usual_u_per_day and last.day < today:
        yield "Has no injection been missed lately? If one has, enter it in the diary as 0 U."
    if last.decided != last.advice and last.decided_result and last.decided_result.sheet:
        was_u, most_u = (
            sum(table.most_u or 0 for table in sheet.tables)
            for sheet in (last.decided_result.sheet, decided.sheet)
        )
        if most_u > was_u:
            held = f"On {last.day} the dose was held to {was_u:g} U at most: “{last.reason}”."
            yield f"{held} May this sheet go up to {most_u:g} U?"


def _last_injection_query(decided: DoseResult, visit: Visit, today: date) -> Iterator[str]:
    """A wrong day would double a week's insulin, and only an up-to-date log is sure of it."""
    record, first = decided.record, decided.next_injection_at
    if not (decided.sheet and decided.days_between_injections == 7 and record and first):
        return
    given_min = record.long_acting_taken_u().t_min
    if not len(given_min):
        return
    last = record.clock.to_datetime(given_min[-1])
    if first.date() <= today or (today - last.date()).days >= 7 or not visit.logs_injections:
        yield (
            f"The sheet begins on {first:%A %Y-%m-%d}. Was the last basal injection on "
            f"{last:%A %Y-%m-%d}? If not, enter it in the diary, or 0 U for one that was not taken."
        )


def _changed(form: Form, advice: DoseResult, visit: Visit) -> tuple[DoseResult, list[str]]:
    """With what is unlikely about it."""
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
    return decided, queries


def _prescribing(decided: DoseResult, visit: Visit, page: Page) -> Prescription:
    keys = visit.prescription.stated() | {
        "current_dose": doses_of(decided),
        "since": page.clinic.today,
    }
    keys.pop("inject_at", None)
    if not decided.sheet:
        keys.pop("new_to_insulin", None)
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
    if decision != _withdrawable(page.clinic.visit(page.person)):
        raise changed_elsewhere("the prescription has")
    if decision.decided and decision.day < page.clinic.today:
        query = f"This was decided on {decision.day}, and the advice will take it as never "
        page.form.confirm([query + "followed. Is that so? If it was, change the prescription."])
    page.store.withdraw(decision)
    return f"{page.home}?done=withdrawn"


@routes.shows("/people/{person:int}/decisions/{decision:int}")
def show_decision(page: Page) -> Response:
    decision, unit, sheet = _decision(page), page.person.unit, None
    visit = page.clinic.visit(page.person)
    is_in_force = decision == visit.in_force
    news = [a.message for a in visit.glucose_alerts if a not in decision.advice_result.alerts]
    is_over = False
    if decided := decision.decided_result:
        days = (page.clinic.today - decision.day).days
        is_over = bool(decided.sheet and days > decided.sheet.valid_days)
        record = page.clinic.record(page.person)  # it tells whether the insulin was ever named
        sheet = patient_page(decided.about(record) if isinstance(record, Record) else decided, unit)
    return page.show(
        "decision.html",
        decision=decision,
        is_in_force=is_in_force,
        is_over=is_over,
        has_changed=decision.revision != page.person.revision,
        news=news,
        sheet=sheet,
        section=section_of(decision.advice_result, units=unit, detail_days=0),
    )
