"""A sheet's glucose: from a sensor, or typed into a diary's columns."""

import re

import numpy as np

from dosefit.core.arrays import Bools, Floats, Ints
from dosefit.core.errors import InputError
from dosefit.readers.diaries.cells import Cells, reading_cell
from dosefit.readers.diaries.columns import READINGS, named_as, written_unit
from dosefit.readers.diaries.layout import note_ignored, unclear
from dosefit.readers.diaries.moments import TimeOfDay, moment_in
from dosefit.readers.diaries.remarks import add_cells
from dosefit.readers.diaries.times import Sheet
from dosefit.readers.logs.entries import is_sparse
from dosefit.readers.logs.log import LOW_AND_HIGH
from dosefit.readers.logs.remarks import (
    RAISED_KETONES_MMOL_L,
    Mark,
    add_meal_marks,
    has,
    meal_marks_in,
)
from dosefit.readers.tables.cells import each_distinct, json_number, unit_in, words
from dosefit.readers.tables.table import TextTable
from dosefit.record import GlucoseUnit
from dosefit.record.units import MIN_PER_DAY

_UNIT_WORDS = {GlucoseUnit.MMOL_L: "mmol( l)?", GlucoseUnit.MG_DL: "mg( dl)?"}
_TYPED_BOUNDS = {GlucoseUnit.MMOL_L: (3.0, 27.0), GlucoseUnit.MG_DL: (54, 490)}
_MOST_IN_A_DIARYS_DAY = 8
_STILL_FASTING_MIN = 150
_MOST_KETONES_MMOL_L = 8.0
_NO_GLUCOSE = Mark.CONTROL_TEST | Mark.KETONES
_OF_MEALS = Mark.AFTER_MEAL | Mark.BEFORE_MEAL | Mark.BEFORE_DINNER


def read_glucose(sheet: Sheet, marks: Ints) -> Ints:
    """Takes the marks of each row, and returns those that were applied to a reading."""
    table, columns, log, applied = sheet.table, sheet.columns, sheet.log, np.zeros_like(marks)
    found = sorted(columns.of(*READINGS), key=lambda index: (columns[index] != "glucose", index))
    for index in found:
        moment, filled = sheet.moments[index], table.filled(index)
        vague = columns[index] == "reading" and (moment is None or moment.is_vague)
        if vague and len(found) > 1 and not sheet.is_diary:
            note_ignored(table, index, log)
            columns[index] = "ignored"
            continue
        t_min, assumed = sheet.at(index)
        log.times_assumed |= (untimed := bool((assumed & filled).any()))
        typed = moment is not None or untimed or is_sparse(t_min[filled])
        if _is_meter(sheet, index, typed, marks):
            others = table.filled(*(i for i in found if i != index and columns[i] != "glucose"))
            applied |= _read_meter(sheet, index, t_min, marks * filled, filled & ~others)
        else:
            unit = _unit(sheet, table, index)
            typed_in = table if typed and filled.sum() > 2 else None
            log.add_glucose(t_min, _values(table, index, unit), unit, False, typed_in)
        if untimed and moment is None and not columns.of("moment", "meal"):
            log.note(
                "Readings with no time of day, placed at noon: {}. If they are fasting readings, "
                f"say so in the header, or give `columns` 'fasting={table.title(index)[:40]}'.",
                (assumed & filled & (log.clock.minute_of_day(t_min) == MIN_PER_DAY / 2)).sum(),
            )
    for index in columns.of("other_unit_mmol_l"):
        values = table.numbers(index)
        log.add("other_unit_mmol_l", sheet.t_min[values > 0], values[values > 0])
    return applied


def _read_meter(sheet: Sheet, index: int, t_min: Floats, marks: Ints, alone: Bools) -> Ints:
    """A row's marks are about this reading if it stands `alone`, or if its header is open."""
    table, log, moment = sheet.table, sheet.log, sheet.moments[index]
    cells = Cells.of(table, index, reading_cell)
    t_min = sheet.with_own_times(t_min, cells.minute_of_day)
    unit = _unit(sheet, cells.parts[0], index)
    # "Ketones" in the notes of a whole day does not make its fasting reading something else.
    whole_day = ~alone | ~sheet.timed | (moment is not None)
    marks = marks & ~(Mark.NOT_TAKEN | Mark.UNEXPLAINED).value & ~(_NO_GLUCOSE.value * whole_day)
    by_header = meal_marks_in(table.title(index))
    if by_header is Mark.BEFORE_MEAL:
        marks &= ~Mark.AFTER_MEAL.value
    elif moment:
        marks &= ~_OF_MEALS.value | alone * Mark.AFTER_MEAL.value
    both = marks | cells.marks
    control, ketones = has(both, Mark.CONTROL_TEST), has(both, Mark.KETONES)
    log.note("Control tests of the meter left out: {}.", control.sum())
    raised = np.zeros_like(ketones)
    for part in cells.parts:
        values = _with_bounds(part, index, unit)
        raised |= values >= RAISED_KETONES_MMOL_L
        ketones &= ~(values > _MOST_KETONES_MMOL_L) & ~np.isinf(values)
        log.add_glucose(t_min, np.where(control | ketones, np.nan, values), unit, True, table)
    add_cells(sheet, index, ketones & raised, "Ketones")
    unread = has(cells.marks, Mark.UNEXPLAINED | Mark.NOT_TAKEN)
    if cells.rest.any():
        unread |= has(cells.marks, Mark.KETONES) & ~ketones
        unread |= ~each_distinct(cells.rest, lambda rest: _agrees(moment, rest), bool)
        unread |= (cells.rest != "") & ~cells.parts[0].filled(index)
    if unit is GlucoseUnit.MG_DL:  # among whole numbers, "130,54" may be two readings
        pairs = table.each(index, re.compile(r"\d{2,3},\d{2,3}").fullmatch, bool)
        unread |= pairs & (pairs.sum() < table.filled(index).sum() / 2)
    if moment and moment.name == "fasting":  # its own time may take it out of the fasting ones
        unread |= np.abs(cells.minute_of_day - moment.reading_min) > _STILL_FASTING_MIN
    add_cells(sheet, index, unread)
    add_meal_marks(log, t_min, (both | by_header.value) * table.filled(index))
    if moment:  # a note that gives the reading another time of day is for someone to read
        marks &= ~Mark.TIME_OF_DAY.value
    return marks & ~(Mark.KETONES.value * ~ketones)


