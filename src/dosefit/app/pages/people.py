"""The worklist, and adding, changing, exporting and deleting a person."""

from typing import Any

from starlette.responses import Response

from dosefit.app import simulated
from dosefit.app.export import export
from dosefit.app.pages import type1, visit
from dosefit.app.pages.form import bad_field
from dosefit.app.pages.page import Page, Routes
from dosefit.app.store import Person, changed_elsewhere
from dosefit.app.worklist import Row
from dosefit.readers.options import checked_options
from dosefit.record import GlucoseUnit, Record

routes = Routes()
FILTERS = {
    "lows": ("Lows", {"very_low_glucose", "recent_lows", "low_mornings", "low_without_cut"}),
    "high": ("Very high glucose", {"very_high_glucose"}),
    "notes": ("Unread notes", {"unread_notes"}),
    "stuck": ("Stuck above target", {"stuck_above_target"}),
    "silent": ("Silent", {"stale_record", "no_entries"}),
    "due": ("Due for a visit", {"visit_due"}),
    "refused": ("No dose", {"refused"}),
}
_PAGE_ROWS = 100
_WAIT_S = 0.15


@routes.shows("/")
def worklist(page: Page) -> Response:
    rows: list[Row]
    rows, waiting = page.request.app.state.worklist.rows(_WAIT_S)
    everyone, search, chosen = (
        len(rows) + len(waiting),
        page.form.text("search"),
        page.form.text("show"),
    )
    rows = [row for row in rows if search.casefold() in row.person.name.casefold()]
    filtered = {"": rows} | {
        name: [row for row in rows if not codes.isdisjoint(row.reasons)]
        for name, (_, codes) in FILTERS.items()
    }
    rows = filtered.get(chosen, rows)
    start = min(int(page.form.number("start", "Start") or 0), len(rows))
    return page.show(
        "worklist.html",
        everyone=everyone,
        rows=rows[start : start + _PAGE_ROWS],
        found=len(rows),
        start=start,
        page_rows=_PAGE_ROWS,
        unchecked=len(waiting),
        waiting=[p for p in waiting if search.casefold() in p.name.casefold()][:_PAGE_ROWS],
        search=search,
        chosen=chosen,
        filters=[
            (name, FILTERS[name][0] if name else "Everyone", len(filtered[name]))
            for name in filtered
        ],
    )


@routes.shows("/people/new")
def new_person(page: Page) -> Response:
    return page.show("new_person.html")


@routes.saves("/people/new")
def add_person(page: Page) -> str:
    return f"/people/{page.store.add_person(**details(page))}/diary"


@routes.saves("/people/simulated")
def add_simulated_people(page: Page) -> str:
    if not any(person.simulated for person in page.store.people()):
        simulated.add_people(page.clinic)
    return "/"


@routes.saves("/people/simulated/delete")
def delete_simulated_people(page: Page) -> str:
    for person in page.store.people():
        if person.simulated:
            page.store.delete_person(person.id)
    return "/?done=deleted"


@routes.shows("/people/{person:int}")
def person_home(page: Page) -> Response:
    return type1.overview(page) if page.person.diabetes_type == 1 else visit.show_visit(page)


@routes.shows("/people/{person:int}/details")
def show_details(page: Page) -> Response:
    return page.show("details.html", shown=_shown(page.person))


@routes.saves("/people/{person:int}/details")
def save_details(page: Page) -> str:
    person = page.person
    if page.form.text("shown", most=1000) != _shown(person):
        raise changed_elsewhere("this person's details have")
    changed = details(page, person)
    if changed["unit"] != person.unit:  # it was typed in the earlier unit
        changed["review_options"] = person.review_options | {"correction_factor": None}
    page.store.update_person(person.id, **changed)
    before, after = page.clinic.record(person), page.clinic.record(page.store.person(person.id))
    if isinstance(before, Record) and not isinstance(after, Record):
        raise bad_field("Time zone", f"the record could then not be read. {after.message}")
    return f"{page.home}/details?done=saved"


def _shown(person: Person) -> str:
    return f"{person.diabetes_type} {person.unit} {person.timezone or '-'} {person.name}"


def details(page: Page, person: Person | None = None) -> dict[str, Any]:
    form = page.form
    name, timezone = form.required("name", "Name or ID"), form.text("timezone", "Time zone")
    checked_options(timezone)
    others = (other for other in page.store.people() if other != person)
    if any(other.name.casefold() == name.casefold() for other in others):
        raise bad_field("Name or ID", "someone else has this one. Add a date of birth or a number.")
    return {
        "name": name,
        "diabetes_type": int(form.choice("diabetes_type", "Type of diabetes", ("1", "2"))),
        "unit": form.choice("unit", "Glucose unit", list(GlucoseUnit)),
        "timezone": timezone,
    }


@routes.shows("/people/{person:int}/export")
def export_person(page: Page) -> Response:
    name = f"dosefit-person-{page.person.id}-{page.clinic.today}.zip"
    headers = {"content-disposition": f'attachment; filename="{name}"'}
    return Response(export(page.clinic, page.person), media_type="application/zip", headers=headers)


@routes.saves("/people/{person:int}/delete")
def delete_person(page: Page) -> str:
    if page.form.text("name").casefold() != page.person.name.casefold():
        raise bad_field(
            "Name", "type this person's name as it stands above, to show that it is meant."
        )
    page.store.delete_person(page.person.id)
    page.clinic.forget()
    return "/?done=deleted"
