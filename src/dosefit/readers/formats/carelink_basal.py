"""A Medtronic pump's delivered basal. No column says whether auto mode was on."""

import re

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.readers.logs import basal, schedules
from dosefit.readers.logs.log import SourceLog
from dosefit.readers.tables.cells import json_number
from dosefit.readers.tables.table import TextTable
from dosefit.record import PumpSettings, Series
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

DELIVERED, SOURCE = "bolus volume delivered.*", "bolus source"
_DURATION = re.compile(r"(?:(\d) days?, )?(\d{1,3}):(\d\d)(?::(\d\d))?(?:\s*([ap])m)?", re.I)
_LONGEST_PAUSE_MIN = 4 * MIN_PER_H
"""Auto mode withholds insulin for hours; a longer pause is taken as a return to the schedule."""


def minutes(table: TextTable, column: str) -> Floats:
    """Durations in h:mm:ss, or as a spreadsheet saves those: a time of day or a part of a day."""

    def parse(text: str) -> float:
        if not (found := _DURATION.fullmatch(text.strip())):
            days = json_number(text)
            return round(days * MIN_PER_DAY, 2) if 0 <= days <= 1 else np.nan
        days, hours, whole_min, seconds = (int(part or 0) for part in found.groups()[:4])
        hours = hours % 12 + 12 * (found[5].lower() == "p") if found[5] else hours + 24 * days
        return hours * MIN_PER_H + whole_min + seconds / 60

    duration_min = table.each(column, parse, np.float64)
    if (unreadable := np.isnan(duration_min) & table.filled(column)).any():
        message = f"{table.title(column)!r} holds no duration. Write it like 1:30:00."
        raise table.error(unreadable, "bad_number", message)
    return duration_min


def delivered_basal(
    table: TextTable, t_min: Floats, readings_min: Floats, log: SourceLog
) -> Series:
    """From the pump's rows, oldest first, and the times of the sensor's readings."""
    rates = _manual(table, t_min, log)
    dose_u = table.numbers(DELIVERED)
    micro = table.matches(SOURCE, "closed loop (auto basal|micro bolus)") & ~np.isnan(dose_u)
    log.add_automatic_doses(t_min[table.matches(SOURCE, "closed loop.*")])
    if micro.any():
        exits_min = t_min[table.matches("al(arm|ert)", ".*(smartguard|auto mode).* exit.*")]
        span_min = (readings_min if len(readings_min) else t_min)[[0, -1]]
        log.checked("basal_u_per_h", t_min[micro], dose_u[micro], table[micro])
        # A micro-bolus goes into the sensor interval in which it was given.
        reading_min = Series(readings_min, readings_min).held_at(t_min[micro])
        start_min = np.where(
            t_min[micro] - reading_min < basal.PULSE_MIN, reading_min, t_min[micro]
        )
        idle = _auto_mode(np.sort(start_min), exits_min, span_min, log)
        rates = basal.overlay(rates, idle, basal.pulses(start_min, dose_u[micro]))
    totalled = table.matches(SOURCE, "closed loop auto insulin") & (dose_u > 0)
    days, pulsed = (log.clock.wall_min(t_min[rows]) // MIN_PER_DAY for rows in (totalled, micro))
    if len(days := np.setdiff1d(days, pulsed)):
        log.note("Days of auto mode with only a total, so basal is unknown: {}.", len(days))
        start_min, end_min = (log.clock.from_wall(d * MIN_PER_DAY) for d in (days, days + 1))
        rates = basal.unknown_during(rates, start_min, end_min)
    if not len(rates) and table.filled(DELIVERED).any():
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
    temp = table.filled("temp basal type") | table.filled("temp basal amount")
    percent = table[temp].matches("temp basal type", "percent.*")
    factors = np.where(percent, table[temp].numbers("temp basal amount") / 100, np.nan)
    duration_min = np.nan_to_num(minutes(table[temp], "temp basal duration.*"))
    _add_schedule(
        rates, basal.segments(t_min[temp], duration_min, 0 * duration_min), t_min[-1], log
    )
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
