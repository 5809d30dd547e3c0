"""When each cell of a sheet happened: at its row's time, a time beside it, or a named moment."""

import functools
import re
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import multimode

import numpy as np

from dosefit.core.arrays import Bools, Floats
from dosefit.core.errors import InputError
from dosefit.physiology.insulins import insulin_in
from dosefit.readers.diaries import moments, prescription
from dosefit.readers.diaries.columns import DATA, DOSES
from dosefit.readers.diaries.layout import PERIOD, Layout, has_dates, is_date
from dosefit.readers.diaries.moments import TimeOfDay, moment_in, moment_word
from dosefit.readers.logs.log import SourceLog
from dosefit.readers.logs.merge import strays
from dosefit.readers.tables.cells import Texts, each_distinct, json_number, words
from dosefit.readers.tables.table import ABSENT, TextTable
from dosefit.record.clock import clock_difference, time_of_day
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

_NO_WORDS = ("person", "id", "ignore", *prescription.KEYS)
_HEADING = rf"({PERIOD}|page) ?\d*"
_TIME_IN_DATE = re.compile(r"(?i)[ T]\d\d?:\d\d[\d:.+ -]*([ap]\.?m\.?|z|utc)?$")
_WITHOUT_OFFSET = re.compile(r"(?<=[ T]\d\d:\d\d)([:.\d]*)$")
_MOST_DIARY_ROWS_A_DAY, _MOST_FOOTER_ROWS = 20, 10
_AFTER_A_MEAL_MIN, _NEAR_MIN, _SAME_MOMENT_MIN = 2 * MIN_PER_H, 3 * MIN_PER_H, 5 * MIN_PER_H
_NIGHT_END_MIN = 4 * MIN_PER_H


def full_times(layout: Layout, time: int) -> tuple[Texts, Bools]:
    """Each row's date and its time in that column as one text, and whether it has the time."""
    table, columns = layout.table, layout.columns
    dated = [i for i in columns.of("date", "time") if has_dates(table, i)]
    date = next(iter([*dated, *columns.of("date")]), ABSENT)
    texts, timed = table.texts(time), np.ones(len(table), bool)
    if date != ABSENT and time not in dated:
        texts = table.filled_down(date)
        if time != ABSENT:
            days = each_distinct(texts, lambda day: _TIME_IN_DATE.sub("", day), object)
            timed = (clocks := _clock_texts(table, time)) != ""
            texts = np.where(timed, days + " " + clocks, days)
        placed = table.filled(date, time, columns.first("moment", "meal"))
        texts = np.where(placed & (table.filled(date).cumsum() > 0), texts, "")
    if "utc" in words(table.title(time)).split():
        texts = each_distinct(texts, lambda text: _WITHOUT_OFFSET.sub(r"\1Z", text), object)
    return texts, timed


def _clock_texts(table: TextTable, time: int) -> Texts:
    """7am, 0730 and a workbook's shares of a day as clock times; nothing for a word: Fasting."""
    with_point = any(re.fullmatch(r"[1-9]\d?[.,]\d\d", cell) for cell in table.distinct(time))

    def clock(text: str) -> str:
        if not with_point and re.match(r"\d(?:[.,]|$)", text) and json_number(text) < 1:
            return time_of_day(json_number(text) * MIN_PER_DAY)
        text = re.sub(r"(?i)^(\d\d?) ?([ap]\.?m\.?|h|uhr)$", r"\1:00 \2", text).removesuffix(" h")
        return "" if moment_word(text) else re.sub(r"^(\d\d?)(\d\d)(\.0)?$", r"\1:\2", text)

    return np.where(table.filled(time), table.each(time, lambda t: clock(t.strip()), object), "")


def dated_sheet(layout: Layout, log: SourceLog) -> "Sheet":
    """Refuses an entry without a time. Of the rows around the entries, the words are kept."""
    table, columns = layout.table, layout.columns
    if not columns.of("time", "date"):
        message = f"{table.name} has no times. Name their column with `columns` time=NAME."
        raise InputError("bad_time", message)
    texts, timed = full_times(layout, columns.first("time"))
    around = _rows_of_words(layout, texts)
    # With its full time, a row that leaves its date to one above is a copy only on that day.
    full = table.with_column(len(columns), np.where(around, "", texts))
    footer = around & table.filled(*columns.of(*DATA))
    entries, t_min = log.dated(full[~footer], len(columns))
    timed = timed[table.row_numbers.searchsorted(entries.row_numbers)]
    wall_min = log.clock.wall_min(t_min[~np.isnan(t_min)])
    if not (wall_min % MIN_PER_DAY).any() and "format_version" not in columns:
        # A workbook writes each date with 00:00, but one such time alone may be meant.
        timed &= ":" in "".join(texts[~around][:5]) and len(set(wall_min.tolist())) < 2
    sheet = Sheet(entries, columns, layout.above, log, t_min, timed)
    _refuse_undated(sheet)
    _refuse_swapped(sheet)
    if around.any():
        _keep_words(sheet, table[around])
    return sheet


