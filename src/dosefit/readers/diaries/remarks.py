"""A sheet's words: the marks that its rows carry, and the entries that are kept as remarks."""

import functools
import re
from collections import Counter

import numpy as np

from dosefit.core.arrays import Bools, Floats, Ints
from dosefit.physiology.insulins import insulin_in
from dosefit.readers.diaries import columns as titles
from dosefit.readers.diaries.moments import clock_min, moment_word
from dosefit.readers.diaries.times import Sheet
from dosefit.readers.logs.insulin_kinds import only_names_insulin
from dosefit.readers.logs.merge import stream
from dosefit.readers.logs.remarks import (
    KETONES,
    NOTES,
    RAISED_KETONES_MMOL_L,
    TAKEN,
    Mark,
    departures,
    is_no,
    is_yes,
    marks_in,
    titled,
)
from dosefit.readers.tables.cells import each_distinct, json_number, unit_in, words
from dosefit.readers.tables.table import TextTable
from dosefit.record import GlucoseUnit
from dosefit.record.metrics import is_below
from dosefit.record.remarks import low_in
from dosefit.record.units import METER_RANGE_MMOL_L, MIN_PER_DAY, VERY_LOW_MMOL_L

_TAGGING = ("moment", "meal", "notes", "ignored")
_NAMING = ("insulin_label", "insulin_name", "long_acting_name")
_FOOD = (
    r"(what i (ate|had) for |what i )?(foods?|meals?|diet|menu|ate|eaten|breakfast|lunch|dinner"
    r"|supper|snacks?|essen|mahlzeit(en)?|fruhstuck|comidas?|repas|еда|饮食)"
    r"( (foods?|eaten|menu|descriptions?|details))?"
)
_AMOUNT = r"(\d+[\s.,:/]*(kg|lbs?|st|h|hrs?|hours?|m|mins?|km|k|l|bpm|mmhg)?\.?\s*)++"
_OF_READINGS = r"\b(tags?|mark\w*|context|when|timing)\b"
_OF_THE_DOSE = r"\b(targets?|goals?|\w*ziel\w*|objetivo|cible)\b"
_TITLE = r"\b(diary|log|logbook|record|chart|sheet)\b"
_STOPPED_DAYS = 3
_CALENDAR = (
    r"(week ?day|day( of( the)? week)?|(wochen)?tag|jour|dia):"
    r"(m[oaie]|t[uh]|we|fr|s[auoá]|d[io]|lu|j[eu]|v[ei])\w{0,8}\.?"
    r"|(study )?(visit|week|day)( no| number)?:(v|visit|w|week|d|day)? ?\d+(\.0)?"
)
_TREND = r".*(trend|direction|arrow).*"
_MOST_TYPED_A_DAY, _MOST_MACHINE_WORDS = 20, 30
_SHARED = (Mark.CONTROL_TEST | Mark.KETONES | Mark.NOT_TAKEN | Mark.UNEXPLAINED).value


def row_marks(sheet: Sheet) -> Ints:
    """The `Mark` values of each row's tags, tick boxes and notes."""
    table, columns, marks = sheet.table, sheet.columns, np.zeros(len(sheet.table), int)
    for index in columns.of(*_TAGGING):
        if sheet.is_diary or columns[index] != "ignored":
            mark = functools.partial(_marks_under, table.title(index), columns[index])
            marks |= table.each(index, mark, int)
    for index in () if sheet.timed.all() else columns.of("time"):
        marks |= table.each(index, _marks_for_a_time, int)
    return marks


def _marks_for_a_time(text: str) -> int:
    return marks_in(moment_word(text)).value


@functools.lru_cache(maxsize=4096)
def _marks_under(title: str, role: str, text: str) -> int:
    """A tick stands for its column's name. "Missed" under "Tablets" says nothing of insulin."""
    if is_yes(text) and role == "ignored":
        return (Mark.CONTROL_TEST if words(title) == "control" else marks_in(title)).value
    if is_no(text) and re.fullmatch(TAKEN, words(title)):
        return Mark.NOT_TAKEN.value
    marks = marks_in(text)
    if role == "ignored" and not re.search(f"{_OF_READINGS}|type|kind|status", words(title)):
        marks &= Mark.CONTROL_TEST | Mark.UNEXPLAINED
    return marks.value


