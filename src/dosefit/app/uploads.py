"""Files on their way in. They are read and shown first, and kept only when the user says so."""

import json
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from dosefit.app.clinic import Clinic, last_day, read_files
from dosefit.app.store import File, Person, not_found
from dosefit.app.tables import Effect, effect_of
from dosefit.core.addresses import is_url
from dosefit.core.errors import DosefitError, InputError
from dosefit.dosing import Prescription
from dosefit.readers.frames import table_text
from dosefit.readers.options import checked_options
from dosefit.readers.people import people_in
from dosefit.readers.sources import documents_in
from dosefit.readers.tables.cells import words
from dosefit.record import Record

MOST_BYTES = 300_000_000
SITE_DAYS = 90
_MOST_WAITING = 4


@dataclass(frozen=True)
class Answers:
    """To what a file leaves open. They are the options of `dosefit.read`."""

    date_order: str = ""
    timezone: str = ""
    long_acting: str = ""
    columns: Mapping[str, str] = field(default_factory=dict)

    @property
    def are_of_this_file(self) -> bool:
        """Such answers must not apply to the person's other files. A time zone does."""
        return bool(self.date_order or self.long_acting or self.columns)


@dataclass
class Upload:
    files: list[File]
    person: int | None
    """None if the files are to bring their own people."""
    _last: tuple[Answers, dict[str, Record | InputError]] | None = None

    def people(self, answers: Answers) -> dict[str, Record | InputError]:
        """By their names in the table. A file of one person has the name ""."""
        if not (self._last and self._last[0] == answers):
            options = checked_options(
                answers.timezone,
                answers.date_order,
                answers.columns,
                long_acting=answers.long_acting,
            )
            source = self.files[0].name if len(self.files) == 1 else "This set of files"
            found = people_in(documents_in(self.files), options, source)
            self._last = answers, {key[len(source) + 1 :]: read for key, read in found.items()}
        return self._last[1]


class Uploads:
    """In memory only, so that what is never kept leaves no trace."""

    def __init__(self) -> None:
        self._waiting: dict[str, Upload] = {}

    def add(self, upload: Upload) -> str:
        self._waiting[token := secrets.token_urlsafe(9)] = upload
        for oldest in list(self._waiting)[:-_MOST_WAITING]:
            self.drop(oldest)
        return token

    def get(self, token: str) -> Upload:
        if upload := self._waiting.get(token):
            return upload
        raise not_found("file waiting to be kept")

    def drop(self, token: str) -> None:
        self._waiting.pop(token, None)


def from_site(address: str) -> File:
    """What a Nightscout site gives, as a file. Neither the address nor its token is kept."""
    from dosefit.readers.nightscout.site import download  # httpx takes a while to import

    if not (is_url(address) and address.lower().startswith(("http://", "https://"))):
        raise InputError("bad_option", "Write the site's address as https://SITE?token=TOKEN.")
    if "days=" not in address:
        address += f"{'&' if '?' in address else '?'}days={SITE_DAYS}"
    return File("nightscout.json", json.dumps(download(address)).encode())


@dataclass(frozen=True)
class Addition:
    """What an upload would add to one person, who may be new."""

    name: str
    person: Person | None
    record: Record
    """Of the upload alone, unless it has no glucose of its own."""
    new_readings: int
    new_doses: int
    """Of insulin and of food."""
    conflicts: list[str]
    """With what is kept already."""
    plain_table: str | None
    prescribed: dict[str, Any] | None
    """From a table of several people, all that its columns say."""
    effect: Effect

    @property
    def other_name(self) -> str:
        """The name in the files, if it may be someone else's."""
        if not (self.person and self.record.person):
            return ""
        ours, theirs = (set(words(name).split()) for name in (self.person.name, self.record.person))
        return "" if ours <= theirs or theirs <= ours else self.record.person.title()


def addition(
    clinic: Clinic, upload: Upload, answers: Answers, name: str, person: Person | None
) -> Addition:
    """Raises if the person's record could not be read with it."""
    try:
        record: Record | InputError | None = upload.people(answers)[name]
    except InputError as error:
        if error.reason != "no_glucose" or answers.are_of_this_file or not person:
            raise
        record = None  # a pump's log, say, to go beside the sensor's export
    if isinstance(record, InputError):
        raise record
    if record and not answers.timezone and _is_in_utc(record):
        message = "The times are in UTC, and do not say where the person was. Give `timezone`."
        raise InputError("unknown_timezone", message)
    table, prescribed, effect = None, None, Effect()
    if record and name:
        # The columns become the app's prescription, and must not contradict its later ones.
        columns = dict(record.prescribed)
        if record.long_acting_insulin and (
            "current_dose" in columns or not len(record.long_acting_u)
        ):
            columns["insulin"] = record.brand or record.long_acting_insulin
        told = Prescription.layered(columns)
        prescribed, effect = told.to_keys(), Effect(is_taken=bool(columns))
        if told.on_hold:
            effect = Effect(is_unsettled=True)
        elif person:
            so_far, day = clinic.record(person), last_day(record)
            is_old = isinstance(so_far, Record) and day < last_day(so_far)
            effect = effect_of(clinic.store, person.id, told, day, is_old)
        table = table_text(replace(record, prescribed={}))
    elif record and answers.are_of_this_file:
        table = table_text(record)
    before, whole = None, record
    if person:
        own = [File("as-read.csv", table.encode())] if table else upload.files
        timezone = answers.timezone or person.timezone
        merged = read_files([*clinic.files(person).values(), *own], timezone)
        if isinstance(merged, DosefitError):
            raise merged
        before, whole = clinic.record(person), merged
    assert whole
    kept = before if isinstance(before, Record) else Record()
    readings, doses = (count(whole) - count(kept) for count in (count_readings, _count_doses))
    known = {note.text for part in (kept, record or whole) for note in part.remarks}
    conflicts = list(dict.fromkeys(note.text for note in whole.remarks if note.text not in known))
    return Addition(
        name, person, record or whole, readings, doses, conflicts, table, prescribed, effect
    )


def _is_in_utc(record: Record) -> bool:
    """Mornings would then be looked for at the wrong hours, and no typed entry could join it."""
    return record.clock.inferred and not record.clock.offsets_min.values.any()


def _count_doses(record: Record) -> int:
    return len(record.long_acting_u) + len(record.bolus_u) + len(record.carbs_g)


def count_readings(record: Record) -> int:
    return len(record.glucose_mmol_l) + len(record.out_of_range) + len(record.meter_mmol_l)


def summary(record: Record) -> str:
    first, last = (record.clock.to_datetime(t_min).date() for t_min in record.span_min)
    return f"{count_readings(record):,} readings from {first} to {last}"


def keep(clinic: Clinic, person: int, files: Sequence[int], added: Addition) -> None:
    store, record = clinic.store, added.record
    kept = summary(record), record.notes, added.plain_table, added.prescribed
    number = store.add_import(person, files, *kept, added.effect.is_unsettled)
    if added.prescribed and added.effect.is_taken:
        store.prescribe(person, Prescription.of(added.prescribed), number)
