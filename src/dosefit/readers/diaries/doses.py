"""A sheet's insulin. An injection's kind is in its header, its cell, or a column of names."""

from collections.abc import Callable, Iterator

import numpy as np

from dosefit.core.arrays import Floats, Ints
from dosefit.core.errors import InputError
from dosefit.physiology import insulin_names
from dosefit.physiology.insulins import FAST, Insulin, fast_insulin, insulin_in, long_acting_insulin
from dosefit.readers.diaries import moments
from dosefit.readers.diaries.cells import DITTO, DOSE_WORDS, Cells, dose_cell
from dosefit.readers.diaries.columns import PER_HOUR, UNITS, names_other_medicine
from dosefit.readers.diaries.layout import unclear
from dosefit.readers.diaries.remarks import add_cells
from dosefit.readers.diaries.times import DOSES, SheetTimes
from dosefit.readers.diaries.totals import Doses, without_totals
from dosefit.readers.logs import basal
from dosefit.readers.logs.entries import usual_gap_min
from dosefit.readers.logs.insulin_kinds import add_injections, kind_of
from dosefit.readers.logs.log import UNKNOWN, SourceLog
from dosefit.readers.logs.marks import Mark, marks_in
from dosefit.readers.logs.remarks import departures, has
from dosefit.readers.tables.cells import Texts, each_distinct
from dosefit.readers.tables.table import TextTable
from dosefit.record.units import MIN_PER_H

_LEAST_INJECTION_U, _LEAST_GAP_MIN = 5.0, 8 * MIN_PER_H
"""An unlabelled basal column holds injections if its entries are this large and this far apart."""
_MEALS = (moments.FASTING.name, moments.LUNCH.name, moments.DINNER.name)
_STAND_INS = {"bolus_u": "bolus", "long_acting_u": "basal"}


def read_doses(times: SheetTimes, title_rows: str, marks: Ints) -> Ints:
    """Takes the marks of each row, and returns those that were applied to a dose."""
    table, columns, log = times.table, times.columns, times.log
    titled = insulin_in(title_rows, misspelt=False)
    if titled and titled not in FAST:
        log.long_acting_insulin = titled.name
        log.add_brand(title_rows)
    long_names = _long_acting_names(times)
    found = [(role, index) for role in DOSES for index in columns.get(role, ())]
    parts = [part for role, index in found for part in _doses(times, role, index, long_names)]
    parts = without_totals(times, parts)
    skipped = has(marks, Mark.NOT_TAKEN) & (sum(part.dose_u > 0 for part in parts) == 1)
    assumed_times = []
    for index, t_min, assumed, dose_u, labels in parts:
        dose_u = np.where(skipped & (dose_u > 0), 0.0, dose_u)
        if index in columns.get("bolus_u", ()) and "bolus_minutes" in columns:
            minutes = table.numbers(columns["bolus_minutes"][0], unit="min(ute)?s?")
            log.add_boluses(t_min, dose_u, table, minutes)
            continue
        add_injections(log, table, t_min, dose_u, labels, same_min=None)
        long = each_distinct(labels, lambda label: _stream(label, log) == "long_acting_u", bool)
        assumed_times += assumed[long & (dose_u > 0)].tolist()
    said_unknown = any(
        table.matches(i, "unknown").any() for i in columns.get("injection_times", ())
    )
    log.injection_times_known = not said_unknown and sum(assumed_times) <= len(assumed_times) / 2
    log.note("Injections with no time, placed at a usual one: {}.", sum(assumed_times))
    _read_names(times, long_names)
    return skipped * Mark.NOT_TAKEN.value