def add_cells(sheet: Sheet, index: int, rows: Bools, title: str | None = None) -> None:
    """Keep these cells. In a row without a time, each is at the time that it names, or at noon."""
    rows = rows & ~np.isnan(sheet.t_min)
    if not rows.any():
        return
    texts, t_min = sheet.table.texts(index)[rows], sheet.t_min[rows]
    if not sheet.timed[rows].all():
        minutes = np.array([clock_min(text) or MIN_PER_DAY / 2 for text in texts.tolist()])
        assumed_min = sheet.on_day(0)[rows] + minutes.clip(max=MIN_PER_DAY - 1)
        t_min = np.where(sheet.timed[rows], t_min, assumed_min)
    title = sheet.table.title(index) if title is None else title
    sheet.log.add_remarks(t_min, titled(title, texts), ~sheet.timed[rows])


def read_remarks(sheet: Sheet, applied: Ints) -> None:
    """`applied` has the marks of each row that a reading or a dose has taken up."""
    table, columns, log = sheet.table, sheet.columns, sheet.log
    lines = [line for n, line in enumerate(sheet.above.splitlines()) if _is_a_note(line, n == 0)]
    log.add_remarks(np.full(len(lines), np.nan), np.array(lines, object))
    for index in columns.of("own_time"):
        if low_in(table.title(index), GlucoseUnit.MMOL_L):  # "Hypo time" may have no reading
            add_cells(sheet, index, table.filled(index))
    for index in columns.of("notes"):
        title = table.title(index)
        if log.written_by_dosefit and title == "remark":
            add_cells(sheet, index, table.filled(index), "")
            continue
        marks = table.each(index, lambda text: marks_in(text).value, int)
        # A note that a dose was not taken may be about another dose, or a tablet.
        unread = (marks & ~applied > 0) | (marks & Mark.NOT_TAKEN.value > 0)
        add_cells(sheet, index, unread & table.filled(index), title if " " in title else "")
    for index in columns.of("time") if not sheet.timed.all() else ():
        add_cells(sheet, index, table.each(index, _marks_for_a_time, int) & _SHARED > 0)
    for index in columns.of("moment", "meal", "ignored", "unit", *_NAMING):
        add_cells(sheet, index, _unread(sheet, index, applied))


def _is_a_note(line: str, first: bool) -> bool:
    """Of the lines above the header. The others are a title, or particulars such as "Name: Ann"."""
    label, colon, _ = line[:200].partition(":")
    is_sentence = sum(word.islower() for word in label.split()) > 2 and "\t" not in line
    if is_sentence and not (first or colon or insulin_in(label) or re.search(_TITLE, words(label))):
        return True
    return bool((colon and re.fullmatch(NOTES, words(label))) or low_in(line, GlucoseUnit.MMOL_L))


def _unread(sheet: Sheet, index: int, applied: Ints) -> Bools:
    table, title, role = sheet.table, sheet.table.title(index), sheet.columns[index]
    by_device = table.filled(index).sum() > _MOST_TYPED_A_DAY * len(sheet.dates)
    if role == "ignored" and by_device and not sheet.is_diary:
        return _rare_words(table, index)
    rows = ~table.each(index, functools.partial(_is_understood, title, role), bool)
    if not rows.any():
        return rows
    if role in _TAGGING:
        marks = table.each(index, functools.partial(_marks_under, title, role), int)
        rows &= (marks == 0) | (marks & ~applied & _SHARED > 0)
    rows &= table.filled(index) & ~np.isnan(sheet.t_min)
    if not rows.any():
        return rows
    texts, unit = table.texts(index)[rows], sheet.log.unit or GlucoseUnit.MMOL_L
    kept = each_distinct(texts, functools.partial(_is_never_routine, title, unit), bool)
    if role == "moment" or re.search(_OF_READINGS, words(title)):
        # However often it stands there, a tag may say that its reading was not a fasting one.
        kept |= each_distinct(texts, lambda text: not json_number(text) >= 0, bool)
    days = sheet.days[rows]
    daily = len(set(days.tolist())) > len(sheet.dates) / 2
    if not (daily and re.fullmatch(_FOOD, words(title))):  # no two menus are alike
        kept |= departures(texts, days, sheet.dates, not titles.names_other_medicine(title))
        _note_if_stopped(sheet, index, rows & ~kept.any())
    if role == "ignored" and sheet.is_diary and not titles.names_no_reading(title):
        kept |= _may_be_lows(sheet, each_distinct(texts, json_number, float))
    rows[rows] = kept
    return rows


