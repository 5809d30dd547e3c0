"""From what is kept of a person to the library's results. Nothing here decides a dose."""

import hashlib
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import lru_cache, partial
from typing import Any

from dosefit.app import diary
from dosefit.app.as_prescribed import (
    Course,
    assumed_injections,
    courses_of,
    last_logged,
    on_logged_weekdays,
)
from dosefit.app.database import Database
from dosefit.app.diary import Entry
from dosefit.app.store import Decision, File, Person, Store
from dosefit.app.tables import all_in_words
from dosefit.core.errors import DosefitError, InputError
from dosefit.core.results import Alert, Kind, Result
from dosefit.dosing import DoseResult, Prescription, estimate_dose
from dosefit.dosing.decision import doses_of, is_within
from dosefit.dosing.prescription import WEEKDAYS
from dosefit.dosing.safety.limits import STOPPED_DAYS
from dosefit.physiology.insulins import long_acting_insulin
from dosefit.readers.options import checked_options
from dosefit.readers.reading import read_documents
from dosefit.readers.sources import documents_in
from dosefit.record import Record
from dosefit.record.units import MIN_PER_DAY
from dosefit.replay import Replayer
from dosefit.replay.without_basal import no_basal_alerts
from dosefit.settings import review_settings
from dosefit.study.runner import Selection

SOURCE = "This record"
TYPED_DIARY = "typed-diary.csv"
SETTINGS = "basal", "carb_ratio", "correction_factor", "long_acting_dose"
_ASSUMED = "injections-as-prescribed.csv"
_ABOUT_GLUCOSE_ALONE = "very_low_glucose", "very_high_glucose", "recent_lows"
_BASAL_CHECKED_DAYS = 3


@dataclass(frozen=True)
class Visit:
    prescription_number: int
    prescription: Prescription
    """As it is kept."""
    advised_from: Prescription
    """With the notes that are read, and without a dose that the last sheet has since changed."""
    advice: Result
    decisions: list[Decision]
    """The latest first."""
    courses: list[Course]
    """What has been prescribed over time."""
    last_logged: datetime | None = None
    """The time of the last injection or pump rate."""
    unlogged_after: datetime | None = None
    """Since when injections are taken to follow the prescription, if they are not logged now."""
    assumed: Sequence[Entry] = ()
    """The injections that the advice goes by, beside those that are logged."""
    unread_notes: Sequence[tuple[datetime, str]] = ()

    @property
    def logs_injections(self) -> bool:
        return bool(self.last_logged and not self.unlogged_after)

    @property
    def log_ends(self) -> date | None:
        """The day of the last logged injection, if the readings go on well past it."""
        if not (self.last_logged and (record := self.advice.record)):
            return None
        day, insulin = self.last_logged.date(), long_acting_insulin(self.prescription.insulin)
        return day if (last_day(record) - day).days > insulin.days_between + 1 else None

    @property
    def is_stopped(self) -> bool:
        return bool(self.courses and not self.courses[-1].doses_u)

    @property
    def last_decision(self) -> Decision | None:
        return next((one for one in self.decisions if not one.withdrawn), None)

    @property
    def last_dose_decision(self) -> Decision | None:
        return next(iter(_setting_a_dose(self.decisions)), None)

    @property
    def in_force(self) -> Decision | None:
        """The last decision that set a dose, unless the prescription has another by now."""
        if decision := self.last_dose_decision:
            decided, told = decision.decided_result, self.prescription
            same_insulin = long_acting_insulin(told.insulin).name == getattr(
                decided, "long_acting_insulin", ""
            )
            if (
                decided
                and told.current_dose == doses_of(decided)
                and (same_insulin or not told.current_dose)
            ):
                return decision
        return None

    @property
    def glucose_alerts(self) -> list[Alert]:
        """Those that hold whatever the insulin, and so in type 1 too."""
        return [alert for alert in self.advice.alerts if alert.code in _ABOUT_GLUCOSE_ALONE]

    def decided_today(self, person: Person, today: date) -> Decision | None:
        """If nothing has changed since."""
        last = self.last_decision
        return last if last and (last.day, last.revision) == (today, person.revision) else None

    @property
    def digest(self) -> str:
        """Tells whether a page showed this very advice."""
        return hashlib.sha256(self.advice.model_dump_json().encode()).hexdigest()

    @property
    def due(self) -> date | None:
        last = self.last_decision.day if self.last_decision else self.prescription.since
        return last and last + timedelta(self.prescription.next_visit_days)


