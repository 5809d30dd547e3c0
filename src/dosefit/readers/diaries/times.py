"""When each cell of a sheet happened: at its row's time, a time beside it, or a named moment."""

import functools
import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dosefit.core.arrays import Bools, Floats
from dosefit.core.errors import InputError
from dosefit.physiology.insulins import insulin_in
from dosefit.readers.diaries import moments
from dosefit.readers.diaries import prescription as sheet_prescription
from dosefit.readers.diaries.columns import READINGS, ColumnRoles
from dosefit.readers.diaries.dates import full_times, has_dates, moment_word
from dosefit.readers.diaries.moments import TimeOfDay, moment_in
from dosefit.readers.logs.log import SourceLog
from dosefit.readers.logs.merge import strays
from dosefit.readers.tables.cells import Texts, each_distinct, words
from dosefit.readers.tables.table import TextTable
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

DOSES = ("bolus_u", "long_acting_u", "dose", "basal")
_DATA = (*READINGS, "fasting", "other_unit", *DOSES, "carbs_g", "meal")
_NO_WORDS = ("person", "id", *sheet_prescription.KEYS)
_SERIAL = re.compile(r"\d{5}[\d.:,\s]*")
_HEADING = (
    r"(week|wk|woche|kw|semana|semaine|month|page|january|february|march|april|may|june|july"
    r"|august|september|october|november|december) ?\d*"
)
_MOST_DIARY_ROWS_A_DAY, _MOST_FOOTER_ROWS = 20, 10
_SAME_MOMENT_MIN = 5 * MIN_PER_H
_AFTER_A_MEAL_MIN = 2 * MIN_PER_H


def _is_a_date(text: Texts) -> bool:
    """A sentence that holds a date is none."""
    is_sentence = len(re.findall(r"[^\W\d]{2,}", text[0][:200])) > 3
    return not is_sentence and (has_dates(text) or _SERIAL.fullmatch(text[0]) is not None)


