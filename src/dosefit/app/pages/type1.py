"""Type 1: the last two weeks, a day to replay, the review of settings, and before against after."""

import json
import math
import re
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from functools import partial
from typing import Any, NamedTuple, cast

from starlette.responses import Response

from dosefit.app.clinic import SETTINGS, last_day, type1_alerts
from dosefit.app.pages.form import bad_field
from dosefit.app.pages.page import Page, Routes
from dosefit.app.store import changed_elsewhere
from dosefit.core.errors import DosefitError, InputError
from dosefit.core.results import Refusal, Result
from dosefit.episodes import Episode
from dosefit.readers.inspection import inspect_record
from dosefit.record import Record
from dosefit.report import section_of
from dosefit.report.answers.episodes import cause_name, cause_table, lead
from dosefit.report.drawing.day_view import day_view
from dosefit.report.section import Figure, Table, View
from dosefit.settings import SettingsResult
from dosefit.settings.options import in_model_units, parse_options
from dosefit.study.runner import Selection

routes = Routes()
_EVENING_BEFORE = timedelta(hours=6)
_MOST_ENTRIES = 40
_UNITS = {"bolus": "U", "carbs": "g"}


class Logged(NamedTuple):
    """A bolus or a meal that can be changed."""

    time: datetime
    kind: str
    amount: float

    @property
    def field(self) -> str:
        return f"{self.kind} {self.time.isoformat()}"


def _compared(page: Page, first_day_after: date, days: int) -> Result:
    """So many days on either side."""
    since, until = (first_day_after + timedelta(n) for n in (-days, days - 1))
    method = partial(inspect_record, compare=first_day_after)
    result = page.clinic.answer(page.person, "inspect", method, since=since, until=until)
    if isinstance(result, Refusal) and result.reason == "empty_window":
        message = f"There are no readings from {since} to {until}. Choose another day."
        return result.model_copy(update={"message": message})
    return result


def overview(page: Page) -> Response:
    person = page.person
    recent = page.clinic.answer(person, "inspect", inspect_record, last="14d")
    if not (record := recent.record):
        return page.show("type1.html", refusal=recent)
    visit, weeks, table = page.clinic.visit(person), None, None
    if (compared := _compared(page, last_day(record) - timedelta(6), 7)).status != "refused":
        weeks = section_of(compared, detail_days=0)
        header = "", "Last week", "This week", "Difference", ""
        table = replace(cast(Table, weeks.body[0]), title="The figures", header=header)
    return page.show(
        "type1.html",
        refusal=None,
        visit=visit,
        messages=[alert.message for alert in (*type1_alerts(visit), *recent.alerts)],
        last_day=last_day(record),
        recent=section_of(recent, detail_days=1),
        weeks=weeks,
        table=table,
    )


def _episodes(page: Page, review: Result, day: date | None = None) -> dict[str, object]:
    episodes: list[Episode] = [*review.episodes][::-1] if isinstance(review, SettingsResult) else []
    shown = [one for one in episodes if day in (None, one.start.date(), one.end.date())]
    return {"episodes": shown, "cause_name": cause_name}


@routes.shows("/people/{person:int}/episodes")
def episodes(page: Page) -> Response:
    """A part of the overview, which comes after it, since it needs the model's fit."""
    review = page.clinic.review(page.person)
    causes = review.episode_causes if isinstance(review, SettingsResult) else ()
    return page.show(
        "episodes.html",
        review=review,
        lead=lead(causes),
        causes=cause_table(causes),
        **_episodes(page, review),
    )


@routes.shows("/people/{person:int}/day/episodes")
def episodes_of_day(page: Page) -> Response:
    review = page.clinic.review(page.person)
    return page.show("day_episodes.html", **_episodes(page, review, page.form.day("day", "Day")))


def _day(page: Page) -> tuple[Record, date, datetime, datetime, list[Logged]]:
    """With the evening before, in which a low of the night has its cause."""
    if not isinstance(read := page.clinic.record(page.person), Record):
        raise InputError("no_glucose", "There are no days to show yet. Add a file first.")
    record = Selection(units=page.person.unit).part_of(read)
    day = page.form.day("day", "Day") if page.form.text("day") else last_day(record)
    start, end = datetime.combine(day, time.min) - _EVENING_BEFORE, datetime.combine(day, time.max)
    logged = []
    for kind, series in (("bolus", record.bolus_u), ("carbs", record.carbs_g)):
        part = series.between(record.clock.to_minutes(start), record.clock.to_minutes(end))
        pairs = zip(record.clock.to_datetimes(part.t_min), part.values.tolist(), strict=True)
        own = [
            Logged(at, kind, amount) for at, amount in pairs if not math.isnan(amount) and amount
        ]
        logged += sorted(own, key=lambda one: -one.amount)[:_MOST_ENTRIES]
    return record, day, start, end, sorted(logged)


