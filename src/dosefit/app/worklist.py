"""Everyone's row in the worklist, worked out in the background, and kept until a change."""

from datetime import date
from threading import Lock, Thread
from typing import Any, NamedTuple, cast

from dosefit.app.clinic import Clinic, last_day, type1_alerts
from dosefit.app.guard import log_fault
from dosefit.app.store import Person
from dosefit.core.results import Refusal
from dosefit.dosing import DoseResult
from dosefit.dosing.safety.limits import STALE_DAYS
from dosefit.dosing.worklist import REASONS, entry_of, next_dose, urgency


class Row(NamedTuple):
    person: Person
    day: date
    reasons: dict[str, str]
    urgency: Any
    dose: str = ""
    due: date | None = None
    seen_today: bool = False
    """Whether a decision was made today, and nothing has changed since."""


class Worklist:
    def __init__(self, clinic: Clinic) -> None:
        self._clinic, self._rows = clinic, dict[int, Row]()
        self._lock, self._worker = Lock(), Thread()

    def rows(self, wait_s: float) -> tuple[list[Row], list[Person]]:
        """Most urgent first, and the people who are still to be checked."""
        people, today = self._clinic.store.people(), self._clinic.today
        with self._lock:
            if not self._worker.is_alive() and (waiting := self._waiting(people, today)):
                self._worker = Thread(target=self._check, args=(waiting, today), daemon=True)
                self._worker.start()
        if self._worker.is_alive():
            self._worker.join(wait_s)
        waiting = self._waiting(people, today)
        unchecked = {person.id for person in waiting}
        rows = [self._rows[person.id] for person in people if person.id not in unchecked]
        return sorted(rows, key=lambda row: (row.seen_today, row.urgency)), waiting

    def _waiting(self, people: list[Person], today: date) -> list[Person]:
        return [p for p in people if self._rows.get(p.id, ())[:2] != (p, today)]

    def _check(self, people: list[Person], today: date) -> None:
        for person in people:
            try:
                of_type = self._type1 if person.diabetes_type == 1 else self._type2
                self._rows[person.id] = of_type(person, today)
            except Exception as error:  # one person's fault must not hide the others' lows
                log_fault(error)
                reasons = {"refused": "dosefit failed to check this person"}
                self._rows[person.id] = Row(person, today, reasons, urgency(reasons, None))

    def _type2(self, person: Person, today: date) -> Row:
        visit = self._clinic.visit(person)
        decided = visit.decided_today(person, today)
        advice = cast(DoseResult | Refusal, decided.advice_result if decided else visit.advice)
        _, _, reasons, dose = entry_of(advice, person.unit)
        if advice.reason == "no_glucose":
            reasons = _reasons(["no_entries"])
        reasons |= _reasons(["unread_notes"] * bool(visit.unread_notes))
        reasons |= _reasons(["visit_due"] * bool(visit.due and visit.due <= today))
        if decided:
            dose = next_dose(decided.decided_result) if decided.decided_result else "none"
        return Row(person, today, reasons, urgency(reasons, advice), dose, visit.due, bool(decided))

    def _type1(self, person: Person, today: date) -> Row:
        visit = self._clinic.visit(person)
        if not (record := visit.advice.record):
            return self._type2(person, today)._replace(dose="")  # which says why there is none
        notes = ["unread_notes"] * bool(visit.unread_notes)
        reasons = _reasons([*(alert.code for alert in type1_alerts(visit)), *notes])
        if (days := (today - last_day(record)).days) >= STALE_DAYS:
            reasons["stale_record"] = f"No entry for {days} days"
        return Row(person, today, reasons, urgency(reasons, None))


def _reasons(codes: list[str]) -> dict[str, str]:
    return {code: words for code, words in REASONS.items() if code in codes}