@dataclass(frozen=True)
class SheetTimes:
    table: TextTable
    columns: ColumnRoles
    log: SourceLog
    t_min: Floats
    """Of each row; midnight if it has only a date."""
    timed: Bools

    @classmethod
    def of(cls, table: TextTable, columns: ColumnRoles, log: SourceLog) -> Self:
        time = columns.get("time", [-1])[0]
        if time < 0 and "date" not in columns:
            message = f"{table.name} has no times. Name their column with `columns` time=NAME."
            raise InputError("bad_time", message)
        texts, timed = full_times(table, columns, time)
        data = [i for role, found in columns.items() if role.startswith(_DATA) for i in found]
        filled = np.any([np.zeros(len(table), bool), *map(table.filled, data)], axis=0)
        bare, values = ~filled, table.only(data)
        for row in range(len(table))[-_MOST_FOOTER_ROWS:]:  # a footer's words stand in any column
            bare[row] |= not re.search(r"\d", "".join(values.row(row)))
        bare[bare] = [not _is_a_date(text) for text in texts[bare, np.newaxis]]
        texts[bare], undated = "", table[bare] if bare.any() else None
        if (footer := bare & filled).any():
            table, texts, timed = table[~footer], texts[~footer], timed[~footer]
        # With its full time, a row that leaves its date to one above is a copy only on that day.
        rows, width = table.row_numbers, len(table.header)
        table, t_min = log.dated(table.with_column(width, texts), width)
        timed = timed[rows.searchsorted(table.row_numbers)]
        dated_min = log.clock.wall_min(t_min[~np.isnan(t_min)])
        has_clock = ":" in "".join(texts[:5]) and len(set(dated_min[:1000])) < 2
        if (
            not (dated_min % MIN_PER_DAY).any()
            and not has_clock
            and "format_version" not in columns
        ):
            timed[:] = False
        times = cls(table, columns, log, t_min, timed)
        times._refuse_undated()
        if undated:
            times._keep_words_of(undated)
        return times

    def _keep_words_of(self, undated: TextTable) -> None:
        """Words in a row without a date go with the row above, and a footer's with the latest."""
        known = [i for role, at in self.columns.items() if role in _NO_WORDS for i in at]
        wanted = {i for at in self.columns.values() for i in at}.difference(known)
        rows = (undated.only(sorted(wanted)).row(row) for row in range(len(undated)))
        texts = np.array([" ".join(row).strip() for row in rows], object)
        kept = each_distinct(texts, lambda text: not re.fullmatch(_HEADING, words(text)), bool)
        dated = np.flatnonzero(~np.isnan(self.t_min))
        above = self.table.row_numbers[dated].searchsorted(undated.row_numbers[kept]) - 1
        if len(dated):  # a table may have its latest row first
            outside = (above < 0) | (above == len(dated) - 1)
            t_min = np.where(outside, np.nanmax(self.t_min), self.t_min[dated[above]])
            self.log.add_remarks(t_min, texts[kept])

    @functools.cached_property
    def days(self) -> Floats:
        """The number of each row's day."""
        return self.log.clock.wall_min(self.t_min) // MIN_PER_DAY

    @functools.cached_property
    def dates(self) -> Floats:
        """The days that have a row, in order."""
        return np.unique(self.days[~np.isnan(self.days)])

    @property
    def days_logged(self) -> int:
        return len(self.dates)

    @functools.cached_property
    def is_diary(self) -> bool:
        return len(self.table) <= _MOST_DIARY_ROWS_A_DAY * max(self.days_logged, 1)

    def _data_columns(self, roles: tuple[str, ...] = _DATA) -> list[int]:
        return [i for role, found in self.columns.items() if role.startswith(roles) for i in found]

    def _refuse_undated(self) -> None:
        table, t_min = self.table, self.t_min
        undated = np.isnan(t_min) | (~self.timed & (not self.is_diary))
        undated[undated] = np.any([table[undated].filled(i) for i in self._data_columns()], axis=0)
        if undated.any():
            raise table.error(undated, "bad_time", "it has no time. Add one or delete the row.")
        lone = ~np.isnan(t_min)
        lone[lone] = strays(t_min[lone])
        if lone.any():
            day = self.log.clock.to_datetime(t_min[lone][0]).date()
            raise table.error(
                lone, "bad_time", f"{day} is far from all other rows. Check the year."
            )

    def moment(self, index: int) -> TimeOfDay | None:
        """The time of day in a column's header. A night column after the evening's is next day."""
        if index in self.columns.get("fasting", ()):
            return moments.FASTING
        moment = moment_in(self.table.title(index))[0]
        if moment and 0 <= moment.reading_min < 4 * MIN_PER_H:
            left = (moment_in(self.table.title(i))[0] for i in self._data_columns() if i < index)
            if any(other and other.reading_min >= 4 * MIN_PER_H for other in left):
                dose_min = moment.dose_min + MIN_PER_DAY * moment.is_clock_time
                return replace(
                    moment, reading_min=moment.reading_min + MIN_PER_DAY, dose_min=dose_min
                )
        return moment

    def on_day(self, minutes: Floats | float) -> Floats:
        """That many minutes after the midnight that begins each row's day."""
        return self.log.clock.from_wall(self.days * MIN_PER_DAY + minutes)

    def at(
        self, index: int, dose: bool, usual: TimeOfDay = moments.ANY_TIME
    ) -> tuple[Floats, Bools]:
        """The times of a column's cells, and which of them are assumed and not written."""
        moment, time = self.moment(index), self._time_column(index, dose)
        t_min, timed = self.t_min, self.timed
        sharing = [
            i
            for i in self._data_columns()
            if self._time_column(i, i in self._data_columns(DOSES)) == time
        ]
        if time != self.columns.get("time", [-1])[0]:
            texts, timed = full_times(self.table, self.columns, time)
            t_min = self.log.times(self.table.with_column(time, texts), time)
        if moment is None and not any(map(self.moment, sharing)) and timed.all():
            return t_min, ~timed
        if moment in (moments.BEFORE_A_MEAL, moments.AFTER_A_MEAL):
            beside = any(self.moment(i) == moments.BEFORE_A_MEAL for i in sharing)
            if moment == moments.AFTER_A_MEAL and beside and self._spans_the_day(sharing):
                t_min = t_min + _AFTER_A_MEAL_MIN
        elif moment:
            t_min, timed = self._at_moment(t_min, timed, moment, dose, self._spans_the_day(sharing))
        elif dose and self._spans_the_day([i for i in sharing if self._is_part_of_day(i)]):
            timed = np.zeros_like(timed)  # the row's one time cannot be that of everything in it
        assumed_min = self._assumed_min(
            index, moment, dose, t_min[timed & self.table.filled(index)], usual
        )
        exact = moment is not None and moment.is_clock_time
        return np.where(timed, t_min, self.on_day(assumed_min)), ~timed & (not exact)

    def with_own_times(self, t_min: Floats, minute_of_day: Floats) -> Floats:
        """A cell's own time, as in "20 at 10pm", is on the day that is nearest its column's."""
        if np.isnan(minute_of_day).all():
            return t_min
        own_min = self.on_day(minute_of_day)
        own_min += MIN_PER_DAY * (t_min - own_min > 0.75 * MIN_PER_DAY)
        return np.where(np.isnan(own_min), t_min, own_min)

    def _is_part_of_day(self, index: int) -> bool:
        return self.moment(index) not in (moments.BEFORE_A_MEAL, moments.AFTER_A_MEAL)

    def _spans_the_day(self, indices: list[int]) -> bool:
        """Whether some row has entries of two times of day."""
        filled: dict[str, Bools] = {}
        for index in indices:
            if moment := self.moment(index):
                filled[moment.name] = self.table.filled(index) | filled.get(moment.name, False)
        return len(filled) > 1 and bool((np.sum(list(filled.values()), axis=0) > 1).any())

    def _at_moment(
        self, t_min: Floats, timed: Bools, moment: TimeOfDay, dose: bool, row_is_a_day: bool
    ) -> tuple[Floats, Bools]:
        """The written time holds where it can be that of the moment."""
        late_min = t_min - self.on_day(moment.dose_min if dose else moment.reading_min)
        if row_is_a_day:
            return t_min, timed & (moment.name == "fasting") & (np.abs(late_min) <= 3 * MIN_PER_H)
        if moment.name == "random":
            return t_min, timed
        # In a row for the whole day, a bedtime of 10:30 is in the evening and 00:30 is next day.
        days = self.on_day(0)[~np.isnan(self.t_min)]
        for shift_min in (MIN_PER_DAY, MIN_PER_DAY / 2) if len(set(days)) == len(days) else ():
            shifted = (np.abs(late_min + shift_min) <= 3 * MIN_PER_H) & (
                "own_time" in self.columns or len(self.columns.get("time", ())) > 1
            )
            t_min, late_min = t_min + shift_min * shifted, late_min + shift_min * shifted
        off_min = np.abs((late_min + MIN_PER_DAY / 2) % MIN_PER_DAY - MIN_PER_DAY / 2)
        night = moment.name == "night" and not dose
        return t_min, timed & (off_min <= _SAME_MOMENT_MIN + 3 * MIN_PER_H * night)

    def _assumed_min(
        self,
        index: int,
        moment: TimeOfDay | None,
        dose: bool,
        written_min: Floats,
        usual: TimeOfDay,
    ) -> Floats:
        """Each row's minute of the day, from the header and the row's own word for it."""
        if dose and moment is None and len(written_min):  # as on the days that have a time
            minutes, counts = np.unique(
                self.log.clock.minute_of_day(written_min), return_counts=True
            )
            usual = replace(usual, dose_min=minutes[counts.argmax()])
        relative = moment is None or not self._is_part_of_day(index)

        def minute(label: str) -> float:
            found = moment_in(f"{label} {moment.name if moment else ''}")[0] if relative else moment
            return (found or usual).dose_min if dose else (found or usual).reading_min

        labels = [*self.columns.get("moment", ()), *self.columns.get("meal", ()), -1][0]
        worded = each_distinct(
            self.table.texts(self.columns.get("time", [-1])[0]), moment_word, object
        )
        return each_distinct(self.table.texts(labels) + " " + worded, minute, np.float64)

    def _time_column(self, index: int, dose: bool) -> int:
        """A time column with this one's moment or insulin, or else the one beside it."""
        title, moment = self.table.title(index), self.moment(index)
        for time in self.columns.get("own_time", ()):
            own, rest = moment_in(self.table.title(time))
            insulin = insulin_in(self.table.title(time))
            of_dose = insulin or re.search("insulin|dos[ei]|inject|basal|bolus|acting", rest)
            fits = own is None or (moment is not None and own.name == moment.name)
            if "taken" in rest.split() and not of_dose and not own:
                fits = time == index + 1
            elif of_dose or rest != "time":
                fits &= bool(of_dose) == dose and insulin in (None, insulin_in(title))
            if fits:
                return time
        times = self.columns.get("time", [-1])
        data = self._data_columns()
        apart = [
            t
            for a, t in zip([-1, *times], times, strict=False)
            if t == times[0] or any(a < i < t for i in data)
        ]
        apart = [t for t in apart if t == times[0] or not has_dates(self.table.texts(t))]
        if times[0] < min(data):
            return max(t for t in apart if t < index)
        return min((t for t in apart if t > index), default=apart[-1])
