"""The diary: typing a day's entries, correcting one, deleting it, and undoing that."""

from datetime import date, datetime, timedelta
from itertools import groupby
from urllib.parse import urlencode

from starlette.responses import JSONResponse, Response

from dosefit.app import diary
from dosefit.app.diary import FASTING, LOWS, MARKS, NAMES, Entry, Kind
from dosefit.app.pages.form import Form
from dosefit.app.pages.page import Page, Routes
from dosefit.app.store import not_found
from dosefit.core.errors import InputError
from dosefit.record import GlucoseUnit
from dosefit.record.units import METER_RANGE_MMOL_L

routes = Routes()
_SHOWN_ENTRIES = 120
_CHOICES = {"names": NAMES, "marks": MARKS, "lows": LOWS}


@routes.shows("/people/{person:int}/diary")
def show_diary(page: Page) -> Response:
    form, person, now = page.form, page.person, page.clinic.now()
    entries = list(page.store.entries(person.id).items())[::-1]
    shown = entries if form.text("all") else entries[:_SHOWN_ENTRIES]
    prescription = page.store.prescription(person.id)[1]
    insulins = (entry.detail for _, entry in entries if entry.kind == "long_acting")
    day = form.day("day", "Day") if form.text("day") else now.date()
    # The time now suits today's entries, but not a daily injection or a paper diary's other days.
    injected = [f"{entry.time:%H:%M}" for _, entry in entries if entry.kind == "long_acting"]
    at = {"long_acting": [*injected, *prescription.current_dose, "22:00"][0]}
    times: dict[str, str] = {kind: at.get(kind, f"{now:%H:%M}") for kind in NAMES}
    other_days: dict[str, str] = {
        kind: (at | {"reading": "07:00"}).get(kind, "12:00") for kind in NAMES
    }
    times["mark"], other_days["mark"] = FASTING * diary.is_morning(now), FASTING
    is_copying = bool(form.text("day")) and (day, 7) <= (now.date(), now.hour)
    urgent = [a for a in page.clinic.visit(person).glucose_alerts if a.code != "recent_lows"]
    return page.show(
        "diary.html",
        days=[(day, [*of_day]) for day, of_day in groupby(shown, lambda pair: pair[1].time.date())],
        hidden=len(entries) - len(shown),
        deleted=sorted(page.store.entries(person.id, "deleted").items(), reverse=True),
        just_deleted=form.text("deleted"),
        day=day,
        times=other_days if is_copying else times,
        defaults={"today": times, "other": other_days},
        messages=[alert.message for alert in urgent],
        insulin=prescription.insulin or next(insulins, ""),
        has_files=bool(page.store.imports(person.id)),
        **_CHOICES,
    )


def _typed(form: Form, unit: GlucoseUnit) -> list[Entry]:
    """One entry for each kind that is filled in."""
    return [_entry(form, kind, unit) for kind in NAMES if form.text(kind, NAMES[kind], 2000)]


def _entry(form: Form, kind: Kind, unit: GlucoseUnit) -> Entry:
    label = NAMES[kind]
    time = datetime.combine(form.day("day", "Day"), form.time_of_day(f"{kind}_time", label))
    match kind:
        case "reading":
            ends = dict(zip(("LO", "HI"), METER_RANGE_MMOL_L, strict=True))
            end_mmol_l = ends.get(form.text(kind).upper())
            amount = end_mmol_l * unit.per_mmol_l if end_mmol_l else form.number(kind, label)
            return Entry(time, kind, amount, unit, form.choice("mark", "When", ("", *MARKS)))
        case "long_acting":
            return Entry(time, kind, form.number(kind, label), detail=form.insulin("insulin"))
        case "low":
            return Entry(time, kind, detail=form.choice(kind, label, LOWS))
        case "note":
            return Entry(time, kind, detail=form.text(kind, label, 2000))
    return Entry(time, kind, form.number(kind, label))


def _checked(page: Page, corrected: int | None = None) -> list[Entry]:
    """Raises for an impossible entry, and for an unlikely one until it is confirmed."""
    person, now = page.person, page.clinic.now()
    if page.form.text("unit") != person.unit:
        raise InputError("changed_elsewhere", f"The unit is now {person.unit}. Reload the page.")
    entries = _typed(page.form, person.unit)
    others = [
        entry for number, entry in page.store.entries(person.id).items() if number != corrected
    ]
    prescription = page.store.prescription(person.id)[1]
    for entry in entries:
        diary.check(entry, now)
    queries = (query for e in entries for query in diary.queries(e, others, prescription, now))
    page.form.confirm(list(dict.fromkeys(queries)))
    return entries


@routes.receives("/people/{person:int}/diary/check")
def check_as_typed(page: Page) -> Response:
    corrected = page.form.text("corrected")
    entries = _checked(page, int(corrected) if corrected.isdecimal() else None)
    is_low = any(entry.is_low for entry in entries)
    advice = "This is a low. If it is happening now, take sugar first, and type afterwards."
    return JSONResponse({"message": advice * is_low, "advice": True})


@routes.saves("/people/{person:int}/diary")
def add_entries(page: Page) -> str:
    if not (entries := _checked(page)):
        raise InputError("bad_entry", "Nothing is filled in. Type a reading, a dose or a note.")
    for entry in entries:
        page.store.add_entry(page.person.id, entry)
    return f"{page.home}/diary?{urlencode(_next_form(entries, page.clinic.today))}"


def _next_form(entries: list[Entry], today: date) -> dict[str, object]:
    if (day := entries[0].time.date()) >= today:
        return {"done": "low" if any(entry.is_low for entry in entries) else "saved"}
    return {"done": "next_day", "day": day + timedelta(1)}


@routes.shows("/people/{person:int}/diary/{entry:int}")
def show_entry(page: Page) -> Response:
    number = page.number("entry")
    if not (entry := page.store.entries(page.person.id).get(number)):
        raise not_found("entry")
    times = {entry.kind: f"{entry.time:%H:%M}", "mark": entry.detail}
    return page.show("entry.html", number=number, entry=entry, times=times, **_CHOICES)


@routes.saves("/people/{person:int}/diary/{entry:int}")
def correct_entry(page: Page) -> str:
    page.store.set_state(page.person.id, page.number("entry"), "current", "corrected")
    if len(entries := _checked(page)) != 1:
        raise InputError("bad_entry", "Fill this entry in, or go back and delete it.")
    page.store.add_entry(page.person.id, entries[0])
    return f"{page.home}/diary?done=corrected"


@routes.saves("/people/{person:int}/diary/{entry:int}/delete")
def delete_entry(page: Page) -> str:
    page.store.set_state(page.person.id, number := page.number("entry"), "current", "deleted")
    return f"{page.home}/diary?deleted={number}"


@routes.saves("/people/{person:int}/diary/{entry:int}/restore")
def restore_entry(page: Page) -> str:
    page.store.set_state(page.person.id, page.number("entry"), "deleted", "current")
    return f"{page.home}/diary?done=restored"
