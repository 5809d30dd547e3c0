"""A sheet's glucose: from a sensor, or typed into a diary's columns and comments."""

import re

import numpy as np

from dosefit.arrays import Floats
from dosefit.errors import InputError
from dosefit.readers.cells import ANY_TEXT, each_distinct, unit_in, words
from dosefit.readers.entries import is_sparse
from dosefit.readers.formats.sheet_columns import READINGS, names_no_reading
from dosefit.readers.formats.sheet_layout import note_ignored, unclear
from dosefit.readers.formats.sheet_moments import CLOCK, moment_in
from dosefit.readers.formats.sheet_times import SheetTimes
from dosefit.readers.log import LOW_AND_HIGH
from dosefit.readers.merge import stream
from dosefit.readers.table import TextTable
from dosefit.record import GlucoseUnit
from dosefit.record.metrics import is_below
from dosefit.record.record import METER_RANGE_MMOL_L
from dosefit.record.units import LOW_MMOL_L, MIN_PER_DAY

_UNIT_WORDS = {GlucoseUnit.MMOL_L: "mmol( l)?", GlucoseUnit.MG_DL: "mg( dl)?"}
_NOT_MEASURED = {
    r"x+|\?+|/|missed|forgot(ten)?|skipped|n/?[dt]|no (test|strips?|reading)s?|not \w+": np.nan,
    r"err(or)?|e-?\d+": np.nan,
}
_REMARK = r"\(.*?\)|[*!]+|(@|\bat\b).*"
_SEVERAL = r" ?(?:(?<![a-z])/|;|&|->|→|\bthen\b|, ) ?"
_MOST_IN_A_CELL, _MOST_IN_A_DIARYS_DAY = 4, 8
_SAYS_LOW = (
    r"(?<!no )\b(hypo\w*|"
    r"low?(?![ -](carb|fat|gi|on)\b)|shak[yi]\w*|sweat\w*|dizzy|unterzucker\w*|"
    r"bgl?|glucose|sugars?|reading|meter|juice|dextrose)\b"
)
_HYPO_ALONE = (
    r"^(had )?(an? )?(mild |bad |night )?hypo( (at|in|before|after|last|over)\D*\S* ?([ap]m)?)?\W*$"
)
_LOW_VALUE = (
    r"(?<![\d:.,/])([1-3][.,]\d|[2-6]\d)(?![\d:/]|[.,]\d| ?%"
    r"| ?(g|grams?|i?u|units?|[ap]m|min\w*|h|hrs?|hours?|carbs?|km|miles?)\b)"
)


def read_glucose(times: SheetTimes) -> None:
    table, log = times.table, times.log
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
            continue
        t_min, assumed = times.at(index, dose=False)
        filled = table.filled(index)
        typed = moment is not None or bool(assumed[filled].any()) or is_sparse(t_min[filled])
        meter = _is_meter(times, role, index, typed)
        cells = _one_reading_each(table, index) if meter else [table]
        unit = unit_in(role) or _unwritten_unit(times, cells[0], index, role)
        for part in cells:
            values = _values(part, index, _UNIT_WORDS[unit], meter)
            typed_in = table if meter or (typed and filled.sum() > 2) else None
            log.add_glucose(t_min, values, unit, meter, typed_in)
        if moment is None and not {"moment", "meal"} & times.columns.keys():
            log.note(
                "Readings with no time of day, placed at noon: {}. If they are fasting readings, "
                f"say so in the header, or give --column 'fasting={table.title(index)[:40]}'.",
                (assumed & filled & (log.clock.minute_of_day(t_min) == MIN_PER_DAY / 2)).sum(),
            )
    for index in times.columns.get("other_unit_mmol_l", ()):
        values = table.numbers(index)
        log.add("other_unit_mmol_l", times.t_min[values > 0], values[values > 0])
    if times.is_diary and log.unit:
        for index in times.columns.get("ignored", ()):
            _refuse_ignored_lows(times, index, log.unit)
            _read_lows_in_comments(times, index, log.unit)


def _is_meter(times: SheetTimes, role: str, index: int, typed: bool) -> bool:
    """A column that says only "glucose" is a meter in a diary."""
    if role.startswith("glucose"):
        title = times.table.title(index)
        says_sensor = re.search(r"_|sensor|cgm|sgv|egv|interstit|historic|gewebe", title.lower())
        named = words(title) in map(words, times.log.options.columns.values())
        days = len(np.unique(times.on_day(0)))
        seldom = 2 < times.table.filled(index).sum() <= _MOST_IN_A_DIARYS_DAY * days and days > 2
        diary = seldom or "long_acting_u" in times.columns or not times.timed.any()
        return typed and times.is_diary and diary and not says_sensor and not named
    return typed or role.startswith(("meter", "fasting"))


