"""From what is kept of a person to the library's results. Nothing here decides a dose."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import lru_cache, partial
from typing import Any

from dosefit.app import diary
from dosefit.app.database import Database
from dosefit.app.store import Decision, File, Person, Store
from dosefit.core.errors import DosefitError, InputError
from dosefit.core.results import Alert, Kind, Result
from dosefit.dosing import DoseResult, Prescription, estimate_dose
from dosefit.dosing.decision import is_within
from dosefit.readers.options import checked_options
from dosefit.readers.reading import read_documents
from dosefit.readers.sources import documents_in
from dosefit.record import Record, Remark
from dosefit.replay import Replayer
from dosefit.settings import review_settings
from dosefit.study.runner import Selection

SOURCE = "This record"
TYPED_DIARY = "typed-diary.csv"
SETTINGS = "basal", "carb_ratio", "correction_factor", "long_acting_dose"
_ABOUT_GLUCOSE_ALONE = "very_low_glucose", "very_high_glucose", "recent_lows"


@dataclass(frozen=True)
class Visit:
    prescription_number: int
    prescription: Prescription
    """As it is kept."""
    advised_from: Prescription
    """With the notes that are read, and without a dose that the last sheet has since changed."""
    advice: Result
    decisions: list[Decision]

    @property
    def last_decision(self) -> Decision | None:
        return next((one for one in self.decisions if not one.withdrawn), None)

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
        number, prescription = self.store.prescription(person.id)
        decisions, record = self.store.decisions(person.id), self.record(person)
        keys = prescription.stated()
        if isinstance(record, Record) and (read := self._notes_read_until(person, record)):
            keys["notes_read"] = read

        def advise(told: Prescription) -> Visit:
            method = partial(estimate_dose, prescription=told, today=self.today)
            return Visit(number, prescription, told, self.answer(person, "dose", method), decisions)

        visit = advise(Prescription.of(keys))
        # A sheet changes the dose between visits. Within its bounds, the diary says what is taken.
        sheet = visit.last_decision and visit.last_decision.decided_result
        differs = any(alert.code == "unlike_prescription" for alert in visit.advice.alerts)
        if differs and sheet and prescription.current_dose == doses_of(sheet):
            del keys["current_dose"]
            by_diary = advise(Prescription.of(keys | _time_of_single(prescription)))
            if isinstance(by_diary.advice, DoseResult) and is_within(by_diary.advice, sheet):
                return by_diary
        return visit

    def unread_notes(self, person: Person, record: Record) -> list[Remark]:
        read = self.store.read_notes(person.id)
        return [note for note in record.remarks if note_key(note, record) not in read]

    def _notes_read_until(self, person: Person, record: Record) -> date | None:
        """Each note is read by itself, for one may be added to a day whose others are read."""
        if not record.remarks:
            return None
        if unread := self.unread_notes(person, record):
            return record.clock.to_datetime(unread[0].t_min).date() - timedelta(1)
        return record.clock.to_datetime(record.remarks[-1].t_min).date()

    def glucose_alerts(self, person: Person) -> list[Alert]:
        """Those of a dose's alerts that hold whatever the insulin, and so in type 1 too."""
        dose = self.answer(person, "dose", partial(estimate_dose, today=self.today))
        return [alert for alert in dose.alerts if alert.code in _ABOUT_GLUCOSE_ALONE]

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


def last_day(record: Record) -> date:
    return record.clock.to_datetime(record.span_min[1]).date()


def note_key(note: Remark, record: Record) -> str:
    return f"{record.clock.to_datetime(note.t_min):%Y-%m-%d %H:%M} {note.text}"


def doses_of(result: DoseResult) -> dict[str, float]:
    return {one.time_of_day or "": one.units for one in result.injections or ()}


def _time_of_single(prescription: Prescription) -> dict[str, list[str]]:
    """A diary may give no time for its one injection."""
    times = list(prescription.current_dose)
    return {"inject_at": times} if len(times) == 1 else {}