def _agrees(moment: TimeOfDay | None, rest: str) -> bool:
    """Whether the words beside a reading leave its column's time of day standing."""
    other = moment_in(rest)[0]
    return moment is None or other is None or other.name in (moment.name, "before")


def _is_meter(sheet: Sheet, index: int, typed: bool, marks: Ints) -> bool:
    """A column that says only "glucose" is a meter in a diary."""
    role, title, days = sheet.columns[index], sheet.table.title(index), len(sheet.dates)
    if role != "glucose":
        return typed or role in ("meter", "fasting")
    says_sensor = re.search(r"_|sensor|cgm|sgv|egv|interstit|historic|gewebe", title.lower())
    if says_sensor or named_as(title, sheet.log.options.columns) or not (typed and sheet.is_diary):
        return False
    seldom = days > 2 and 2 < sheet.table.filled(index).sum() <= _MOST_IN_A_DIARYS_DAY * days
    marked = has(marks, _NO_GLUCOSE | _OF_MEALS).any()
    return bool(seldom or marked or "long_acting_u" in sheet.columns or not sheet.timed.any())


def _in_g_per_l(title: str) -> bool:
    return re.search(r"\bg l$", words(title)) is not None


def _values(table: TextTable, index: int, unit: GlucoseUnit) -> Floats:
    values = table.numbers(index, LOW_AND_HIGH, _UNIT_WORDS[unit])
    return values * 100 if _in_g_per_l(table.title(index)) else values


def _with_bounds(table: TextTable, index: int, unit: GlucoseUnit) -> Floats:
    """A typed ">200" is far from a meter's HI, so the bound itself is the reading."""
    values = _values(table, index, unit)
    if not np.isinf(values).any():
        return values
    bound = table.each(index, lambda text: json_number(text.lstrip("<> ")), float)
    typed = np.isinf(values) & (bound > _TYPED_BOUNDS[unit][0]) & (bound < _TYPED_BOUNDS[unit][1])
    return np.where(typed, bound * np.where(values < 0, 0.98, 1), values)


def _unit(sheet: Sheet, table: TextTable, index: int) -> GlucoseUnit:
    """That of the header, the cells or a unit column, or else the only one that fits."""
    title, columns, mapping = table.title(index), sheet.columns, sheet.log.options.columns
    if unit := GlucoseUnit.MG_DL if _in_g_per_l(title) else written_unit(title, mapping):
        return unit
    cells = *table.distinct(index), *table.distinct(columns.first("unit"))
    written = set(filter(None, map(unit_in, cells)))
    if len(written) == 1:
        return written.pop()
    values = table.numbers(index, {".*": np.nan}, "|".join(_UNIT_WORDS.values()))
    values, moment = values[values > 0], sheet.moments[index]
    if columns[index] == "reading" and moment and moment.is_vague and len(values) > 4:
        whole = (values % 1 == 0).all()  # as units of insulin and grams are, and mmol/L is not
        if whole and np.median(values) < 70:
            raise unclear(table, index)
    headed = (written_unit(table.title(other), mapping) for other in columns.of(*READINGS))
    beside = set(filter(None, headed)) or set(filter(None, [sheet.log.unit]))
    if not written and len(beside) == 1 and len(values) < 5:
        return beside.pop()
    in_mmol_l = np.sum(values < 35) >= 0.8 * len(values)
    if not written and (in_mmol_l or (np.mean(values >= 20) >= 0.8 and np.median(values) > 45)):
        unit = GlucoseUnit.MMOL_L if in_mmol_l else GlucoseUnit.MG_DL
        if columns[index] == "reading" and beside - {unit}:
            raise unclear(table, index)
        note = f"Glucose has no unit in its header; its values can only be {unit}."
        sheet.log.note(note, not beside)
        return unit
    raise InputError(
        "unknown_unit",
        f"{table.name}: the column {title!r} has no single unit. Give `columns` "
        f"'glucose_mg_dl={title}' or `columns` 'glucose_mmol_l={title}'.",
    )
