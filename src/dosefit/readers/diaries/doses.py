"""A sheet's insulin. An injection's kind is in its header, its cell, or a column of names."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from dosefit.core.arrays import Bools, Floats, Ints
from dosefit.core.errors import InputError
from dosefit.physiology import insulin_names
from dosefit.physiology.insulins import FAST, Insulin, fast_insulin, insulin_in, long_acting_insulin
from dosefit.readers.diaries import moments
from dosefit.readers.diaries.cells import DITTO, DOSE_WORDS, Cells, dose_cell, terms_of
from dosefit.readers.diaries.columns import DOSES, PER_HOUR, UNITS, named_as, names_other_medicine
from dosefit.readers.diaries.layout import unclear
from dosefit.readers.diaries.remarks import add_cells
from dosefit.readers.diaries.times import Sheet
from dosefit.readers.logs import basal
from dosefit.readers.logs.entries import usual_gap_min
from dosefit.readers.logs.insulin_kinds import add_injections, kind_of
from dosefit.readers.logs.log import UNKNOWN, SourceLog
from dosefit.readers.logs.remarks import Mark, departures, has
from dosefit.readers.tables.cells import Texts, each_distinct, words
from dosefit.readers.tables.table import ABSENT, TextTable
from dosefit.record.units import MIN_PER_H

_LEAST_INJECTION_U, _LEAST_GAP_MIN = 5.0, 8 * MIN_PER_H
"""An unlabelled basal column holds injections if its entries are this large and this far apart."""
_MOST_ADDED_SHARE = 0.2
_MEALS = (moments.FASTING.name, moments.LUNCH.name, moments.DINNER.name)
_STAND_INS = {"bolus_u": "bolus", "long_acting_u": "basal"}
_TOTAL = r"\b(total|sum|summe|gesamt|daily|day|tdd|tagesdosis)\b"


class Doses(NamedTuple):
    """A column's doses, one a row."""

    column: int
    t_min: Floats
    assumed: Bools
    dose_u: Floats
    labels: Texts


def read_doses(sheet: Sheet, marks: Ints) -> Ints:
    """Takes the marks of each row, and returns those that were applied to a dose."""
    table, columns, log = sheet.table, sheet.columns, sheet.log
    titled = insulin_in(sheet.above, misspelt=False)
    if titled and titled not in FAST:
        log.long_acting_insulin = titled.name
        log.add_brand(sheet.above)
    long_names = _long_acting_names(sheet)
    parts = [part for index in columns.of(*DOSES) for part in _doses(sheet, index, long_names)]
    parts = _without_totals(sheet, parts)
    skipped = has(marks, Mark.NOT_TAKEN) & (sum(part.dose_u > 0 for part in parts) == 1)
    assumed_times = []
    for index, t_min, assumed, dose_u, labels in parts:
        dose_u = np.where(skipped & (dose_u > 0), 0.0, dose_u)
        if columns[index] == "bolus_u" and "bolus_minutes" in columns:
            minutes = table.numbers(columns.first("bolus_minutes"), unit="min(ute)?s?")
            log.add_boluses(t_min, dose_u, table, minutes)
            continue
        add_injections(log, table, t_min, dose_u, labels, same_min=None)
        assumed_times += assumed[_is_long(labels, log) & (dose_u > 0)].tolist()
    said_unknown = "unknown" in map(words, table.distinct(columns.first("injection_times")))
    log.injection_times_known = not said_unknown and sum(assumed_times) <= len(assumed_times) / 2
    log.note("Injections with no time, placed at a usual one: {}.", sum(assumed_times))
    _read_names(sheet, long_names)
    return skipped * Mark.NOT_TAKEN.value


