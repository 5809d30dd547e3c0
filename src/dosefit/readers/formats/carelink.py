"""Medtronic CareLink: sections for the pump, its daily totals and the sensor, newest row first.

Each bolus is logged at its start and at its end. In auto mode basal is micro-boluses, while the
idle schedule is still logged, and no column gives the mode. The clock is set by hand, and a row
marks each change.

A bolus is the delivered amount, at its start, and meals marked "Not Delivered" are left out. Each
micro-bolus is spread over its sensor interval. The schedule is taken to run only after an exit
alarm, or through a pause of over 4 h, and a day with only an auto-mode total is unknown. Given a
zone, the clock is taken as right after its last change, or at the start if it never changed.

Guardian Connect's markers do not give the kind of insulin, and count as boluses. If some were
long-acting, convert the file and move them.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dosefit.core.arrays import Floats, Ints
from dosefit.readers.logs import basal, schedules
from dosefit.readers.logs.entries import usual_gap_min
from dosefit.readers.logs.log import HIGH, LOW, LOW_AND_HIGH, UNKNOWN, SourceLog, read_each
from dosefit.readers.logs.remarks import NOTES, add_notes
from dosefit.readers.options import Options
from dosefit.readers.sources import Document
from dosefit.readers.tables.cells import ANY_TEXT, json_number, number, unit_in, words
from dosefit.readers.tables.search import header_row, sections
from dosefit.readers.tables.table import TextTable
from dosefit.readers.tables.times import TimeReader
from dosefit.record import Clock, PumpSettings, Series
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

_DATE, _TIME, _NEW_TIME = "date|datum", "time|zeit", "new device time"
_SENSOR, _METER = "(sensor glucose|sensorglukose).*", "(bg reading|bz messwert).*"
_DELIVERED, _SOURCE = "bolus volume delivered.*", "bolus source"
_SENSITIVITY, _MARKER = "bwz insulin sensitivity.*", "event marker"
_WANTED = (
    f"index|{_DATE}|{_TIME}|{_NEW_TIME}|{_SENSOR}|{_METER}|(basal rate|temp basal|bwz carb).*"
    "|bolus (type|volume|duration|number|source).*|al(arm|ert)|suspend|bwz status|event marker"
    f"|sensor exception|{_SENSITIVITY}|{NOTES}"
)
_DATE_TEXT = re.compile(r"\d[-/.]\d+[-/.]\d")
_FEW_BOLUSES = 8
_NOT_BOLUSES = "closed loop (auto basal|micro bolus|auto insulin)"
_LONGEST_PAUSE_MIN = 4 * MIN_PER_H
"""Auto mode withholds insulin for hours; a longer pause is taken as a return to the schedule."""


def recognises(document: Document) -> bool:
    return header_row(document, "index", _DATE, _TIME, f"{_SENSOR}|{_DELIVERED}") is not None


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
    if table.filled("bolus volume selected.*", "bolus type").any():
        table.require(_DELIVERED, "the boluses that were delivered")
    wall = TimeReader(log.name, replace(log.options, zone=Clock()), date_order=log.date_order)
    wall_min = wall.times(table, _DATE, _TIME)
    log.date_order, log.notes = wall.date_order, wall.notes
    log.expect(table, _SENSOR, "sensor readings")
    log.expect(table, "bwz carb input.*", "carbs")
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
    delivered_min = t_min[table.filled(_DELIVERED)]
    if len(delivered_min) > _FEW_BOLUSES and usual_gap_min(delivered_min) < 2 * basal.PULSE_MIN:
        table.require(_SOURCE, "the bolus source, which tells automatic basal from boluses")
    log.set_basal(_delivered_basal(table, t_min, readings_min, log))
    boluses = table.filled("bolus type", _DELIVERED) & ~table.matches(_SOURCE, _NOT_BOLUSES)
    _read_boluses(table[boluses], t_min[boluses], log)
    _read_carbs_and_markers(table, t_min, log)


def _oldest_first(table: TextTable) -> TextTable:
    """The rows of data, each once. Between sections stand rows of dashes and device names."""
    table.require(_DATE, "the date")
    table.require(_TIME, "the time")
    index = table.numbers("index", {ANY_TEXT: np.nan})
    dated = table.each(_DATE, _DATE_TEXT.search, bool) | (table.filled(_DATE) & ~np.isnan(index))
    timed = dated & (table.texts(_TIME) != "")
    undated = ~timed & (dated | ~np.isnan(index)) & table.filled(_DELIVERED, "basal rate.*")
    if undated.any():
        problem = "it has no date or time. Restore it, or export again."
        raise table.error(undated, "bad_time", problem)
    if not (np.diff(index[timed]) > 0).all():  # else the index shows that no row is repeated
        timed &= table.first_copies == np.arange(len(table))
    rows = np.flatnonzero(timed)
    indexed = not np.isnan(index[rows]).any()
    order = rows[np.argsort(-index[rows], kind="stable")] if indexed else rows[::-1]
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
    delivered_u, duration_min = table.numbers(_DELIVERED), _minutes(table, "bolus duration.*")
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
    ratios, factors = table.numbers("bwz carb ratio g u"), table.numbers(_SENSITIVITY)
    log.add_calculator_settings(t_min, ratios, factors, unit_in(table.title(_SENSITIVITY)))
    carbs_g = table.numbers("bwz carb input grams")
    exchanges = table.numbers("bwz carb input exchanges") > 0
    log.note("Meals in exchanges, whose size is not given: {}.", exchanges.sum())
    carbs_g[exchanges] = UNKNOWN
    abandoned = table.matches("bwz status", "not delivered") & (carbs_g > 0)
    log.note("Meals left out as their bolus was not delivered: {}.", abandoned.sum())
    log.add_carbs(t_min, np.where(abandoned, np.nan, carbs_g), table)

    if not table.filled(_DELIVERED).any():  # without a pump, doses are only ever markers
        log.expect(table, _MARKER, "insulin and meal markers")

    def marked(label: str) -> Floats:
        def amount(text: str) -> float:
            found = re.match(rf"{label}:\s*(\d+[.,]?\d*)\s*(exch)?", text, re.IGNORECASE)
            return np.nan if not found else UNKNOWN if found[2] else number(found[1])

        return log.once(t_min, table.each(_MARKER, amount, float), 1.0)

    insulin_u = marked("insulin")
    log.note(
        "Insulin markers counted as boluses, though any could be long-acting: {}.",
        (insulin_u > 0).sum(),
    )
    log.add_boluses(t_min, insulin_u, table)
    log.add_carbs(t_min, marked("meal"), table)
    others = table.filled(_MARKER) & ~table.matches(_MARKER, "(insulin|meal|code|bg) .*")
    log.add_remarks(t_min[others], table[others].texts(_MARKER))


def _minutes(table: TextTable, column: str) -> Floats:
    """Durations in h:mm:ss, or as a spreadsheet saves those: a time of day or a part of a day."""

    def parse(text: str) -> float:
        days = json_number(text)
        return round(days * MIN_PER_DAY, 2) if 0 <= days <= 1 else schedules.clock_minutes(text)

    duration_min = table.each(column, parse, np.float64)
    if (unreadable := np.isnan(duration_min) & table.filled(column)).any():
        message = f"{table.title(column)!r} holds no duration. Write it like 1:30:00."
        raise table.error(unreadable, "bad_number", message)
    return duration_min


def _delivered_basal(
    table: TextTable, t_min: Floats, readings_min: Floats, log: SourceLog
) -> Series:
    """From the pump's rows, oldest first, and the times of the sensor's readings."""
    rates = _manual(table, t_min, log)
    dose_u = table.numbers(_DELIVERED)
    micro = table.matches(_SOURCE, "closed loop (auto basal|micro bolus)") & ~np.isnan(dose_u)
    log.add_automatic_doses(t_min[table.matches(_SOURCE, "closed loop.*")])
    if micro.any():
        exits_min = t_min[table.matches("al(arm|ert)", ".*(smartguard|auto mode).* exit.*")]
        span_min = (readings_min if len(readings_min) else t_min)[[0, -1]]
        log.checked("basal_u_per_h", t_min[micro], dose_u[micro], table[micro])
        # A micro-bolus goes into the sensor interval in which it was given.
        reading_min = Series(readings_min, readings_min).held_at(t_min[micro])
        within = t_min[micro] - reading_min < basal.PULSE_MIN
        start_min = np.where(within, reading_min, t_min[micro])
        idle = _auto_mode(np.sort(start_min), exits_min, span_min, log)
        rates = basal.overlay(rates, idle, basal.pulses(start_min, dose_u[micro]))
    totalled = table.matches(_SOURCE, "closed loop auto insulin") & (dose_u > 0)
    days, pulsed = (log.clock.wall_min(t_min[rows]) // MIN_PER_DAY for rows in (totalled, micro))
    if len(days := np.setdiff1d(days, pulsed)):
        log.note("Days of auto mode with only a total, so basal is unknown: {}.", len(days))
        start_min, end_min = (log.clock.from_wall(d * MIN_PER_DAY) for d in (days, days + 1))
        rates = basal.unknown_during(rates, start_min, end_min)
    if not len(rates) and table.filled(_DELIVERED).any():
        log.note("Basal is unknown: the export has a pump's boluses but no basal rate.")
        return Series(t_min[:1], np.array([np.nan]))
    return rates


def _manual(table: TextTable, t_min: Floats, log: SourceLog) -> Series:
    """The logged rates, which include absolute temps but not percentages or every suspend."""
    marked = table.filled("suspend")
    running = basal.steps(
        t_min[marked], table[marked].matches("suspend", "normal pumping").astype(float)
    )
    logged = table.numbers("basal rate.*")
    # The zero that a suspend logs must not outlast it.
    rows = ~np.isnan(logged) & ~((logged == 0) & (running.held_at(t_min) == 0))
    if not rows.any():
        return Series()
    # A running pump logs its rate at least every midnight.
    rates = basal.steps(t_min[rows], logged[rows])
    rates = basal.segments(rates.t_min, MIN_PER_DAY + 2 * MIN_PER_H, rates.values)
    temp = table.filled("temp basal type", "temp basal amount")
    percent = table[temp].matches("temp basal type", "percent.*")
    factors = np.where(percent, table[temp].numbers("temp basal amount") / 100, np.nan)
    duration_min = np.nan_to_num(_minutes(table[temp], "temp basal duration.*"))
    temps = basal.segments(t_min[temp], duration_min, np.zeros(temp.sum()))
    _add_schedule(rates, temps, t_min[-1], log)
    rates = basal.scaled(rates, basal.segments(t_min[temp], duration_min, factors))
    return basal.scaled(rates, running)


def _add_schedule(logged: Series, temps: Series, end_min: float, log: SourceLog) -> None:
    """The schedule is what the pump logged in each half hour without a temp basal."""
    step_min = schedules.STEP_MIN
    t_min = (end_min // step_min - 0.5 - np.arange(schedules.RECENT_MIN / step_min)) * step_min
    rates = np.where(np.isnan(temps.held_at(t_min)), logged.held_at(t_min), np.nan)
    schedule = schedules.revealed(t_min, rates, log.clock)
    log.pump_settings.append(PumpSettings(as_of_min=end_min, basal_u_per_h=schedule))


def _auto_mode(pulses_min: Floats, exits_min: Floats, span_min: Floats, log: SourceLog) -> Series:
    """Zero while auto mode runs, NaN otherwise."""
    start_min = np.append(min(span_min[0], pulses_min[0]), pulses_min)
    next_min = np.append(pulses_min, max(span_min[1], pulses_min[-1] + basal.PULSE_MIN))
    exit_min = np.append(exits_min, np.inf)[exits_min.searchsorted(start_min)]
    long = next_min - start_min > _LONGEST_PAUSE_MIN
    end_min = np.where(exit_min < next_min, exit_min, np.where(long, start_min, next_min))
    log.note("Auto mode: basal is the micro-boluses, and the schedule logged beside them is idle.")
    manual = (end_min < next_min).sum()
    log.note("Returns to the schedule, after an exit alarm or in a pause of over 4 h: {}.", manual)
    return basal.changes(basal.segments(start_min, end_min - start_min, 0 * start_min, 1e-3))
