"""Medtronic CareLink: sections for the pump, its daily totals and the sensor, newest row first.

Each bolus is logged at its start and at its end. In auto mode basal is micro-boluses, while the
idle schedule is still logged. The clock is set by hand, and a row marks each change.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dosefit.core.arrays import Floats, Ints
from dosefit.readers.formats.carelink_basal import DELIVERED, SOURCE, delivered_basal, minutes
from dosefit.readers.logs import basal
from dosefit.readers.logs.entries import usual_gap_min
from dosefit.readers.logs.log import HIGH, LOW, LOW_AND_HIGH, UNKNOWN, SourceLog, read_each
from dosefit.readers.logs.remarks import NOTES, add_notes
from dosefit.readers.options import Options
from dosefit.readers.sources import Document
from dosefit.readers.tables.cells import ANY_TEXT, number, unit_in, words
from dosefit.readers.tables.search import header_row, sections
from dosefit.readers.tables.table import TextTable
from dosefit.readers.tables.times import TimeReader
from dosefit.record import Clock, Series
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

_DATE, _TIME, _NEW_TIME = "date|datum", "time|zeit", "new device time"
_SENSOR, _METER = "(sensor glucose|sensorglukose).*", "(bg reading|bz messwert).*"
_WANTED = (
    f"index|{_DATE}|{_TIME}|{_NEW_TIME}|{_SENSOR}|{_METER}|(basal rate|temp basal|bwz carb).*"
    "|bolus (type|volume|duration|number|source).*|al(arm|ert)|suspend|bwz status|event marker"
    f"|sensor exception|bwz insulin sensitivity.*|{NOTES}"
)
_DATE_TEXT = re.compile(r"\d[-/.]\d+[-/.]\d")
_FEW_BOLUSES = 8
_NOT_BOLUSES = "closed loop (auto basal|micro bolus|auto insulin)"


def recognises(document: Document) -> bool:
    return header_row(document, "index", _DATE, _TIME, f"{_SENSOR}|{DELIVERED}") is not None


def read(documents: Sequence[Document], options: Options) -> list[SourceLog]:
    return read_each("carelink", documents, options, _read)


def _is_header(row: Sequence[str]) -> bool:
    return len(row) > 3 and "index" in map(words, row)


def _read(document: Document, log: SourceLog) -> None:
    if (names := header_row(document, "last name", "first name")) is not None:
        pairs = zip(*document.head[names : names + 2], strict=False)
        log.person = " ".join(sorted(p[-1] for p in pairs if words(p[0]).endswith("st name")))
    parts = list(filter(len, map(_oldest_first, sections(document, "index", _is_header, _WANTED))))
    if not parts:
        return
    table, lengths = TextTable.joined(parts), list(map(len, parts))
    del parts
    if table.filled("bolus volume selected.*").any() or table.filled("bolus type").any():
        table.require(DELIVERED, "the boluses that were delivered")
    wall = TimeReader(log.name, replace(log.options, zone=Clock()), date_order=log.date_order)
    wall_min = wall.times(table, _DATE, _TIME)
    log.date_order, log.notes = wall.date_order, wall.notes
    log.expect(table, {_SENSOR: "sensor readings", "bwz carb input.*": "carbs"})
    section = np.repeat(np.arange(len(lengths)), lengths)
    t_min = _true_times(wall_min, wall.times(table, _NEW_TIME), section, log)

    sensor = table.numbers(_SENSOR, LOW_AND_HIGH)
    for side, value in (("low|below", LOW), ("high|above", HIGH)):
        sensor[np.isnan(sensor) & table.matches("sensor exception", rf".*\b({side})\b.*")] = value
    for column, values in ((_SENSOR, sensor), (_METER, table.numbers(_METER, LOW_AND_HIGH))):
        if not np.isnan(values).all():
            unit = table.glucose_unit(column)
            log.add_glucose(t_min, log.once(t_min, values), unit, meter=column == _METER)
    add_notes(log, table, t_min)
    readings_min = np.unique(t_min[~np.isnan(sensor)])
    others = np.flatnonzero(np.isnan(sensor))
    order = others[t_min[others].argsort(kind="stable")]
    table, t_min = table[order], t_min[order]
    delivered_min = t_min[table.filled(DELIVERED)]
    if len(delivered_min) > _FEW_BOLUSES and usual_gap_min(delivered_min) < 2 * basal.PULSE_MIN:
        table.require(SOURCE, "the bolus source, which tells automatic basal from boluses")
    log.set_basal(delivered_basal(table, t_min, readings_min, log))
    boluses = table.filled("bolus type") | table.filled(DELIVERED)
    boluses &= ~table.matches(SOURCE, _NOT_BOLUSES)
    _read_boluses(table[boluses], t_min[boluses], log)
    _read_carbs_and_markers(table, t_min, log)


def _oldest_first(table: TextTable) -> TextTable:
    """The rows of data, each once. Between sections stand rows of dashes and device names."""
    table.require(_DATE, "the date")
    table.require(_TIME, "the time")
    index = table.numbers("index", {ANY_TEXT: np.nan})
    dated = table.each(_DATE, _DATE_TEXT.search, bool) | (table.filled(_DATE) & ~np.isnan(index))
    timed = dated & (table.texts(_TIME) != "")
    undated = ~timed & (dated | ~np.isnan(index))
    if (undated := undated & (table.filled(DELIVERED) | table.filled("basal rate.*"))).any():
        raise table.error(
            undated, "bad_time", "it has no date or time. Restore it, or export again."
        )
    if not (np.diff(index[timed]) > 0).all():  # else the index shows that no row is repeated
        timed &= table.first_copies == np.arange(len(table))
    rows = np.flatnonzero(timed)
    order = (
        rows[::-1] if np.isnan(index[rows]).any() else rows[np.argsort(-index[rows], kind="stable")]
    )
    return table.only([i for i in range(len(table.header)) if i != table.find("index")])[order]


def _true_times(wall_min: Floats, set_to_min: Floats, section: Ints, log: SourceLog) -> Floats:
    """Times in UTC, taking the pump's clock as right after its last change, or at the start."""
    changed = np.flatnonzero(~np.isnan(set_to_min))
    changed = changed[section[changed] == section[changed[:1]]]
    zone = log.options.zone
    if not zone.has_zone:
        text = "Changes of the pump's clock, which only `timezone` can undo: {}."
        log.note(text, (np.abs(set_to_min - wall_min) >= 5).sum())
        return wall_min
    jumps_min = (set_to_min - wall_min)[changed]
    right_min = set_to_min[changed[-1:]] if len(changed) else wall_min.min(keepdims=True)
    last_offset_min = right_min - zone.from_wall(right_min)
    tomorrow_min = zone.offset_min(right_min + MIN_PER_DAY)
    if (np.abs(tomorrow_min - last_offset_min - jumps_min[-1:]) < 10).any():
        last_offset_min = tomorrow_min  # set on the eve of a change to or from summer time
    offsets_min = last_offset_min - np.append(jumps_min[::-1].cumsum()[::-1], 0)
    changes_min = np.append(-np.inf, wall_min[changed] - offsets_min[:-1])
    pump = Clock(Series(np.maximum.accumulate(changes_min), offsets_min))
    t_min = np.empty(len(wall_min))
    for rows in (np.flatnonzero(section == index) for index in np.unique(section)):
        if np.isin(changed[:1], rows).any():  # these rows' order shows their side of each change
            t_min[rows] = wall_min[rows] - offsets_min[changed.searchsorted(rows)]
        else:
            t_min[rows] = pump.from_wall(wall_min[rows])
    log.note("Changes of the pump's clock undone: {}.", len(changed))
    # The pump's clock is the person's own, but for a few minutes' drift or a wrong date.
    starts_min = np.append(min(t_min.min(), *changes_min[1:], np.inf) - 1, changes_min[1:])
    own_min = np.round(offsets_min / 15) * 15
    own_min = np.where(np.abs(own_min) <= 14 * MIN_PER_H, own_min, zone.offset_min(starts_min))
    log.clock = Clock(basal.changes(basal.steps(starts_min, own_min)))
    return t_min


