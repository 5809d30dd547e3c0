"""From what is kept of a person to the library's results. Nothing here decides a dose."""

import hashlib
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import lru_cache, partial
from typing import Any

from dosefit.app import diary
from dosefit.app.as_prescribed import Course, assumed_injections, courses_of, last_logged
from dosefit.app.database import Database
from dosefit.app.store import Decision, File, Person, Store
from dosefit.core.errors import DosefitError, InputError
from dosefit.core.results import Alert, Kind, Refusal, Result
from dosefit.dosing import DoseResult, Prescription, estimate_dose
from dosefit.dosing.decision import doses_of, is_within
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
    logs_injections: bool = False
    assumed: File | None = None
    """If none are logged, the injections that the advice goes by."""
    unread_notes: Sequence[tuple[datetime, str]] = ()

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
        prescriptions = self.store.prescriptions(person.id)
        number, decisions = max(prescriptions), self.store.decisions(person.id)
        prescription, record = prescriptions[number], self.record(person)
        courses = courses_of([*prescriptions.values()], setting := _setting_a_dose(decisions))
        keys, logged, logs_injections, assumed, unread = (
            prescription.stated(),
            None,
            False,
            None,
            [],
        )
        if isinstance(record, Record):
            logged, unread = last_logged(record), self._unread_notes(person, record)
            logs_injections = bool(logged and _still_logs(person, record, logged, setting))
            # Each note is read by itself, for one may be added to a day whose others are read.
            if record.remarks:
                last = record.clock.to_datetime(record.remarks[-1].t_min)
                keys["notes_read"] = (unread[0][0] - timedelta(1) if unread else last).date()
            # Otherwise the estimate assumes the same by itself.
            knows_more = setting or len(courses) > 1 or len(record.long_acting_u)
            if knows_more and not logs_injections and (due := assumed_injections(record, courses)):
                assumed = File(_ASSUMED, diary.plain_table(due, person.unit).encode())
                record = read_files([*self.files(person).values(), assumed], person.timezone)

        def advise(told: Prescription, record: Record | DosefitError = record) -> Visit:
            method = partial(estimate_dose, prescription=told, today=self.today)
            advice = Selection(units=person.unit).answer(SOURCE, record, method, "dose")
            # Old notes hold no dose. Once one does, all are listed, as all are then marked as read.
            notes = unread if _has_alert(advice, "unread_notes") else []
            return Visit(
                number, prescription, told, advice, decisions,
                courses, logged, logs_injections, assumed, notes,
            )  # fmt: skip

        visit = advise(Prescription.of(keys))
        if isinstance(record, DosefitError) and (typed := self.files(person).get(TYPED_DIARY)):
            # A fault in a file must not hide a low that is typed.
            alerts = advise(prescription, read_files([typed], person.timezone)).glucose_alerts
            return replace(visit, advice=visit.advice.model_copy(update={"alerts": tuple(alerts)}))
        if table := self.store.contradicting(person.id, number):
            message = f"An imported table differs from the prescription. It has {in_words(table)}. "
            message += "Find out which holds, and save the prescription."
            return _without_advice(visit, "unlike_table", message)
        if not (visit.in_force and (decided := visit.in_force.decided_result)):
            return visit
        if not decided.sheet:
            return _while_stopped(visit, visit.in_force.day)
        # A sheet changes the dose between visits. Within its reach, the diary says what is taken.
        if _has_alert(visit.advice, "unlike_prescription"):
            del keys["current_dose"]
            by_diary = advise(Prescription.of(keys | _time_of_single(prescription)))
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


def _still_logs(person: Person, record: Record, last: datetime, setting: list[Decision]) -> bool:
    """Injections that stop being logged count as not taken, until the clinic says otherwise."""
    pen_replaced_pump = not record.long_acting_u.values.any() and any(
        last.date() <= decision.day + timedelta(1) for decision in setting
    )
    return not (pen_replaced_pump or person.unlogged_after == last.isoformat())


def _while_stopped(visit: Visit, day: date) -> Visit:
    """To the estimate, the injections would look missed, and it would advise them again."""
    is_first_dose = getattr(visit.advice, "regimen_from", None) == "none"
    if not (record := visit.advice.record) or (visit.prescription.new_to_insulin and is_first_dose):
        return visit
    message = f"Basal insulin was stopped on {day}. "
    later = record.long_acting_u.between(record.clock.day_start_min(day) + MIN_PER_DAY, math.inf)
    message += "The diary has injections since then: find out why. " * bool(later.values.any())
    message += f"To start it again, give `current_dose`. After {STOPPED_DAYS:g} days without "
    return _without_advice(
        visit, "stopped", message + "insulin, `new_to_insulin` gives a first dose."
    )


def _without_advice(visit: Visit, reason: str, message: str) -> Visit:
    alerts, record = tuple(visit.glucose_alerts), visit.advice.record
    refusal = Refusal(kind="dose", source=SOURCE, reason=reason, message=message, alerts=alerts)
    return replace(visit, advice=refusal.about(record) if record else refusal)


def in_words(told: Prescription) -> str:
    """What a table's columns can say."""
    doses = " and ".join(f"{units:g} U at {time}" for time, units in told.current_dose.items())
    parts = {
        "insulin": told.insulin,
        "current_dose": doses,
        "since": f"since {told.since}",
        "inject_at": f"injections at {' and '.join(told.inject_at)}",
        "new_to_insulin": "new to insulin" * told.new_to_insulin,
        "target_mmol_l": f"a target of {told.target_mmol_l:.1f} mmol/L",
        "weight_kg": f"a weight of {told.weight_kg or 0:g} kg",
        "most_u": f"at most {told.most_u or 0:g} U",
        "max_step_u": f"rises of at most {told.max_step_u or 0:g} U",
    }
    given = told.model_fields_set
    return ", ".join(words for key, words in parts.items() if words and key in given) or "changes"


def _time_of_single(prescription: Prescription) -> dict[str, list[str]]:
    """A diary may give no time for its one injection."""
    times = list(prescription.current_dose)
    return {"inject_at": times} if len(times) == 1 else {}