class Clinic:
    def __init__(self, database: Database, now: Callable[[], datetime] = datetime.now) -> None:
        self.now, self.store = now, Store(database, now)
        self.record = lru_cache(16)(self._record)
        self.review = lru_cache(4)(self._review)
        self.replayer = lru_cache(4)(self._replayer)

    @property
    def today(self) -> date:
        return self.now().date()

    def files(self, person: Person) -> dict[str, File]:
        """All that the person's record is read from, by their paths in an export."""
        imports = self.store.files_to_read(person.id).items()
        files = {
            f"files/{number}-{place}/{file.name}": file
            for number, of_import in imports
            for place, file in enumerate(of_import, 1)
        }
        if entries := list(self.store.entries(person.id).values()):
            files[TYPED_DIARY] = File(TYPED_DIARY, diary.plain_table(entries, person.unit).encode())
        return files

    def _record(self, person: Person) -> Record | DosefitError:
        return read_files(self.files(person).values(), person.timezone)

    def answer(
        self, person: Person, kind: Kind, method: Callable[[Record], Result], **period: Any
    ) -> Result:
        selection = Selection(units=person.unit, **period)
        return selection.answer(SOURCE, self.record(person), method, kind)

    def visit(self, person: Person) -> Visit:
        visit = self._visit(person, record := self.record(person))
        if isinstance(record, Record) or not (typed := self.files(person).get(TYPED_DIARY)):
            return visit
        # A fault in a file must not hide a low or a note that is typed.
        if isinstance(alone := read_files([typed], person.timezone), Record):
            alerts = replace(
                visit, advice=self._advice(person, alone, Prescription())
            ).glucose_alerts
            advice = visit.advice.model_copy(update={"alerts": tuple(alerts)})
            return replace(visit, advice=advice, unread_notes=self._unread_notes(person, alone))
        return visit

    def _advice(self, person: Person, record: Record | DosefitError, told: Prescription) -> Result:
        method = partial(estimate_dose, prescription=told, today=self.today)
        return Selection(units=person.unit).answer(SOURCE, record, method, "dose")

    def _visit(self, person: Person, record: Record | DosefitError) -> Visit:
        prescriptions = self.store.prescriptions(person.id)
        number, decisions = max(prescriptions), self.store.decisions(person.id)
        prescription, setting = prescriptions[number], _setting_a_dose(decisions)
        courses, keys = courses_of(prescriptions, setting), prescription.stated()
        logged, unlogged_after, due, unread = None, None, list[Entry](), []
        if isinstance(record, Record):
            logged, unread = last_logged(record), self._unread_notes(person, record)
            unlogged_after = _unlogged_after(person, record, setting)
            prescribed, courses = courses, on_logged_weekdays(courses, record)
            # Each note is read by itself, for one may be added to a day whose others are read.
            if record.remarks:
                last = record.clock.to_datetime(record.remarks[-1].t_min)
                keys["notes_read"] = (unread[0][0] - timedelta(1) if unread else last).date()
            if courses and (prescription.current_dose or not courses[-1].doses_u):
                is_weekly = courses[-1].weekday is not None
                spans = [*person.unlogged_after, *filter(None, [unlogged_after])]
                # Otherwise the estimate assumes the same by itself.
                if setting or len(courses) > 1 or len(record.long_acting_u) or is_weekly:
                    zeros = self.store.zeros_saved(person.id)
                    due = assumed_injections(record, courses, spans, zeros, self.now())
                if is_weekly and not (due or logged):
                    keys["since"] = courses[-1].weekly_from()
                if weekday := _weekday(prescribed[-1], courses, logged, unlogged_after):
                    keys["weekday"] = weekday
        if due:
            files = [*self.files(person).values(), assumed_file(due, person)]
            record = read_files(files, person.timezone)

        def advise(keys: dict[str, Any]) -> Visit:
            advice = self._advice(person, record, told := Prescription.of(keys))
            # Old notes hold no dose. Once one does, all are listed, as all are then marked as read.
            notes = unread if _has_alert(advice, "unread_notes") else []
            return Visit(
                number, prescription, told, advice, decisions,
                courses, logged, unlogged_after, due, notes,
            )  # fmt: skip

        visit = advise(keys)
        if why := _why_on_hold(visit, self.store.unsettled_tables(person.id)):
            return advise(keys | {"on_hold": why})
        decided = visit.in_force and visit.in_force.decided_result
        # A sheet changes the dose between visits. Within its reach, the diary says what is taken.
        if decided and _has_alert(visit.advice, "unlike_prescription"):
            del keys["current_dose"]
            by_diary = advise(keys | _time_of_single(prescription))
            if isinstance(by_diary.advice, DoseResult) and is_within(by_diary.advice, decided):
                return by_diary
        return visit

    def _unread_notes(self, person: Person, record: Record) -> list[tuple[datetime, str]]:
        read = self.store.read_notes(person.id)
        notes = ((record.clock.to_datetime(t_min), text) for t_min, text in record.remarks)
        return [note for note in notes if note_key(*note) not in read]

    def _review(self, person: Person) -> Result:
        options = person.review_options
        in_use: dict[str, Any] = {name: options.get(name) for name in SETTINGS}
        method = partial(review_settings, **in_use)
        return self.answer(person, "settings", method, exclude=options.get("exclude", ()))

    def _replayer(self, person: Person) -> Replayer:
        record = self.record(person)
        if isinstance(record, DosefitError):
            raise record
        exclude = person.review_options.get("exclude", ())
        return Replayer(Selection(units=person.unit, exclude=exclude).part_of(record))

    def forget(self) -> None:
        for cache in (self.record, self.review, self.replayer):
            cache.cache_clear()