def _doses(times: SheetTimes, role: str, index: int, long_names: Texts) -> Iterator[Doses]:
    table, title = times.table, times.table.title(index)
    cells = Cells.of(table, index, dose_cell)
    usual = moments.LUNCH if role == "bolus_u" else moments.ANY_TIME
    t_min, assumed = times.at(index, dose=True, usual=usual)
    t_min = times.with_own_times(t_min, cells.minute_of_day)
    assumed = assumed & np.isnan(cells.minute_of_day)
    marks = each_distinct(cells.rest, lambda rest: marks_in(rest).value, int)
    skipped = has(marks, Mark.NOT_TAKEN) & ~(cells.parts[-1].filled(index) & (len(cells.parts) > 1))
    unread = (cells.rest != "") & ~(skipped & (marks == Mark.NOT_TAKEN.value))
    if unread.any():
        tablets = each_distinct(cells.rest, names_other_medicine, bool) & ~np.isnan(times.t_min)
        unread[tablets] = departures(cells.rest[tablets], times.days[tablets], times.dates)
    for part, own_labels in zip(cells.parts, cells.labels, strict=True):
        dose_u = _amounts(part, index)
        labels = _labels(times, role, index, own_labels, long_names, t_min[dose_u > 0], dose_u)
        dose_u[each_distinct(labels, names_other_medicine, bool)] = np.nan
        if own_labels.any() and (headed := insulin_in(title)):
            kinds = each_distinct(own_labels, lambda label: insulin_in(label) in FAST, bool)
            unread |= (own_labels != "") & (kinds != (headed in FAST))
        yield Doses(index, t_min, assumed, np.where(skipped & (dose_u > 0), 0.0, dose_u), labels)
    add_cells(times, index, unread)


def _read_names(times: SheetTimes, long_names: Texts) -> None:
    """Before the first injection, an empty column's header can still name the insulin."""
    table, columns, log = times.table, times.columns, times.log
    if not log.count("long_acting_u"):
        texts = [table.title(i) for role in ("empty", *DOSES) for i in columns.get(role, ())]
        texts += [text for i in columns.get("insulin_label", ()) for text in set(table.texts(i))]
        texts = [long_names[-1]] if long_names.any() else texts
        named = {i.name: text for text in texts if (i := insulin_in(text[:200])) and i not in FAST}
        if len(named) == 1:
            log.long_acting_insulin, text = named.popitem()
            log.add_brand(text)
    for index in columns.get("brand", ()):
        for text in set(table.texts(index)):
            log.add_brand(text)
    for index in columns.get("insulin_name", ()):
        log.check_strength(set(table.texts(index)))
        if not log.options.insulin:
            log.insulin = _names(table, index, fast_insulin)[0]
        elif (named_fast := insulin_in(max(table.texts(index)))) in FAST[1:]:
            log.insulin = named_fast.name  # the plain table says "rapid" where nothing is known


def _stream(label: str, log: SourceLog) -> str | None:
    kind = kind_of(label, log.options)
    return kind and kind[0]


def _names(table: TextTable, index: int, find: Callable[[str], Insulin]) -> Texts:
    """A name holds for the rows below it, and the first for the rows above as well."""
    filled, texts = table.filled(index), table.texts(index)
    rows = np.maximum.accumulate(np.where(filled, np.arange(len(table)), filled.argmax()))

    def named(text: str) -> str:
        try:
            return find(text).name
        except InputError as error:
            raise table.error(texts == text, error.reason, error.message) from None

    return each_distinct(texts[rows], named, object)


def _long_acting_names(times: SheetTimes) -> Texts:
    table, index = times.table, times.columns.get("long_acting_name", [-1])[0]
    if index < 0:
        return table.texts(index)
    try:
        names = _names(table, index, long_acting_insulin)
    except InputError:
        if times.log.options.long_acting:  # which is the remedy for a name that is not known
            return table.texts(-1)
        raise
    times.log.add_brand(table.texts(index)[table.filled(index)][-1])
    return names


def _amounts(table: TextTable, index: int) -> Floats:
    dose_u = table.numbers(index, DOSE_WORDS, UNITS)
    written = np.maximum.accumulate(np.where(dose_u > 0, np.arange(len(table)), 0))
    above_u = np.where(dose_u[written] > 0, dose_u[written], UNKNOWN)
    return np.where(dose_u == DITTO, above_u, dose_u)


