"""Files and Nightscout sites: what was read, the questions that it leaves, and keeping it."""

import hashlib
import re
from collections import defaultdict
from contextlib import suppress
from functools import partial

from starlette.responses import Response

from dosefit.app import uploads
from dosefit.app.pages.form import Form
from dosefit.app.pages.page import Page, Routes
from dosefit.app.pages.people import details
from dosefit.app.store import changed_elsewhere
from dosefit.app.tables import in_words
from dosefit.app.uploads import Addition, Answers, Upload
from dosefit.core.errors import DosefitError, InputError
from dosefit.core.options import options_in
from dosefit.dosing import Prescription
from dosefit.readers.inspection import inspect_record
from dosefit.readers.sources import documents_in
from dosefit.report import section_of
from dosefit.study.runner import Selection

routes = Routes()
MEANINGS = {
    "time": "Date and time, or time",
    "date": "Date",
    "fasting": "Fasting finger-stick",
    "meter_mmol_l": "Finger-stick, mmol/L",
    "meter_mg_dl": "Finger-stick, mg/dL",
    "glucose_mmol_l": "Sensor glucose, mmol/L",
    "glucose_mg_dl": "Sensor glucose, mg/dL",
    "long_acting_u": "Long-acting insulin, U",
    "bolus_u": "Mealtime insulin, U",
    "basal_u_per_h": "Pump's basal rate, U/h",
    "carbs_g": "Carbs, g",
    "person": "Name or ID",
    "ignore": "Nothing to read",
}
_QUESTIONS = {"date_order", "timezone", "columns", "long_acting"}
_MOST_HEADINGS = 40


@routes.shows("/import")
def import_table(page: Page) -> Response:
    return page.show("import.html")


@routes.shows("/people/{person:int}/files")
def show_files(page: Page) -> Response:
    read = page.clinic.answer(page.person, "inspect", inspect_record)
    return page.show(
        "files.html",
        imports=page.store.imports(page.person.id)[::-1],
        read=read,
        section=section_of(read, units=page.person.unit, detail_days=14),
        site_days=uploads.SITE_DAYS,
    )


@routes.receives("/import", uploads.MOST_BYTES)
@routes.receives("/people/{person:int}/files", uploads.MOST_BYTES)
def receive(page: Page) -> Response:
    person = page.person.id if "person" in page.request.path_params else None
    address = page.form.text("address", "Nightscout address", 2000)
    if not (files := [uploads.from_site(address)] if address else page.form.files):
        raise InputError("bad_option", "Choose a file first.")
    token = page.request.app.state.uploads.add(Upload(files, person))
    return page.go_to(f"/uploads/{token}")


def _upload(page: Page) -> tuple[Upload, Answers]:
    form, columns = page.form, defaultdict(list)
    upload: Upload = page.request.app.state.uploads.get(page.request.path_params["token"])
    for heading, meaning in zip(form.all("heading"), form.all("meaning"), strict=False):
        if heading and meaning:
            columns[meaning].append(heading)
    timezone = form.text("timezone")
    if upload.person and not timezone:
        timezone = page.store.person(upload.person).timezone
    named = {meaning: ",".join(headings) for meaning, headings in columns.items()}
    return upload, Answers(form.text("date_order"), timezone, form.text("long_acting"), named)


def _additions(
    page: Page, upload: Upload, answers: Answers
) -> tuple[list[Addition], dict[str, DosefitError]]:
    """And by name, why a person of a table cannot be added."""
    if upload.person:
        with suppress(InputError):  # `addition` says why
            if (count := len(upload.people(answers))) > 1:
                message = f"This table holds {count} people. Import it from the worklist instead."
                raise DosefitError("several_people", message)
        person = page.store.person(upload.person)
        return [uploads.addition(page.clinic, upload, answers, "", person)], {}
    known = {person.name.casefold(): person for person in page.store.people()}
    additions, faults = [], {}
    for name, read in upload.people(answers).items():
        person = known.get(name.casefold() or getattr(read, "person", ""))
        try:
            additions.append(uploads.addition(page.clinic, upload, answers, name, person))
        except DosefitError as error:
            faults[name] = error
    if not additions:
        raise next(iter(faults.values()))
    return additions, faults


def _digest(additions: list[Addition]) -> str:
    """Of whom the preview showed, as they then were."""
    shown = [(one.name, one.person and one.person.revision) for one in additions]
    return hashlib.sha256(ascii(shown).encode()).hexdigest()