def _rows_of_words(layout: Layout, times: Texts) -> Bools:
    """Those with neither an entry nor a date. A footer's words may stand in any column."""
    table, data = layout.table, layout.columns.of(*DATA)
    rows = ~table.filled(*data)
    ends = [table.texts(index)[-_MOST_FOOTER_ROWS:] for index in data]
    for back, cells in enumerate(reversed(list(zip(*ends, strict=True))), 1):
        rows[-back] |= not re.search(r"\d", "".join(cells))
    rows[rows] = [not is_date(text) for text in times[rows]]
    return rows


def _refuse_undated(sheet: "Sheet") -> None:
    table, t_min = sheet.table, sheet.t_min
    undated = np.isnan(t_min) | (~sheet.timed & (not sheet.is_diary))
    if (undated := undated & table.filled(*sheet.columns.of(*DATA))).any():
        raise table.error(undated, "bad_time", "it has no time. Add one or delete the row.")
    lone = ~np.isnan(t_min)
    lone[lone] = strays(t_min[lone])
    if lone.any():
        day = sheet.log.clock.to_datetime(t_min[lone][0]).date()
        raise table.error(lone, "bad_time", f"{day} is far from all other rows. Check the year.")


def _refuse_swapped(sheet: "Sheet") -> None:
    """A spreadsheet that expects the month first turns 12/05 into December, and leaves 13/05."""
    a_month_on = np.abs(np.abs(sheet.days - np.roll(sheet.days, 1)) - 29.5) < 2
    if a_month_on.any():
        typed = sheet.table.matches(len(sheet.columns), r"\d\d? \d\d? \d+.*")
        if typed.any() and (swapped := a_month_on & ~typed & ~np.roll(typed, 1)).any():
            cause = "a spreadsheet seems to have swapped day and month in some of the dates."
            raise sheet.table.error(swapped, "bad_time", f"{cause} Write them like 2024-05-14.")


def _keep_words(sheet: "Sheet", undated: TextTable) -> None:
    """Words in a row without a date go with the row above, and a footer's with the latest."""
    undated = undated.only([i for i, role in enumerate(sheet.columns) if role not in _NO_WORDS])
    texts = np.array([" ".join(undated.row(row)).strip() for row in range(len(undated))], object)
    kept = each_distinct(texts, lambda text: not re.fullmatch(_HEADING, words(text)), bool)
    dated = np.flatnonzero(~np.isnan(sheet.t_min))
    above = sheet.table.row_numbers[dated].searchsorted(undated.row_numbers[kept]) - 1
    if len(dated):  # a table may have its latest row first
        outside = (above < 0) | (above == len(dated) - 1)
        t_min = np.where(outside, np.nanmax(sheet.t_min), sheet.t_min[dated[above]])
        sheet.log.add_remarks(t_min, texts[kept])