def _labels(
    times: SheetTimes,
    role: str,
    index: int,
    own_labels: Texts,
    long_names: Texts,
    given_min: Floats,
    dose_u: Floats,
) -> Texts:
    """For each row, the most exact words for this column's insulin."""
    table, title = times.table, times.table.title(index)
    naming = [*times.columns.get("insulin_label", ()), *times.columns.get("insulin_name", ())]
    if role != "dose":
        naming = times.columns.get("insulin_label", [])
    beside = table.texts(min(naming, key=lambda other: abs(other - index), default=-1))
    if len(distinct := set(beside) - {""}) == 1:
        beside = np.full(len(table), distinct.pop(), object)
    if role == "basal":
        if not _holds_injections(times, given_min, dose_u[dose_u > 0]):
            raise unclear(table, index)
        role = "long_acting_u"
    if role == "dose":
        labels = np.where(own_labels != "", own_labels, beside)
        if insulin_names.premix(title) or insulin_names.strength(title):
            return np.where(labels != "", labels, title)
        if labels.any():
            return labels
        role = _role_of_unnamed(times, index)

    def fitting(label: str) -> str:
        insulin = insulin_in(label[:200])
        fits = insulin and (insulin in FAST) == (role == "bolus_u")
        return label if fits or (role != "bolus_u" and insulin_names.premix(label)) else ""

    labels = np.full(len(table), fitting(title) or _STAND_INS[role], object)
    for better in () if fitting(title) else (long_names, beside):
        better = each_distinct(better, fitting, object)
        labels = np.where(better != "", better, labels)
    return np.where(own_labels != "", own_labels, labels)


def _holds_injections(times: SheetTimes, t_min: Floats, dose_u: Floats) -> bool:
    if not times.is_diary or not len(dose_u):
        return times.is_diary and not times.timed.any()
    large = times.log.options.long_acting or np.median(dose_u) >= _LEAST_INJECTION_U
    return bool(large and (not times.timed.any() or usual_gap_min(t_min) >= _LEAST_GAP_MIN))


def _role_of_unnamed(times: SheetTimes, index: int) -> str:
    """A column that says only "insulin" or "dose" is read if the rest of the sheet explains it."""
    columns, log, moment = times.columns, times.log, times.moment(index)
    if columns.keys() & {"long_acting_u", "basal"}:
        if moment and moment.name in _MEALS and _has_lunch_dose(times) and "bolus_u" not in columns:
            return "bolus_u"
    elif times.is_diary and (
        log.options.long_acting or log.long_acting_insulin or "long_acting_name" in columns
    ):
        filled = sum(times.table.filled(other).sum() for other in columns["dose"])
        if filled <= 2 * times.days_logged and not _has_lunch_dose(times):
            return "long_acting_u"
    raise unclear(times.table, index)


def _has_lunch_dose(times: SheetTimes) -> bool:
    return any(m and m.name == moments.LUNCH.name for m in map(times.moment, times.columns["dose"]))


def read_pump_basal(times: SheetTimes, title_rows: str) -> None:
    table, log = times.table, times.log
    found = [(r, i) for r in ("basal_u_per_h", "basal_u") for i in times.columns.get(r, ())]
    if len(found) > 1:
        message = f"{table.name} has two basal columns. Choose with `columns` basal_u_per_h=NAME."
        raise InputError("unknown_unit", message)
    for role, index in found:
        naming = [i for r in ("insulin_label", "ignored") for i in times.columns.get(r, ())]
        names = [t for i in naming if len(d := table.columns[i].distinct) < 20 for t in d]
        log.check_strength([title_rows, *table.header, *names])
        values = table.numbers(
            index, {"unknown": UNKNOWN}, UNITS if role == "basal_u" else PER_HOUR
        )
        written = ~np.isnan(values)
        t_min, values = times.t_min[written], np.where(values == UNKNOWN, np.nan, values)[written]
        log.checked("basal_u_per_h", t_min, values, table[written])
        if role == "basal_u":
            log.set_basal(basal.pulses(t_min, values, usual_gap_min(t_min)))
        else:
            log.set_basal(basal.steps(t_min, values))