def _doses(sheet: Sheet, index: int, long_names: Texts) -> Iterator[Doses]:
    table, title = sheet.table, sheet.table.title(index)
    cells = Cells.of(table, index, dose_cell)
    t_min, assumed = sheet.at(index)
    t_min = sheet.with_own_times(t_min, cells.minute_of_day)
    assumed = assumed & np.isnan(cells.minute_of_day)
    several = cells.parts[-1].filled(index) & (len(cells.parts) > 1)
    skipped = has(cells.marks, Mark.NOT_TAKEN) & ~several
    unread = (cells.rest != "") & ~(skipped & (cells.marks == Mark.NOT_TAKEN.value))
    if unread.any():
        tablets = each_distinct(cells.rest, names_other_medicine, bool) & ~np.isnan(sheet.t_min)
        unread[tablets] = departures(cells.rest[tablets], sheet.days[tablets], sheet.dates)
    for part, own_labels in zip(cells.parts, cells.labels, strict=True):
        dose_u = _amounts(part, index)
        if sheet.columns[index] == "basal" and not _holds_injections(sheet, t_min, dose_u):
            raise unclear(table, index)
        labels = _labels(sheet, index, own_labels, long_names)
        dose_u[each_distinct(labels, names_other_medicine, bool)] = np.nan
        if "+" in "".join(table.distinct(index)):
            unread |= _long_acting_sums(table, index, _is_long(labels, sheet.log))
        if own_labels.any() and (headed := insulin_in(title)):
            kinds = each_distinct(own_labels, lambda label: insulin_in(label) in FAST, bool)
            unread |= (own_labels != "") & (kinds != (headed in FAST))
        yield Doses(index, t_min, assumed, np.where(skipped & (dose_u > 0), 0.0, dose_u), labels)
    add_cells(sheet, index, unread)


def _long_acting_sums(table: TextTable, index: int, long: Bools) -> Bools:
    """The 2 of "20+2" may be an air shot, so the cell is for someone to read.

    "20+20" may be two injections or two insulins, and "+2" a change. Those are refused.
    """
    terms = table.each(index, lambda text: terms_of(text) or (1, 0), (float, 2))
    if (large := long & (terms[:, 1] > _MOST_ADDED_SHARE * terms[:, 0])).any():
        cause = f"{table.texts(index)[large][0][:40]!r} may mean more than one thing."
        raise table.error(large, "bad_number", f"{cause} Write each injection's whole dose.")
    return long & (terms[:, 1] > 0)


def _read_names(sheet: Sheet, long_names: Texts) -> None:
    """Before the first injection, an empty column's header can still name the insulin."""
    table, columns, log = sheet.table, sheet.columns, sheet.log
    if not log.count("long_acting_u"):
        texts = [table.title(i) for i in columns.of("empty", *DOSES)]
        texts += [text for i in columns.of("insulin_label") for text in table.distinct(i)]
        texts = [long_names[-1]] if long_names.any() else texts
        named = {i.name: text for text in texts if (i := insulin_in(text[:200])) and i not in FAST}
        if len(named) == 1:
            log.long_acting_insulin, text = named.popitem()
            log.add_brand(text)
    for text in table.distinct(columns.first("brand")):
        log.add_brand(text)
    for index in columns.of("insulin_name"):
        log.check_strength(table.distinct(index))
        if not log.options.insulin:
            log.insulin = _names(table, index, fast_insulin)[0]
        elif (named_fast := insulin_in(max(table.texts(index)))) in FAST[1:]:
            log.insulin = named_fast.name  # the plain table says "rapid" where nothing is known


def _is_long(labels: Texts, log: SourceLog) -> Bools:
    return each_distinct(labels, lambda t: "long_acting_u" in (kind_of(t, log.options) or ()), bool)


def _names(table: TextTable, index: int, find: Callable[[str], Insulin]) -> Texts:
    def named(text: str) -> str:
        try:
            return find(text).name
        except InputError as error:
            raise table.error(table.texts(index) == text, error.reason, error.message) from None

    return each_distinct(table.filled_down(index), named, object)


