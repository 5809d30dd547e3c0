"""Real people's days, each divided by its record's fasting level and joined into a loop."""

import functools
import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field

from dosefit.core.arrays import Bools, Floats, Ints
from dosefit.core.errors import DosefitError, InputError, NoAnswerError
from dosefit.record import Record, Series, grid
from dosefit.record.units import FASTING_RANGE_MMOL_L, MIN_PER_DAY, MIN_PER_H
from dosefit.simulation.draws import Draws
from dosefit.simulation.settings import (
    START_MINUTE_OF_DAY,
    STEP_MIN,
    STEPS_PER_DAY,
    STEPS_PER_H,
    Settings,
    Share,
)

LEAST_DAYS, _MOST_DAYS = 5, 28
_CUT_HOUR = 1  # after the evening's food and before the fasting hours
_FASTING_STEPS = slice((3 - _CUT_HOUR) * STEPS_PER_H, (6 - _CUT_HOUR) * STEPS_PER_H)
_BREAKFAST_FROM_STEP = (4 - _CUT_HOUR) * STEPS_PER_H
_MORNING_STEP = (START_MINUTE_OF_DAY // 60 - _CUT_HOUR) * STEPS_PER_H
_JOIN_STEPS = 2 * STEPS_PER_H
_LONGEST_BRIDGE_MIN, _LEAST_COVERED = 20, 0.7
_MOST_DOSE_CHANGE, _SMALL_DOSE_CHANGE_U = 0.25, 3.0
_MOST_RECORDS = 5000


class Days(NamedTuple):
    """A row for each day, from 07:00. After a record's last row comes its first."""

    shape: Floats
    """Glucose over the record's fasting level, at the day's start and after each step."""
    read: Bools
    """Whether the sensor stored a reading after each step."""
    carbs_g: Floats
    """Logged at the start of each step. NaN is a meal of unknown size."""
    early_steps: Ints
    """How long before this day's 07:00 breakfast began; 0 if it was later."""
    fasting_shape: Floats
    """The shape at that time."""


@dataclass(frozen=True, eq=False)
class RealDays:
    days: Days
    days_of_record: Ints
    records_of_person: Ints
    left_out: tuple[str, ...] = ()
    """The reason for each record that could not be used."""

    @classmethod
    def joined(cls, people: Sequence[Sequence[Days]], left_out: Sequence[str] = ()) -> Self:
        records = [days for person in people for days in person]
        return cls(
            Days(*map(np.concatenate, zip(*records, strict=True))),
            np.array([len(days.shape) for days in records]),
            np.array(list(map(len, people))),
            tuple(left_out),
        )

    def rows(self, draws: Draws, days: int) -> Ints:
        """[people, days]: each virtual person lives through one record, from any of its days."""
        whose, which, start = draws.uniform("real days", 3).T
        person = (whose * len(self.records_of_person)).astype(np.int64)
        record = _firsts(self.records_of_person)[person]
        record += (which * self.records_of_person[person]).astype(np.int64)
        length = self.days_of_record[record, None]
        day = ((start[:, None] * length).astype(np.int64) + np.arange(days)) % length
        return _firsts(self.days_of_record)[record, None] + day


def _firsts(counts: Ints) -> Ints:
    return counts.cumsum() - counts


def days_of(record: Record) -> Days:
    """The record's last whole days. Raises `NoAnswerError` if they cannot stand for steady ones."""
    sensor = _on_the_wall_clock(record, record.sensor_mmol_l())
    dates = _whole_dates(sensor)
    t_min = _steps_min(dates)
    glucose = np.interp(t_min, sensor.t_min, sensor.values)
    level = np.median(glucose[:, _FASTING_STEPS].mean(axis=1))
    if level < FASTING_RANGE_MMOL_L[0]:  # a ratio to so low a level would exaggerate every meal
        raise NoAnswerError("unsuitable_record", "a fasting level under 4.4 mmol/L")
    _check_steady_insulin(record, t_min[:, 0])

    # Where a day does not follow on from the one before, the jump is spread over two hours.
    jump = np.roll(glucose[:, -1], 1) / glucose[:, 0]
    glucose[:, :_JOIN_STEPS] *= jump[:, None] ** np.linspace(1, 0, _JOIN_STEPS)
    shape = glucose[:, :-1] / level
    edges_min = t_min - STEP_MIN / 2
    read = np.array([grid.counts(sensor, edges) > 0 for edges in edges_min])
    meals = _on_the_wall_clock(record, record.carbs_g)
    eaten = np.array([grid.counts(meals, edges) > 0 for edges in edges_min])
    carbs_g = np.array([grid.totals(meals, edges) for edges in edges_min])
    carbs_g[eaten & (carbs_g == 0)] = np.nan

    morning = eaten[:, _BREAKFAST_FROM_STEP:_MORNING_STEP]
    early_steps = np.where(morning.any(axis=1), morning.shape[1] - morning.argmax(axis=1), 0)
    starts, ends = (np.roll(shape, -_MORNING_STEP - later) for later in (0, 1))
    return Days(
        np.column_stack([starts[:, 0], ends]),
        np.roll(read, -_MORNING_STEP - 1),
        np.roll(carbs_g, -_MORNING_STEP),
        early_steps,
        shape[np.arange(len(shape)), _MORNING_STEP - early_steps],
    )


def _on_the_wall_clock(record: Record, series: Series) -> Series:
    t_min = record.clock.wall_min(series.t_min)
    order = t_min.argsort(kind="stable")
    return Series(t_min[order], series.values[order])


def _steps_min(dates: Floats) -> Floats:
    first_min = dates * MIN_PER_DAY + _CUT_HOUR * MIN_PER_H
    return first_min[:, None] + STEP_MIN * np.arange(STEPS_PER_DAY + 1.0)


def _whole_dates(sensor: Series) -> Floats:
    """Those that the sensor spans, and covers mostly: in all, and in the fasting hours."""
    dates = np.unique(sensor.t_min // MIN_PER_DAY)
    t_min = _steps_min(dates)
    bounds_min = np.concatenate([[-np.inf], sensor.t_min, [np.inf]])
    gap_min = np.diff(bounds_min)[sensor.t_min.searchsorted(t_min)]
    covered = gap_min <= _LONGEST_BRIDGE_MIN
    share = np.minimum(covered.mean(axis=1), covered[:, _FASTING_STEPS].mean(axis=1))
    whole: Floats = dates[np.isfinite(gap_min).all(axis=1) & (share >= _LEAST_COVERED)]
    if len(whole) < LEAST_DAYS:
        raise NoAnswerError("unsuitable_record", f"under {LEAST_DAYS} whole days of sensor")
    return whole[-_MOST_DAYS:]


def _check_steady_insulin(record: Record, starts_min: Floats) -> None:
    """A change of the person's own dose would pass for a response to the planted one."""
    daily_u = []
    for start_min in record.clock.from_wall(starts_min):
        edges_min = np.array([start_min, start_min + MIN_PER_DAY])
        pumped_u = np.nan_to_num(grid.basal_u(record.basal_u_per_h, edges_min))
        basal_u = pumped_u + grid.totals(record.long_acting_u, edges_min)
        daily_u.append([basal_u, basal_u + grid.bolus_u(record.bolus_u, edges_min)])
    earlier_u, later_u = (np.median(half, axis=0) for half in np.array_split(daily_u, 2))
    allowed_u = _MOST_DOSE_CHANGE * np.maximum(earlier_u, later_u)
    if (abs(later_u - earlier_u) > np.maximum(allowed_u, _SMALL_DOSE_CHANGE_U)).any():
        raise NoAnswerError("unsuitable_record", "a change in insulin of over a quarter")


class RealRecords(Settings):
    """A folder of real records, and the share of its people that is kept out of tuning."""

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
