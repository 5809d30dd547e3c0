"""A sheet's glucose: from a sensor, or typed into a diary's columns."""

import re

import numpy as np

from dosefit.core.arrays import Bools, Floats, Ints
from dosefit.core.errors import InputError
from dosefit.readers.diaries.cells import Cells, reading_cell
from dosefit.readers.diaries.columns import READINGS
from dosefit.readers.diaries.layout import note_ignored, unclear
from dosefit.readers.diaries.moments import TimeOfDay, moment_in
from dosefit.readers.diaries.remarks import add_cells, row_marks
from dosefit.readers.diaries.times import SheetTimes
from dosefit.readers.logs.entries import is_sparse
from dosefit.readers.logs.log import LOW_AND_HIGH
from dosefit.readers.logs.marks import Mark, marks_in, meal_marks_in
from dosefit.readers.logs.remarks import RAISED_KETONES_MMOL_L, add_meal_marks, has
from dosefit.readers.tables.cells import each_distinct, unit_in, words
from dosefit.readers.tables.table import TextTable
from dosefit.record import GlucoseUnit
from dosefit.record.units import MIN_PER_DAY

_UNIT_WORDS = {GlucoseUnit.MMOL_L: "mmol( l)?", GlucoseUnit.MG_DL: "mg( dl)?"}
_MOST_IN_A_DIARYS_DAY = 8
_STILL_FASTING_MIN = 150
_MOST_KETONES_MMOL_L = 8.0
_NO_GLUCOSE = Mark.CONTROL_TEST | Mark.KETONES
_OF_MEALS = Mark.AFTER_MEAL | Mark.BEFORE_MEAL | Mark.BEFORE_DINNER


def read_glucose(times: SheetTimes, marks: Ints) -> Ints:
    """Takes the marks of each row, and returns those that were applied to a reading."""
    table, log, applied = times.table, times.log, np.zeros_like(marks)
    found = [
        (r, i)
        for r, at in times.columns.items()
        if r.startswith((*READINGS, "fasting"))
        for i in at
    ]
    for role, index in sorted(found, key=lambda pair: not pair[0].startswith("glucose")):
        moment = times.moment(index)
        if (
            role.startswith("reading")
            and len(found) > 1
            and not times.is_diary
            and (moment is None or moment.is_vague)
        ):
            note_ignored(table, index, log)
            times.columns.setdefault("ignored", []).append(index)
            continue
        t_min, assumed = times.at(index, dose=False)
        filled = table.filled(index)
        typed = moment is not None or bool(assumed[filled].any()) or is_sparse(t_min[filled])
        meter = _is_meter(times, role, index, typed)
        log.times_assumed |= bool(assumed[filled].any())
        if meter:
            others = [table.filled(i) for r, i in found if i != index and not r.startswith("gluc")]
            alone = filled & ~np.any(others, axis=0)
            applied |= _read_meter(times, role, index, t_min, marks * filled, alone)
        else:
            unit = unit_in(role) or _unwritten_unit(times, table, index, role)
            values = _values(table, index, _UNIT_WORDS[unit], meter)
            log.add_glucose(
                t_min, values, unit, meter, table if typed and filled.sum() > 2 else None
            )
        if moment is None and not {"moment", "meal"} & times.columns.keys():
            log.note(
                "Readings with no time of day, placed at noon: {}. If they are fasting readings, "
                f"say so in the header, or give `columns` 'fasting={table.title(index)[:40]}'.",
                (assumed & filled & (log.clock.minute_of_day(t_min) == MIN_PER_DAY / 2)).sum(),
            )
    for index in times.columns.get("other_unit_mmol_l", ()):
        values = table.numbers(index)
        log.add("other_unit_mmol_l", times.t_min[values > 0], values[values > 0])
    return applied


def _read_meter(
    times: SheetTimes, role: str, index: int, t_min: Floats, marks: Ints, alone: Bools
) -> Ints:
    """A row's marks are about this reading if it stands `alone`, or if its header is open."""
    table, log, moment = times.table, times.log, times.moment(index)
    cells = Cells.of(table, index, reading_cell)
    t_min = times.with_own_times(t_min, cells.minute_of_day)
    unit = unit_in(role) or _unwritten_unit(times, cells.parts[0], index, role)
    # "Ketones" in the notes of a whole day does not make its fasting reading something else.
    whole_day = ~alone | ~times.timed | (moment is not None)
    marks = marks & ~(Mark.NOT_TAKEN | Mark.UNEXPLAINED).value & ~(_NO_GLUCOSE.value * whole_day)
    by_header = meal_marks_in(table.title(index))
    if by_header is Mark.BEFORE_MEAL:
        marks &= ~Mark.AFTER_MEAL.value
    elif moment:
        marks &= ~_OF_MEALS.value | alone * Mark.AFTER_MEAL.value
    own = each_distinct(cells.rest, lambda rest: marks_in(rest).value, int)
    both = marks | own
    control, ketones = has(both, Mark.CONTROL_TEST), has(both, Mark.KETONES)
    log.note("Control tests of the meter left out: {}.", control.sum())
    raised = np.zeros_like(ketones)
    for part in cells.parts:
        values = _values(part, index, _UNIT_WORDS[unit], meter=True)
        raised |= values >= RAISED_KETONES_MMOL_L
        ketones &= ~(values > _MOST_KETONES_MMOL_L) & ~np.isinf(values)
        log.add_glucose(t_min, np.where(control | ketones, np.nan, values), unit, True, table)
    add_cells(times, index, ketones & raised, "Ketones")
    unread = has(own, Mark.UNEXPLAINED | Mark.NOT_TAKEN) | (has(own, Mark.KETONES) & ~ketones)
    unread |= ~each_distinct(cells.rest, lambda rest: _agrees(moment, rest), bool)
    if moment and moment.name == "fasting":  # its own time may take it out of the fasting ones
        unread |= np.abs(cells.minute_of_day - moment.reading_min) > _STILL_FASTING_MIN
    add_cells(times, index, unread | ((cells.rest != "") & ~cells.parts[0].filled(index)))
    add_meal_marks(log, t_min, (both | by_header.value) * table.filled(index))
    if moment:  # a note that gives the reading another time of day is for someone to read
        marks &= ~Mark.TIME_OF_DAY.value
    return marks & ~(Mark.KETONES.value * ~ketones)