def _long_acting_names(sheet: Sheet) -> Texts:
    table, index = sheet.table, sheet.columns.first("long_acting_name")
    if index == ABSENT:
        return table.texts(index)
    try:
        names = _names(table, index, long_acting_insulin)
    except InputError:
        if sheet.log.options.long_acting:  # which is the remedy for a name that is not known
            return table.texts(ABSENT)
        raise
    sheet.log.add_brand(table.texts(index)[table.filled(index)][-1])
    return names


def _amounts(table: TextTable, index: int) -> Floats:
    dose_u = table.numbers(index, DOSE_WORDS, UNITS)
    written = np.maximum.accumulate(np.where(dose_u > 0, np.arange(len(table)), 0))
    above_u = np.where(dose_u[written] > 0, dose_u[written], UNKNOWN)
    return np.where(dose_u == DITTO, above_u, dose_u)


def _labels(sheet: Sheet, index: int, own_labels: Texts, long_names: Texts) -> Texts:
    """For each row, the most exact words for this column's insulin."""
    table, title = sheet.table, sheet.table.title(index)
    role = sheet.columns[index].replace("basal", "long_acting_u")
    naming = sheet.columns.of("insulin_label")
    naming += sheet.columns.of("insulin_name") if role == "dose" else []
    beside = table.texts(min(naming, key=lambda other: abs(other - index), default=ABSENT))
    if len(distinct := set(beside) - {""}) == 1:
        beside = np.full(len(table), distinct.pop(), object)
    if role == "dose":
        labels = np.where(own_labels != "", own_labels, beside)
        if insulin_names.premix(title) or insulin_names.strength(title):
            return np.where(labels != "", labels, title)
        if labels.any():
            return labels
        role = _role_of_unnamed(sheet, index)

    def fitting(label: str) -> str:
        insulin = insulin_in(label[:200])
        fits = insulin and (insulin in FAST) == (role == "bolus_u")
        return label if fits or (role != "bolus_u" and insulin_names.premix(label)) else ""

    labels = np.full(len(table), fitting(title) or _STAND_INS[role], object)
    for better in () if fitting(title) else (long_names, beside):
        better = each_distinct(better, fitting, object)
        labels = np.where(better != "", better, labels)
    return np.where(own_labels != "", own_labels, labels)


def _holds_injections(sheet: Sheet, t_min: Floats, dose_u: Floats) -> bool:
    t_min, dose_u = t_min[dose_u > 0], dose_u[dose_u > 0]
    if not sheet.is_diary or not len(dose_u):
        return sheet.is_diary and not sheet.timed.any()
    large = sheet.log.options.long_acting or np.median(dose_u) >= _LEAST_INJECTION_U
    return bool(large and (not sheet.timed.any() or usual_gap_min(t_min) >= _LEAST_GAP_MIN))


def _role_of_unnamed(sheet: Sheet, index: int) -> str:
    """A column that says only "insulin" or "dose" is read if the rest of the sheet explains it."""
    columns, log = sheet.columns, sheet.log
    meals = {i: moment.name for i in columns.of("dose") if (moment := sheet.moments[i])}
    at_lunch = moments.LUNCH.name in meals.values()
    if columns.of("long_acting_u", "basal"):
        if meals.get(index) in _MEALS and at_lunch and "bolus_u" not in columns:
            return "bolus_u"
    elif log.options.long_acting or log.long_acting_insulin or "long_acting_name" in columns:
        count = sum(sheet.table.filled(other).sum() for other in columns.of("dose"))
        if sheet.is_diary and count <= 2 * len(sheet.dates) and not at_lunch:
            return "long_acting_u"
    raise unclear(sheet.table, index)


