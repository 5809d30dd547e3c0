"""A folder of real records, and the share of its people that is kept out of tuning."""

import functools
import hashlib
import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import Literal

from pydantic import Field

from dosefit.core.errors import DosefitError, InputError
from dosefit.simulation.real_days import Days, RealDays, days_of
from dosefit.simulation.settings import Settings, Share

_MOST_RECORDS = 5000


class RealRecords(Settings):
    folder: str
    """Each file, zip or folder in it is one record."""
    use: Literal["all", "tuning", "held-out"] = "all"
    held_out: Share = 1 / 3
    person: re.Pattern[str] = re.compile(r"^\d+(?=_)")
    """The part of a file's name that says whose it is. Without a match, a file is a person."""
    timezone: str | None = None
    date_order: str | None = None
    columns: dict[str, str] = Field(default_factory=dict)

    def paths(self) -> list[Path]:
        try:
            paths = sorted(p for p in Path(self.folder).iterdir() if not p.name.startswith("."))
        except (OSError, ValueError) as error:
            message = f"Cannot list {self.folder}: {error}. Give a folder of records."
            raise InputError("bad_scenario", message) from None
        if len(paths) > _MOST_RECORDS:
            message = f"{self.folder} holds over {_MOST_RECORDS:,} records. Use fewer."
            raise InputError("bad_scenario", message)
        return paths

    def person_of(self, path: Path) -> str:
        match = self.person.search(path.name)
        return match[0] if match else path.stem

    def is_held_out(self, person: str) -> bool:
        """By the name alone, so that nobody changes sides when records are added."""
        digest = hashlib.sha256(person.encode(errors="replace")).digest()
        return int.from_bytes(digest[:4]) < self.held_out * 2**32

    def chosen_paths(self) -> list[Path]:
        wanted = {"all": (False, True), "tuning": (False,), "held-out": (True,)}[self.use]
        return [path for path in self.paths() if self.is_held_out(self.person_of(path)) in wanted]

    def load(self) -> RealDays:
        """The days of every suitable record. Files are read again only when they have changed."""
        files = [file for path in self.paths() for file in (path, *path.rglob("*"))]
        stamps = tuple((file, file.lstat().st_mtime_ns) for file in files)
        return _load(self.model_dump_json(), stamps)


@functools.lru_cache(maxsize=4)
def _load(settings_json: str, _stamps: object) -> RealDays:
    from dosefit.readers import read  # brings pandas, which other cohorts do not need

    records = RealRecords.model_validate_json(settings_json)
    options = records.model_dump(include={"timezone", "date_order", "columns"})
    people: dict[str, list[Days]] = defaultdict(list)
    left_out = []
    for path in records.chosen_paths():
        try:
            days = days_of(read(path, **options))
        except DosefitError as error:
            unsuitable = error.reason == "unsuitable_record"
            left_out.append(error.message if unsuitable else f"a reading error ({error.reason})")
        else:
            people[records.person_of(path)].append(days)
    if not people:
        raise InputError(
            "bad_scenario",
            f"{records.folder} gives no real days (use = {records.use}). {summary_of(left_out)} "
            "Give records with five whole days of sensor on steady therapy; `dosefit inspect` "
            "shows how each is read.",
        )
    return RealDays.joined(list(people.values()), left_out)


def summary_of(left_out: list[str] | tuple[str, ...]) -> str:
    counted = [f"{count} with {reason}" for reason, count in Counter(left_out).most_common()]
    return f"Records left out: {'; '.join(counted) or 'none'}."