@dataclass(frozen=True)
class Sheet(Layout):
    """One person's rows with their times, and the log into which they are read."""

    log: SourceLog
    t_min: Floats
    """Of each row; midnight if it has only a date."""
    timed: Bools

    @functools.cached_property
    def days(self) -> Floats:
        """The number of each row's day."""
        return self.log.clock.wall_min(self.t_min) // MIN_PER_DAY

    @functools.cached_property
    def dates(self) -> Floats:
        """The days that have a row, in order."""
        return np.unique(self.days[~np.isnan(self.days)])

    @property
    def is_diary(self) -> bool:
        return len(self.table) <= _MOST_DIARY_ROWS_A_DAY * max(len(self.dates), 1)

    @functools.cached_property
    def moments(self) -> dict[int, TimeOfDay | None]:
        """The time of day in each data column's header. A night after a day's is the next one."""
        found, after_day = {}, False
        for index in sorted(self.columns.of(*DATA)):
            fasting = self.columns[index] == "fasting"
            moment = moments.FASTING if fasting else moment_in(self.table.title(index))[0]
            night = moment is not None and 0 <= moment.reading_min < _NIGHT_END_MIN
            found[index] = moment.next_day() if moment and night and after_day else moment
            after_day |= moment is not None and moment.reading_min >= _NIGHT_END_MIN
        return found

    def on_day(self, minutes: Floats | float) -> Floats:
        """That many minutes after the midnight that begins each row's day."""
        return self.log.clock.from_wall(self.days * MIN_PER_DAY + minutes)

    def with_own_times(self, t_min: Floats, minute_of_day: Floats) -> Floats:
        """A cell's own time, as in "20 at 10pm", is on the day that is nearest its column's."""
        if np.isnan(minute_of_day).all():
            return t_min
        own_min = self.on_day(minute_of_day)
        own_min += MIN_PER_DAY * (t_min - own_min > 0.75 * MIN_PER_DAY)
        return np.where(np.isnan(own_min), t_min, own_min)

    def at(self, index: int) -> tuple[Floats, Bools]:
        """The times of a column's cells, and which of them are assumed and not written."""
        moment, time = self.moments[index], self._time_columns[index]
        sharing = {i: m for i, m in self.moments.items() if m and self._time_columns[i] == time}
        t_min, timed = self.t_min, self.timed
        if time != self.columns.first("time"):
            texts, timed = full_times(self, time)
            t_min = self.log.times(self.table.with_column(time, texts), time)
        if moment is None:
            parts_of_day = {i: m for i, m in sharing.items() if not m.is_relative}
            if self.columns[index] in DOSES and self._spans_the_day(parts_of_day):
                timed = np.zeros_like(timed)  # the row's one time cannot be that of all in it
        elif not moment.is_relative:
            t_min, timed = self._at_moment(index, moment, t_min, timed, sharing)
        elif moment == moments.AFTER_A_MEAL and moments.BEFORE_A_MEAL in sharing.values():
            t_min = t_min + _AFTER_A_MEAL_MIN * self._spans_the_day(sharing)
        if not timed.all():
            assumed_min = self._assumed_min(index, t_min[timed & self.table.filled(index)])
            t_min = np.where(timed, t_min, self.on_day(assumed_min))
        return t_min, ~timed & (not (moment and moment.is_clock_time))

    def _spans_the_day(self, columns: dict[int, TimeOfDay]) -> bool:
        """Whether some row has entries of two times of day."""
        names = {moment.name for moment in columns.values()}
        alike = ([i for i, moment in columns.items() if moment.name == name] for name in names)
        return len(names) > 1 and bool(np.max(sum(self.table.filled(*at) for at in alike)) > 1)

    def _at_moment(
        self,
        index: int,
        moment: TimeOfDay,
        t_min: Floats,
        timed: Bools,
        sharing: dict[int, TimeOfDay],
    ) -> tuple[Floats, Bools]:
        """The written time holds where it can be that of the moment."""
        if not timed.any():
            return t_min, timed
        dose = self.columns[index] in DOSES
        late_min = t_min - self.on_day(moment.minute(dose))
        if self._spans_the_day(sharing):
            return t_min, timed & (moment.name == "fasting") & (np.abs(late_min) <= _NEAR_MIN)
        if moment.name == "random":
            return t_min, timed
        row_is_a_day = len(self.dates) == np.isfinite(self.t_min).sum()
        if row_is_a_day and ("own_time" in self.columns or self.columns.count("time") > 1):
            # A bedtime of 00:30 is on the next day, and one of 10:30 in the evening.
            for shift_min in (MIN_PER_DAY, MIN_PER_DAY / 2):
                by_min = shift_min * (np.abs(late_min + shift_min) <= _NEAR_MIN)
                t_min, late_min = t_min + by_min, late_min + by_min
        most_min = _SAME_MOMENT_MIN + _NEAR_MIN * (moment.name == "night" and not dose)
        return t_min, timed & (np.abs(clock_difference(late_min, 0)) <= most_min)

    def _assumed_min(self, index: int, written_min: Floats) -> Floats | float:
        """Each row's minute of the day, from the header and the row's own word for it."""
        moment, dose = self.moments[index], self.columns[index] in DOSES
        if moment and not moment.is_relative:
            return moment.minute(dose)
        usual = moments.LUNCH if self.columns[index] == "bolus_u" else moments.ANY_TIME
        if dose and moment is None and len(written_min):  # as on the days that have a time
            minutes = self.log.clock.minute_of_day(written_min).tolist()
            usual = replace(usual, dose_min=min(multimode(minutes)))

        def minute(label: str) -> float:
            return (moment_in(f"{label} {moment.name if moment else ''}")[0] or usual).minute(dose)

        labels = self.table.texts(self.columns.first("moment", "meal"))
        worded = self.table.each(self.columns.first("time"), moment_word, object)
        return each_distinct(labels + " " + worded, minute, float)

    @functools.cached_property
    def _time_columns(self) -> dict[int, int]:
        """For each data column, the column of times that names it, or else the one beside it."""
        own = self.columns.of("own_time")
        return {
            index: next((t for t in own if self._is_time_of(t, index)), self._time_beside(index))
            for index in self.moments
        }

    def _is_time_of(self, time: int, index: int) -> bool:
        """Whether a header such as "Bedtime time", "Lantus time" or "Time taken" means a column."""
        title, dose = self.table.title(time), self.columns[index] in DOSES
        (own, rest), insulin, moment = moment_in(title), insulin_in(title), self.moments[index]
        if own and not (moment and moment.name == own.name):
            return False
        if insulin or re.search("insulin|dos[ei]|inject|basal|bolus|acting", rest):
            return dose and insulin in (None, insulin_in(self.table.title(index)))
        if own is None and "taken" in rest.split():
            return time == index + 1
        return rest == "time" or not dose

    def _time_beside(self, index: int) -> int:
        """Columns headed "Time" each lead a group of data columns, or else each end one."""
        first, times = self.columns.first("time"), self.columns.of("time")
        of_groups = [first] + [
            time
            for before, time in pairwise(times)
            if any(before < i < time for i in self.moments) and not has_dates(self.table, time)
        ]
        if first < min(self.moments):
            return max(time for time in of_groups if time < index)
        return min((time for time in of_groups if time > index), default=of_groups[-1])