def _without_totals(sheet: Sheet, parts: list[Doses]) -> list[Doses]:
    """Leave out a column that adds up the others. Refuse basal ones that may repeat each other."""
    if len({part.column for part in parts}) < 2 or not sheet.is_diary:
        return parts
    day = np.unique(sheet.days, return_inverse=True)[1]
    for part in sorted(parts, key=lambda part: -np.nansum(part.dose_u)):
        title = sheet.table.title(part.column)
        others = [p for p in parts if p.column != part.column and _may_repeat(sheet, part, p)]
        if not others or sheet.moments[part.column]:
            continue
        known_u = np.nan_to_num([p.dose_u for p in (part, *others)], posinf=0)
        own_u, *others_u = (np.bincount(day, dose_u) for dose_u in known_u)
        sum_u = np.sum(others_u, axis=0)
        both = (own_u > 0) & (sum_u > 0)
        if both.sum() < max(min((own_u > 0).sum(), (sum_u > 0).sum()) / 2, 1):
            continue  # one follows the other
        equal = np.isclose(own_u, sum_u)
        adds_up = (np.count_nonzero(others_u, axis=0) > 1) | bool(re.search(_TOTAL, words(title)))
        if (equal & adds_up)[both].mean() > 0.5:
            sheet.log.note(f"The column {title[:40]!r} adds up the others, and is left out.")
            add_cells(sheet, part.column, ~equal[day] & sheet.table.filled(part.column))
            return _without_totals(sheet, [p for p in parts if p.column != part.column])
        apart = all(_at_own_times(part, other) for other in others)
        named = named_as(title, sheet.log.options.columns) == "long_acting_u"
        if _kind(sheet, part)[0] == "long_acting_u" and not (apart or named):
            other = sheet.table.title(others[0].column)
            raise InputError(
                "unknown_unit",
                f"{sheet.table.name}: the columns {title!r} and {other!r} may hold the same "
                "injections. If they do, leave one out with `columns` ignore=NAME. If they do not, "
                "write each one's time of day in its header.",
            )
    return parts


def _kind(sheet: Sheet, part: Doses) -> tuple[str, str | None]:
    labels = part.labels[part.dose_u > 0]
    kind = kind_of(labels[-1], sheet.log.options) if len(labels) else None
    return kind or ("", None)


def _may_repeat(sheet: Sheet, part: Doses, other: Doses) -> bool:
    (stream, name), (other_stream, other_name) = _kind(sheet, part), _kind(sheet, other)
    if stream != other_stream or stream != "long_acting_u" or not (name and other_name):
        return stream == other_stream
    one, two = long_acting_insulin(name), long_acting_insulin(other_name)
    return one == two or one.variant_of == two.name or two.variant_of == one.name


def _at_own_times(part: Doses, other: Doses) -> bool:
    """Whether both have written times, which differ."""
    rows = part.dose_u > 0
    together = rows & (other.dose_u > 0) & (np.abs(part.t_min - other.t_min) < 60)
    return part.assumed[rows].mean() < 0.5 and together.sum() < rows.sum() / 2


def read_pump_basal(sheet: Sheet) -> None:
    table, columns, log = sheet.table, sheet.columns, sheet.log
    if not (found := columns.of("basal_u_per_h", "basal_u")):
        return
    if len(found) > 1:
        message = f"{table.name} has two basal columns. Choose with `columns` basal_u_per_h=NAME."
        raise InputError("unknown_unit", message)
    naming = map(table.distinct, columns.of("insulin_label", "ignored"))
    names = [text for texts in naming if len(texts) < 20 for text in texts]
    log.check_strength([sheet.above, *table.header, *names])
    is_rate = "basal_u_per_h" in columns
    values = table.numbers(found[0], {"unknown": UNKNOWN}, PER_HOUR if is_rate else UNITS)
    written = ~np.isnan(values)
    t_min, values = sheet.t_min[written], np.where(values == UNKNOWN, np.nan, values)[written]
    log.checked("basal_u_per_h", t_min, values, table[written])
    if is_rate:
        log.set_basal(basal.steps(t_min, values))
    else:
        log.set_basal(basal.pulses(t_min, values, usual_gap_min(t_min)))