def _note_if_stopped(sheet: Sheet, index: int, routine: Bools) -> None:
    """A daily tick or tablet that is no longer written may no longer be taken."""
    days, texts = np.unique(sheet.days[routine]), set(sheet.table.texts(index)[routine])
    if len(days) <= len(sheet.dates) / 2 or len(texts) > 1 or is_no(texts.pop()):
        return
    since = sheet.days > np.nanmax(sheet.days[sheet.table.filled(index)])
    if len(set(sheet.days[since])) >= _STOPPED_DAYS:
        text = f"{sheet.table.title(index)}: empty from this day on"
        sheet.log.add_remarks(sheet.t_min[since].min(keepdims=True), np.array([text], object))


@functools.lru_cache(maxsize=4096)
def _is_understood(title: str, role: str, text: str) -> bool:
    if role in _NAMING:
        return only_names_insulin(text)
    if role == "unit":
        bare = len(words(text)) < 8 and unit_in(text) and re.fullmatch(r"[\w /]*", text)
        return bool(bare or re.fullmatch(f"{titles.UNITS}|", text.strip().lower()))
    if is_yes(text) and (role != "ignored" or re.fullmatch(TAKEN, words(title))):
        return True
    if re.search(f"{_OF_READINGS}|source|quelle", words(title)) and marks_in(text) == Mark(0):
        return True  # "No mark", "Manual"
    if titles.names_a_measure(title):
        return is_yes(text) or is_no(text) or re.fullmatch(_AMOUNT, text.lower()) is not None
    if re.fullmatch(_CALENDAR, f"{words(title)}:{text.strip().lower()}"):
        return True
    if re.search(KETONES, words(title)):
        return json_number(text) < RAISED_KETONES_MMOL_L or is_no(text) or words(text)[:3] == "neg"
    # "No" under "Hypo?" or "Control test" says that there is nothing to report.
    asks = low_in(title, GlucoseUnit.MMOL_L) or Mark.UNEXPLAINED not in marks_in(title.strip("?"))
    asks = asks or "sympt" in words(title)
    return bool(title and asks and is_no(text))


@functools.lru_cache(maxsize=4096)
def _is_never_routine(title: str, unit: GlucoseUnit, text: str) -> bool:
    """Lows, symptoms, ketones, doses not taken and unread targets count, however often written."""
    name = words(title)
    if re.search(f"{KETONES}|sympt", name) or (is_no(text) and re.fullmatch(TAKEN, name)):
        return True
    if re.search(_OF_THE_DOSE, name) and not re.search(r"a1c|weight|step|bp|carb", name):
        return json_number(text) > 1 or "-" in text
    if is_yes(text) and Mark.NOT_TAKEN in marks_in(title):
        return True
    if not re.search(r"[^\W\d]", text) or is_yes(text):
        return low_in(f"{title}: {text}", unit) is not None
    return words(text) not in ("low", "lo") and low_in(text, unit) is not None


def _rare_words(table: TextTable, index: int) -> Bools:
    """In a column that a device fills all day, the words that stand there only once."""
    worded = [text for text in table.distinct(index) if re.search(r"[^\W\d]{3}", text)]
    if len(worded) > _MOST_MACHINE_WORDS or re.fullmatch(_TREND, words(table.title(index))):
        worded = []
    counts = Counter(table.texts(index).tolist() if worded else ())
    return table.each(index, {text for text in worded if counts[text] == 1}.__contains__, bool)


def _may_be_lows(sheet: Sheet, values: Floats) -> Bools:
    """The low values of a column under an unknown header, if it could be one more time of day."""
    per_mmol_l = (sheet.log.unit or GlucoseUnit.MMOL_L).per_mmol_l
    mmol_l = np.where(values > 0, values, np.nan) / per_mmol_l
    low, numbers = is_below(mmol_l) & (mmol_l >= METER_RANGE_MMOL_L[0]), values[values > 0]
    if not low.any() or np.median(numbers) < VERY_LOW_MMOL_L * per_mmol_l:
        return np.zeros_like(low)
    readings = stream([sheet.log], "meter_mmol_l").values * per_mmol_l
    rounder = (numbers % 0.25 == 0).all() and (readings.round(3) % 0.25 > 0).any()
    steady = np.ptp(numbers) < 0.15 * numbers.max()
    counts_up = (np.diff(numbers) == 1).all()  # as the number of the day does
    return low & (len(numbers) < 5 or not (rounder or steady or counts_up))