def _read_boluses(table: TextTable, t_min: Floats, log: SourceLog) -> None:
    """The amount delivered, at the time of the row that started it."""
    delivered_u, duration_min = table.numbers(DELIVERED), minutes(table, "bolus duration.*")
    square = table.matches("bolus type", ".*square.*")
    asked = table.filled("bolus volume selected.*")
    start_min = t_min - np.where(square, np.nan_to_num(duration_min), 0)
    started: dict[tuple[float, bool], float] = {}
    unfinished = 0
    order = np.lexsort((~np.isnan(delivered_u), t_min))
    numbers = np.nan_to_num(table.numbers("bolus number"))
    columns = order, *(c[order] for c in (numbers, square, np.isnan(delivered_u), asked, t_min))
    for row, bolus, is_square, is_start, is_asked, time_min in zip(
        *(c.tolist() for c in columns), strict=True
    ):
        if not is_start:
            begun_min = started.pop((bolus, is_square), -np.inf)
            if time_min - begun_min <= (MIN_PER_DAY / 2 if is_square else MIN_PER_H):
                start_min[row] = begun_min
        elif is_asked:
            unfinished += (bolus, is_square) in started
            started[bolus, is_square] = time_min
    log.note("Boluses left out for a start but no delivery: {}.", unfinished + len(started))
    log.add_boluses(start_min, delivered_u, table, np.where(square, t_min - start_min, 0))


def _read_carbs_and_markers(table: TextTable, t_min: Floats, log: SourceLog) -> None:
    ratios, corrections = table.numbers("bwz carb ratio g u"), "bwz insulin sensitivity.*"
    log.add_calculator_settings(
        t_min, ratios, table.numbers(corrections), unit_in(table.title(corrections))
    )
    carbs_g = table.numbers("bwz carb input grams")
    exchanges = table.numbers("bwz carb input exchanges") > 0
    log.note("Meals in exchanges, whose size is not given: {}.", exchanges.sum())
    carbs_g[exchanges] = UNKNOWN
    abandoned = table.matches("bwz status", "not delivered") & (carbs_g > 0)
    log.note("Meals left out as their bolus was not delivered: {}.", abandoned.sum())
    log.add_carbs(t_min, np.where(abandoned, np.nan, carbs_g), table)

    if not table.filled(DELIVERED).any():  # without a pump, doses are only ever markers
        log.expect(table, {"event marker": "insulin and meal markers"})

    def marked(label: str) -> Floats:
        def amount(text: str) -> float:
            found = re.match(rf"{label}:\s*(\d+[.,]?\d*)\s*(exch)?", text, re.IGNORECASE)
            return np.nan if not found else UNKNOWN if found[2] else number(found[1])

        return log.once(t_min, table.each("event marker", amount, float), 1.0)

    insulin_u = marked("insulin")
    log.note(
        "Insulin markers counted as boluses, though any could be long-acting: {}.",
        (insulin_u > 0).sum(),
    )
    log.add_boluses(t_min, insulin_u, table)
    log.add_carbs(t_min, marked("meal"), table)
    others = table.filled("event marker") & ~table.matches(
        "event marker", "(insulin|meal|code|bg) .*"
    )
    log.add_remarks(t_min[others], table[others].texts("event marker"))
