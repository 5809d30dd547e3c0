"""Delivered basal on a Nightscout site: the schedule, under temp basals and suspends.

Each temp ends the one before, and a percentage is a change from the schedule. Loop's delivered
`amount` is preferred to its rate. An emulated extended bolus counts once, as basal. Where a loop
uploaded nothing for over 12 h, basal is unknown. A suspension is an event type or a note. It lasts
until the resume or for its duration; with neither, basal is unknown until the next temp.
"""

import numpy as np

from dosefit.core.arrays import Bools, Floats
from dosefit.core.errors import InputError
from dosefit.readers.logs import basal, schedules
from dosefit.readers.logs.log import SourceLog
from dosefit.readers.logs.merge import stream
from dosefit.readers.nightscout.profiles import Profiles
from dosefit.readers.tables.table import TextTable
from dosefit.record import Series
from dosefit.record.record import UNSIZED_LONG_ACTING
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

_LOOP_TEMPS, _LOOP_SILENCE_MIN = 50, 12 * MIN_PER_H
_HIGH_U_PER_H, _TIMES_THE_SCHEDULE, _MOST_OF_A_DAY_MIN = 6.0, 4.0, 12 * MIN_PER_H
_DELIVERY = "(pump|basal|insulin|(insulin )?delivery)"
_CAUSE = "( (by|due to|for|on|after) .*| manually| automatically)?"
_SUSPEND = (
    f"({_DELIVERY} ?(suspen(d|ded|sion)|stop(ped)?|disconnect(ed)?)|suspend(ed)?( ?{_DELIVERY})?)"
    f"{_CAUSE}"
)
_RESUME = f"({_DELIVERY} ?(resum(e|ed|ption)|reconnect(ed)?)|resumed?( ?{_DELIVERY})?){_CAUSE}"


def duration_min(table: TextTable) -> Floats:
    exact_min = table.numbers("durationinmilliseconds") / 60_000
    return np.nan_to_num(np.where(np.isnan(exact_min), table.numbers("duration"), exact_min))


def delivered_basal(table: TextTable, t_min: Floats, profiles: Profiles, log: SourceLog) -> Series:
    """From the treatments, oldest first."""
    temp = table.matches("eventtype", "temp basal.*") | table.filled("absolute", "percent")
    temp |= table.filled("rate") & table.filled("duration") & ~table.filled("relative")
    injected = (
        log.count("long_acting_u") or UNSIZED_LONG_ACTING in stream([log], "unsized_doses").values
    )
    if injected and not temp.any():
        if profiles.choices:
            log.note("Ignored the profile's basal: there are injections, and no sign of a pump.")
        return Series()
    scheduled = profiles.rates()
    rates = _under_temps(table[temp], t_min[temp], scheduled, log)
    rates = _under_suspends(table, t_min, t_min[temp], rates, log)
    log.add_automatic_doses(t_min[temp & table.each("enteredby", schedules.names_a_loop, bool)])
    if temp.sum() >= _LOOP_TEMPS and np.median(np.diff(t_min[temp])) < MIN_PER_H:
        log.add_automatic_doses(t_min[temp])
        # A loop that falls silent has stopped uploading, or its treatments were cut off.
        active_min = t_min[temp | table.filled("insulin")]
        start_min = np.append(profiles.start_min - MIN_PER_H, active_min) + MIN_PER_H
        end_min = np.append(active_min, profiles.end_min)
        silent = end_min - start_min > _LOOP_SILENCE_MIN
        log.note("Periods of over 12 h without uploads, so basal is unknown: {}.", silent.sum())
        rates = basal.unknown_during(rates, start_min[silent], end_min[silent])
    if len(scheduled) and not temp.any():
        log.note("Basal is the profile's schedule; no temp basal shows that a pump ran.")
    if len(rates) and not len(scheduled):
        log.note("There is no profile, so basal is known only during absolute temp basals.")
    return rates


def _under_temps(table: TextTable, t_min: Floats, scheduled: Series, log: SourceLog) -> Series:
    """Each temp ends the one before, and one without a duration only does that."""
    lasting_min = duration_min(table).clip(0)
    absolute, rate, percent = (table.numbers(field) for field in ("absolute", "rate", "percent"))
    rates = np.where(np.isnan(absolute) & np.isnan(percent), rate, absolute)
    next_min = np.append(t_min, np.inf)[t_min.searchsorted(t_min, side="right")]
    ran_min = np.minimum(lasting_min, next_min - t_min)
    amount_u = table.numbers("amount")  # what Loop's pump really gave
    given = (ran_min >= 1) & (amount_u >= 0)
    rates[given] = amount_u[given] / ran_min[given] * MIN_PER_H
    rates[table.matches("type", ".*pump suspend") | table.matches("reason", "suspend")] = 0
    _refuse_injections_as_rates(t_min, rates, ran_min, scheduled, log)
    factors = np.where(np.isnan(rates), 1 + percent / 100, np.nan)
    rateless = np.isnan(rates) & np.isnan(factors) & (ran_min > 0)
    log.note("Temp basals without a rate, so basal is unknown: {}.", rateless.sum())
    known = basal.overlay(
        basal.scaled(scheduled, basal.segments(t_min, lasting_min, factors)),
        basal.segments(t_min, lasting_min, rates, bridge_min=0 if len(scheduled) else 0.25),
    )
    return basal.unknown_during(known, t_min[rateless], (t_min + ran_min)[rateless])


def _refuse_injections_as_rates(
    t_min: Floats, rates: Floats, ran_min: Floats, scheduled: Series, log: SourceLog
) -> None:
    """Nobody runs a pump for most of a day at several times its schedule, and at such a rate."""
    far_above = ~(rates <= _TIMES_THE_SCHEDULE * scheduled.held_at(t_min))
    suspect = far_above & (rates >= _HIGH_U_PER_H) & (ran_min >= _MOST_OF_A_DAY_MIN)
    for row in np.flatnonzero(suspect):
        raise InputError(
            "impossible_value",
            f"{log.name}, at {log.clock.when(t_min[row])}: a temp basal of "
            f"{rates[row]:g} U/h for {ran_min[row] / MIN_PER_H:.0f} h is {24 * rates[row]:.0f} U a "
            "day, which is not believable. If it was an injection, give it an insulinName.",
        )


def _says(table: TextTable, pattern: str) -> Bools:
    """In the event type, or as Trio does, in a note."""
    noted = table.matches("eventtype", "note|announcement|") & table.matches("notes", pattern)
    return noted | table.matches("eventtype", pattern)


def _under_suspends(
    table: TextTable, t_min: Floats, temps_min: Floats, rates: Series, log: SourceLog
) -> Series:
    """A suspend lasts until the resume, or for its duration. With neither, its end is unknown."""
    stop = _says(table, _SUSPEND)
    resumes_min = t_min[_says(table, _RESUME)]
    start_min, lasting_min = t_min[stop], duration_min(table[stop])
    end_min = np.append(resumes_min, np.inf)[resumes_min.searchsorted(start_min)]
    end_min = np.where(lasting_min > 0, np.minimum(end_min, start_min + lasting_min), end_min)
    ended = end_min - start_min <= MIN_PER_DAY
    zeros = basal.segments(start_min[ended], (end_min - start_min)[ended], np.zeros(ended.sum()))
    next_min = np.append(temps_min, np.inf)[temps_min.searchsorted(start_min)]
    log.note("Suspends without a resume, so basal is unknown: {}.", (~ended).sum())
    open_min = start_min[~ended], np.minimum(end_min, next_min)[~ended]
    return basal.unknown_during(basal.scaled(rates, zeros), *open_min)