def _one_reading_each(table: TextTable, index: int) -> list[TextTable]:
    """A cell may hold a remark, and a reading with its repeat: "3.1 / 5.6 (after juice)"."""

    def split(text: str) -> tuple[str, ...]:
        bare = re.sub(_REMARK, " ", CLOCK.sub(" ", text).lower()).strip() or text
        parts = re.split(_SEVERAL, bare) if len(re.findall(r"[\d.,]+|lo|hi", bare)) > 1 else [bare]
        parts = parts if len(parts) <= _MOST_IN_A_CELL else [text]
        return (*parts, *[""] * _MOST_IN_A_CELL)[:_MOST_IN_A_CELL]

    parts = each_distinct(table.texts(index), split, (object, _MOST_IN_A_CELL)).T
    return [table.with_column(index, part) for n, part in enumerate(parts) if not n or part.any()]


def _values(table: TextTable, index: int, unit_words: str, meter: bool) -> Floats:
    in_g_per_l = re.search(r"\bg l$", words(table.title(index)))
    values = table.numbers(index, LOW_AND_HIGH | (_NOT_MEASURED if meter else {}), unit_words)
    if meter:  # a typed ">200" is far from a meter's HI, so the bound itself is the reading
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
        f"{table.name}: the column {title!r} has no single unit. Give --column "
        f"'glucose_mg_dl={title}' or --column 'glucose_mmol_l={title}'.",
    )


def _refuse_ignored_lows(times: SheetTimes, index: int, unit: GlucoseUnit) -> None:
    """A column under an unknown header may be one more time of day, and a low must not be lost."""
    table, title = times.table, times.table.title(index)
    readings = stream([times.log], "meter_mmol_l").values
    if not len(readings) or names_no_reading(title):
        return
    mmol_l = table.numbers(index, {ANY_TEXT: np.nan}) / unit.per_mmol_l
    mmol_l = mmol_l[mmol_l > 0]
    numeric = len(set(mmol_l)) > 2 and len(mmol_l) >= table.filled(index).sum() / 2
    if not numeric or mmol_l.min() < METER_RANGE_MMOL_L[0]:
        return
    counts_up = (np.diff(mmol_l) > 0).all()  # as the number of the day does
    alike = 0.6 < np.median(mmol_l) / np.median(readings) < 2 and not counts_up
    if alike and is_below(mmol_l).any():
        raise InputError(
            "unknown_unit",
            f"{table.name}: the column {title[:40]!r} looks like glucose with a low, but its "
            "header is not understood. Name it like 'Before dinner' or '15:00', or give --column "
            f"'ignore={title[:40]}'.",
        )


def _read_lows_in_comments(times: SheetTimes, index: int, unit: GlucoseUnit) -> None:
    """A comment such as "hypo 2.8 at 3am" is often a low's only record."""
    table, log, midnight_min = times.table, times.log, times.on_day(0)
    logged = stream([log], "meter_mmol_l")
    for row in np.flatnonzero(table.matches(index, f".*{_SAYS_LOW}.*") & ~np.isnan(times.t_min)):
        written = table.texts(index)[row][:500]
        text = written.lower()
        numbers = (float(found[0].replace(",", ".")) for found in re.finditer(_LOW_VALUE, text))
        lows = [x for x in numbers if 1 <= x / unit.per_mmol_l < LOW_MMOL_L]
        lows += [METER_RANGE_MMOL_L[0] * unit.per_mmol_l] * bool(re.search(r"\bLO\b", written))
        that_day = logged.between(midnight_min[row], midnight_min[row] + 1.25 * MIN_PER_DAY)
        if not lows and re.search(_HYPO_ALONE, text) and not (that_day.values < LOW_MMOL_L).any():
            lows = [(LOW_MMOL_L - 0.1) * unit.per_mmol_l]
        if not lows or np.isclose(that_day.values, min(lows) / unit.per_mmol_l).any():
            continue
        moment = moment_in(re.sub(r"hypo\w*|last", " ", text))[0]
        t_min = midnight_min[row] + (moment.reading_min if moment else MIN_PER_DAY / 2)
        t_min = times.t_min[row] if times.timed[row] and not moment else t_min
        log.add("meter_mmol_l", np.array([t_min]), np.array([min(lows) / unit.per_mmol_l]))
        log.note(f"The low in the comment of row {table.row_numbers[row]} counts as a reading.")