def _as_logged(record: Record, start: datetime, end: datetime) -> Figure:
    start_min, end_min = map(record.clock.to_minutes, (start, end))
    return day_view(View(record, record.unit, 2), start_min, end_min, "As it was")


@routes.shows("/people/{person:int}/day")
def show_day(page: Page) -> Response:
    record, day, start, end, logged = _day(page)
    first_day = record.clock.to_datetime(record.span_min[0]).date()
    return page.show(
        "day.html",
        day=day,
        first_day=first_day,
        last_day=last_day(record),
        earlier=day - timedelta(1) if day > first_day else None,
        later=day + timedelta(1) if day < last_day(record) else None,
        logged=logged,
        units=_UNITS,
        figure=_as_logged(record, start, end),
    )


@routes.shows("/people/{person:int}/replay")
def replay(page: Page) -> Response:
    """The part of a day's page that follows what is typed."""
    record, day, start, end, logged = _day(page)
    form, changes = page.form, {kind: list[tuple[datetime, float]]() for kind in _UNITS}
    try:
        replayer = page.clinic.replayer(page.person)
        for one in logged:
            typed = form.number(one.field, f"The entry of {one.time:%H:%M}")
            if typed is not None and typed != round(one.amount, 2):
                changes[one.kind].append((one.time, typed - one.amount))
        for kind in changes:
            if added := form.number(f"added_{kind}", "Added"):
                changes[kind].append(
                    (datetime.combine(day, form.time_of_day("added_time", "Added")), added)
                )
        if not any(changes.values()):
            return page.show(
                "replay.html", figure=_as_logged(record, start, end), section=None, fault=""
            )
        result = replayer.replay(
            start, end, bolus=changes["bolus"], carbs=changes["carbs"], until=end + timedelta(1)
        )
    except DosefitError as error:
        return page.show(
            "replay.html", figure=_as_logged(record, start, end), section=None, fault=error.message
        )
    section = section_of(result, detail_days=3)
    return page.show("replay.html", figure=section.body[0], section=section, fault="")


@routes.shows("/people/{person:int}/settings")
def show_settings(page: Page) -> Response:
    options = page.person.review_options
    periods = [period.split("..") for period in options.get("exclude", ())]
    return page.show(
        "settings.html",
        options=options,
        periods=periods,
        shown=json.dumps([options, page.person.unit]),
    )


@routes.shows("/people/{person:int}/settings/review")
def review(page: Page) -> Response:
    section = section_of(page.clinic.review(page.person), units=page.person.unit, detail_days=14)
    return page.show("section.html", section=section)


@routes.saves("/people/{person:int}/settings")
def save_settings(page: Page) -> str:
    form, person = page.form, page.person
    if form.all("shown") != [json.dumps([person.review_options, person.unit])]:
        raise changed_elsewhere("these settings have")
    typed = {name: form.text(name, most=1000) for name in SETTINGS}
    options: dict[str, Any] = {
        name: re.sub(r"^(\d+),(\d+)$", r"\1.\2", text) or None for name, text in typed.items()
    }
    options["long_acting_dose"] = form.number("long_acting_dose", "Long-acting dose")
    in_model_units(parse_options(**options, basal_step=None), person.unit)
    periods = [
        period for period in form.all("keep") if period in person.review_options.get("exclude", ())
    ]
    if form.text("from") or form.text("to"):
        first = form.day("from", "Days to leave out")
        last = form.day("to", "Days to leave out") if form.text("to") else first
        if last < first:
            raise bad_field("Days to leave out", "the last day comes before the first. Swap them.")
        periods.append(f"{first}..{last}")
    page.store.update_person(person.id, review_options=options | {"exclude": sorted(set(periods))})
    return f"{page.home}/settings?done=saved"


@routes.shows("/people/{person:int}/compare")
def compare(page: Page) -> Response:
    form, section, day = page.form, None, None
    days = int(form.choice("days", "Days", ("7", "14", "28", "90"))) if form.text("days") else 14
    if form.text("day"):
        day = form.day("day", "First day after the change")
        section = section_of(_compared(page, day, days), units=page.person.unit, detail_days=1)
    return page.show("compare.html", day=day, days=days, section=section)