def _agrees(moment: TimeOfDay | None, rest: str) -> bool:
    """Whether the words beside a reading leave its column's time of day standing."""
    other = moment_in(rest)[0]
    return moment is None or other is None or other.name in (moment.name, "before")


def _is_meter(times: SheetTimes, role: str, index: int, typed: bool) -> bool:
    """A column that says only "glucose" is a meter in a diary."""
    if role.startswith("glucose"):
        title = times.table.title(index)
        says_sensor = re.search(r"_|sensor|cgm|sgv|egv|interstit|historic|gewebe", title.lower())
        named = words(title) in map(words, times.log.options.columns.values())
        days = times.days_logged
        seldom = 2 < times.table.filled(index).sum() <= _MOST_IN_A_DIARYS_DAY * days and days > 2
        diary = seldom or "long_acting_u" in times.columns or not times.timed.any()
        diary |= bool(has(row_marks(times), _NO_GLUCOSE | _OF_MEALS).any())
        return typed and times.is_diary and diary and not says_sensor and not named
    return typed or role.startswith(("meter", "fasting"))


def _values(table: TextTable, index: int, unit_words: str, meter: bool) -> Floats:
    in_g_per_l = re.search(r"\bg l$", words(table.title(index)))
    values = table.numbers(index, LOW_AND_HIGH, unit_words)
    if (
        meter and np.isinf(values).any()
    ):  # a typed ">200" is far from a meter's HI, so the bound itself is the reading
        bounds = each_distinct(table.texts(index), lambda t: t.lstrip("<> "), object)
        bound = table.with_column(index, bounds).numbers(index, {".*": np.nan})
        low, high = (3.0, 27.0) if unit_words.startswith("mmol") else (54, 490)
        values = np.where(
            np.isinf(values) & (bound > low) & (bound < high),
            bound * (1 - 0.02 * (values < 0)),
            values,
        )
    return values * 100 if in_g_per_l else values


def _unwritten_unit(times: SheetTimes, table: TextTable, index: int, role: str) -> GlucoseUnit:
    """The unit in the cells or in a unit column, or else the only one that the values allow."""
    title, columns = table.title(index), times.columns
    cells = {*table.texts(index), *table.texts(columns.get("unit", [-1])[0])}
    written = {unit for cell in cells if (unit := unit_in(cell))}
    if re.search(r"\bg l$", words(title)):
        written = {GlucoseUnit.MG_DL}
    if len(written) == 1:
        return written.pop()
    values = table.numbers(index, {".*": np.nan}, "|".join(_UNIT_WORDS.values()))
    values, moment = values[values > 0], times.moment(index)
    if role == "reading" and moment and moment.is_vague and len(values) > 4:
        whole = (values % 1 == 0).all()  # as units of insulin and grams are, and mmol/L is not
        if whole and np.median(values) < 70:
            raise unclear(table, index)
    beside = {unit for other in columns if other.startswith(READINGS) and (unit := unit_in(other))}
    beside = beside or ({times.log.unit} if times.log.unit else set())
    if not written and len(beside) == 1 and len(values) < 5:
        return beside.pop()
    in_mmol_l = np.sum(values < 35) >= 0.8 * len(values)
    if not written and (in_mmol_l or (np.mean(values >= 20) >= 0.8 and np.median(values) > 45)):
        unit = GlucoseUnit.MMOL_L if in_mmol_l else GlucoseUnit.MG_DL
        if role == "reading" and beside - {unit}:
            raise unclear(table, index)
        times.log.note(
            f"Glucose has no unit in its header; its values can only be {unit}.", not beside
        )
        return unit
    raise InputError(
        "unknown_unit",
        f"{table.name}: the column {title!r} has no single unit. Give `columns` "
        f"'glucose_mg_dl={title}' or `columns` 'glucose_mmol_l={title}'.",
    )
