"""A sheet's insulin. An injection's kind is in its header, its cell, or a column of names."""

import re
from collections.abc import Callable

import numpy as np

from dosefit.arrays import Floats
from dosefit.errors import InputError
from dosefit.physiology import insulin_names
from dosefit.physiology.insulins import FAST, Insulin, fast_insulin, insulin_in, long_acting_insulin
from dosefit.readers import basal
from dosefit.readers.cells import Texts, each_distinct
from dosefit.readers.entries import usual_gap_min
from dosefit.readers.formats import sheet_moments as moments
from dosefit.readers.formats.sheet_columns import PER_HOUR, UNITS, names_other_medicine
from dosefit.readers.formats.sheet_layout import amounts_in, unclear
from dosefit.readers.formats.sheet_times import DOSES, SheetTimes
from dosefit.readers.insulin_kinds import add_injections, kind_of
from dosefit.readers.log import UNKNOWN, SourceLog
from dosefit.readers.table import TextTable
from dosefit.record.units import MIN_PER_H

_DITTO = -1e-9
_WORDS = {
    r"unknown|\?+|y|yes|x|taken|done|[✓✔]": UNKNOWN,
    r"missed|forgot(ten)?( it)?|skip(ped)?|no|nil|not taken|none taken|held|omitted|ran out": 0.0,
    r"same|ditto|as above|[\"”〃]|''": _DITTO,
}
_MOST_IN_A_CELL = 3
_LEAST_INJECTION_U, _LEAST_GAP_MIN = 5.0, 8 * MIN_PER_H
"""An unlabelled basal column holds injections if its entries are this large and this far apart."""
_MEALS = (moments.FASTING.name, moments.LUNCH.name, moments.DINNER.name)
_STAND_INS = {"bolus_u": "bolus", "long_acting_u": "basal"}


def read_doses(times: SheetTimes, title_rows: str) -> None:
    table, columns, log = times.table, times.columns, times.log
    titled = insulin_in(title_rows, misspelt=False)
    if titled and titled not in FAST:
        log.long_acting_insulin = titled.name
    long_names = _long_acting_names(times)
    assumed_times = []
    for role, index in ((name, at) for name in DOSES for at in columns.get(name, ())):
        for part, own_labels in _one_dose_each(table, index):
            dose_u = _amounts(part, index)
            usual = moments.LUNCH if role == "bolus_u" else moments.ANY_TIME
            t_min, assumed = times.at(index, dose=True, usual=usual)
            labels = _labels(times, role, index, own_labels, long_names, t_min[dose_u > 0], dose_u)
            dose_u[each_distinct(labels, names_other_medicine, bool)] = np.nan
            if role == "bolus_u" and "bolus_minutes" in columns:
                minutes = table.numbers(columns["bolus_minutes"][0], unit="min(ute)?s?")
                log.add_boluses(t_min, dose_u, table, minutes)
                continue
            add_injections(log, table, t_min, dose_u, labels, same_min=None)
            long = each_distinct(labels, lambda label: _stream(label, log) == "long_acting_u", bool)
            assumed_times += assumed[long & (dose_u > 0)].tolist()
    said_unknown = table.matches(columns.get("injection_times", [-1])[0], "unknown").any()
    log.injection_times_known = not said_unknown and sum(assumed_times) <= len(assumed_times) / 2
    log.note("Injections with no time, placed at a usual one: {}.", sum(assumed_times))
    if not log.count("long_acting_u") and long_names.any():
        log.long_acting_insulin = long_names[-1]
    if "insulin_name" in columns and not log.options.insulin:
        log.insulin = _names(table, columns["insulin_name"][0], fast_insulin)[0]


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
    if "long_acting_name" not in times.columns or times.log.options.long_acting:
        return times.table.texts(-1)
    return _names(times.table, times.columns["long_acting_name"][0], long_acting_insulin)


def _one_dose_each(table: TextTable, index: int) -> list[tuple[TextTable, Texts]]:
    """The amounts and the labels in cells such as "Lantus 20 U, Humalog 6" and "30 (late)"."""

    def split(text: str) -> tuple[tuple[str, str], ...]:
        text = re.sub(r"@|\bat\b", " ", moments.CLOCK.sub(" ", text)).strip() or text
        pieces = re.split(r"[;+&\n]|\band\b|(?<=\D),(?! ?\d+ ?\w{0,5}$)|, (?=\D)", text[:200])
        doses = [(amounts_in(piece), piece) for piece in pieces if not names_other_medicine(piece)]
        named = all(len(found) == 1 and insulin_in(piece) for found, piece in doses)
        if named and len(doses) <= _MOST_IN_A_CELL:
            pairs = [(found[0], piece) for found, piece in doses]
        else:
            pairs = [(re.sub(r"\([^\d()]*\)|\*+", "", text).strip() or text, "")]
        return (*pairs, *[("", "")] * _MOST_IN_A_CELL)[:_MOST_IN_A_CELL]

    if not any(re.search(r"[^\W\d]{3}|[*:m]", text) for text in set(table.texts(index))):
        return [(table, table.texts(-1))]
    parts = each_distinct(table.texts(index), split, (object, (_MOST_IN_A_CELL, 2)))
    return [(table.with_column(index, p[:, 0]), p[:, 1]) for p in parts.swapaxes(0, 1) if p.any()]


def _amounts(table: TextTable, index: int) -> Floats:
    dose_u = table.numbers(index, _WORDS, UNITS)
    written = np.maximum.accumulate(np.where(dose_u > 0, np.arange(len(table)), 0))
    above_u = np.where(dose_u[written] > 0, dose_u[written], UNKNOWN)
    return np.where(dose_u == _DITTO, above_u, dose_u)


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
        if filled <= 2 * len(np.unique(times.on_day(0))) and not _has_lunch_dose(times):
            return "long_acting_u"
    raise unclear(times.table, index)


def _has_lunch_dose(times: SheetTimes) -> bool:
    return any(m and m.name == moments.LUNCH.name for m in map(times.moment, times.columns["dose"]))


def read_pump_basal(times: SheetTimes) -> None:
    table, log = times.table, times.log
    found = [(r, i) for r in ("basal_u_per_h", "basal_u") for i in times.columns.get(r, ())]
    if len(found) > 1:
        message = f"{table.name} has two basal columns. Choose with --column basal_u_per_h=NAME."
        raise InputError("unknown_unit", message)
    for role, index in found:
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
