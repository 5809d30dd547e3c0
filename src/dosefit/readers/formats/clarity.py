"""Dexcom Clarity. Undated rows hold names and alert thresholds; columns keep their places in
every language; and the transmitter's own seconds run on when the clock goes back.

An injection without an amount makes that insulin's total unknown, and one that is neither fast nor
long-acting is refused. Logged events, such as illness, are remarks.
"""

import re
from collections import Counter
from itertools import count

import numpy as np

from dosefit.core.arrays import Bools, Floats
from dosefit.readers.formats.declared import ExportTable, Heading, TableFormat, only_timed
from dosefit.readers.logs.insulin_kinds import add_injections
from dosefit.readers.logs.log import HIGH, LOW, LOW_AND_HIGH, UNKNOWN, SourceLog
from dosefit.readers.logs.remarks import add_notes
from dosefit.readers.sources import TextRow
from dosefit.readers.tables.cells import ANY_TEXT, each_distinct, unit_in, words
from dosefit.record import GlucoseUnit

_CALIBRATION = "[ck]alibr.*|etalonnage|(blood )?glucose"
_ALERT = "al[ae]r.*|warn.*|varn.*"
_COLUMNS = {
    "time": Heading("(timestamp|zeitstempel|marca temporal|tidsstampel).*", 1, "the time"),
    "kind": Heading("event type|ereignisart|handelsetyp", 2),
    "subtype": Heading("event subtype|handelseundertyp", 3),
    "patient": Heading("patient ?info.*", 4),
    "glucose": Heading("(glucose value|glukosewert|glukosvarde).*", 7),
    "insulin": Heading("(insulin value|insulinwert|insulinvarde).*", 8),
    "carbs": Heading("(carb value|kohlenh wert|kolhydratvarde).*", 9),
    "duration": Heading(r"(?!.* mm .* mm ).* hh mm ss", 10),  # shows whether a column was added
    "seconds": Heading("(transmitter time|sandartid).*", 12),
    "transmitter": Heading("transmitter id|sandar id", 13),
}
_NEAR_LOW_MMOL_L, _NEAR_HIGH_MMOL_L = 5.0, 16.0


def _is_header(row: TextRow) -> bool:
    return len(row) >= 13 and unit_in(row[7]) is not None and ":" in row[1] + row[10]


def _read(table: ExportTable, log: SourceLog) -> None:
    names = table[table.matches("kind", "firstname|lastname")].distinct("patient")
    log.person = " ".join(sorted(set(names))) or None
    numbers = count()
    transmitter = table.each("transmitter", lambda _: next(numbers), int)
    seconds = table.numbers("seconds", {ANY_TEXT: np.nan})
    table, t_min = log.dated(table[np.lexsort((seconds, transmitter))], "time")
    entries = ~np.isnan(t_min) | table.matches("kind", "egv|insulin|carbs")
    table, t_min = only_timed(table[entries], t_min[entries], log)
    measured = table.filled("glucose") & ~table.matches("kind", _ALERT)
    sensor, other = table.matches("kind", "egv"), measured & ~table.matches("kind", _CALIBRATION)
    if not sensor.any() and other.any():  # EGV in another language
        kinds = table.each("kind", words, object)
        sensor = kinds == Counter(kinds[other]).most_common(1)[0][0]
    overlaps = (np.abs(np.diff(t_min[sensor]) + 55) < 2).sum()
    log.note("Repeated hours, which only `timezone` can keep apart: {}.", overlaps)
    unit = table.glucose_unit("glucose")
    markers = LOW_AND_HIGH | _markers(table[sensor], unit)
    for rows in (sensor, measured & ~sensor):
        values = log.once(t_min[rows], table[rows].numbers("glucose", markers))
        log.add_glucose(t_min[rows], values, unit, meter=rows is not sensor)
    dose_u = table.numbers("insulin")
    dose_u[_like(table, dose_u, "insulin") & np.isnan(dose_u)] = UNKNOWN
    add_injections(log, table, t_min, dose_u, table.texts("subtype"))
    carbs_g = table.numbers("carbs")
    carbs_g[_like(table, carbs_g, "carbs") & np.isnan(carbs_g)] = UNKNOWN
    log.add_carbs(t_min, log.once(t_min, carbs_g), table)
    # What is left are the events that a person logs, such as illness and symptoms of a low.
    others = ~(sensor | measured) & np.isnan(dose_u) & np.isnan(carbs_g)
    others &= ~table.matches("kind", f"{_ALERT}|{_CALIBRATION}|device|sensor.*")
    events = table[others].texts("kind") + ": " + table[others].texts("subtype")
    log.add_remarks(t_min[others], each_distinct(events, lambda text: text.strip(": "), object))
    add_notes(log, table, t_min)


def _like(table: ExportTable, amounts: Floats, english: str) -> Bools:
    """The rows of the event type that has these amounts, in whatever language."""
    names = set(table.texts("kind")[amounts > 0]) - {"EGV"}
    return table.matches("kind", english) | table.each("kind", names.__contains__, bool)


def _markers(readings: ExportTable, unit: GlucoseUnit) -> dict[str, float]:
    """Low and High in a language that is not known, told by the readings around each word."""
    mmol_l = readings.numbers("glucose", {ANY_TEXT: np.nan}) / unit.per_mmol_l
    known = np.flatnonzero(~np.isnan(mmol_l))
    texts, markers = readings.texts("glucose"), {}
    worded = {text for text in texts[np.isnan(mmol_l)] if text.replace(" ", "").isalpha()}
    for word in worded if len(known) and len(worded) <= 2 else ():
        around = np.median(np.interp(np.flatnonzero(texts == word), known, mmol_l[known]))
        if not _NEAR_LOW_MMOL_L < around < _NEAR_HIGH_MMOL_L:
            markers[re.escape(word.strip().lower())] = LOW if around <= _NEAR_LOW_MMOL_L else HIGH
    return markers


CLARITY = TableFormat(
    "clarity", (_COLUMNS["kind"].title, _COLUMNS["glucose"].title), _COLUMNS, _read, _is_header
)