def read_files(files: Iterable[File], timezone: str) -> Record | DosefitError:
    try:
        if not (found := documents_in(files)):
            raise InputError("no_glucose", "There are no entries yet.")
        return read_documents(found, checked_options(timezone or None), SOURCE)
    except DosefitError as error:
        return error.with_traceback(None)


def assumed_file(injections: Sequence[Entry], person: Person) -> File:
    return File(_ASSUMED, diary.plain_table(injections, person.unit).encode())


def last_day(record: Record) -> date:
    return record.clock.to_datetime(record.span_min[1]).date()


def note_key(time: datetime, text: str) -> str:
    return f"{time:%Y-%m-%d %H:%M} {text}"


def type1_alerts(visit: Visit) -> list[Alert]:
    if not (record := visit.advice.record):
        return []
    end_min = record.span_min[1]
    start_min = end_min - _BASAL_CHECKED_DAYS * MIN_PER_DAY
    return [*no_basal_alerts(record, record, start_min, end_min, end_min), *visit.glucose_alerts]


def _has_alert(result: Result, code: str) -> bool:
    return any(alert.code == code for alert in result.alerts)


def _setting_a_dose(decisions: list[Decision]) -> list[Decision]:
    return [one for one in decisions if one.decided and not one.withdrawn]


def _unlogged_after(person: Person, record: Record, setting: list[Decision]) -> datetime | None:
    """Since when injections are not logged, or None if they are.

    Those that stop being logged count as not taken, until the clinic says otherwise.
    """
    if not (last := last_logged(record)):
        return datetime.min
    pen_replaced_pump = not record.long_acting_u.values.any() and any(
        last.date() <= decision.day + timedelta(1) for decision in setting
    )
    is_known = any(time >= last for time in person.unlogged_after)
    return last if pen_replaced_pump or is_known else None


def _weekday(
    prescribed: Course,
    courses: list[Course],
    logged: datetime | None,
    unlogged_after: datetime | None,
) -> str | None:
    """None if the log must tell, for its last injection was on another day than prescribed."""
    weekday = courses[-1].weekday
    if weekday is None or not courses[-1].doses_u:
        return None
    stopped = max((course.start for course in courses if not course.doses_u), default=datetime.min)
    if logged and not unlogged_after and logged > stopped:
        return WEEKDAYS[weekday] if logged.weekday() == prescribed.weekday else None
    return WEEKDAYS[weekday]


def _why_on_hold(visit: Visit, tables: list[Prescription]) -> str:
    """To the estimate, stopped injections would look missed, and it would advise them again."""
    if tables:
        message = (
            f"An imported table differs from the prescription. It has {all_in_words(tables)}. "
        )
        return message + "Find out which holds, and save the prescription."
    is_first_dose = getattr(visit.advice, "regimen_from", None) == "none"
    if not (visit.is_stopped and (record := visit.advice.record)):
        return ""
    if visit.prescription.new_to_insulin and is_first_dose:
        return ""
    day = visit.courses[-1].start.date()
    message = f"Basal insulin was stopped on {day}. "
    later = record.long_acting_u.between(record.clock.day_start_min(day) + MIN_PER_DAY, math.inf)
    message += "The diary has injections since then: find out why. " * bool(later.values.any())
    message += f"To start it again, give `current_dose`. After {STOPPED_DAYS:g} days without "
    return message + "insulin, `new_to_insulin` gives a first dose."


def _time_of_single(prescription: Prescription) -> dict[str, list[str]]:
    """A diary may give no time for its one injection."""
    times = list(prescription.current_dose)
    return {"inject_at": times} if len(times) == 1 else {}
