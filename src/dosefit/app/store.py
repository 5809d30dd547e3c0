"""What the app keeps of each person. Every change gives the person a new `revision`."""

import json
import secrets
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field
from datetime import date, datetime
from functools import cached_property
from typing import Any, NamedTuple

from dosefit.app.database import Database
from dosefit.app.diary import Entry
from dosefit.core.errors import InputError
from dosefit.dosing import DoseResult, Prescription
from dosefit.record import GlucoseUnit
from dosefit.study.saved import result_from

# The parts of a prescription that say what is injected. None of them holds without the others.
REGIMEN = "insulin", "current_dose", "since", "inject_at", "new_to_insulin"


class File(NamedTuple):
    name: str
    content: bytes


@dataclass(frozen=True)
class Person:
    """As of one revision, so that it can be the key of whatever is worked out from their data."""

    id: int
    name: str
    diabetes_type: int
    unit: GlucoseUnit
    timezone: str
    simulated: bool
    review_options: dict[str, Any] = field(compare=False)
    """The type 1 settings in use, as typed, and under "exclude" the days to leave out."""
    revision: str
    unlogged_after: tuple[datetime, ...]
    """From each, injections were as prescribed until one is logged. Each is the time of a logged
    one, or the earliest of all times."""


class Import(NamedTuple):
    id: int
    saved: datetime
    summary: str
    notes: list[str]
    prescribed: dict[str, Any]
    """What the columns of a table of several people said."""
    of_several_people: bool
    removed: bool
    names: list[str]


@dataclass(frozen=True)
class Decision:
    id: int
    person: int
    saved: str
    dosefit_version: str
    clinician: str
    reason: str
    advised_from: str
    """The prescription that the advice was worked out from. This and the next two are JSON."""
    advice: str
    decided: str | None
    """The advice with the clinician's doses; None for a visit without a sheet."""
    prescription: int
    revision: str
    """The person's prescription and revision, as the decision left them."""
    withdrawn: bool

    @property
    def day(self) -> date:
        return date.fromisoformat(self.saved[:10])

    @cached_property
    def advice_result(self) -> Any:
        return result_from(json.loads(self.advice), "a decision")

    @cached_property
    def decided_result(self) -> DoseResult | None:
        result = self.decided and result_from(json.loads(self.decided), "a decision")
        return result if isinstance(result, DoseResult) else None


def not_found(what: str) -> InputError:
    return InputError("not_found", f"There is no such {what}. It may have been deleted.")


def changed_elsewhere(what: str) -> InputError:
    message = f"Nothing was saved: {what} changed since this page was opened, perhaps in another "
    return InputError("changed_elsewhere", message + "tab. Reload the page, and look again.")