@routes.shows("/uploads/{token}")
def preview(page: Page) -> Response:
    upload, answers = _upload(page)
    person = page.store.person(upload.person) if upload.person else None
    additions, faults, fault, section = list[Addition](), dict[str, DosefitError](), "", None
    try:
        additions, faults = _additions(page, upload, answers)
        said = [note for one in additions for note in one.record.notes]
        said += [error.message for error in faults.values()]
    except DosefitError as error:
        said, fault = [error.message], _cause(error.message)
    if len(additions) == 1 and not additions[0].name:
        record = Selection(units=person and person.unit).part_of(additions[0].record)
        section = section_of(inspect_record(record), detail_days=14)
    asked = _QUESTIONS & {option for message in said for option in options_in(message)}
    return page.show(
        "upload.html",
        person=person,
        token=page.request.path_params["token"],
        names=[file.name for file in upload.files],
        additions=additions,
        faults={name: _cause(error.message) for name, error in faults.items()},
        fault=fault,
        section=section,
        assumed=list(dict.fromkeys(note for one in additions for note in one.record.notes)),
        shown=_digest(additions),
        summary=uploads.summary,
        in_words=lambda keys: in_words(Prescription.of(keys)),
        asked=asked,
        answers=answers,
        given=[pair for pair in page.form.pairs if pair[0] in (*_QUESTIONS, "heading", "meaning")],
        headings=_headings(upload, page.form),
        meanings=MEANINGS,
    )


def _cause(message: str) -> str:
    """Without a remedy that names options, for which the page has its questions."""
    first, *others = re.split(r"(?<=\.) (?=[A-Z])", message)
    return " ".join([first, *(s for s in others if _QUESTIONS.isdisjoint(options_in(s)))])


def _headings(upload: Upload, form: Form) -> dict[str, str]:
    """With the meaning that each was given. They are in the first of the fullest rows."""
    headings: list[str] = []
    with suppress(InputError):
        for document in documents_in(upload.files):
            rows = [[cell for cell in row if cell] for row in document.head]
            headings += min(rows, key=lambda row: -len(row), default=[])
    headings = [text for text in headings if text.isprintable()] * (len(headings) > 1)
    given = dict(zip(form.all("heading"), form.all("meaning"), strict=False))
    return {heading[:200]: given.get(heading, "") for heading in headings[:_MOST_HEADINGS]}


@routes.saves("/uploads/{token}")
def keep(page: Page) -> str:
    upload, answers = _upload(page)
    additions = _additions(page, upload, answers)[0]
    if page.form.text("shown") != _digest(additions):
        raise changed_elsewhere("the data that this file would join has")
    strangers = [(one.other_name, one.person.name) for one in additions if one.person]
    page.form.confirm([f"The file names “{a}”. Is that {b}?" for a, b in strangers if a])
    page.once_saved = partial(
        page.request.app.state.uploads.drop, page.request.path_params["token"]
    )
    files = page.store.add_files(upload.files)
    for added in additions:
        if added.person:
            person = added.person.id
            if answers.timezone and answers.timezone != added.person.timezone:
                page.store.update_person(person, timezone=answers.timezone)
        elif added.name:
            kind = int(page.form.choice("diabetes_type", "Type of diabetes", ("1", "2")))
            person = page.store.add_person(added.name, kind, added.record.unit, answers.timezone)
        else:
            person = page.store.add_person(**details(page))
        uploads.keep(page.clinic, person, files, added)
    return "/?done=imported" if additions[0].name else f"/people/{person}?done=imported"


@routes.receives("/uploads/{token}/discard")
def discard(page: Page) -> Response:
    upload = _upload(page)[0]
    page.request.app.state.uploads.drop(page.request.path_params["token"])
    return page.go_to(f"/people/{upload.person}/files" if upload.person else "/import")


@routes.saves("/people/{person:int}/files/{file:int}")
def remove_or_restore(page: Page) -> str:
    store, person, number = page.store, page.person.id, page.number("file")
    remove = bool(page.form.text("remove"))
    if remove and store.was_prescribed_by(person, number) and store.own_prescriptions(person):
        query = "The prescription began from this table's columns, and stays as it is. "
        page.form.confirm([query + "Will you check it?"])
    store.set_removed(person, number, remove)
    return f"{page.home}/files?done=saved"