class Store:
    """The methods that change something are called within `database.transaction()`."""

    def __init__(self, database: Database, now: Callable[[], datetime]) -> None:
        self.database, self._rows, self._now = database, database.rows, now

    def _add(self, table: str, person: int, **values: object) -> int:
        self._revise(person)
        saved = self._now().isoformat(timespec="seconds")
        return self.database.insert(table, person=person, saved=saved, **values)

    def _revise(self, person: int, **values: object) -> None:
        # Random, since a counter would give a change that was rolled back the next one's number.
        values["revision"] = secrets.token_hex(8)
        columns = ", ".join(f"{name} = ?" for name in values)
        self._rows(f"UPDATE people SET {columns} WHERE id = ?", *values.values(), person)

    def people(self) -> list[Person]:
        return list(map(_person, self._rows("SELECT * FROM people ORDER BY id")))

    def person(self, number: int) -> Person:
        if not (rows := self._rows("SELECT * FROM people WHERE id = ?", number)):
            raise not_found("person")
        return _person(rows[0])

    def add_person(
        self, name: str, diabetes_type: int, unit: str, timezone: str = "", simulated: bool = False
    ) -> int:
        return self.database.insert(
            "people",
            name=name,
            diabetes_type=diabetes_type,
            unit=unit,
            timezone=timezone,
            simulated=simulated,
            revision=secrets.token_hex(8),
        )

    def update_person(self, person: int, **values: object) -> None:
        if "review_options" in values:
            values["review_options"] = json.dumps(values["review_options"])
        self._revise(person, **values)

    def set_unlogged_after(self, person: int, times: Iterable[datetime]) -> None:
        self._revise(person, unlogged_after=json.dumps(sorted({t.isoformat() for t in times})))

    def delete_person(self, person: int) -> None:
        """Also the original of any table that they are in. The others keep their own rows."""
        self._rows(
            "DELETE FROM files WHERE id IN (SELECT file FROM imported_files "
            "JOIN imports ON imports.id = import WHERE person = ?)",
            person,
        )
        self._rows("DELETE FROM people WHERE id = ?", person)

    def add_files(self, files: Iterable[File]) -> list[int]:
        return [self.database.insert("files", **file._asdict()) for file in files]

    def add_import(
        self,
        person: int,
        files: Sequence[int],
        summary: str,
        notes: Sequence[str] = (),
        plain_table: str | None = None,
        prescribed: dict[str, Any] | None = None,
        unsettled: bool = False,
    ) -> int:
        """`plain_table` is read in place of the files.

        `prescribed` is of a table of several, and `unsettled` if the prescription differs from it.
        """
        number = self._add(
            "imports",
            person,
            summary=summary,
            notes=json.dumps(notes),
            prescribed=json.dumps(prescribed or {}),
            of_several_people=prescribed is not None,
            plain_table=plain_table and plain_table.encode(),
            unsettled=unsettled,
        )
        for file in files:
            self._rows("INSERT INTO imported_files VALUES (?, ?)", number, file)
        return number

    def imports(self, person: int) -> list[Import]:
        rows = self._rows(
            "SELECT id, saved, summary, notes, prescribed, of_several_people, removed, "
            "(SELECT json_group_array(name) FROM imported_files JOIN files ON files.id = file "
            "WHERE import = imports.id) FROM imports WHERE person = ? ORDER BY id",
            person,
        )
        return [
            Import(
                number, datetime.fromisoformat(saved), summary, json.loads(notes),
                json.loads(prescribed), bool(several), bool(removed), json.loads(names),
            )
            for number, saved, summary, notes, prescribed, several, removed, names in rows
        ]  # fmt: skip

    def unsettled_tables(self, person: int) -> list[Prescription]:
        """What tables have said against the prescription since it was saved, the latest first."""
        statement = "SELECT prescribed FROM imports WHERE person = ? AND unsettled AND NOT removed"
        rows = self._rows(f"{statement} ORDER BY id DESC", person)
        return [Prescription.of(json.loads(row[0])) for row in rows]

    def settle_tables(self, person: int) -> None:
        self._rows("UPDATE imports SET unsettled = 0 WHERE person = ? AND NOT removed", person)

    def originals(self, number: int) -> list[File]:
        statement = "SELECT name, content FROM imported_files JOIN files ON files.id = file"
        return [File(*row) for row in self._rows(f"{statement} WHERE import = ?", number)]

    def files_to_read(self, person: int) -> dict[int, list[File]]:
        """By import."""
        statement = "SELECT id, plain_table FROM imports WHERE person = ? AND NOT removed"
        return {
            number: [File("as-read.csv", table)] if table else self.originals(number)
            for number, table in self._rows(statement, person)
        }

    def set_removed(self, person: int, number: int, removed: bool) -> None:
        statement = "UPDATE imports SET removed = ? WHERE person = ? AND id = ? RETURNING id"
        if not self._rows(statement, removed, person, number):
            raise not_found("file")
        self._revise(person)

    def entries(self, person: int, state: str = "current") -> dict[int, Entry]:
        """In order of time. `state` may also be "deleted" or "corrected"."""
        rows = self._rows(
            "SELECT id, time, kind, amount, unit, detail FROM entries "
            "WHERE person = ? AND state = ? ORDER BY time, id",
            person,
            state,
        )
        return {number: Entry(datetime.fromisoformat(time), *rest) for number, time, *rest in rows}

    def zeros_saved(self, person: int) -> dict[datetime, datetime]:
        """When each long-acting 0 U was typed, by its own time."""
        rows = self._rows(
            "SELECT time, saved FROM entries WHERE person = ? AND state = 'current' "
            "AND kind = 'long_acting' AND amount = 0 ORDER BY id",
            person,
        )
        return {datetime.fromisoformat(time): datetime.fromisoformat(saved) for time, saved in rows}

    def add_entry(self, person: int, entry: Entry) -> None:
        time = entry.time.isoformat(timespec="minutes")
        self._add("entries", person, **asdict(entry) | {"time": time})

    def set_state(self, person: int, number: int, before: str, after: str) -> None:
        """An entry is never overwritten, so its number also tells which version a page showed."""
        statement = "UPDATE entries SET state = ? WHERE person = ? AND id = ? AND state = ?"
        if not self._rows(f"{statement} RETURNING id", after, person, number, before):
            raise changed_elsewhere("this entry has")
        self._revise(person)

    def _prescription_rows(self, person: int) -> list[Any]:
        return self._rows(
            "SELECT id, saved, content, import FROM prescriptions WHERE person = ? AND NOT "
            "withdrawn AND NOT EXISTS (SELECT 1 FROM imports WHERE id = import AND removed) "
            "ORDER BY id",
            person,
        )

    def prescriptions(self, person: int) -> dict[int, Prescription]:
        """By their numbers, in order. An empty one comes first, as number 0."""
        found = {0: (last := Prescription())}
        for number, _, content, table in self._prescription_rows(person):
            keys = json.loads(content)
            if table:  # which keeps only its own columns, so that it can be taken out again
                kept = last.to_keys()
                is_new = any(keys[key] != kept.get(key) for key in REGIMEN if key in keys)
                keys = {k: v for k, v in kept.items() if not (is_new and k in REGIMEN)} | keys
            found[number] = last = Prescription.of(keys)
        return found

    def prescriptions_from(self, person: int, day: date) -> list[Prescription]:
        """Those that have been the latest on that day or since."""
        rows = self._prescription_rows(person)
        first = max((number for number, saved, *_ in rows if saved < f"{day}"), default=0)
        return [told for number, told in self.prescriptions(person).items() if number >= first]

    def prescription(self, person: int) -> tuple[int, Prescription]:
        """The latest, with its number."""
        return self.prescriptions(person).popitem()

    def own_prescriptions(self, person: int) -> dict[int, date]:
        """The days on which a clinician saved or decided one, by its number."""
        rows = self._prescription_rows(person)
        return {n: date.fromisoformat(saved[:10]) for n, saved, _, table in rows if not table}

    def was_prescribed_by(self, person: int, table: int) -> bool:
        return any(row["import"] == table for row in self._prescription_rows(person))

    def prescribe(self, person: int, prescription: Prescription, table: int | None = None) -> int:
        """`table` is the import whose columns these are."""
        content = json.dumps(prescription.to_keys())
        return self._add("prescriptions", person, content=content, **{"import": table})

    def withdraw_prescriptions(self, person: int, first: int) -> None:
        """The one of that number, and all later ones. They are kept, but count no more."""
        self._rows(
            "UPDATE prescriptions SET withdrawn = 1 WHERE person = ? AND id >= ?", person, first
        )
        self._revise(person)

    def read_notes(self, person: int) -> set[str]:
        return {
            row[0] for row in self._rows("SELECT note FROM read_notes WHERE person = ?", person)
        }

    def mark_read(self, person: int, notes: Iterable[str]) -> None:
        for note in notes:
            self._rows("INSERT OR IGNORE INTO read_notes VALUES (?, ?)", person, note)
        self._revise(person)

    def decisions(self, person: int) -> list[Decision]:
        """The latest first."""
        rows = self._rows("SELECT * FROM decisions WHERE person = ? ORDER BY id DESC", person)
        return [Decision(**row) for row in rows]

    def add_decision(self, person: int, **values: object) -> None:
        number = self._add("decisions", person, revision="", **values)
        revision = self.person(person).revision
        self._rows("UPDATE decisions SET revision = ? WHERE id = ?", revision, number)

    def withdraw(self, decision: Decision) -> None:
        """It is kept, and the insulin and its dose go back to what they were."""
        person = decision.person
        self._rows("UPDATE decisions SET withdrawn = 1 WHERE id = ?", decision.id)
        self._revise(person)
        if decision.decided:
            latest = self.prescription(person)[1].stated()
            self.withdraw_prescriptions(person, decision.prescription)
            earlier = self.prescription(person)[1].stated()
            keys = {key: value for key, value in latest.items() if key not in REGIMEN}
            keys |= {key: value for key, value in earlier.items() if key in REGIMEN}
            if Prescription.of(keys).to_keys() != Prescription.of(earlier).to_keys():
                self.prescribe(person, Prescription.of(keys))

    def earlier_submission(self, digest: str) -> str | None:
        """Where a form led when it was first sent."""
        rows = self._rows("SELECT location FROM submissions WHERE digest = ?", digest)
        return rows[0][0] if rows else None

    def add_submission(self, digest: str, location: str) -> None:
        self.database.insert("submissions", digest=digest, location=location)


def _person(row: Any) -> Person:
    number, name, diabetes_type, unit, timezone, simulated, options, revision, unlogged = row
    return Person(
        number, name, diabetes_type, GlucoseUnit(unit), timezone, bool(simulated),
        json.loads(options), revision, tuple(map(datetime.fromisoformat, json.loads(unlogged))),
    )  # fmt: skip
